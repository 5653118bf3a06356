// What a run's coordinator and its workers tell each other: the jobs, whether the run goes on, what it has spent,
// who refuses which reviewer, and how far each job has come.

import type { Redis } from 'ioredis';
import * as z from 'zod';
import { LimitError } from '../../common/errors.ts';
import { KEEP_SECONDS } from '../../common/queue-server.ts';
import { unlessAborted } from '../../common/signals.ts';
import type { Budget, BudgetLimits } from '../../models/budget.ts';
import { createBudget } from '../../models/budget.ts';
import type { Usage } from '../../models/usage.ts';
import { addUsage, NO_USAGE, usageSchema } from '../../models/usage.ts';
import type { ProjectOptions } from '../../reviewers/project/options.ts';
import type { Job } from '../job.ts';
import { jobKey } from '../job.ts';
import type { JobStep } from '../run-job.ts';
import { stepSchema } from '../run-job.ts';

/** What the queue carries for a job. A worker trusts none of it. */
export interface JobMessage {
  /** The coordinator's release. */
  version: string;
  job: Job;
  /** The project reviewer's options. Its prompt folder is a path, so that stays behind. */
  options: Partial<Omit<ProjectOptions, 'prompts'>> & {
    /** The limits among them that give way to a policy's. */
    yielding?: string[];
  };
}

/** The part of a message that every release can read, which is enough to refuse it. */
export const envelopeSchema = z.looseObject({
  version: z.string(),
  job: z.looseObject({ run_key: z.string(), reviewer: z.string() }),
});
export type Envelope = z.infer<typeof envelopeSchema>;

/** Why the queue's job failed when a worker dropped it, because its run had stopped. It is no attempt. */
export const NOT_RUN = 'the run had stopped';

/** The same for every coordinator that sends this attempt, so the queue holds it once. */
export function queueIdOf(job: Job): string {
  return `${jobKey(job)}-${job.attempt}`;
}

const limitsSchema = z.object({ name: z.string(), tokens: z.number().optional(), usd: z.number().optional() });
const refusalSchema = z.object({ reviewer: z.string(), worker: z.string(), reason: z.string() });
type WorkerRefusal = z.infer<typeof refusalSchema>;

interface BoardState {
  open: boolean;
  limits?: BudgetLimits;
  /** Why the budget refused a request, once it has. */
  overBudget?: string;
  /** What the stored attempts cost, and what each of the others has cost so far. */
  spent: Usage[];
}

export interface Board {
  /** Opens the run, and forgets what an earlier coordinator of it was told. */
  open(jobs: Job[], limits: BudgetLimits | undefined, stored: Usage): Promise<void>;
  /** Tells workers to drop the run's jobs. */
  halt(): Promise<unknown>;
  state(): Promise<BoardState>;
  /** Notes a job's cost so far. */
  spend(job: Job, usage: Usage): Promise<unknown>;
  overBudget(reason: string): Promise<unknown>;
  /** The job's outcome is in the store, whose attempts now cost `stored`. */
  settle(job: Job, completed: boolean, stored: Usage): Promise<unknown>;
  refuse(refusal: WorkerRefusal): Promise<unknown>;
  /** Takes back a refusal whose cause has passed. */
  relent(refusal: Omit<WorkerRefusal, 'reason'>): Promise<unknown>;
  refusals(): Promise<WorkerRefusal[]>;
  report(job: Job, step: JobStep): Promise<unknown>;
  steps(job: Job): Promise<JobStep[]>;
}

export function boardOf(redis: Redis, runKey: string): Board {
  const keyOf = (name: string): string => `reviewlab:${runKey}:${name}`;
  const [run, spent, refusals] = [keyOf('run'), keyOf('spent'), keyOf('refusals')];
  const stepsKey = (job: Job): string => keyOf(`steps:${jobKey(job)}`);
  const put = (key: string, field: string, value: unknown): Promise<unknown> =>
    Promise.all([redis.hset(key, field, JSON.stringify(value)), redis.expire(key, KEEP_SECONDS)]);
  const parse = <T>(schema: z.ZodType<T>, texts: (string | undefined)[]): T[] =>
    texts.flatMap((text) => (text === undefined ? [] : [schema.parse(JSON.parse(text))]));

  return {
    async open(jobs, limits, stored) {
      const ids = new Set(jobs.map(queueIdOf));
      const settled = (await redis.hkeys(spent)).filter((id) => id !== 'stored' && !ids.has(id));
      await put(spent, 'stored', stored);
      // In one step, so that a worker never sees the run without its limits.
      const opening = redis.multi().del(run, refusals);
      if (settled.length > 0) opening.hdel(spent, ...settled);
      opening.hset(run, { open: 'true', ...(limits && { limits: JSON.stringify(limits) }) });
      await opening.expire(run, KEEP_SECONDS).exec();
    },
    halt: () => redis.hdel(run, 'open'),
    async state() {
      const [fields, costs] = await Promise.all([redis.hgetall(run), redis.hvals(spent)]);
      return {
        open: 'open' in fields,
        limits: parse(limitsSchema, [fields.limits])[0],
        overBudget: parse(z.string(), [fields.over_budget])[0],
        spent: parse(usageSchema, costs),
      };
    },
    spend: (job, usage) => put(spent, queueIdOf(job), usage),
    overBudget: (reason) => put(run, 'over_budget', reason),
    settle(job, completed, stored) {
      const settling = redis.multi().hset(spent, 'stored', JSON.stringify(stored)).hdel(spent, queueIdOf(job));
      return (completed ? settling.del(stepsKey(job)) : settling).exec();
    },
    refuse: (refusal) => put(refusals, `${refusal.worker} ${refusal.reviewer}`, refusal),
    relent: ({ worker, reviewer }) => redis.hdel(refusals, `${worker} ${reviewer}`),
    refusals: async () => parse(refusalSchema, await redis.hvals(refusals)),
    report: (job, step) =>
      Promise.all([redis.rpush(stepsKey(job), JSON.stringify(step)), redis.expire(stepsKey(job), KEEP_SECONDS)]),
    // A command that was cut off from its answer is sent again, so a step can be there twice.
    steps: async (job) => parse(stepSchema, [...new Set(await redis.lrange(stepsKey(job), 0, -1))]),
  };
}

/** The run's budget as it stood in `state`. */
function budgetAt(limits: BudgetLimits, state: BoardState): Budget {
  const budget = createBudget(limits);
  for (const usage of state.spent) budget.charge(usage);
  return budget;
}

export function isSpent(state: BoardState): boolean {
  return state.overBudget !== undefined || (state.limits !== undefined && budgetAt(state.limits, state).exhausted);
}

/**
 * One job's share in a budget that all workers draw on. The input of a request counts from the moment that it is
 * sent, so the run overshoots by the replies in flight at worst. `latest` gives the state as it was last seen.
 */
export function sharedBudget(board: Board, job: Job, limits: BudgetLimits, latest: () => BoardState): Budget {
  const holds = new Set<{ least: Usage }>();
  let spent = NO_USAGE;
  let refused = false;
  const publish = (): void => {
    const held = [...holds].map((hold) => hold.least);
    board.spend(job, held.reduce(addUsage, spent)).catch(() => {});
  };
  return {
    get spent() {
      return spent;
    },
    get exhausted() {
      return refused || isSpent(latest());
    },
    charge(usage) {
      spent = addUsage(spent, usage);
      publish();
    },
    async reserve(least, most, signal) {
      const hold = { least };
      const release = (): void => {
        holds.delete(hold);
        publish();
      };
      // The server answers in order, so this state has every hold but the new one.
      const before = board.state();
      holds.add(hold);
      publish();
      try {
        await budgetAt(limits, await unlessAborted(before, signal)).reserve(least, most, signal);
        return release;
      } catch (error) {
        release();
        if (error instanceof LimitError && !signal.aborted) {
          refused = true;
          board.overBudget(error.message).catch(() => {});
        }
        throw error;
      }
    },
  };
}
