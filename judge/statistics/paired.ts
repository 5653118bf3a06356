import { uniformFloat32 } from 'pure-rand/distribution/uniformFloat32';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { Counts, Metric } from '../analysis/types.ts';
import { denominator, difference, rate, rateWithout, total } from '../metrics.ts';
import { ALPHA, standardError, tQuantile } from './intervals.ts';

/** One cluster's counts under the first and the second reviewer, on the same scale. */
export type Paired = readonly [Counts, Counts];

/** With up to this many clusters that differ, every permutation is tried. Beyond it, a seeded sample. */
const EXACT_UP_TO = 13;
const SAMPLED = 4999;
const POWER = 0.8;

export interface Test {
  difference: number | null;
  error: number | null;
  /** Those that bear on the rate. */
  clusters: number;
  p: number | null;
  /** At that level, the permutation test rejects when the difference is over this many standard errors. */
  critical(level: number): number;
}

export interface Difference {
  difference: number | null;
  low: number | null;
  high: number | null;
  /** Why a difference has no interval. */
  no_interval?: string;
  /** Holm-corrected when there are several comparisons. */
  p_value: number | null;
  p_uncorrected: number | null;
  /** The true difference that this sample would show four times in five. Null where it could show none. */
  detectable: number | null;
}

/** The difference with its jackknife standard error, after swapping the two reviewers in some clusters. */
function estimate(clusters: Paired[], metric: Metric, swaps: boolean[]): Pick<Test, 'difference' | 'error'> {
  const sides = clusters.map((pair, index): Paired => (swaps[index] ? [pair[1], pair[0]] : pair));
  const [first, second] = [total(sides.map((pair) => pair[0])), total(sides.map((pair) => pair[1]))];
  const leftOut = sides.map((pair) =>
    difference(rateWithout(first, pair[0], metric), rateWithout(second, pair[1], metric)),
  );
  return { difference: difference(rate(first, metric), rate(second, metric)), error: standardError(leftOut) };
}

/** A permutation that leaves the rate undefined counts against the observed difference. */
function studentized({ difference, error }: Pick<Test, 'difference' | 'error'>): number {
  if (difference === null || error === null) return Infinity;
  return Math.abs(difference) < 1e-12 ? 0 : Math.abs(difference) / error;
}

/** Which of the first `count` clusters to swap. The first permutation swaps none. */
function* permutations(count: number): Iterable<boolean[]> {
  const swaps = new Array<boolean>(count).fill(false);
  if (count <= EXACT_UP_TO) {
    // Swapping all clusters only changes the sign, so one of them stays put.
    for (let bits = 0; bits < 2 ** (count - 1); bits++) yield swaps.map((_, index) => ((bits >> index) & 1) === 1);
    return;
  }
  const random = xoroshiro128plus(42);
  yield swaps;
  for (let drawn = 0; drawn < SAMPLED; drawn++) yield swaps.map(() => uniformFloat32(random) < 0.5);
}

/**
 * A two-sided test that swaps the reviewers in whole clusters. The statistic is the difference over its standard
 * error, which keeps the test valid when one reviewer writes many more comments than the other.
 */
export function pairedTest(all: Paired[], metric: Metric): Test {
  const bearing = all.filter((pair) => pair.some((counts) => denominator(counts, metric) > 0));
  const differs = ([a, b]: Paired): boolean =>
    rate(a, metric) !== rate(b, metric) || denominator(a, metric) !== denominator(b, metric);
  const differing = bearing.filter(differs);
  const clusters = [...differing, ...bearing.filter((pair) => !differs(pair))];
  const observed = estimate(clusters, metric, []);
  const test = { ...observed, clusters: clusters.length };
  if (observed.error === null) return { ...test, p: observed.difference === null ? null : 1, critical: () => Infinity };

  const statistics = Array.from(permutations(differing.length), (swaps) =>
    studentized(estimate(clusters, metric, swaps)),
  );
  const sorted = Float64Array.from(statistics).sort().reverse();
  const asExtreme = sorted.filter((statistic) => statistic >= studentized(observed) * (1 - 1e-9));
  return {
    ...test,
    p: asExtreme.length / sorted.length,
    critical: (level) => sorted[Math.ceil(level * sorted.length) - 1] as number,
  };
}

/** Holm's step-down correction. */
export function holm(values: (number | null)[]): (number | null)[] {
  const rising = values.filter((p) => p !== null).sort((a, b) => a - b);
  const corrected = (p: number): number =>
    Math.min(1, Math.max(...rising.map((other, rank) => (other <= p ? other * (rising.length - rank) : 0))));
  return values.map((p) => (p === null ? null : corrected(p)));
}

/**
 * Gives a family of tests their corrected p-values and jackknife t intervals. An interval leaves out zero exactly when
 * p is below 0.05: where the two would disagree, the end nearest zero takes the test's own critical value, then the
 * one at the family's strictest level, and where that does not settle it there is no interval.
 */
export function conclude(tests: Test[]): Difference[] {
  const corrected = holm(tests.map((test) => test.p));
  return tests.map(({ difference, error, clusters, p, critical }, index) => {
    const p_value = corrected[index] as number | null;
    const bare = { difference, low: null, high: null, p_value, p_uncorrected: p, detectable: null };
    if (difference === null) return bare;
    if (error === null) return { ...bare, no_interval: 'it rests on a single cluster' };
    if (error === 0)
      return { ...bare, no_interval: 'every cluster shows the same difference, so there is no spread to measure' };
    const detectable = (tQuantile(1 - ALPHA / tests.length / 2, clusters) + tQuantile(POWER, clusters)) * error;
    const result = { ...bare, detectable: canReject(clusters, tests.length) ? detectable : null };
    const [size, margin] = [Math.abs(difference), tQuantile(1 - ALPHA / 2, clusters) * error];
    const agrees = (end: number): boolean => (isSignificant(result) ? end > 1e-9 : end < -1e-9);
    const near = [margin, critical(ALPHA) * error, critical(ALPHA / tests.length) * error]
      .map((reach) => size - reach)
      .find(agrees);
    if (near === undefined) {
      return {
        ...result,
        no_interval: 'a t interval would rule out zero, which the exact test cannot do on so few clusters',
      };
    }
    const ends = [Math.max(-1, near), Math.min(1, size + margin)] as const;
    const [low, high] = difference < 0 ? [-ends[1], -ends[0]] : ends;
    return { ...result, low, high };
  });
}

/** Whether any result at all could be significant: the lowest p-value is that of every cluster pointing one way. */
export function canReject(clusters: number, family: number): boolean {
  return (2 / 2 ** clusters) * family < ALPHA;
}

export function isSignificant({ p_value }: Pick<Difference, 'p_value'>): boolean {
  return p_value !== null && p_value < ALPHA;
}
