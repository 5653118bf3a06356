import * as z from 'zod';
import { validate } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { decodeText, readLimited } from '../common/files.ts';
import { LIMITS } from '../common/limits.ts';
import { plural } from '../common/text.ts';

const MOST_VALUES = 4_000_000;

/** Reads the text itself, since parsing megabytes of brackets would take gigabytes. */
function checkSize(text: string, name: string): void {
  let [depth, values, quoted] = [0, 0, false];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') quoted = !quoted;
    else if (quoted) index += Number(character === '\\');
    else if (character === ']' || character === '}') depth--;
    else if (character === ',') values++;
    else if (character === '[' || character === '{') {
      values++;
      if (++depth > LIMITS.nesting)
        throw new UsageError(`${name} nests deeper than the limit of ${LIMITS.nesting} levels`);
    }
  }
  if (values > MOST_VALUES)
    throw new UsageError(`${name} holds more than the limit of ${plural(MOST_VALUES, 'value')}`);
}

function faultIn(text: string): string {
  try {
    JSON.parse(text);
    return '';
  } catch (error) {
    return (error as Error).message;
  }
}

/** The parser gives no position for a stray token, as after a list's last comma, so the shortest start with it is sought. */
function positionOf(text: string, fault: string): number | undefined {
  const isStray = (message: string): boolean => message.startsWith('Unexpected token');
  if (!isStray(fault)) return Number(/position (\d+)/.exec(fault)?.[1]) || undefined;
  let [sound, faulty] = [0, text.length];
  while (faulty - sound > 1) {
    const middle = (sound + faulty) >>> 1;
    if (isStray(faultIn(text.slice(0, middle)))) faulty = middle;
    else sound = middle;
  }
  return sound;
}

/** Parses JSON from the user. The message of a failure starts with `name` and quotes none of the text. */
export function parseJson(text: string, name: string): unknown {
  checkSize(text, name);
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = text.includes('\n') ? positionOf(text, (error as Error).message) : undefined;
    const line = position === undefined ? '' : ` at line ${text.slice(0, position).split('\n').length}`;
    throw new UsageError(`${name}: not valid JSON${line}`);
  }
}

/** Reads a dataset's file. Any fault is a `UsageError` that names the file and the place. */
export async function readJson<T>(schema: z.ZodType<T>, path: string): Promise<T> {
  return validate(schema, parseJson(decodeText(await readLimited(path, LIMITS.importBytes), path), path), path);
}

export const commit = z
  .string()
  .regex(/^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$/, 'must be a full commit id')
  .toLowerCase();
export const text = z.string().regex(/\S/, 'must not be empty');
export const label = z
  .string()
  .nullish()
  .transform((value) => value?.trim() || 'unknown');

function isJson(text: string): boolean {
  try {
    checkSize(text, '');
    return !faultIn(text);
  } catch {
    return false;
  }
}

export interface SourcedRecord {
  data: unknown;
  /** Its place in its file, for messages. */
  source: string;
}

/** The records of JSON Lines, of a JSON list, or of one JSON value. */
export function* parseRecords(text: string, name: string): Generator<SourcedRecord> {
  const content = text.trim();
  if (!content) throw new UsageError(`${name} is empty`);
  const lineEnd = content.search(/[\r\n]/);
  if (lineEnd < 0 || (!isJson(content.slice(0, lineEnd)) && (name.endsWith('.json') || isJson(content)))) {
    const data = parseJson(text, name);
    if (!Array.isArray(data)) yield { data, source: name };
    else for (const [index, item] of data.entries()) yield { data: item, source: `${name}, item ${index + 1}` };
    return;
  }
  let [number, position] = [1, 0];
  // Not split(): a file of nothing but line ends would become a list many times its size.
  for (const { 0: line, index } of text.matchAll(/\S[^\r\n]*/g)) {
    for (; position < index; position++) if (text[position] === '\n') number++;
    position += line.length;
    const source = `${name}, line ${number}`;
    yield { data: parseJson(line, source), source };
  }
}
