import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../common/errors.ts';
import type { Identity } from '../common/identity.ts';
import { differences, digest } from '../common/identity.ts';
import type { PullRequest } from '../dataset/dataset.ts';
import type { JobStatus } from '../judge/run.ts';
import type { Job, JobOutcome } from './job.ts';
import type { Rows } from './store/rows.ts';
import type { RunStore } from './store/store.ts';

export type JobState = Rows['jobs'] & { attempts: number; status: JobStatus; reason: string | null };

/** A run as it stands, without its references. */
export interface RunState {
  run: Rows['runs'];
  /** Those that get jobs. */
  prs: Rows['prs'][];
  skipped: Rows['prs'][];
  reviewers: Rows['reviewers'][];
  jobs: JobState[];
}

export const IMPORTED = 'import';

const JOBS = `
  SELECT j.*, coalesce(attempts, 0) AS attempts, coalesce(status, 'pending') AS status, reason
  FROM jobs j LEFT JOIN (
    SELECT job_id, max(attempt) AS attempts, arg_max(status, attempt) AS status, arg_max_null(reason, attempt) AS reason
    FROM attempts GROUP BY job_id
  ) USING (job_id) ORDER BY j.rowid`;

export function readState(store: RunStore): Promise<RunState> {
  return store.read(async (select) => ({
    run: (await select<Rows['runs']>('FROM runs'))[0] as Rows['runs'],
    prs: await select(
      'SELECT * FROM prs LEFT JOIN pr_details USING (pr_url) WHERE skipped_reason IS NULL ORDER BY prs.rowid',
    ),
    skipped: await select('FROM prs WHERE skipped_reason IS NOT NULL'),
    reviewers: await select('FROM reviewers'),
    jobs: await select(JOBS),
  }));
}

export function newJob(reviewer: string, pr_url: string, repetition: number): JobState {
  const job_id = digest([reviewer, pr_url, repetition], 16);
  return { job_id, reviewer, pr_url, repetition, attempts: 0, status: 'pending', reason: null };
}

/** The rows of an attempt's comments. Each id is unique in the run. */
export function commentRows<Comment extends object>(
  { job_id, attempt }: { job_id: string; attempt: number },
  comments: Comment[],
): (Comment & { comment_id: string; job_id: string; attempt: number })[] {
  return comments.map((comment, index) => ({
    ...comment,
    comment_id: `${job_id}-${attempt}-${index + 1}`,
    job_id,
    attempt,
  }));
}

export function refuseChange(runId: string, what: string, wayOn = 'Use a new --run-id'): never {
  throw new UsageError(`The run "${runId}" was started with other settings: ${what}. ${wayOn}, or undo the change.`);
}

/** The most that `prepare` or any review has been asked for. */
export function savedRepetitions({ run, reviewers, jobs }: RunState): number | undefined {
  const own = new Set(reviewers.filter(({ type }) => type !== IMPORTED).map(({ reviewer }) => reviewer));
  const most = jobs.reduce((most, job) => (own.has(job.reviewer) ? Math.max(most, job.repetition) : most), 0);
  return Math.max(most, run.plan.repetitions ?? 0) || undefined;
}

/** The reviewers that the run does not have yet. One that it has must be unchanged. */
export function newReviewers({ run, reviewers }: RunState, wanted: Rows['reviewers'][]): Rows['reviewers'][] {
  return wanted.filter(({ reviewer, identity }) => {
    const saved: Identity | undefined = reviewers.find((row) => row.reviewer === reviewer)?.identity;
    const changed = saved ? differences(saved, identity) : [];
    if (changed.length > 0) {
      refuseChange(
        run.run_id,
        `the reviewer "${reviewer}" changed in ${changed.join(', ')}`,
        'Use a new --run-id or variant name',
      );
    }
    return !saved;
  });
}

/**
 * Every job of these reviewers, in the order to run them. The reviewers take each pull request together and take
 * turns to go first, so a provider's drift and its prompt cache favour none.
 */
export function interleave(prs: PullRequest[], reviewers: string[], repetitions: number): JobState[] {
  return Array.from({ length: repetitions }, (_, round) =>
    prs.flatMap(({ pr_url }, index) =>
      reviewers.map((_, turn) =>
        newJob(reviewers[(round + index + turn) % reviewers.length] as string, pr_url, round + 1),
      ),
    ),
  ).flat();
}

/** Between two writes the file is left free this long, or a busy run would shut readers out. */
const PAUSE_MS = 60;

/**
 * Gives the function that stores an outcome, and resolves once it is on disk. Outcomes that arrive during a write
 * share the next one, so the store keeps up however fast jobs end.
 */
export async function createRecorder(store: RunStore): Promise<(job: Job, outcome: JobOutcome) => Promise<void>> {
  const stored = await store.read((select) =>
    select<{ pr_url: string; path: string }>('SELECT pr_url, path FROM diffs'),
  );
  const diffsSeen = new Set(stored.map(({ pr_url, path }) => `${pr_url} ${path}`));
  let waiting: (JobOutcome & { pr_url: string })[] = [];
  let lastWrite = Promise.resolve();

  function write(): Promise<void> {
    const outcomes = waiting;
    waiting = [];
    return store.append({
      attempts: outcomes.map((outcome) => ({ ...outcome, ...outcome.usage, usage_estimated: outcome.usage.estimated })),
      files: outcomes.flatMap(({ job_id, attempt, files }) => files.map((file) => ({ ...file, job_id, attempt }))),
      failed_stages: outcomes.flatMap(({ job_id, attempt, failed_stages = [] }) =>
        failed_stages.map((failed) => ({ ...failed, job_id, attempt })),
      ),
      comments: outcomes.flatMap((outcome) => commentRows(outcome, [...outcome.comments, ...outcome.dropped])),
      diffs: outcomes
        .flatMap(({ pr_url, diffs }) => diffs.map((diff) => ({ ...diff, pr_url })))
        .filter(({ pr_url, path }) => !diffsSeen.has(`${pr_url} ${path}`) && diffsSeen.add(`${pr_url} ${path}`)),
    });
  }

  return (job, outcome) => {
    waiting.push({ ...outcome, pr_url: job.pr.pr_url });
    if (waiting.length === 1) lastWrite = lastWrite.then(() => sleep(PAUSE_MS)).then(write);
    return lastWrite;
  };
}
