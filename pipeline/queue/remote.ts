import { setTimeout as sleep } from 'node:timers/promises';
import { describeIssues } from '../../common/data-file.ts';
import { FatalError, messageOf } from '../../common/errors.ts';
import { VERSION } from '../../common/package.ts';
import type { QueueServer } from '../../common/queue-server.ts';
import { connect, KEEP_SECONDS } from '../../common/queue-server.ts';
import { unlessAborted } from '../../common/signals.ts';
import type { BudgetLimits } from '../../models/budget.ts';
import { addUsage, NO_USAGE } from '../../models/usage.ts';
import type { Job, JobOutcome, JobQueue, QueueControl } from '../job.ts';
import { blankOutcome, jobOutcomeSchema } from '../job.ts';
import { spentOn } from '../run-job.ts';
import type { Board, JobMessage } from './board.ts';
import { boardOf, isSpent, NOT_RUN, queueIdOf } from './board.ts';

interface RemoteOptions {
  url: string;
  /** Those of the run's budget, which the workers hold it to. */
  limits?: BudgetLimits;
  optionsOf(job: Job): JobMessage['options'];
}

const POLL_MS = 100;
const RESEND_MS = 5000;
/** Jobs kept waiting beyond two for each running one. The server's memory does not grow with the study. */
const SPARE_JOBS = 100;

/**
 * Sends jobs to workers through BullMQ. An outcome leaves the server only after it is stored, and an attempt has one
 * id there, so whichever process dies, each attempt is stored exactly once.
 */
export function remoteQueue(options: RemoteOptions): JobQueue {
  return async (jobs, control) => {
    const server = await connect(options.url, control.signal, control.onNotice);
    const board = boardOf(server.redis, jobs[0]?.run_key ?? '');
    const open = new Map(jobs.map((job) => [queueIdOf(job), job]));
    try {
      await coordinate(open, server, board, options, control);
    } finally {
      await server.close(board.halt().then(() => withdraw(server, (id) => open.has(id))));
    }
  };
}

/** Takes jobs out of the queue unless a worker has them, and gives their ids. */
async function withdraw({ queue }: QueueServer, wanted: (id: string) => boolean): Promise<string[]> {
  const ids = (await queue.getRanges(['wait'], 0, -1)).filter(wanted);
  const removed = await Promise.all(ids.map((id) => queue.remove(id)));
  return ids.filter((_, index) => removed[index]);
}

/** Removes each job from `open` as its outcome is stored. */
async function coordinate(
  open: Map<string, Job>,
  server: QueueServer,
  board: Board,
  { limits, optionsOf }: RemoteOptions,
  { signal, budget, onOutcome, onNotice }: QueueControl,
): Promise<void> {
  const { queue } = server;
  const refusedReviewers = watchFleet(server, board, onNotice);
  const sent = new Set<string>();
  let stored = budget?.spent ?? NO_USAGE;
  let resendAt = 0;

  /** Only the wait for the server ends at Ctrl-C. A write to the store is always seen through. */
  const ask = <T>(work: Promise<T>): Promise<T> =>
    unlessAborted(
      work.catch((error) => Promise.reject(new FatalError(`The queue at ${server.name} failed: ${messageOf(error)}`))),
      signal,
    );

  async function send(ids: string[]): Promise<void> {
    for (const id of ids) sent.add(id);
    const kept = { age: KEEP_SECONDS };
    const entries = ids.map((jobId) => {
      const job = open.get(jobId) as Job;
      const data: JobMessage = { version: VERSION, job, options: optionsOf(job) };
      return { name: 'review', data, opts: { jobId, removeOnComplete: kept, removeOnFail: kept } };
    });
    if (entries.length > 0) await ask(queue.addBulk(entries));
  }

  async function store(id: string, ending: JobOutcome | string): Promise<void> {
    const job = open.get(id) as Job;
    const outcome =
      typeof ending === 'string'
        ? { ...blankOutcome(job), ...spentOn(job, await ask(board.steps(job))), reason: ending }
        : { ...ending, job_id: job.job_id, attempt: job.attempt };
    await onOutcome(job, outcome);
    open.delete(id);
    sent.delete(id);
    budget?.charge(outcome.usage);
    stored = addUsage(stored, { cost_usd: 0, ...outcome.usage });
    await ask(Promise.all([board.settle(job, outcome.status === 'completed', stored), queue.remove(id)]));
    if (outcome.fatal) throw new FatalError(outcome.fatal);
  }

  async function collect(id: string): Promise<void> {
    const ended = await ask(queue.getJob(id));
    if (!ended) return;
    if (ended.failedReason === NOT_RUN) {
      sent.delete(id);
      await ask(queue.remove(id));
    } else if (ended.failedReason) {
      await store(id, `no worker could finish it: ${ended.failedReason}`);
    } else {
      const { data, error } = jobOutcomeSchema.safeParse(ended.returnvalue);
      await store(id, data ?? `the worker's result is not valid: ${describeIssues(error)}`);
    }
  }

  await ask(board.open([...open.values()], limits, stored));
  while (open.size > 0) {
    const finished = await ask(queue.getRanges(['completed', 'failed'], 0, -1));
    await allOf(finished.filter((id) => open.has(id)).map(collect));

    for (const [reviewer, reason] of await ask(refusedReviewers())) {
      const ids = new Set([...open].flatMap(([id, job]) => (job.reviewer === reviewer ? id : [])));
      const withdrawn = new Set(await ask(withdraw(server, (id) => ids.has(id))));
      await allOf([...ids].filter((id) => withdrawn.has(id) || !sent.has(id)).map((id) => store(id, reason)));
    }

    const state = await ask(board.state());
    if (isSpent(state)) {
      for (const id of await ask(withdraw(server, (id) => open.has(id)))) sent.delete(id);
      const held = await ask(queue.getRanges(['wait', 'active', 'completed', 'failed'], 0, -1));
      if (!held.some((id) => open.has(id))) {
        const cause = state.overBudget ?? 'the budget is used up';
        if (!budget?.exhausted) onNotice?.(`Stopped, because ${cause}. A higher budget resumes the run.`);
        return;
      }
    } else {
      // A server that has restarted may have lost its last writes, or all. What it still has is not added twice.
      if (!state.open) await ask(board.open([...open.values()], limits, stored));
      if (!state.open || Date.now() > resendAt) {
        await send([...sent]);
        resendAt = Date.now() + RESEND_MS;
      }
      await send(firstUnsent(open, sent, SPARE_JOBS + 3 * (await ask(queue.getActiveCount())) - sent.size));
    }
    if (open.size > 0) await unlessAborted(sleep(POLL_MS), signal);
  }
}

function firstUnsent(open: Map<string, Job>, sent: Set<string>, count: number): string[] {
  const ids: string[] = [];
  for (const id of open.keys()) {
    if (ids.length >= count) break;
    if (!sent.has(id)) ids.push(id);
  }
  return ids;
}

/** Lets all the work end before it throws the first failure. */
async function allOf(work: Promise<void>[]): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}

const LOOK_EVERY_MS = 1000;
const FIRST_NOTICE_MS = 2000;
const NOTICE_EVERY_MS = 60_000;
/** Workers that start together do not connect together, so the first refusal is not yet the last word. */
const GRACE_MS = 10_000;

/**
 * Tells the user why jobs are not being taken. The function that it returns gives, with the reason, the reviewers
 * that every connected worker refuses.
 */
function watchFleet(
  server: QueueServer,
  board: Board,
  onNotice?: (message: string) => void,
): () => Promise<Map<string, string>> {
  const told = new Set<string>();
  const refusedSince = new Map<string, number>();
  let lookAt = 0;
  let noticeAt = Date.now() + FIRST_NOTICE_MS;

  return async () => {
    const refused = new Map<string, string>();
    if (Date.now() < lookAt) return refused;
    const [workers, refusals] = await Promise.all([server.workers(), board.refusals()]);
    const now = Date.now();
    lookAt = now + LOOK_EVERY_MS;

    if (workers.length > 0) noticeAt = now + FIRST_NOTICE_MS;
    else if (now >= noticeAt) {
      onNotice?.(`No worker is connected, so the jobs wait. Start one with: reviewlab worker --queue ${server.name}`);
      noticeAt = now + NOTICE_EVERY_MS;
    }

    for (const { reviewer, worker, reason } of refusals) {
      const notice = `Worker ${worker} refuses the jobs of ${reviewer}: ${reason}`;
      if (!told.has(notice)) onNotice?.(notice);
      told.add(notice);
      const refuses = (id: string): boolean => refusals.some((one) => one.worker === id && one.reviewer === reviewer);
      const byAll = workers.length > 0 && workers.every(refuses);
      const since = (byAll && refusedSince.get(reviewer)) || now;
      refusedSince.set(reviewer, since);
      if (now - since >= GRACE_MS) refused.set(reviewer, `refused by every worker: ${reason}`);
    }
    return refused;
  };
}
