// Places in code, for the page's writer and for its viewer.
import type { Side } from '../../change/finding.ts';
import { type DiffLine, numberOn } from '../../change/hunks.ts';

export interface Place {
  path: string;
  side: Side;
  start_line: number;
  end_line: number;
}

/** The lines that an excerpt shows before and after a place. */
export const CONTEXT_LINES = 3;

export function covers(place: Place, line: DiffLine): boolean {
  const number = numberOn(line, place.side);
  return number > 0 && number >= place.start_line && number <= place.end_line;
}

/** The number on the other side of a line of `side`, given all lines of the file's diff. 0 for a changed line. */
export function counterpart(diff: DiffLine[], side: Side, line: number): number {
  const other = side === 'left' ? 'right' : 'left';
  let shift = 0;
  for (const row of diff) {
    if ((side === 'left' ? row.oldLine : row.newLine) > line) break;
    if (numberOn(row, side) === line) return numberOn(row, other);
    shift += Number(numberOn(row, other) > 0) - Number(numberOn(row, side) > 0);
  }
  return line + shift;
}

/** Says how much it cuts. The copy lets go of the long text, which a slice would keep in memory. */
export function clipped(text: string, most: number): string {
  if (text.length <= most) return text;
  const kept = [...text.slice(0, most).replace(/\p{Cs}$/u, '')].join('');
  return `${kept}… (${text.length - kept.length} more characters)`;
}
