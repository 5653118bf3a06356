// Our own format: a folder that holds dataset.json.

import * as z from 'zod';

export const OWN_FILE = 'dataset.json';

const commit = z
  .string()
  .trim()
  .regex(/^[0-9a-fA-F]{40}$/, 'must be a full commit id of 40 digits')
  .toLowerCase();
const text = z.string().regex(/\S/, 'must not be empty');
const word = z.string().trim().min(1, 'must not be empty');

const referenceSchema = z.strictObject({
  path: text.describe("The file, from the repository's root."),
  side: z
    .enum(['left', 'right'])
    .default('right')
    .describe('Whose line numbers these are: right for the head, left for the base.'),
  start_line: z.int32().min(1).describe('The first line, counted from 1.'),
  end_line: z.int32().min(1).optional().describe('The last line. By default, start_line.'),
  text: text.describe("What is wrong. The judge compares a reviewer's comment with this."),
  category: word.optional().describe('Any label, such as bug or security. Reports give recall for each.'),
  correct: z.boolean().default(true).describe('False for a remark that is known to be mistaken.'),
  origin: z.enum(['human', 'model']).default('human').describe('Who wrote the text.'),
  source: word.optional().describe('Where it came from: the URL of a review comment, or the commit that fixed it.'),
});

const changeSchema = z.strictObject({
  id: word.describe('The URL of the pull request, merge request or commit on any forge, or any other unique name.'),
  repository: word.describe('Any git URL, or a local path, which is relative to this file.'),
  base: commit.describe('The commit before the change, or the tip of the branch that it was to be merged into.'),
  head: commit.describe('The commit to review. A reviewer sees nothing later.'),
  language: word.optional().describe('The main language. Reports give results for each.'),
  split: z
    .enum(['dev', 'test'])
    .optional()
    .describe('dev to tune on, test to hold out. By default a hash of the id puts about half of the changes in each.'),
  references: z
    .array(referenceSchema)
    .describe(
      'What a review should find. An empty list says that nobody had to fix the change: it measures false alarms.',
    ),
});

export const ownDatasetSchema = z
  .strictObject({
    $schema: z.string().optional().describe('For editors. It is not read.'),
    schema_version: z.literal(1, 'must be 1, the only version that this release reads'),
    name: z
      .string()
      .regex(/^[^\s/\\]{1,80}$/, 'must have 1 to 80 characters, and no space or slash')
      .describe('What runs, reports and SQL call this dataset. Not aacr, reviewbench or sample.'),
    description: z.string().optional().describe('How it was made. It is not read.'),
    changes: z.array(changeSchema).min(1, 'must hold at least one change'),
  })
  .describe('A benchmark dataset: changes to review, and what a review should find in each.');

/** The content of dataset.json, as it is written. */
export type OwnDataset = z.input<typeof ownDatasetSchema>;
export type OwnChange = z.input<typeof changeSchema>;
export type OwnReference = z.input<typeof referenceSchema>;
