// Our own format: a folder that holds dataset.json.

import { realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { byText } from '../common/collections.ts';
import { UsageError } from '../common/errors.ts';
import { digest } from '../common/identity.ts';
import { byPlace, type Dataset, gitPath, numberOf, type Reference, type Split, withIds } from './dataset.ts';
import { readJson, text } from './json.ts';
import { nameRepositories, storedLocation } from './location.ts';

export const OWN_FILE = 'dataset.json';

const commit = z
  .string()
  .trim()
  .regex(/^[0-9a-fA-F]{40}$/, 'must be a full commit id of 40 digits')
  .toLowerCase();
const word = z.string().trim().min(1, 'must not be empty');

const referenceSchema = z.strictObject({
  path: word
    .regex(/^[^/]/, "must start at the repository's root, without a slash")
    .describe("The file, from the repository's root."),
  side: z
    .enum(['left', 'right'])
    .default('right')
    .describe('Whose line numbers these are: right for the head, left for the base.'),
  start_line: z.int32().min(1).describe('The first line, counted from 1.'),
  end_line: z.int32().min(1).nullish().describe('The last line. By default, start_line.'),
  text: text.describe("What is wrong. The judge compares a reviewer's comment with this."),
  category: word.nullish().describe('Any label, such as bug or security. Reports give recall for each.'),
  severity: word.nullish().describe('Any label, such as high. Reports give recall for each.'),
  correct: z.boolean().default(true).describe('False for a remark that is known to be mistaken.'),
  origin: z.enum(['human', 'model']).default('human').describe('Who wrote the text.'),
  source: word.nullish().describe('Where it came from: the URL of a review comment, or the commit that fixed it.'),
});

const changeSchema = z.strictObject({
  id: word.describe('The URL of the pull request, merge request or commit on any forge, or any other unique name.'),
  repository: word
    .regex(/^(?![\w+.-]+::)/, 'must be a URL or a path, and not name a remote helper')
    .describe(
      'Any git URL, or a local path, which is relative to this file. A login in a URL is not used: git asks its credential helper.',
    ),
  base: commit.describe('The commit before the change, or the tip of the branch that it was to be merged into.'),
  head: commit.describe('The commit to review. A reviewer sees nothing later.'),
  language: word.nullish().describe('The main language. Reports give results for each.'),
  split: z
    .enum(['dev', 'test'])
    .nullish()
    .describe(
      'dev to tune on, test to hold out. By default a hash of the id puts about half of the changes in each, and keeps together those that one commit fixed.',
    ),
  references: z
    .array(referenceSchema)
    .describe(
      'What a review should find. Without a correct one, nobody had to fix the change: it measures false alarms.',
    ),
});

export const ownDatasetSchema = z
  .strictObject({
    $schema: z.string().optional().describe('For editors. It is not read.'),
    schema_version: z.literal(1, 'must be 1, the only version that this release reads'),
    name: z
      .string()
      .regex(/^[^\s/\\]{1,80}$/, 'must have 1 to 80 characters, and no space or slash')
      .describe(
        'What runs, reports and SQL call this dataset. The names aacr, reviewbench and sample get -local added.',
      ),
    description: z.string().nullish().describe('How it was made. It is not read.'),
    changes: z.array(changeSchema).min(1, 'must hold at least one change'),
  })
  .describe('A benchmark dataset: changes to review, and what a review should find in each.');

/** The content of dataset.json, as it is written. */
export type OwnDataset = z.input<typeof ownDatasetSchema>;
export type OwnChange = z.input<typeof changeSchema>;
export type OwnReference = z.input<typeof referenceSchema>;

type Change = z.output<typeof changeSchema>;

function referencesOf({ id, references }: Change): Reference[] {
  return withIds(
    references.map(({ start_line, end_line, ...reference }) => ({
      pr_url: id,
      positive: reference.correct,
      path: gitPath(reference.path),
      side: reference.side,
      start_line: Math.min(start_line, end_line ?? start_line),
      end_line: Math.max(start_line, end_line ?? start_line),
      content: reference.text,
      category: reference.category ?? 'unknown',
      context: 'unknown',
      origin: reference.origin,
      severity: reference.severity ?? undefined,
      source: reference.source ?? undefined,
    })),
  );
}

/**
 * Gives the side of each change. A hash decides, so a change stays on its side as the dataset grows. Changes with one
 * head or one fixing commit share their references, so they go together, and follow one that has a split of its own.
 */
function splitter(changes: Change[]): (change: Change) => Split {
  const kin = new Map<string, Change[]>();
  const commitsOf = ({ head, references }: Change): string[] => [
    head,
    ...references.flatMap(({ source }) => source?.match(/\b[0-9a-f]{40}$/)?.map((fix) => `fix ${fix}`) ?? []),
  ];
  for (const change of changes)
    for (const key of commitsOf(change)) if (!kin.get(key)?.push(change)) kin.set(key, [change]);
  const sides = new Map<Change, Split>();
  const givenFirst = (a: Change, b: Change): number => Number(!a.split) - Number(!b.split) || byText(a.id, b.id);
  for (const first of changes.toSorted(givenFirst)) {
    if (sides.has(first)) continue;
    const side = first.split ?? (Number.parseInt(digest(first.id, 8), 16) % 2 === 0 ? 'dev' : 'test');
    const family = new Set([first]);
    for (const member of family) {
      sides.set(member, side);
      for (const key of commitsOf(member)) {
        for (const other of kin.get(key) ?? []) family.add(other);
        kin.delete(key);
      }
    }
  }
  return (change) => change.split ?? (sides.get(change) as Split);
}

/** Reads the file, or the folder that holds it. Neither the order of its entries nor where it lies changes the hash. */
export async function readOwn(path: string): Promise<Omit<Dataset, 'format'>> {
  const file = (await stat(path)).isDirectory() ? join(path, OWN_FILE) : path;
  const { name, changes } = await readJson(ownDatasetSchema, file);
  const ids = new Set<string>();
  for (const { id, base, head } of changes) {
    if (ids.has(id)) throw new UsageError(`${file} lists ${id} twice`);
    if (base === head) throw new UsageError(`${file}: ${id} has one commit as both base and head`);
    ids.add(id);
  }
  const folder = dirname(await realpath(file));
  const locationOf = ({ repository }: Change): string => storedLocation(repository, folder);
  const [names, sideOf] = [nameRepositories(changes.map(locationOf)), splitter(changes)];
  const prs = changes.map((change) => ({
    pr_url: change.id,
    repo: names.get(locationOf(change)) as string,
    number: numberOf(change.id),
    language: change.language ?? 'unknown',
    source_commit: change.base,
    target_commit: change.head,
    split: sideOf(change),
    clean: !change.references.some(({ correct }) => correct),
  }));
  const references = changes.flatMap(referencesOf).sort((a, b) => byText(a.ref_id, b.ref_id));
  // A local repository is named after its folder, which differs from clone to clone.
  const portable = prs.map(({ repo: _, ...pr }) => pr).sort((a, b) => byText(a.pr_url, b.pr_url));
  const repositories = Object.fromEntries([...names].map(([location, repo]) => [repo, location]));
  return { name, hash: digest([portable, references]), prs: prs.sort(byPlace), references, repositories };
}
