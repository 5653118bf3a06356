import { digest } from '../common/identity.ts';
import type { JobCounts, JobStatus } from '../judge/run.ts';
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
    prs: await select('FROM prs WHERE skipped_reason IS NULL'),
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

/** Such as "5 of 6 jobs completed, 1 unavailable". */
export function describeCounts({ planned, completed, ...rest }: JobCounts): string {
  const others = Object.entries(rest).flatMap(([status, count]) => (count > 0 ? [`${count} ${status}`] : []));
  return [`${completed} of ${planned} jobs completed`, ...others].join(', ');
}
