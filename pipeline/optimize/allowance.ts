// One budget for all that an optimisation pays for, over both of its runs and every command that resumed it.

import { type Budget, createBudget } from '../../models/budget.ts';
import type { Model } from '../../models/model.ts';
import { addUsage, NO_USAGE, priced, totalTokens, type Usage } from '../../models/usage.ts';
import type { Stage } from '../lab.ts';
import { budgetLimits, spendingOf } from '../ledger.ts';
import type { Forecast } from '../spending.ts';
import type { RunStore } from '../store/store.ts';
import { evidenceTokens } from './propose.ts';

type Payer = 'reviewer' | 'judge' | 'audit' | 'proposer';

/** `cost_usd` is null where a price is missing. */
export interface Amount {
  tokens: number;
  cost_usd: number | null;
}

export const NOTHING: Amount = { tokens: 0, cost_usd: 0 };

export function amountOf(usage: Usage): Amount {
  return totalTokens(usage) === 0 ? NOTHING : { tokens: totalTokens(usage), cost_usd: usage.cost_usd ?? null };
}

export function times({ tokens, cost_usd }: Amount, factor: number): Amount {
  return { tokens: Math.round(tokens * factor), cost_usd: cost_usd && cost_usd * factor };
}

export function plus(...parts: Amount[]): Amount {
  return parts.reduce((a, b) => ({
    tokens: a.tokens + b.tokens,
    cost_usd: a.cost_usd === null || b.cost_usd === null ? null : a.cost_usd + b.cost_usd,
  }));
}

/** What the steps cost, each with all that it brings: a review is also judged and audited. */
export interface Rates {
  review: Amount;
  proposal: Amount;
}

/** In tokens, until something is measured: the prompts that a proposer reads, and the edit that it writes. */
const GUESS = { prompts: 3000, edit: 1500 };

/** `forecast` is that of the original, with judge and audit. */
export function guessRates(forecast: Forecast, proposer: Model, batchPrs: number): Rates {
  const each = ({ tokens, cost_usd }: Pick<Forecast, keyof Amount>): Amount =>
    times({ tokens: tokens ?? 0, cost_usd }, 1 / forecast.jobs);
  const input_tokens = Math.round(evidenceTokens(proposer, batchPrs)) + GUESS.prompts;
  return {
    review: plus(each(forecast), each(forecast.judge ?? NOTHING)),
    proposal: amountOf(priced({ ...NO_USAGE, input_tokens, output_tokens: GUESS.edit }, proposer.prices)),
  };
}

export interface Allowance {
  spent(): Promise<Record<Payer | 'total', Amount>>;
  /** As measured, once there is something to measure. */
  rates(): Promise<Rates>;
  /** Whether this much more can be paid. */
  affords(amount: Amount): Promise<boolean>;
  /** A budget for one stage: all that is left, less what is `kept` for later. */
  open(kept: Amount): Promise<Budget>;
}

/** `runs` are the search and the test. */
export function openAllowance(stage: Stage, runs: RunStore[], guess: Rates): Allowance {
  const limits = budgetLimits(stage) ?? { name: 'no budget' };
  const { tokens = Infinity, usd = Infinity } = limits;

  async function spent(): ReturnType<Allowance['spent']> {
    const ledgers = await Promise.all(runs.filter((run) => run.exists()).map(spendingOf));
    const on = (kind: keyof (typeof ledgers)[number]): Amount =>
      amountOf(ledgers.flatMap((ledger) => ledger[kind]).reduce(addUsage, NO_USAGE));
    const parts = { reviewer: on('review'), judge: on('score'), audit: on('audit'), proposer: on('proposal') };
    return { ...parts, total: plus(...Object.values(parts)) };
  }

  return {
    spent,
    async rates() {
      if (!stage.store.exists()) return guess;
      const { reviewer, judge, audit, proposer } = await spent();
      let [reviews, proposals] = [0, 0];
      for (const run of runs.filter((one) => one.exists())) {
        await run.read(async (select) => {
          reviews += (await select("SELECT job_id FROM attempts WHERE status = 'completed'")).length;
          proposals += (await select('SELECT round FROM proposals')).length;
        });
      }
      return {
        review: reviews > 0 ? times(plus(reviewer, judge, audit), 1 / reviews) : guess.review,
        proposal: proposals > 0 ? times(proposer, 1 / proposals) : guess.proposal,
      };
    },
    async affords(amount) {
      const all = plus((await spent()).total, amount);
      return all.tokens <= tokens && (all.cost_usd ?? 0) <= usd;
    },
    async open(kept) {
      const budget = createBudget(limits);
      if (tokens === Infinity && usd === Infinity) return budget;
      const gone = plus((await spent()).total, kept);
      budget.charge({ ...NO_USAGE, input_tokens: gone.tokens, cost_usd: gone.cost_usd ?? undefined });
      return budget;
    },
  };
}
