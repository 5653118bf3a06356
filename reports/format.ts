import type { Counts, Interval, Metric, Rates } from '../judge/analysis/types.ts';
import type { Columns } from './document.ts';

// A figure that is not known stays undefined, and never passes for zero.
type Figure = number | null | undefined;
const known =
  (format: (value: number) => string) =>
  (value: Figure): string | undefined =>
    value === null || value === undefined ? undefined : format(value);

const numbers = (options: Intl.NumberFormatOptions): ((value: Figure) => string | undefined) =>
  known(new Intl.NumberFormat('en-US', options).format);

export const count = numbers({ maximumFractionDigits: 0 });
export const decimal = numbers({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const dollars = known((usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`);
export const percent = known((rate) => `${(rate * 100).toFixed(1)}%`);
/** A difference of two rates, in percentage points. */
export const points = known((change) => `${change > 0 ? '+' : ''}${(change * 100).toFixed(1)}`);
/** The same without a plus sign, for a figure whose direction its title gives. */
export const plainPoints = known((size) => (size * 100).toFixed(1));

export const METRIC_NAMES: Record<Metric, string> = { precision: 'Precision', recall: 'Recall', f1: 'F1' };

export function sentenceCase(words: string): string {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function prName(pr: { repo: string; number: number }): string {
  return `${pr.repo}#${pr.number}`;
}

export const COUNT_COLUMNS: Columns<Omit<Counts, 'credited' | 'generated'> & { generated: number | null }> = {
  Matched: (row) => count(row.matched),
  Comments: (row) => count(row.generated),
  References: (row) => count(row.references),
};

type RateRow = Rates & { intervals?: Record<Metric, Interval | null> };

function rate(row: RateRow, metric: Metric): string | undefined {
  const interval = row.intervals?.[metric];
  const value = percent(row[metric]);
  // A headline rate, which has intervals, keeps its column even when it has nothing to divide by.
  if (!value) return row.intervals && 'n/a';
  if (!interval) return value;
  return `${value} (${(interval.low * 100).toFixed(1)}–${(interval.high * 100).toFixed(1)})`;
}

/** Each rate with its interval, where the row has one. */
export const RATE_COLUMNS: Columns<RateRow> = {
  Precision: (row) => rate(row, 'precision'),
  Recall: (row) => rate(row, 'recall'),
  F1: (row) => rate(row, 'f1'),
};
