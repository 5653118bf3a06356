// What a run has spent, on reviews and on the judge, and the one budget that holds them together.
import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseOutput } from '../common/process.ts';
import { linesOf } from '../common/text.ts';
import { type Budget, type BudgetLimits, createBudget } from '../models/budget.ts';
import { addUsage, NO_USAGE, type Usage, usageSchema } from '../models/usage.ts';
import type { Lab, LabOptions, Stage } from './lab.ts';

const JUDGING = ['score', 'audit'] as const;
type Judging = (typeof JUDGING)[number];

const SUMS = ['requests', 'input_tokens', 'cached_input_tokens', 'output_tokens', 'cost_usd']
  .map((column) => `coalesce(sum(${column}), 0) AS ${column}`)
  .join(', ');

export function budgetLimits({
  options,
}: Pick<Lab<Pick<LabOptions, 'budgetTokens' | 'budgetUsd'>>, 'options'>): BudgetLimits | undefined {
  const { budgetTokens: tokens, budgetUsd: usd } = options;
  const name = [tokens && '--budget-tokens', usd && '--budget-usd'].filter(Boolean).join(' or ');
  return name ? { name, tokens, usd } : undefined;
}

/** A score or an audit is stored only at its end, so until then each request is written down here. */
function unsavedFile({ store }: Stage, kind: Judging): string {
  return join(store.folders.state, `unsaved-${kind}-usage.jsonl`);
}

/** A line that a kill tore is passed over. */
function unsaved(stage: Stage, kind: Judging): Usage[] {
  const path = unsavedFile(stage, kind);
  const lines = existsSync(path) ? linesOf(readFileSync(path, 'utf8')) : [];
  return lines.flatMap((line) => usageSchema.safeParse(parseOutput(line)).data ?? []);
}

/** A budget is for the whole run, so what earlier commands spent on its reviews, scores and audits counts. */
export async function runBudget(stage: Stage, limits = budgetLimits(stage)): Promise<Budget | undefined> {
  if (stage.budget) return stage.budget;
  if (!limits) return undefined;
  const budget = createBudget(limits);
  const stored = await stage.store.read(async (select) => [
    ...(await select<Usage>(`SELECT ${SUMS} FROM attempts`)),
    ...(await select<{ usage: Usage }>('SELECT usage FROM scores UNION ALL SELECT usage FROM audits')).map(
      ({ usage }) => usage,
    ),
  ]);
  for (const spent of [...stored, ...JUDGING.flatMap((kind) => unsaved(stage, kind))]) budget.charge(spent);
  return budget;
}

interface JudgeAccount {
  budget: Budget;
  /** What earlier tries spent before they were stopped. It belongs to the next result that is stored. */
  carried: Usage;
  /** To call once that result is stored. */
  settle(): void;
}

/** Holds a scoring or an audit to the run's budget. A caller that brings its own budget keeps its own account. */
export async function judgeAccount(
  stage: Stage,
  kind: Judging,
  limits: BudgetLimits | undefined,
): Promise<JudgeAccount> {
  if (stage.budget) return { budget: stage.budget, carried: NO_USAGE, settle() {} };
  const budget = (limits && (await runBudget(stage, limits))) ?? createBudget({ name: 'no budget' });
  const [path, { charge }] = [unsavedFile(stage, kind), budget];
  budget.charge = (usage) => {
    charge(usage);
    if (usage.requests > 0) appendFileSync(path, `\n${JSON.stringify(usage)}`);
  };
  return {
    budget,
    carried: unsaved(stage, kind).reduce(addUsage, NO_USAGE),
    settle: () => rmSync(path, { force: true }),
  };
}
