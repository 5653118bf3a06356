import { meetsConfidence } from '../../change/finding.ts';
import { count, sortedGroups, sum } from '../../common/collections.ts';
import { candidates, isNo, isOpen, isYes, type JobCase, type Pair } from '../cases.ts';
import { add, countsOf, difference, eachMetric, NO_COUNTS, ratesOf, tally, total } from '../metrics.ts';
import type { DropStage, Score, ScoredComment } from '../run.ts';
import { match } from '../score.ts';
import type { Counts, CurveRow, Rates, SensitivityRow, StageRow } from './types.ts';

/** The values of k that a report shows, beside the score's own. */
export const K_VALUES = [0, 1, 2, 3, 5, 10];

/** Each stage alone is switched off: its dropped candidates become comments, and every job is matched again. */
export function stageRows(reviewer: string, cases: JobCase[], { k, protocol }: Score): StageRow[] {
  const actual = tally(cases.map((one) => countsOf(one)));
  const dropped = cases.flatMap((one) => one.dropped);
  return sortedGroups(dropped, (comment) => comment.dropped_by as DropStage).map(([stage, comments]) => {
    const restore = (comment: ScoredComment): boolean => comment.dropped_by === stage;
    const pairs = (one: JobCase): Pair[] => candidates(one, k, restore);
    const without = tally(
      cases.map((one) =>
        countsOf(one, match(pairs(one).filter(isYes), protocol), one.finals.length + count(one.dropped, restore)),
      ),
    );
    return {
      reviewer,
      stage: stage as DropStage,
      dropped: comments.length,
      undecided: sum(cases, (one) => count(pairs(one), isOpen)),
      ...without,
      precision_gain: difference(without.precision, actual.precision),
      recall_cost: difference(actual.recall, without.recall),
      f1_gain: difference(without.f1, actual.f1),
    };
  });
}

/** The highest cut, in whole percent, that a comment passes. */
function levelOf(comment: ScoredComment): number {
  let level = Math.ceil((comment.confidence ?? 1) * 100);
  while (!meetsConfidence(comment, level / 100)) level--;
  return level;
}

/** Moves the confidence cut over the final comments and those that the cut dropped. Empty if none has a confidence. */
export function curveRows(reviewer: string, cases: JobCase[], { k, protocol }: Score): CurveRow[] {
  const wasCut = (comment: ScoredComment): boolean => comment.dropped_by === 'confidence';
  if (cases.every((one) => [...one.finals, ...one.dropped].every(({ confidence }) => confidence === null))) return [];
  // What lowering the cut to each level adds. A job is matched again only at the levels of its own comments.
  const steps = new Map<number, Counts>();
  for (const one of cases) {
    const levels = [...one.finals, ...one.dropped.filter(wasCut)].map(levelOf);
    const pairs = candidates(one, k, wasCut).filter(isYes);
    let before = NO_COUNTS;
    for (const level of new Set([Infinity, ...levels.toSorted((a, b) => b - a)])) {
      const kept = pairs.filter((pair) => levelOf(pair.comment) >= level);
      const counts = countsOf(
        one,
        match(kept, protocol),
        count(levels, (other) => other >= level),
      );
      steps.set(level, add(steps.get(level) ?? NO_COUNTS, add(counts, before, -1)));
      before = counts;
    }
  }
  const falling = [...steps].sort(([a], [b]) => b - a);
  const rows = falling.map(([level], index) => ({
    reviewer,
    threshold: level / 100,
    ...tally(falling.slice(0, index + 1).map(([, step]) => step)),
  }));
  return rows.filter(({ threshold }) => threshold !== Infinity).reverse();
}

/** Uses only the verdicts that the score holds; a pair without one widens the bounds and is never guessed. */
export function sensitivityRows(reviewer: string, cases: JobCase[], score: Score): SensitivityRow[] {
  if (score.protocol !== 'one-to-one') return [];
  return [...new Set([...K_VALUES, score.k])]
    .sort((a, b) => a - b)
    .map((k) => {
      const ratesIf = (counts: (pair: Pair) => boolean): Rates =>
        ratesOf(total(cases.map((one) => countsOf(one, match(candidates(one, k).filter(counts), score.protocol)))));
      const unjudged = sum(cases, (one) => count(candidates(one, k), isOpen));
      const least = ratesIf(isYes);
      const most = unjudged > 0 ? ratesIf((pair) => !isNo(pair)) : least;
      const rates = unjudged > 0 ? eachMetric(() => null) : least;
      return { reviewer, k, ...rates, unjudged, f1_at_least: least.f1, f1_at_most: most.f1 };
    });
}
