import { munkres } from 'munkres';
import { groupBy } from '../common/collections.ts';
import type { Pair } from './cases.ts';
import { byText } from './lists.ts';
import type { Protocol, ScoredComment } from './run.ts';

function byContent(a: ScoredComment, b: ScoredComment): number {
  return (
    (b.confidence ?? 1) - (a.confidence ?? 1) ||
    byText(a.path, b.path) ||
    byText(a.side, b.side) ||
    a.start_line - b.start_line ||
    a.end_line - b.end_line ||
    byText(a.content, b.content) ||
    byText(a.comment_id, b.comment_id)
  );
}

/**
 * An assignment in which only a yes pair is free has as many of them as can be. Rows and columns are sorted by what
 * they hold, so the order of the input changes neither the size nor the choice.
 */
function maximumMatching(pairs: Pair[]): Pair[] {
  const rows = [...groupBy(pairs, (pair) => pair.comment)].sort(([a], [b]) => byContent(a, b));
  const columns = [...new Set(pairs.map((pair) => pair.reference.ref_id))].sort();
  // Most jobs have no two pairs that compete.
  if (rows.length === pairs.length && columns.length === pairs.length) return pairs;
  const grid = rows.map(([, row]) => columns.map((id) => row.find((pair) => pair.reference.ref_id === id)));
  const costs = grid.map((row) => row.map((pair) => (pair ? 0 : 1)));
  return munkres(costs).flatMap(([row, column]) => grid[row]?.[column] ?? []);
}

/** Each reference goes to the first comment that covers it, so a comment may take several. */
function firstCover(pairs: Pair[]): Pair[] {
  return [...groupBy(pairs, (pair) => pair.reference).values()].map((covers) => covers[0] as Pair);
}

/** Chooses, among one job's yes pairs, those that count. */
export function match(pairs: Pair[], protocol: Protocol): Pair[] {
  return protocol === 'one-to-one' ? maximumMatching(pairs) : firstCover(pairs);
}
