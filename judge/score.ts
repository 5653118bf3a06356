import { munkres } from 'munkres';
import { byText, count, groupBy } from '../common/collections.ts';
import { addUsage, NO_USAGE } from '../models/usage.ts';
import { candidates, casesOf, isOpen, isYes, type JobCase, type Pair, type Reviews } from './cases.ts';
import { type Asking, askAll, asUsed, type JudgeAnswer } from './judge.ts';
import type { Match, MatchProtocol, PairVerdict, Score, ScoredComment } from './run.ts';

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

/**
 * In the order that they were given, each comment claims the first reference that it covers and no other has claimed,
 * correct or not. The claims come first, and after them a pair for each other correct reference that is covered.
 */
function claimsFirst(pairs: Pair[]): Pair[] {
  const claimed = new Map<Pair['reference'], Pair>();
  for (const covers of groupBy(pairs, (pair) => pair.comment).values()) {
    const claim = covers
      .sort((a, b) => byText(a.reference.ref_id, b.reference.ref_id))
      .find(({ reference }) => !claimed.has(reference));
    if (claim) claimed.set(claim.reference, claim);
  }
  return [
    ...claimed.values(),
    ...firstCover(pairs.filter(({ reference }) => reference.positive && !claimed.has(reference))),
  ];
}

const MATCHERS = { 'one-to-one': maximumMatching, 'file-coverage': firstCover, grounded: claimsFirst };

/** Chooses, among one job's yes pairs, those that count. `countsOf` counts them. */
export function match(pairs: Pair[], protocol: MatchProtocol): Pair[] {
  return MATCHERS[protocol](pairs);
}

export interface Rules {
  protocol: MatchProtocol;
  k: number;
  /** Final comments are also judged against references up to this far away, to show the sensitivity to `k`. */
  kSweep: number;
}

export interface Scoring extends Pick<Score, 'judge' | 'usage' | 'warnings'> {
  verdicts: PairVerdict[];
  matches: Match[];
  /** Undecided pairs that the headline depends on, and the rest. */
  undecided: number;
  undecided_other: number;
}

/** The pairs in which a correct reference was found. */
export function matchesOf(cases: JobCase[], { k, protocol }: Pick<Rules, 'k' | 'protocol'>): Pair[] {
  return cases
    .flatMap((one) => match(candidates(one, k).filter(isYes), protocol))
    .filter((pair) => pair.reference.positive);
}

export function idsOf({ comment, reference }: Pair): Match {
  return { comment_id: comment.comment_id, ref_id: reference.ref_id };
}

/** Judges the candidates of every job and matches them. Rejects as `askAll` does. */
export async function scoreReviews(reviews: Reviews, { protocol, k, kSweep }: Rules, asking: Asking): Promise<Scoring> {
  const cases = casesOf(reviews, protocol);
  const verdicts: PairVerdict[] = [];
  const [warnings, refused] = [new Set<string>(), new Set<string>()];
  let usage = NO_USAGE;

  async function decide(pairs: Pair[]): Promise<void> {
    const calls =
      protocol === 'one-to-one' ? pairs.map((pair) => [pair]) : [...groupBy(pairs, (pair) => pair.comment).values()];
    const questions = calls.map((call) => ({
      comment: (call[0] as Pair).comment.content,
      references: call.map((pair) => pair.reference.content),
    }));
    const answered = await askAll(questions, asking);
    calls.forEach((call, index) => {
      const answer = answered.answers[index] as JudgeAnswer;
      for (const name of answer.refused ?? []) refused.add(name);
      call.forEach((pair, position) => {
        pair.verdict = { ...idsOf(pair), same_issue: answer.same?.[position] ?? null, reason: answer.reason };
        verdicts.push(pair.verdict);
      });
    });
    usage = addUsage(usage, answered.usage);
    for (const warning of answered.warnings) warnings.add(warning);
  }

  const headline = cases.flatMap((one) => candidates(one, k));
  await decide(headline);
  const matched = matchesOf(cases, { k, protocol });

  // The rest only explain the result: dropped candidates, a wider k, and known-incorrect references.
  const credited = new Set(matched.map((pair) => pair.comment));
  const others = cases.flatMap(({ pairs }) =>
    pairs.filter(({ comment, reference, distance, verdict }) => {
      if (reference.positive || protocol === 'grounded')
        return !verdict && distance <= (comment.dropped_by ? k : kSweep);
      return distance <= k && !comment.dropped_by && !credited.has(comment);
    }),
  );
  await decide(others);

  return {
    judge: asUsed(asking.judge.identity, [...refused]),
    usage,
    warnings: [...warnings],
    verdicts,
    matches: matched.map(idsOf),
    undecided: count(headline, isOpen),
    undecided_other: count(others, isOpen),
  };
}
