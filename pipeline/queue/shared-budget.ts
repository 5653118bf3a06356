import { LimitError } from '../../common/errors.ts';
import { unlessAborted } from '../../common/signals.ts';
import { type Budget, type BudgetLimits, createBudget } from '../../models/budget.ts';
import { addUsage, NO_USAGE, type Usage } from '../../models/usage.ts';
import type { Job } from '../job.ts';
import type { Board, RunState } from './board.ts';

/** The run's budget as it stood in `state`. */
export function budgetAt(limits: BudgetLimits, state: RunState): Budget {
  const budget = createBudget(limits);
  for (const usage of state.spent) budget.charge(usage);
  return budget;
}

export function isSpent(state: RunState): boolean {
  return state.overBudget !== undefined || (state.limits !== undefined && budgetAt(state.limits, state).exhausted);
}

/**
 * One job's share in a budget that all workers draw on. The input of a request counts from the moment that it is
 * sent, so the run overshoots by the replies in flight at worst. `latest` gives the state as it was last seen.
 */
export function sharedBudget(board: Board, job: Job, limits: BudgetLimits, latest: () => RunState): Budget {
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
