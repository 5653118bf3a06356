import { formatTable } from './tables.ts';

const SHOWN = 5;

export function percent(fraction: number | null): string {
  return fraction === null ? 'n/a' : `${(100 * fraction).toFixed(1)}%`;
}

export function decimal(value: number | null): string {
  return value === null ? 'n/a' : value.toFixed(2);
}

/** A table whose columns are the keys of its rows. */
export function tableOf(rows: Record<string, unknown>[]): string {
  return formatTable({ columns: Object.keys(rows[0] ?? {}), rows });
}

/** The first few rows of a list that `--format json` gives in full. No section if it is empty. */
export function excerpt(title: string, rows: Record<string, unknown>[]): string[] {
  if (rows.length === 0) return [];
  const size = rows.length > SHOWN ? `first ${SHOWN} of ${rows.length}; --format json has all` : rows.length;
  return [`${title} (${size})\n${tableOf(rows.slice(0, SHOWN))}`];
}
