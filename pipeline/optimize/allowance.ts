// One budget for all that an optimisation pays for, over both of its runs and every command that resumed it.

import * as z from 'zod';
import { count } from '../../common/collections.ts';
import { openJournal } from '../../judge/cache.ts';
import { type Budget, createBudget } from '../../models/budget.ts';
import type { Model } from '../../models/model.ts';
import { addUsage, NO_USAGE, priced, totalTokens, type Usage, usageSchema } from '../../models/usage.ts';
import type { Stage } from '../lab.ts';
import { budgetLimits } from '../ledger.ts';
import type { Estimate } from '../spending.ts';
import { usageOf } from '../store/reviews.ts';
import type { Rows } from '../store/rows.ts';
import type { RunStore } from '../store/store.ts';
import { evidenceTokens } from './propose.ts';

const PAYERS = ['reviewer', 'judge', 'audit', 'proposer'] as const;
export type Payer = (typeof PAYERS)[number];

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

/** Until something is measured: what judging and auditing a review take, in reviews, and what a proposer writes. */
const GUESS = { checking: 1.5, outputShare: 0.05, prompts: 3000, edit: 1500 };

export function guessRates(reviews: Estimate, models: Record<'judge' | 'proposer', Model>, batchPrs: number): Rates {
  const review = times({ tokens: reviews.tokens ?? 0, cost_usd: reviews.cost_usd }, 1 / Math.max(1, reviews.jobs));
  const asking = ({ prices }: Model, input: number, output: number): Amount =>
    amountOf(priced({ ...NO_USAGE, input_tokens: Math.round(input), output_tokens: Math.round(output) }, prices));
  const checking = review.tokens * GUESS.checking;
  const evidence = Math.min(evidenceTokens(models.proposer, batchPrs), review.tokens * batchPrs);
  return {
    review: plus(review, asking(models.judge, checking * (1 - GUESS.outputShare), checking * GUESS.outputShare)),
    proposal: asking(models.proposer, evidence + GUESS.prompts, GUESS.edit),
  };
}

export interface Allowance {
  spent(): Promise<Record<Payer | 'total', Amount>>;
  /** As measured, once there is something to measure. */
  rates(): Promise<Rates>;
  /** Whether this much more can be paid. */
  affords(amount: Amount): Promise<boolean>;
  /** A budget for one stage: all that is left, less what is `kept` for later. */
  open(payer: Payer, kept: Amount): Promise<Budget>;
}

const entrySchema = z.object({ key: z.enum(PAYERS), usage: usageSchema });

/** `runs` are the search, which must exist before anything is paid, and the test. */
export function openAllowance(stage: Stage, runs: RunStore[], guess: Rates): Allowance {
  const limits = budgetLimits(stage) ?? { name: 'no budget' };
  const { tokens = Infinity, usd = Infinity } = limits;
  // A score or an audit stores its cost only if it ends, so each of their replies is noted here as it comes.
  const ledger = openJournal(stage.store.folders.state, { type: 'model', holds: 'spending' });

  async function read(): Promise<{ usage: Record<Payer, Usage>; reviews: number }> {
    const usage = { reviewer: NO_USAGE, judge: NO_USAGE, audit: NO_USAGE, proposer: NO_USAGE };
    let reviews = 0;
    for (const run of runs.filter((one) => one.exists())) {
      const attempts = await run.read((select) => select<Rows['attempts']>('FROM attempts'));
      usage.reviewer = attempts.flatMap(usageOf).reduce(addUsage, usage.reviewer);
      reviews += count(attempts, ({ status }) => status === 'completed');
    }
    if (!stage.store.exists()) return { usage, reviews };
    for await (const entry of ledger.read(entrySchema, new Set(PAYERS))) {
      usage[entry.key] = addUsage(usage[entry.key], entry.usage);
    }
    return { usage, reviews };
  }

  async function spent(): ReturnType<Allowance['spent']> {
    const parts = Object.entries((await read()).usage).map(([payer, usage]) => [payer, amountOf(usage)] as const);
    const total = plus(...parts.map(([, amount]) => amount));
    return { ...(Object.fromEntries(parts) as Record<Payer, Amount>), total };
  }

  return {
    spent,
    async rates() {
      const { usage, reviews } = await read();
      const { proposer, ...reviewing } = usage;
      const checked = usage.judge.requests + usage.audit.requests > 0;
      const all = times(plus(...Object.values(reviewing).map(amountOf)), checked ? 1 : 1 + GUESS.checking);
      return {
        review: reviews > 0 ? times(all, 1 / reviews) : guess.review,
        proposal: proposer.requests > 0 ? times(amountOf(proposer), 1 / proposer.requests) : guess.proposal,
      };
    },
    async affords(amount) {
      const all = plus((await spent()).total, amount);
      return all.tokens <= tokens && (all.cost_usd ?? 0) <= usd;
    },
    async open(payer, kept) {
      const budget = createBudget(limits);
      const gone = plus((await spent()).total, kept);
      budget.charge({ ...NO_USAGE, input_tokens: gone.tokens, cost_usd: gone.cost_usd ?? undefined });
      if (payer === 'reviewer') return budget;
      const charge: Budget['charge'] = (usage) => {
        budget.charge(usage);
        if (totalTokens(usage) > 0) ledger.add({ key: payer, usage });
      };
      return Object.assign(Object.create(budget), { charge });
    },
  };
}
