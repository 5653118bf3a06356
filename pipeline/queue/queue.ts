import type { Budget } from '../../models/budget.ts';
import type { Job, JobOutcome } from '../job.ts';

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
