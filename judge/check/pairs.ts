import { parse } from 'csv-parse/sync';
import * as z from 'zod';
import { readData, validate } from '../../common/data-file.ts';
import { messageOf, UsageError } from '../../common/errors.ts';
import { decodeText, readLimited } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { parseRecords, type SourcedRecord } from '../../dataset/json.ts';

const text = z.string().trim().min(1);

/** Other keys are ignored, so a pair may carry an id or a note. */
const pairSchema = z.object({
  reference: text,
  comment: text,
  same_issue: z.union([z.boolean(), z.literal([0, 1]).transform(Boolean), z.stringbool()], 'expected true or false'),
  /** Pairs of one kind get a row of their own. */
  kind: z
    .string()
    .nullish()
    .transform((kind) => kind?.trim() || 'other'),
});
export type LabelledPair = z.infer<typeof pairSchema>;

const pairsSchema = z.array(pairSchema, 'expected a list of {reference, comment, same_issue}').min(1, 'no pairs');

/** The first row names the columns. Spreadsheets in many locales separate them with semicolons. */
function parseCsv(content: string, name: string): SourcedRecord[] {
  try {
    const rows = parse(content, {
      columns: (names: string[]) => names.map((column) => column.toLowerCase()),
      delimiter: /[,;\t]/.exec(content)?.[0],
      record_delimiter: ['\r\n', '\n', '\r'],
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
      trim: true,
    });
    return rows.map((data, index) => ({ data, source: `${name}, pair ${index + 1}` }));
  } catch (error) {
    throw new UsageError(`${name}: ${messageOf(error)}`);
  }
}

/** Reads a YAML list, a JSON list, JSON Lines or CSV. */
export async function readPairs(path: string): Promise<LabelledPair[]> {
  if (/\.ya?ml$/i.test(path)) return readData(pairsSchema, path);
  const content = decodeText(await readLimited(path, LIMITS.importBytes), path);
  const records = /\.[ct]sv$/i.test(path) ? parseCsv(content, path) : parseRecords(content, path);
  const pairs = Array.from(records, ({ data, source }) => validate(pairSchema, data, source));
  return validate(pairsSchema, pairs, path);
}
