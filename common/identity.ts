import { createHash } from 'node:crypto';
import { byText } from './collections.ts';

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

/** A seeded order that goes by name alone, so two items keep theirs whatever others there are. */
export function shuffled<T>(items: T[], seed: unknown, nameOf: (item: T) => string = String): T[] {
  const lots = items.map((item) => ({ item, lot: digest([seed, nameOf(item)]) }));
  return lots.sort((a, b) => byText(a.lot, b.lot)).map(({ item }) => item);
}
