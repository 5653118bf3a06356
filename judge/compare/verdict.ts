import { groupBy } from '../../common/collections.ts';
import { plural } from '../../common/text.ts';
import { CLUSTERED_BY_PR, describeFailure, openRates } from '../analysis/notes.ts';
import { METRICS } from '../analysis/types.ts';
import { ALPHA } from '../statistics/intervals.ts';
import { canReject, isSignificant } from '../statistics/paired.ts';
import type { Comparison, Standing } from './types.ts';

type Figures = Omit<Comparison, 'notes' | 'verdict' | 'sentence'>;

/** What the test of F1 says of the second reviewer. */
export const VERDICTS = {
  better: 'better',
  worse: 'worse',
  no_difference: 'no detectable difference',
  too_few: 'too small a sample to tell',
  no_references: 'no references',
  tuned: 'tuned on these, so untested',
} as const;
export type Verdict = keyof typeof VERDICTS;

/** Percentage points. One that is not zero never reads as zero. */
export function points(fraction: number): string {
  const value = 100 * fraction;
  return value !== 0 && Math.abs(value) < 0.05 ? value.toPrecision(1) : value.toFixed(1);
}

export function signedPoints(fraction: number): string {
  return `${fraction > 0 ? '+' : ''}${points(fraction)}`;
}

/** Rounds down, so that a p-value under 0.05 never reads as 0.05. */
export function pValue(p: number): string {
  return String(Math.max(1, Math.floor(p * 1e4 + 1e-9)) / 1e4);
}

export function clusterCount(clusters: number, by: Comparison['cluster_by']): string {
  return by === 'pr' ? plural(clusters, 'PR') : plural(clusters, 'repository', 'repositories');
}

function standingNotes(
  { name, unfinished, pending, undecided, failed_stages }: Standing,
  { protocol }: Figures,
): string[] {
  return [
    ...failed_stages.map((failed) => `In ${name}, ${describeFailure(failed)}. Review again to retry.`),
    unfinished > 0 &&
      `${name} has ${plural(unfinished, 'unfinished job')} (${pending} pending). What such a job did not find counts as missed.`,
    undecided > 0 && `${name} has ${plural(undecided, 'undecided pair')}, so ${openRates(protocol)}. Score again.`,
  ].filter((note) => note !== false);
}

export function notesOf(figures: Figures, family: number): string[] {
  const { first, second, cluster_by, audit } = figures;
  const tests = [
    ...METRICS.map((metric) => ({ name: metric, ...figures[metric] })),
    { name: 'defects found', ...audit?.found_share },
  ];
  const lacking = groupBy(
    tests.filter((test) => test.no_interval),
    (test) => test.no_interval,
  );
  return [
    ...[...lacking].map(([why, group]) => `No interval for ${group.map(({ name }) => name).join(', ')}: ${why}.`),
    ...new Set([first, second].flatMap((side) => standingNotes(side, figures))),
    ...(cluster_by === 'pr' ? [CLUSTERED_BY_PR] : []),
    ...(family > 1 ? [`P-values are Holm-corrected for ${family} comparisons.`] : []),
  ];
}

export function metricOf({ protocol }: Pick<Figures, 'protocol'>): string {
  return protocol === 'one-to-one' ? 'F1' : `${protocol} F1`;
}

function verdictOf({ f1, first }: Figures, family: number, clusters: number): Verdict {
  // Without references, F1 is zero whatever a reviewer says.
  if (first.references === 0 || f1.difference === null || f1.p_value === null) return 'no_references';
  if (isSignificant(f1)) return f1.difference > 0 ? 'better' : 'worse';
  return canReject(clusters, family) ? 'no_difference' : 'too_few';
}

function finding(figures: Figures, verdict: Verdict, clusters: number): string {
  const { first, second, f1, cluster_by } = figures;
  const { difference, low, high, p_value, detectable } = f1;
  const [metric, between] = [metricOf(figures), `between ${first.name} and ${second.name}`];
  if (verdict === 'no_references') return `there is no ${metric} to compare ${between}, for want of references`;
  const p = `p = ${pValue(p_value as number)}`;
  if (verdict === 'better' || verdict === 'worse') {
    const [direction, ...ends] = verdict === 'better' ? ['higher', low, high] : ['lower', high, low];
    const interval =
      low === null ? '' : `95% interval ${ends.map((end) => points(Math.abs(end as number))).join(' to ')}, `;
    return `the ${metric} of ${second.name} is ${points(Math.abs(difference as number))} points ${direction} than that of ${first.name}, which is more than noise (${interval}${p})`;
  }
  const none = `there is no detectable difference in ${metric} ${between}`;
  if (verdict === 'too_few') {
    return `${none}: ${clusterCount(clusters, cluster_by)} ${clusters === 1 ? 'is' : 'are'} too few for any p below ${ALPHA}, however large the difference`;
  }
  const limit = detectable === null ? '' : `; this sample could miss one under about ${points(detectable)} points`;
  return `${none} (${p})${limit}`;
}

function asSentence(words: string, complete: boolean): string {
  const text = `${complete ? '' : 'on incomplete results, '}${words}.`;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** `clusters` counts those that bear on F1, and `family` the comparisons made together. */
export function conclusionOf(
  figures: Figures,
  family: number,
  clusters: number,
): Pick<Comparison, 'verdict' | 'sentence'> {
  const verdict = verdictOf(figures, family, clusters);
  return { verdict, sentence: asSentence(finding(figures, verdict, clusters), figures.complete) };
}

/** In an optimisation's search. A candidate is kept for winning there, so a test would find a gain in noise. */
export function tunedConclusion(figures: Figures, testRun: string): Pick<Comparison, 'verdict' | 'sentence'> {
  const { first, second, complete } = figures;
  const words = `no test of ${second.name} against ${first.name} holds on the pull requests that the optimiser tuned on. Only the held-out run ${testRun} can show a gain`;
  return { verdict: 'tuned', sentence: asSentence(words, complete) };
}

const OF_SEVERAL: Record<Verdict, string> = {
  better: 'it is higher for',
  worse: 'it is lower for',
  no_difference: 'there is no detectable difference for',
  too_few: 'the sample is too small to show any difference for',
  no_references: 'there are no references for',
  tuned: 'no test holds on the pull requests that the optimiser tuned on, for',
};

/** One sentence on a family of comparisons. It ranks no later reviewer against another, since that was not tested. */
export function headlineOf(comparisons: Comparison[]): string {
  const [one] = comparisons as [Comparison];
  if (comparisons.length === 1) return one.sentence;
  const clauses = Object.entries(OF_SEVERAL).flatMap(([verdict, words]) => {
    const names = comparisons.filter((other) => other.verdict === verdict).map(({ second }) => second.name);
    return names.length > 0 ? `${words} ${new Intl.ListFormat('en').format(names)}` : [];
  });
  const complete = comparisons.every((other) => other.complete);
  return asSentence(`against the ${metricOf(one)} of ${one.first.name}, ${clauses.join('; ')}`, complete);
}
