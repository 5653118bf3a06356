import { groupBy } from '../common/collections.ts';

/** The groups in the order of their keys, so that results do not depend on the order of the items. */
export function sortedGroups<T>(items: Iterable<T>, keyOf: (item: T) => string): [string, T[]][] {
  return [...groupBy(items, keyOf)].sort(([a], [b]) => byText(a, b));
}

/** The same order in every locale. */
export function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function sum<T>(items: T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

export function count<T>(items: T[], test: (item: T) => unknown): number {
  return sum(items, (item) => (test(item) ? 1 : 0));
}

/** The mean of the known values. */
export function mean(values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? sum(known, (value) => value) / known.length : null;
}
