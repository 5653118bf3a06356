import { count, groupBy, mean } from '../common/collections.ts';
import { type Counts, METRICS, type Metric, type Rates, type Tally } from './analysis/types.ts';
import { candidates, isYes, type JobCase, type Pair } from './cases.ts';
import { match } from './score.ts';

export const NO_COUNTS: Counts = { matched: 0, credited: 0, generated: 0, references: 0 };

/** `a` plus `times` times `b`. */
export function add(a: Counts, b: Counts, times = 1): Counts {
  return {
    matched: a.matched + times * b.matched,
    credited: a.credited + times * b.credited,
    generated: a.generated + times * b.generated,
    references: a.references + times * b.references,
  };
}

export function total(parts: Counts[]): Counts {
  let [matched, credited, generated, references] = [0, 0, 0, 0];
  for (const part of parts) {
    matched += part.matched;
    credited += part.credited;
    generated += part.generated;
    references += part.references;
  }
  return { matched, credited, generated, references };
}

/** A comment counts only if it claimed a reference, and has that one's label. */
function groundedCounts(one: JobCase, chosen = match(candidates(one, 0).filter(isYes), 'grounded')): Counts {
  const claims = [...groupBy(chosen, (pair) => pair.comment).values()].map(([claim]) => claim as Pair);
  const correct = (pairs: Pair[]): number => count(pairs, (pair) => pair.reference.positive);
  return {
    matched: correct(chosen),
    credited: correct(claims),
    generated: claims.length,
    references: one.positives.length,
  };
}

/** A job's counts as it was scored, or for other pairs that `match` chose and another number of comments. */
export function countsOf(one: JobCase, chosen?: Pair[], generated = one.finals.length): Counts {
  if (one.protocol === 'grounded') return groundedCounts(one, chosen);
  const matches = chosen ?? one.pairs.filter((pair) => pair.matched);
  const credited = new Set(matches.map((pair) => pair.comment)).size;
  return { matched: matches.length, credited, generated, references: one.positives.length };
}

export function ratio(part: number | null, whole: number | null): number | null {
  return part !== null && whole ? part / whole : null;
}

export function difference(first: number | null, second: number | null): number | null {
  return first === null || second === null ? null : second - first;
}

/** What a rate is a share of. */
export function denominator({ generated, references }: Counts, metric: Metric): number {
  return wholeOf(generated, references, metric);
}

function wholeOf(generated: number, references: number, metric: Metric): number {
  if (metric === 'f1') return (generated + references) / 2;
  return metric === 'precision' ? generated : references;
}

/** The rate of `all` without a part of it. A paired test takes millions of these, so it makes no object. */
export function rateWithout(all: Counts, part: Counts, metric: Metric): number | null {
  const { matched, credited, generated, references } = all;
  return rateOf(
    matched - part.matched,
    credited - part.credited,
    generated - part.generated,
    references - part.references,
    metric,
  );
}

export function rate({ matched, credited, generated, references }: Counts, metric: Metric): number | null {
  return rateOf(matched, credited, generated, references, metric);
}

function rateOf(
  matched: number,
  credited: number,
  generated: number,
  references: number,
  metric: Metric,
): number | null {
  if (metric === 'f1' && credited !== matched) {
    // The harmonic mean of precision and recall, which is 2M/(G+N) when the two count the same matches.
    return (2 * credited * matched) / (credited * references + matched * generated);
  }
  return ratio(metric === 'precision' ? credited : matched, wholeOf(generated, references, metric));
}

export function eachMetric<T>(compute: (metric: Metric) => T): Record<Metric, T> {
  return Object.fromEntries(METRICS.map((metric) => [metric, compute(metric)])) as Record<Metric, T>;
}

export function ratesOf(counts: Counts): Rates {
  return { precision: rate(counts, 'precision'), recall: rate(counts, 'recall'), f1: rate(counts, 'f1') };
}

export function tally(parts: Counts[]): Tally {
  const counts = total(parts);
  return { ...counts, ...ratesOf(counts) };
}

/** The mean over the repositories where the rate is defined. */
export function macroRate(repositories: Counts[], metric: Metric): number | null {
  return mean(repositories.map((counts) => rate(counts, metric)));
}
