import PQueue from 'p-queue';
import { FatalError } from '../../common/errors.ts';
import { scope } from '../../common/signals.ts';
import { type Job, wasTried } from '../job.ts';
import type { Repositories } from '../repositories/cache.ts';
import { type Contestant, runJob } from '../run-job.ts';
import type { JobQueue } from './queue.ts';

export interface LocalOptions {
  /** Closed when the jobs have ended. */
  repositories: Repositories;
  /** Jobs run at once. */
  concurrency: number;
  variantOf(job: Job): Contestant;
}

/** Runs jobs in this process. Repositories are fetched ahead, and a job takes a slot only once its own is there. */
export function localQueue({ repositories, concurrency, variantOf }: LocalOptions): JobQueue {
  return async (jobs, control) => {
    const { budget } = control;
    const run = scope(control.signal);
    const { signal } = run;
    const slots = new PQueue({ concurrency });
    const stopped = (): boolean => signal.aborted || Boolean(budget?.exhausted);

    async function schedule(job: Job, index: number): Promise<void> {
      const view = repositories.open(job.pr, job.diff_base);
      await view.catch(() => {});
      if (stopped()) return;
      const outcome = await slots.add(
        async () => {
          if (stopped()) return undefined;
          const ended = await runJob(job, variantOf(job), view, { signal, budget });
          if (ended.fatal) run.abort(new FatalError(ended.fatal));
          return ended;
        },
        { priority: -index },
      );
      // The slot is free by now, so waiting for the store holds up no review.
      if (outcome && wasTried(outcome, budget?.exhausted)) await control.onOutcome(job, outcome);
    }

    await Promise.all(
      jobs.map(async (job, index) => {
        await schedule(job, index).catch(run.abort);
        if (stopped()) void repositories.close();
      }),
    );
    run.close();
    await repositories.close();
    signal.throwIfAborted();
  };
}
