import * as z from 'zod';
import { commentSchema, droppedSchema, fileOutcomeSchema } from '../change/finding.ts';
import { changedLines } from '../change/hunks.ts';
import type { ReviewTask } from '../change/task.ts';
import { digest } from '../common/identity.ts';
import { FORMATS } from '../dataset/dataset.ts';
import type { Budget } from '../models/budget.ts';
import { NO_USAGE, usageSchema } from '../models/usage.ts';
import { reviewResultSchema } from '../reviewers/reviewer.ts';

/** One review of one pull request. It may travel through a queue, so it holds no key and no reference. */
export const jobSchema = z.object({
  /** Tells this run from every other, also from one with the same id in another work folder. */
  run_key: z.string(),
  job_id: z.string(),
  /** The number that the outcome will be stored under: one more than the job's stored attempts. */
  attempt: z.int().positive(),
  /** The variant's name. */
  reviewer: z.string(),
  /** The variant's identity, as the run stored it. */
  identity: z.record(z.string(), z.unknown()),
  dataset: z.enum(FORMATS),
  pr: z.object({ pr_url: z.string(), repo: z.string(), source_commit: z.string(), target_commit: z.string() }),
  diff_base: z.enum(['merge-base', 'direct']),
  language: z.enum(['en', 'zh']),
  timeout_seconds: z.number().positive(),
});
export type Job = z.infer<typeof jobSchema>;

/** Names this job in all its attempts, and no other repetition, reviewer or run. */
export function jobKey({ run_key, job_id }: Job): string {
  return digest([run_key, job_id], 16);
}

export const jobOutcomeSchema = z.object({
  job_id: z.string(),
  attempt: z.int(),
  status: z.enum(['completed', 'partial', 'failed', 'unavailable']),
  /** Why it is not completed. */
  reason: z.string().optional(),
  /** Set when every further job with these settings would fail too, as with a bad key. */
  fatal: z.string().optional(),
  started_at: z.iso.datetime(),
  /** Time spent reviewing, without the wait for a slot or a repository. */
  seconds: z.number(),
  session_id: z.string().optional(),
  base: z.string().optional(),
  head: z.string().optional(),
  /** Includes what this attempt spent in processes that were killed or interrupted, and nothing of earlier attempts. */
  usage: usageSchema,
  warnings: z.array(z.string()),
  failed_stages: reviewResultSchema.shape.failed_stages,
  files: z.array(fileOutcomeSchema),
  /** All the job's comments, also those on files that an earlier attempt finished. */
  comments: z.array(commentSchema),
  dropped: z.array(droppedSchema),
  /** The masked change that the reviewer saw. */
  diffs: z.array(
    z.object({
      path: z.string(),
      changed_lines: z.int(),
      hunks: z.array(z.object({ oldStart: z.int(), newStart: z.int(), lines: z.array(z.string()) })),
    }),
  ),
});
export type JobOutcome = z.infer<typeof jobOutcomeSchema>;

export function diffsOf({ files }: ReviewTask): JobOutcome['diffs'] {
  return files.map((file) => ({ path: file.path, changed_lines: changedLines(file).length, hunks: file.hunks }));
}

/** The outcome of a job that failed before it had reviewed anything. */
export function blankOutcome({ job_id, attempt }: Job): JobOutcome {
  const nothing = { warnings: [], files: [], comments: [], dropped: [], diffs: [] };
  return {
    job_id,
    attempt,
    status: 'failed',
    started_at: new Date().toISOString(),
    seconds: 0,
    usage: NO_USAGE,
    ...nothing,
  };
}

/** A job whose first request a spent budget refused has not been tried, and stays pending. */
export function wasTried({ status, usage }: JobOutcome, budgetSpent: boolean | undefined): boolean {
  return !(budgetSpent && status === 'failed' && usage.requests === 0);
}

export interface QueueControl {
  /** Aborts with `Interrupted`. A job that it cuts short has no outcome: it stays pending and resumes later. */
  signal: AbortSignal;
  /** Once it is exhausted no further job starts. */
  budget?: Budget;
  /** Stores an outcome. Called once a job, possibly for several at a time. If it rejects, the run stops. */
  onOutcome(job: Job, outcome: JobOutcome): Promise<void>;
  /** Something that the user should know while waiting, such as that no worker is connected. */
  onNotice?(message: string): void;
}

/**
 * Starts jobs in the given order, and settles only when this process runs none any more. Resolves when all have an
 * outcome or the budget is spent. Rejects with the signal's reason, a `FatalError`, or the error of `onOutcome`.
 */
export type JobQueue = (jobs: Job[], control: QueueControl) => Promise<void>;
