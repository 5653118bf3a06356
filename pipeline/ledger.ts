// What a run has spent, on reviews and on the judge, and the one budget that holds them together.
import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseOutput } from '../common/process.ts';
import { linesOf } from '../common/text.ts';
import { type Budget, type BudgetLimits, createBudget } from '../models/budget.ts';
import { addUsage, NO_USAGE, type Usage, usageSchema } from '../models/usage.ts';
import type { Lab, LabOptions, Stage } from './lab.ts';
import { usageOf } from './store/reviews.ts';
import type { Rows } from './store/rows.ts';
import type { RunStore } from './store/store.ts';

/** What is paid for beside reviews. No result ever takes over the cost of a proposal, so its file stays. */
type Judging = 'score' | 'audit' | 'proposal';

export function budgetLimits({
  options,
}: Pick<Lab<Pick<LabOptions, 'budgetTokens' | 'budgetUsd'>>, 'options'>): BudgetLimits | undefined {
  const { budgetTokens: tokens, budgetUsd: usd } = options;
  const name = [tokens && '--budget-tokens', usd && '--budget-usd'].filter(Boolean).join(' or ');
  return name ? { name, tokens, usd } : undefined;
}

/** A score or an audit is stored only at its end, so until then each request is written down here. */
function unsavedFile(store: RunStore, kind: Judging): string {
  return join(store.folders.state, `unsaved-${kind}-usage.jsonl`);
}

/** A line that a kill tore is passed over. */
function unsaved(store: RunStore, kind: Judging): Usage[] {
  const path = unsavedFile(store, kind);
  const lines = existsSync(path) ? linesOf(readFileSync(path, 'utf8')) : [];
  return lines.flatMap((line) => usageSchema.safeParse(parseOutput(line)).data ?? []);
}

/** All that a run has paid for. It comes in parts, since some may have no price. */
export function spendingOf(store: RunStore): Promise<Record<'review' | Judging, Usage[]>> {
  return store.read(async (select) => {
    const stored = async (table: string): Promise<Usage[]> =>
      (await select<{ usage: Usage }>(`SELECT usage FROM ${table}`)).map(({ usage }) => usage);
    return {
      review: (await select<Rows['attempts']>('FROM attempts')).flatMap(usageOf),
      score: [...(await stored('scores')), ...unsaved(store, 'score')],
      audit: [...(await stored('audits')), ...unsaved(store, 'audit')],
      proposal: unsaved(store, 'proposal'),
    };
  });
}

/** A budget is for the whole run, so what earlier commands spent on its reviews, scores and audits counts. */
export async function runBudget(stage: Stage, limits = budgetLimits(stage)): Promise<Budget | undefined> {
  if (stage.budget) return stage.budget;
  if (!limits) return undefined;
  const budget = createBudget(limits);
  for (const spent of Object.values(await spendingOf(stage.store)).flat()) budget.charge(spent);
  return budget;
}

interface JudgeAccount {
  budget: Budget;
  /** What earlier tries spent before they were stopped. It belongs to the next result that is stored. */
  carried: Usage;
  /** To call once that result is stored. */
  settle(): void;
}

/** Holds a scoring or an audit to the run's budget, or to the caller's, which must be new for each. */
export async function judgeAccount(
  stage: Stage,
  kind: Judging,
  limits: BudgetLimits | undefined,
): Promise<JudgeAccount> {
  const budget = stage.budget ?? (limits && (await runBudget(stage, limits))) ?? createBudget({ name: 'no budget' });
  const [path, { charge }] = [unsavedFile(stage.store, kind), budget];
  budget.charge = (usage) => {
    charge(usage);
    if (usage.requests > 0) appendFileSync(path, `\n${JSON.stringify(usage)}`);
  };
  return {
    budget,
    carried: unsaved(stage.store, kind).reduce(addUsage, NO_USAGE),
    settle: () => rmSync(path, { force: true }),
  };
}
