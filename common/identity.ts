import { createHash } from 'node:crypto';

/** Everything that decides a result, as JSON data without any key or token. */
export type Identity = Record<string, unknown>;

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function canonical(value: unknown): string | undefined {
  return JSON.stringify(value, (_, part) =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part,
  );
}

/** A hex SHA-256 of JSON data that ignores the order of keys. */
export function digest(value: unknown, length = 64): string {
  return createHash('sha256')
    .update(canonical(value) ?? '')
    .digest('hex')
    .slice(0, length);
}

/** The dotted names of the settings that differ, such as `model.temperature`. */
export function differences(before: Identity, after: Identity): string[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].sort().flatMap((key) => {
    const [a, b] = [before[key], after[key]];
    if (isRecord(a) && isRecord(b)) return differences(a, b).map((name) => `${key}.${name}`);
    return canonical(a) === canonical(b) ? [] : [key];
  });
}
