import { outline } from '../../task/syntax/outline.ts';
import type { Source } from '../source.ts';
import { type Piece, sizeOf } from './pieces.ts';
import { fileRows, type Row, tokensOf } from './rows.ts';

interface Extension {
  piece: Piece;
  rows: Row[];
}

/**
 * Shows each change inside its enclosing function. Bulk context makes reviews worse, so the added lines are kept to half
 * the size of the diff plus 500 tokens: first every function's opening line, then whole functions, smallest first.
 */
export async function withFunctions(source: Source, pieces: Piece[], maxTokens: number): Promise<Piece[]> {
  const functions = (await Promise.all(pieces.map((piece) => enclosing(source, piece)))).flat();
  const openings = functions.map(({ piece, rows }) => ({ piece, rows: rows.slice(0, 1) }));
  const shown = new Map(pieces.map((piece) => [piece, new Map<number, Row>()]));
  for (const [piece, rows] of shown) for (const row of piece.rows) if (row.mark !== '-') rows.set(row.at, row);
  const missing = ({ piece, rows }: Extension): Row[] => rows.filter((row) => !shown.get(piece)?.has(row.at));

  let room = Math.min(sizeOf(pieces) / 2 + 500, maxTokens / 2);
  const bySize = functions
    .map((extension) => ({ ...extension, size: tokensOf(missing(extension)) }))
    .sort((a, b) => a.size - b.size);
  for (const extension of [...openings, ...bySize]) {
    const rows = missing(extension);
    if (tokensOf(rows) > room) continue;
    room -= tokensOf(rows);
    for (const row of rows) shown.get(extension.piece)?.set(row.at, row);
  }
  return [...shown].map(([piece, rows]) => {
    if (piece.part) return piece;
    const removed = piece.rows.filter((row) => row.mark === '-');
    // The sort is stable, so removed lines stay in order and before the line that follows them.
    return { ...piece, rows: [...removed, ...rows.values()].sort((a, b) => a.at - b.at) };
  });
}

/** The functions that hold a changed line. A part of a split file fills its request already. */
async function enclosing(source: Source, piece: Piece): Promise<Extension[]> {
  const { file, part } = piece;
  if (part || (file.change !== 'modified' && file.change !== 'renamed')) return [];
  const text = await source.read(file.path, 'right');
  if (!text) return [];
  const changes = piece.rows.filter((row) => row.mark !== ' ');
  const rows = fileRows(text, ' ');
  return (await outline(file.path, text))
    .filter(({ kind }) => kind === 'function')
    .filter(({ startLine, endLine }) =>
      changes.some(({ mark, at }) => at >= startLine + Number(mark === '-') && at <= endLine),
    )
    .map(({ startLine, endLine }) => ({ piece, rows: rows.slice(startLine - 1, endLine) }));
}
