/** `Map.groupBy`, which Node 20 lacks. Keys and items keep their order. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T, index: number) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  let index = 0;
  for (const item of items) {
    const key = keyOf(item, index++);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function chunks<T>(items: T[], size: number): T[][] {
  return [...groupBy(items, (_, index) => Math.floor(index / size)).values()];
}
