// A run is counted a part at a time, so that its comments and verdicts need never all be in memory.
import { groupBy } from '../../common/collections.ts';
import { type CountedAudit, countIssues, labelsOf } from '../audit/figures.ts';
import { casesOf, type JobCase } from '../cases.ts';
import type { RunInParts, RunOutline, ScoredRun } from '../run.ts';
import { type CountedJob, countJob } from './summary.ts';

/** All that rates, intervals and comparisons need of a scored run. It grows with the jobs, not with what they said. */
export interface CountedRun extends RunOutline {
  /** By job id. */
  counts: Map<string, CountedJob>;
  audit?: CountedAudit;
}

export function startCount(outline: RunOutline): CountedRun {
  return { ...outline, counts: new Map(), audit: undefined };
}

/** Adds a part to `counted`, and gives its cases by reviewer. */
export function countPart(counted: CountedRun, part: ScoredRun): Map<string, JobCase[]> {
  const cases = casesOf(part, part.score.protocol);
  const labels = part.audit && labelsOf(part.audit);
  for (const one of cases) counted.counts.set(one.job.job_id, countJob(one, part.score, labels));
  if (part.audit) counted.audit = countIssues(part.audit, counted.audit);
  return groupBy(cases, ({ job }) => job.reviewer);
}

export function countRun(run: ScoredRun): CountedRun {
  const counted = startCount(run);
  countPart(counted, run);
  return counted;
}

export async function countParts({ outline, bareParts }: RunInParts): Promise<CountedRun> {
  const counted = startCount(outline);
  for await (const part of bareParts()) countPart(counted, part);
  return counted;
}

/** In the run's order, whatever the order of its parts. */
export function jobsOf(run: CountedRun, reviewer: string): CountedJob[] {
  return run.jobs.flatMap((job) => (job.reviewer === reviewer && run.counts.get(job.job_id)) || []);
}
