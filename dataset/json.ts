import { UsageError } from '../common/errors.ts';
import { LIMITS, nestsTooDeep } from '../common/limits.ts';

/** Parses JSON from the user. The message of a failure starts with `name` and quotes none of the text. */
export function parseJson(text: string, name: string): unknown {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    const position = /position (\d+)/.exec((error as Error).message)?.[1];
    const line =
      position && text.includes('\n') ? ` at line ${text.slice(0, Number(position)).split('\n').length}` : '';
    throw new UsageError(`${name}: not valid JSON${line}`);
  }
  if (nestsTooDeep(data)) throw new UsageError(`${name} nests deeper than the limit of ${LIMITS.nesting} levels`);
  return data;
}
