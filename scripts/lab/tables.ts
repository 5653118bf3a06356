import { stringify } from 'csv-stringify/sync';
import { alignColumns } from '../../common/table.ts';
import { printable, printableJson } from '../../common/text.ts';
import type { RowStream } from '../../pipeline/store/database.ts';
import { percent as knownPercent } from '../../reports/document.ts';

interface QueryRows {
  columns: string[];
  rows: Record<string, unknown>[];
}

const WIDEST_CELL = 80;

function textOf(value: unknown): string {
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

function tableCell(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'number') return String(Math.abs(value) < 1e-4 ? value : Number(value.toFixed(4)));
  const text = printable(textOf(value)).replace(/\s+/g, ' ');
  return text.length > WIDEST_CELL ? `${text.slice(0, WIDEST_CELL - 1)}…` : text;
}

/** For reading: one line a row, with long text cut and numbers rounded. */
export function formatTable({ columns, rows }: QueryRows): string {
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return alignColumns(
    lines.map((cells) => cells.map(tableCell)),
    { numeric: columns.map((column) => rows.some((row) => typeof row[column] === 'number')), ruled: true },
  );
}

/** Text that a spreadsheet would run as a formula, also after blanks, gets a leading apostrophe. Numbers stay numbers. */
export function formatCsv({ columns, rows }: QueryRows, header = true): string {
  const cast = {
    string: (text: string) => text.replace(/^(?=[\t\r\n]|[\s\p{C}]*[=+\-@＝＋－＠])/u, "'"),
    boolean: String,
  };
  const lines = rows.map((row) => columns.map((column) => row[column]));
  return stringify(header ? [columns, ...lines] : lines, { cast, quoted_match: /[;\t\r]/ });
}

/** The rows of a query as they come. Each piece ends a line. */
export const STREAMED = {
  async *csv({ columns, batches }: RowStream): AsyncIterable<string> {
    yield formatCsv({ columns, rows: [] });
    for await (const rows of batches) yield formatCsv({ columns, rows }, false);
  },
  async *json({ batches }: RowStream): AsyncIterable<string> {
    let held: string | undefined;
    for await (const rows of batches) {
      yield held === undefined ? '[\n' : `${held},\n`;
      held = printableJson(rows).slice(2, -2);
    }
    yield held === undefined ? '[]\n' : `${held}\n]\n`;
  },
  /** Columns are as wide as their widest cell, so a table waits for all. It keeps no more of a text than it shows. */
  async *table({ columns, batches }: RowStream): AsyncIterable<string> {
    const rows: QueryRows['rows'] = [];
    for await (const batch of batches) {
      for (const row of batch) {
        // A slice would keep its whole text in memory.
        for (const name of columns)
          if (typeof row[name] === 'string') row[name] = structuredClone(tableCell(row[name]));
        rows.push(row);
      }
    }
    yield `${formatTable({ columns, rows })}\n`;
  },
};

const SHOWN = 5;

export function percent(fraction: number | null): string {
  return knownPercent(fraction) ?? 'n/a';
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
