import { count, groupBy, sum } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { differences, type Identity } from '../../common/identity.ts';
import type { Reference } from '../../dataset/dataset.ts';
import { type CountedRun, countRun, jobsOf } from '../analysis/count.ts';
import { falseAlarms } from '../analysis/false-alarms.ts';
import { outdatedNote, reviewerOf, scoreCaveats, scoreCommand } from '../analysis/notes.ts';
import { type CountedJob, costOf, failedStages, foundIn, mediumAndAbove } from '../analysis/summary.ts';
import type { Counts, JobRow } from '../analysis/types.ts';
import { termsOf } from '../judge.ts';
import { add, eachMetric, NO_COUNTS, ratio, tally, total } from '../metrics.ts';
import type { RunOutline, ScoredRun } from '../run.ts';
import { clustersOf } from '../statistics/intervals.ts';
import { conclude, type Difference, type Paired, pairedTest } from '../statistics/paired.ts';
import { type AuditedSide, type AuditPair, pairAudits } from './audit.ts';
import type { Comparison, RunComparisons, Standing } from './types.ts';
import { conclusionOf, notesOf, tunedConclusion } from './verdict.ts';

export interface Contender {
  run: ScoredRun | CountedRun;
  reviewer: string;
}

/** Throws a `UsageError` that says how to rescore, unless the two scores measure the same thing. */
function requireComparable(first: RunOutline, second: RunOutline): void {
  const name = ({ run_id, score }: RunOutline): string => `${run_id}@${score.score_id}`;
  const refusal = `Cannot compare ${name(first)} with ${name(second)}`;
  if (first.dataset.hash !== second.dataset.hash) {
    const [a, b] = [first.dataset.name, second.dataset.name];
    throw new UsageError(
      `${refusal}: their datasets differ (${a === b ? `two versions of ${a}` : `${a} and ${b}`}). Prepare a new run from one dataset, review or import there, and score it.`,
    );
  }
  const differing = differences(termsOf(first.score), termsOf(second.score));
  if (differing.length === 0) return;
  const names = differing.includes('judge.type')
    ? ['judge', ...differing.filter((key) => !key.startsWith('judge.'))]
    : differing;
  const settings = first.score.judge.type === 'model' ? ` with the judge settings of ${name(first)}` : '';
  throw new UsageError(
    `${refusal}: they differ in ${names.join(', ')}. Name an older score as RUN@SCORE/REVIEWER, or rescore${settings}:\n` +
      `  ${scoreCommand(second.run_id, first.score)}`,
  );
}

interface Side extends Contender {
  run: CountedRun;
  name: string;
  identity: Identity;
  jobs: CountedJob[];
}

function sideOf(run: CountedRun, reviewer: string, all: Contender[]): Side {
  const { run_id, score } = run;
  const entry = reviewerOf(run, reviewer);
  const ambiguous = all.some((other) => other.run.run_id === run_id && other.run.score.score_id !== score.score_id);
  return {
    run,
    reviewer,
    name: `${run_id}${ambiguous ? `@${score.score_id}` : ''}/${reviewer}`,
    identity: { type: entry.type, ...entry.identity, diff_base: run.plan.diff_base, cut: score.cut },
    jobs: jobsOf(run, reviewer),
  };
}

/** The PRs that both planned and could get, and how many were left out. */
function sharedPrs(first: Side, second: Side): { shared: Set<string>; prs: Comparison['prs'] } {
  const planned = (side: Side): Set<string> => new Set(side.jobs.map(({ pr }) => pr.pr_url));
  const [a, b] = [planned(first), planned(second)];
  const shared = new Set([...a].filter((url) => b.has(url)));
  const both = shared.size;
  for (const { row } of [...first.jobs, ...second.jobs]) if (row.status === 'unavailable') shared.delete(row.pr_url);
  return {
    shared,
    prs: { compared: shared.size, unavailable: both - shared.size, unshared: a.size + b.size - 2 * both },
  };
}

function nothingShared(first: Side, second: Side): string {
  return `${first.name} and ${second.name} share no PR that was available.`;
}

function resultOn(
  prs: Set<string>,
  side: Side,
): { jobs: JobRow[]; found: Set<string>; standing: Standing; audited: AuditedSide } {
  const { name, reviewer, run } = side;
  const counted = side.jobs.filter(({ pr }) => prs.has(pr.pr_url));
  const jobs = counted.map(({ row }) => row);
  const medium_and_above = mediumAndAbove(counted);
  const standing = {
    ...{ name, run_id: run.run_id, score_id: run.score.score_id, reviewer },
    repetitions: new Set(jobs.map((job) => job.repetition)).size,
    ...tally(jobs),
    unfinished: count(jobs, (job) => job.status !== 'completed'),
    pending: count(jobs, (job) => job.status === 'pending'),
    failed_stages: failedStages(jobs),
    undecided: sum(jobs, (job) => job.undecided),
    cost: costOf(jobs),
    medium_and_above,
    false_alarms: falseAlarms(counted, medium_and_above !== null),
  };
  const audited = {
    name,
    audit: run.audit,
    jobs: counted.flatMap(({ labels }) => labels ?? []),
    repetitions: standing.repetitions,
  };
  return { jobs, found: new Set(foundIn(counted)), standing, audited };
}

function valueAt(settings: Identity, name: string): unknown {
  return name.split('.').reduce<unknown>((part, key) => (part as Identity | undefined)?.[key], settings) ?? null;
}

/** All of a comparison but its conclusions, which depend on the others in the family. */
function pair(
  first: Side,
  second: Side,
): {
  facts: Omit<Comparison, 'precision' | 'recall' | 'f1' | 'audit' | 'notes' | 'verdict' | 'sentence'>;
  paired: Paired[];
  audits: AuditPair;
} {
  requireComparable(first.run, second.run);
  const { shared, prs } = sharedPrs(first, second);
  if (shared.size === 0) throw new UsageError(nothingShared(first, second));
  const [a, b] = [resultOn(shared, first), resultOn(shared, second)];
  const { groups, ...clustering } = clustersOf(a.jobs);
  const secondJobs = groupBy(b.jobs, (job) => job.pr_url);
  // Each side is multiplied by the other's repetitions, so that a swap exchanges like for like.
  const scaled = (jobs: JobRow[], times: number): Counts => add(NO_COUNTS, total(jobs), times);
  const urlsOf = (jobs: JobRow[]): string[] => [...new Set(jobs.map((job) => job.pr_url))];
  const audits = pairAudits(a.audited, b.audited, groups.map(urlsOf));
  const paired = groups.map((jobs): Paired => {
    const others = urlsOf(jobs).flatMap((url) => secondJobs.get(url) ?? []);
    return [scaled(jobs, b.standing.repetitions), scaled(others, a.standing.repetitions)];
  });
  const foundOnly = (by: Set<string>, not: Set<string>): Reference[] =>
    first.run.references.filter(({ ref_id }) => by.has(ref_id) && !not.has(ref_id));
  const costRatio = (unit: keyof Comparison['cost_ratio']): number | null =>
    ratio(b.standing.cost[`${unit}_per_pr`], a.standing.cost[`${unit}_per_pr`]);
  const settled = [a, b].every(
    ({ standing }) => standing.pending + standing.undecided + standing.failed_stages.length === 0,
  );
  const facts = {
    protocol: first.run.score.protocol,
    first: a.standing,
    second: b.standing,
    prs,
    ...clustering,
    cost_ratio: { tokens: costRatio('tokens'), usd: costRatio('usd'), seconds: costRatio('seconds') },
    settings: differences(first.identity, second.identity).map((name) => ({
      name,
      first: valueAt(first.identity, name),
      second: valueAt(second.identity, name),
    })),
    gained: foundOnly(b.found, a.found),
    lost: foundOnly(a.found, b.found),
    complete: settled && audits.complete && [first, second].every(({ run }) => run.outdated.jobs === 0),
  };
  return { facts, paired, audits };
}

/** The run that tests it, if the reviewer is an optimiser's candidate on the PRs that it was written and chosen on. */
function testRunOf({ run: { search }, reviewer }: Side): string | undefined {
  return search && reviewer !== search.original ? search.test_run : undefined;
}

function untested({ difference }: Difference): Difference {
  return { difference, low: null, high: null, p_value: null, p_uncorrected: null, detectable: null };
}

function compareSides(first: Side, others: Side[]): Comparison[] {
  const pairs = others.map((second) => ({ second, ...pair(first, second) }));
  const tests = eachMetric((metric) => pairs.map(({ paired }) => pairedTest(paired, metric)));
  const results = eachMetric((metric) => conclude(tests[metric]));
  const found = conclude(pairs.map(({ audits }) => pairedTest(audits.paired, 'recall')));
  return pairs.map(({ second, facts, audits }, index) => {
    const testRun = testRunOf(second) ?? testRunOf(first);
    const own = (all: Difference[]): Difference =>
      (testRun ? untested(all[index] as Difference) : all[index]) as Difference;
    const audit = audits.facts && { ...audits.facts, found_share: own(found) };
    const comparison = { ...eachMetric((metric) => own(results[metric])), ...facts, audit };
    const ofScores = [first, second].flatMap(({ run }) => [...outdatedNote(run), ...scoreCaveats(run.score)]);
    return {
      ...comparison,
      notes: [...new Set(ofScores), ...audits.notes, ...notesOf(comparison, testRun ? 1 : pairs.length)],
      ...(testRun
        ? tunedConclusion(comparison, testRun)
        : conclusionOf(comparison, pairs.length, tests.f1[index]?.clusters as number)),
    };
  });
}

/** Compares each later reviewer with the first. Throws a `UsageError` for scores that cannot be compared. */
export function compareReviewers(contenders: Contender[]): Comparison[] {
  const runs = [...new Set(contenders.map(({ run }) => run))];
  const counted = new Map(runs.map((run) => [run, 'counts' in run ? run : countRun(run)]));
  const [first, ...others] = contenders.map(({ run, reviewer }) =>
    sideOf(counted.get(run) as CountedRun, reviewer, contenders),
  );
  if (!first || others.length === 0) throw new UsageError('A comparison takes at least two reviewers.');
  return compareSides(first, others);
}

export function compareRun(run: CountedRun): RunComparisons {
  const [first, ...others] = run.reviewers.map(({ reviewer }) => sideOf(run, reviewer, []));
  if (!first) return { comparisons: [], uncompared: [] };
  const sharing = others.filter((second) => sharedPrs(first, second).shared.size > 0);
  return {
    comparisons: compareSides(first, sharing),
    uncompared: others.filter((second) => !sharing.includes(second)).map((second) => nothingShared(first, second)),
  };
}
