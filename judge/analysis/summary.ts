import { count, groupBy, mean, sortedGroups, sum } from '../../common/collections.ts';
import { addUsage, totalTokens } from '../../models/usage.ts';
import type { JobLabels, Labels } from '../audit/figures.ts';
import { candidates, isNo, isOpen, isYes, type JobCase, type Pair } from '../cases.ts';
import { givesSeverities, type Rated, reaches, someRatings } from '../cut.ts';
import { countsOf, eachMetric, macroRate, ratio, tally } from '../metrics.ts';
import { countJobs, type Score, type ScoredJob } from '../run.ts';
import { match } from '../score.ts';
import { macro, micro } from '../statistics/intervals.ts';
import type { WidthSummary } from './breakdowns.ts';
import { falseAlarms } from './false-alarms.ts';
import {
  type Cost,
  type Counts,
  type JobRow,
  METRICS,
  type OutcomeCount,
  type RepositoryRow,
  type ReviewerSummary,
  type Stability,
} from './types.ts';

export function jobRow(one: JobCase, { k }: Score): JobRow {
  return { ...one.job, repo: one.pr.repo, ...tally([countsOf(one)]), undecided: count(candidates(one, k), isOpen) };
}

/** What is kept of a job once its comments are gone from memory. */
export interface CountedJob extends Pick<JobCase, 'pr' | 'positives'> {
  row: JobRow;
  /** The ids of the references that it found. */
  found: string[];
  /** Of its comments of medium severity and above, matched anew. */
  medium: Counts;
  comments: { all: number; medium_and_above: number };
  ratings: Rated[];
  /** All its undecided pairs, also those that the headline rates do not depend on. */
  undecided: number;
  matched_at_most: number;
  labels: JobLabels | undefined;
}

export function countJob(one: JobCase, score: Score, labels?: Labels): CountedJob {
  const [row, pairs] = [jobRow(one, score), candidates(one, score.k)];
  const matchIf = (test: (pair: Pair) => boolean): Pair[] => match(pairs.filter(test), score.protocol);
  const weighty = count(one.finals, (comment) => reaches(comment, 'medium'));
  return {
    row,
    pr: one.pr,
    positives: one.positives,
    found: one.pairs.filter((pair) => pair.matched).map((pair) => pair.reference.ref_id),
    medium: countsOf(
      one,
      matchIf((pair) => isYes(pair) && reaches(pair.comment, 'medium')),
      weighty,
    ),
    comments: { all: one.finals.length, medium_and_above: weighty },
    ratings: someRatings(one.finals),
    undecided: count(one.pairs, (pair) => pair.verdict?.same_issue === null),
    matched_at_most:
      row.undecided > 0
        ? countsOf(
            one,
            matchIf((pair) => !isNo(pair)),
          ).matched
        : row.matched,
    labels: labels?.ofJob(one),
  };
}

export function repositoryRows(reviewer: string, jobs: JobRow[]): RepositoryRow[] {
  return sortedGroups(jobs, (job) => job.repo).map(([repo, group]) => ({
    reviewer,
    repo,
    planned: group.length,
    completed: count(group, (job) => job.status === 'completed'),
    ...tally(group),
  }));
}

export function costOf(jobs: ScoredJob[]): Cost {
  const ran = jobs.filter((job) => job.status !== 'unavailable' && job.status !== 'pending');
  const usages = ran.flatMap((job) => job.usage ?? []);
  const usage = usages.length > 0 ? usages.reduce(addUsage) : null;
  const metered = count(ran, (job) => job.usage);
  const perPr = (amount?: number): number | null => (amount === undefined || metered === 0 ? null : amount / metered);
  return {
    attempts: sum(jobs, (job) => job.attempts),
    retried_attempts: sum(jobs, (job) => Math.max(0, job.attempts - 1)),
    usage: metered === ran.length ? usage : null,
    tokens_per_pr: perPr(usage ? totalTokens(usage) : undefined),
    usd_per_pr: perPr(usage?.cost_usd),
    seconds_per_pr: mean(ran.map((job) => job.seconds)),
  };
}

export function failedStages(jobs: ScoredJob[]): ReviewerSummary['failed_stages'] {
  const failures = jobs.flatMap((job) => job.failed_stages ?? []);
  return sortedGroups(failures, ({ stage }) => stage).map(([stage, group]) => ({
    stage,
    count: sum(group, (failed) => failed.count),
    jobs: group.length,
  }));
}

export function mediumAndAbove(jobs: CountedJob[]): ReviewerSummary['medium_and_above'] {
  if (!givesSeverities(jobs.flatMap(({ ratings }) => ratings))) return null;
  return micro(jobs.map(({ pr, medium }) => ({ repo: pr.repo, pr_url: pr.pr_url, ...medium })));
}

export function summarise(
  reviewer: string,
  counted: CountedJob[],
  outcomes: OutcomeCount[],
  { unplaced, ...widths }: WidthSummary,
): ReviewerSummary {
  const jobs = counted.map(({ row }) => row);
  const undecided = sum(jobs, (job) => job.undecided);
  const medium_and_above = mediumAndAbove(counted);
  return {
    reviewer,
    repetitions: new Set(jobs.map((job) => job.repetition)).size,
    jobs: countJobs(jobs),
    failed_stages: failedStages(jobs),
    undecided,
    undecided_other: sum(counted, (job) => job.undecided) - undecided,
    matched_at_most: sum(counted, (job) => job.matched_at_most),
    micro: micro(jobs),
    medium_and_above,
    completed_only: micro(jobs.filter((job) => job.status === 'completed')),
    macro: macro(jobs),
    macro_by_pr: eachMetric((metric) => macroRate(jobs, metric)),
    false_alarms: falseAlarms(counted, medium_and_above !== null),
    comments: sum(counted, (job) => job.comments.all),
    cost: costOf(jobs),
    unplaced,
    known_incorrect: outcomes.find(({ outcome }) => outcome === 'known_incorrect')?.count ?? 0,
    ...widths,
  };
}

function spreadOf(rates: (number | null)[]): Omit<Stability['spread'][number], 'metric'> {
  const known = rates.filter((rate) => rate !== null).sort((a, b) => a - b);
  const centre = mean(known);
  const squares = sum(known, (rate) => (rate - (centre as number)) ** 2);
  const sd = known.length > 1 ? Math.sqrt(squares / (known.length - 1)) : null;
  return { mean: centre, sd, min: known[0] ?? null, max: known.at(-1) ?? null };
}

/** The chance that `runs` of the `all` repetitions, drawn without replacement, hold one of the `found` good ones. */
function chanceFound(found: number, all: number, runs: number): number {
  let missed = 1;
  for (let drawn = 0; drawn < runs; drawn++) missed *= Math.max(0, all - found - drawn) / (all - drawn);
  return 1 - missed;
}

/** The ids of the references that these jobs found, once for each time. */
export function foundIn(jobs: CountedJob[]): string[] {
  return jobs.flatMap(({ found }) => found);
}

/** An unfinished job finds nothing, as in the micro rates. Undefined for a single repetition. */
export function stabilityOf(reviewer: string, cases: CountedJob[]): Stability | undefined {
  const runs = [...groupBy(cases, ({ row }) => row.repetition)]
    .sort(([a], [b]) => a - b)
    .map(([repetition, group]) => ({ repetition, group, found: new Set(foundIn(group)) }));
  if (runs.length < 2) return undefined;
  const repetitions = runs.map(({ repetition, group }) => ({
    repetition,
    ...tally(group.map(({ row }) => row)),
  }));
  const ids = new Set(cases.flatMap(({ positives }) => positives.map((reference) => reference.ref_id)));
  const references = [...ids].map((ref_id) => ({ ref_id, found: count(runs, ({ found }) => found.has(ref_id)) }));
  const always = count(references, ({ found }) => found === runs.length);
  const never = count(references, ({ found }) => found === 0);
  return {
    reviewer,
    repetitions,
    spread: METRICS.map((metric) => ({ metric, ...spreadOf(repetitions.map((row) => row[metric])) })),
    found: { always, sometimes: references.length - always - never, never },
    references,
    overlap: runs.flatMap((first, index) =>
      runs.slice(index + 1).map((second) => {
        const both = count([...first.found], (id) => second.found.has(id));
        const jaccard = ratio(both, first.found.size + second.found.size - both);
        return { first: first.repetition, second: second.repetition, jaccard };
      }),
    ),
    union: runs.map((_, index) => ({
      runs: index + 1,
      recall: mean(references.map(({ found }) => chanceFound(found, runs.length, index + 1))),
    })),
  };
}
