import { printable } from '../../common/text.ts';

export interface Table {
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
export function formatTable({ columns, rows }: Table): string {
  const padded = columns.map((column) => {
    const cells = [column, ...rows.map((row) => row[column])].map(tableCell);
    const width = cells.reduce((widest, cell) => Math.max(widest, cell.length), 0);
    const numeric = rows.some((row) => typeof row[column] === 'number');
    return cells
      .toSpliced(1, 0, '-'.repeat(width))
      .map((cell) => (numeric ? cell.padStart(width) : cell.padEnd(width)));
  });
  return Array.from({ length: rows.length + 2 }, (_, line) =>
    padded
      .map((cells) => cells[line])
      .join('  ')
      .trimEnd(),
  ).join('\n');
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers. */
function csvCell(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'number') return String(value);
  const text = textOf(value).replace(/^(?=[\t\r\n]|[\s\p{C}]*[=+\-@＝＋－＠])/u, "'");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function formatCsv({ columns, rows }: Table): string {
  const line = (cells: unknown[]): string => `${cells.map(csvCell).join(',')}\n`;
  return line(columns) + rows.map((row) => line(columns.map((column) => row[column]))).join('');
}
