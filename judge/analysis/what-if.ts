import { meetsConfidence } from '../../change/finding.ts';
import { byText, count, groupBy } from '../../common/collections.ts';
import { candidates, isNo, isOpen, isYes, type Pair } from '../cases.ts';
import { add, countsOf, difference, eachMetric, NO_COUNTS, ratesOf, tally } from '../metrics.ts';
import type { DropStage, Score, ScoredComment } from '../run.ts';
import { match } from '../score.ts';
import type { Counter, Counts, CurveRow, SensitivityRow, StageRow } from './types.ts';

/** The values of k that a report shows, beside the score's own. */
export const K_VALUES = [0, 1, 2, 3, 5, 10];

/** Each stage alone is switched off: its dropped candidates become comments, and their jobs are matched again. */
export function stageCounter(reviewer: string, { k, protocol }: Score): Counter<StageRow[]> {
  const actual = { counts: NO_COUNTS, undecided: 0 };
  // What switching each stage off adds to those.
  const changes = new Map<DropStage, typeof actual & { dropped: number }>();
  return {
    add(one) {
      const [counts, undecided] = [countsOf(one), count(candidates(one, k), isOpen)];
      actual.counts = add(actual.counts, counts);
      actual.undecided += undecided;
      for (const [stage, { length }] of groupBy(one.dropped, (comment) => comment.dropped_by as DropStage)) {
        const pairs = candidates(one, k, (comment) => comment.dropped_by === stage);
        const without = countsOf(one, match(pairs.filter(isYes), protocol), one.finals.length + length);
        const change = changes.get(stage) ?? { counts: NO_COUNTS, undecided: 0, dropped: 0 };
        changes.set(stage, {
          counts: add(change.counts, add(without, counts, -1)),
          undecided: change.undecided + count(pairs, isOpen) - undecided,
          dropped: change.dropped + length,
        });
      }
    },
    result: () =>
      [...changes]
        .sort(([a], [b]) => byText(a, b))
        .map(([stage, change]) => {
          const [rates, without] = [ratesOf(actual.counts), tally([actual.counts, change.counts])];
          return {
            reviewer,
            stage,
            dropped: change.dropped,
            undecided: actual.undecided + change.undecided,
            ...without,
            precision_gain: difference(without.precision, rates.precision),
            recall_cost: difference(rates.recall, without.recall),
            f1_gain: difference(without.f1, rates.f1),
          };
        }),
  };
}

/** The highest cut, in whole percent, that a comment passes. */
function levelOf(comment: ScoredComment): number {
  let level = Math.ceil((comment.confidence ?? 1) * 100);
  while (!meetsConfidence(comment, level / 100)) level--;
  return level;
}

const wasCut = (comment: ScoredComment): boolean => comment.dropped_by === 'confidence';

/** Moves the confidence cut over the final comments and those that the cut dropped. Empty if none has a confidence. */
export function curveCounter(reviewer: string, { k, protocol }: Score): Counter<CurveRow[]> {
  let given = false;
  // What lowering the cut to each level adds. A job is matched again only at the levels of its own comments.
  const steps = new Map<number, Counts>();
  return {
    add(one) {
      given ||= [...one.finals, ...one.dropped].some(({ confidence }) => confidence !== null);
      const levels = [...one.finals, ...one.dropped.filter(wasCut)].map(levelOf);
      const pairs = candidates(one, k, wasCut).filter(isYes);
      let before = NO_COUNTS;
      for (const level of new Set([Infinity, ...levels.toSorted((a, b) => b - a)])) {
        const kept = pairs.filter((pair) => levelOf(pair.comment) >= level);
        const generated = count(levels, (other) => other >= level);
        const counts = countsOf(one, match(kept, protocol), generated);
        steps.set(level, add(steps.get(level) ?? NO_COUNTS, add(counts, before, -1)));
        before = counts;
      }
    },
    result() {
      const falling = given ? [...steps].sort(([a], [b]) => b - a) : [];
      const rows = falling.map(([level], index) => ({
        reviewer,
        threshold: level / 100,
        ...tally(falling.slice(0, index + 1).map(([, step]) => step)),
      }));
      return rows.filter(({ threshold }) => threshold !== Infinity).reverse();
    },
  };
}

/** Uses only the verdicts that the score holds; a pair without one widens the bounds and is never guessed. */
export function sensitivityCounter(reviewer: string, score: Score): Counter<SensitivityRow[]> {
  const values = score.protocol === 'one-to-one' ? [...new Set([...K_VALUES, score.k])].sort((a, b) => a - b) : [];
  const sums = values.map((k) => ({ k, unjudged: 0, least: NO_COUNTS, most: NO_COUNTS }));
  return {
    add(one) {
      for (const at of sums) {
        const pairs = candidates(one, at.k);
        const countsIf = (test: (pair: Pair) => boolean): Counts =>
          countsOf(one, match(pairs.filter(test), score.protocol));
        const [unjudged, least] = [count(pairs, isOpen), countsIf(isYes)];
        at.unjudged += unjudged;
        at.least = add(at.least, least);
        at.most = add(at.most, unjudged > 0 ? countsIf((pair) => !isNo(pair)) : least);
      }
    },
    result: () =>
      sums.map(({ k, unjudged, least, most }) => {
        const rates = unjudged > 0 ? eachMetric(() => null) : ratesOf(least);
        return { reviewer, k, ...rates, unjudged, f1_at_least: ratesOf(least).f1, f1_at_most: ratesOf(most).f1 };
      }),
  };
}
