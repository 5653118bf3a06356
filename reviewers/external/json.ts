import { nestsTooDeep } from '../../common/limits.ts';

/** What another program wrote, or undefined if it is not JSON or nests too deep to work with. */
export function parseJson(text: string): unknown {
  try {
    const value = JSON.parse(text);
    return nestsTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}
