import type { TopLevelSpec } from 'vega-lite';
import { printable } from '../common/text.ts';
import type { Counts, Interval, Metric, Rates } from '../judge/analysis/types.ts';

// A report is data first, so Markdown, HTML, the terminal and notebooks all say the same.
// Every string in it is plain text: each renderer escapes all of them, whoever wrote them.

export interface ReportTable {
  kind: 'table';
  columns: { title: string; numeric: boolean }[];
  rows: string[][];
  /** The HTML page shows such a table on request, behind this label. */
  folded?: string;
}

export interface Chart {
  kind: 'chart';
  /** Its SVG file's name, without the extension. */
  name: string;
  title: string;
  spec: TopLevelSpec;
}

export type Block = ReportTable | Chart | { kind: 'text' | 'heading'; text: string };

interface ReportSection {
  title: string;
  blocks: Block[];
}

export interface Report {
  title: string;
  /** Why the result is incomplete, if it is. They come before everything else. */
  gaps: string[];
  summary: string;
  /** Who won: a sentence, the paired figures and how to read them. Empty for a single reviewer. It holds no chart. */
  lead: Block[];
  /** What a reader must know of every number. */
  caveats: string[];
  sections: ReportSection[];
}

/** Outside text on one line, with control characters shown as escapes. */
export function oneLine(content: string): string {
  return printable(content).replace(/\s+/g, ' ').trim();
}

export const text = (content: string): Block => ({ kind: 'text', text: content });
export const heading = (content: string): Block => ({ kind: 'heading', text: content });

/** A column's cell for each row, by the column's title. A cell is undefined where its figure is not known. */
export type Columns<Row> = Record<string, (row: Row) => string | undefined>;

/** Words on the left, figures on the right. A column with no known cell is left out. */
export function table<Row>(
  rows: readonly Row[],
  words: Columns<Row>,
  figures: Columns<Row> = {},
  missing = '–',
): ReportTable {
  const columns = [words, figures]
    .flatMap((group) =>
      Object.entries(group).map(([title, cell]) => ({ title, numeric: group === figures, cells: rows.map(cell) })),
    )
    .filter(({ cells }) => cells.some((cell) => cell !== undefined));
  return {
    kind: 'table',
    columns: columns.map(({ title, numeric }) => ({ title, numeric })),
    rows: rows.map((_, index) => columns.map(({ cells }) => cells[index] ?? missing)),
  };
}

export function folded(label: string, content: ReportTable): ReportTable {
  return { ...content, folded: label };
}

export function chartsOf(report: Report): Chart[] {
  return report.sections.flatMap((section) => section.blocks).filter((block) => block.kind === 'chart');
}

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

export const COUNT_COLUMNS: Columns<Omit<Counts, 'credited' | 'generated'> & { generated: number | null }> = {
  Matched: (row) => count(row.matched),
  Comments: (row) => count(row.generated),
  References: (row) => count(row.references),
};

type RateRow = Rates & { intervals?: Record<Metric, Interval | null> };

export function withInterval(share: number | null, interval?: Interval | null): string | undefined {
  const value = percent(share);
  return value && interval
    ? `${value} (${(interval.low * 100).toFixed(1)}–${(interval.high * 100).toFixed(1)})`
    : value;
}

function rate(row: RateRow, metric: Metric): string | undefined {
  // A headline rate, which has intervals, keeps its column even when it has nothing to divide by.
  return withInterval(row[metric], row.intervals?.[metric]) ?? (row.intervals && 'n/a');
}

/** Each rate with its interval, where the row has one. */
export const RATE_COLUMNS: Columns<RateRow> = {
  Precision: (row) => rate(row, 'precision'),
  Recall: (row) => rate(row, 'recall'),
  F1: (row) => rate(row, 'f1'),
};
