import { sum } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { auditorOf, MOST_CLAIMS } from '../../judge/audit/check.ts';
import { auditGaps, summariseAudit } from '../../judge/audit/figures.ts';
import { auditPools, openClaims, type Pool, poolsOf, roomOf } from '../../judge/audit/pool.ts';
import type { AuditSummary } from '../../judge/audit/types.ts';
import { openJournal } from '../../judge/cache.ts';
import type { Reviews } from '../../judge/cases.ts';
import { casesOf } from '../../judge/cases.ts';
import { judgePrompt } from '../../judge/model-judge.ts';
import { createModel } from '../../models/client.ts';
import type { Model } from '../../models/model.ts';
import { addUsage, estimateTokens, NO_USAGE, priced, totalTokens } from '../../models/usage.ts';
import { requireRole } from '../../reviewers/config/load.ts';
import { workFolders } from '../folders.ts';
import { addDiffs } from '../import/diffs.ts';
import type { Stage } from '../lab.ts';
import { trackProgress } from '../lab.ts';
import { budgetLimits, judgeAccount } from '../ledger.ts';
import { openRepositories, repositoryPlaces } from '../sources.ts';
import type { Forecast } from '../spending.ts';
import { confirm } from '../spending.ts';
import { readState } from '../state.ts';
import { LATEST, saveAudit, selectReviews } from '../store/reviews.ts';
import type { RunPlan } from '../store/rows.ts';
import { openView } from '../tasks.ts';

export interface AuditForecast extends Pick<Forecast, 'tokens' | 'cost_usd'> {
  prs: number;
  comments: number;
  conversations: number;
}

interface AuditPlan {
  model: Model;
  system: string;
  plan: RunPlan;
  reviews: Reviews;
  journal: Parameters<typeof poolsOf>[2];
  pools: Pool[];
  estimate: AuditForecast;
}

export interface Audited extends AuditSummary {
  run_id: string;
  complete: boolean;
  gaps: string[];
  /** Why the first undecided issue is so. */
  cause?: string;
}

/** For the estimate, which errs high: a conversation's requests, and what it reads and writes beside the change. */
const GUESS = { requests: 4, lookups: 8000, outputAClaim: 150 };

/** Throws what would keep the audit from starting, so that a benchmark can stop before it pays for reviews. */
export function auditModel({ options, config }: Stage): Model {
  if (options.judge === 'lexical' && !config.judge.model) {
    throw new UsageError('An audit reads code, which --judge lexical cannot. Set the model of the judge.');
  }
  const model = createModel(requireRole(config, 'judge'));
  judgePrompt('audit', options.judgePrompts);
  if (options.budgetUsd && !model.prices) {
    throw new UsageError('--budget-usd needs input_price and output_price for the model of the judge');
  }
  return model;
}

async function forecastAudit({ store }: Stage, pools: Pool[], model: Model): Promise<AuditForecast> {
  const sizes = await store.read((select) =>
    select<{ pr_url: string; tokens: number }>(
      'SELECT pr_url, sum(strlen(hunks)) / 3 AS tokens FROM diffs GROUP BY pr_url',
    ),
  );
  const open = pools
    .map((pool) => {
      const claims = openClaims(pool);
      const conversations = Math.ceil(claims.length / MOST_CLAIMS);
      const code = Math.min(roomOf(model), sizes.find(({ pr_url }) => pr_url === pool.pr.pr_url)?.tokens ?? Infinity);
      const shown = conversations * (code + GUESS.lookups) + sum(claims, ({ content }) => estimateTokens(content));
      return { comments: claims.length, conversations, input: GUESS.requests * shown };
    })
    .filter(({ comments }) => comments > 0);
  const comments = sum(open, (part) => part.comments);
  const tokens = { input_tokens: sum(open, (part) => part.input), output_tokens: comments * GUESS.outputAClaim };
  const usage = priced({ ...NO_USAGE, ...tokens }, model.prices);
  return {
    prs: open.length,
    comments,
    conversations: sum(open, (part) => part.conversations),
    tokens: Math.round(totalTokens(usage)),
    cost_usd: comments === 0 ? 0 : (usage.cost_usd ?? null),
  };
}

/** Pools the comments and estimates the cost. Asks no model. */
export async function planAudit(stage: Stage): Promise<AuditPlan> {
  const { options, store } = stage;
  const model = auditModel(stage);
  const { plan } = (await readState(store)).run;
  const reviews = await store.read((select) => selectReviews(select, LATEST));
  if (reviews.jobs.length === 0) {
    throw new UsageError(`The run "${store.runId}" has nothing to audit. Run reviewlab review or import first.`);
  }
  const system = judgePrompt('audit', options.judgePrompts);
  const journal = openJournal(workFolders(options.workDir).audits, auditorOf(model, system));
  const pools = await poolsOf(reviews, plan.diff_base, journal);
  return { model, system, plan, reviews, journal, pools, estimate: await forecastAudit(stage, pools, model) };
}

export async function runAudit(
  stage: Stage,
  { model, system, plan, reviews, journal, pools, estimate }: AuditPlan,
): Promise<Audited> {
  const { options, store, signal } = stage;
  stage.emit({ type: 'audit_estimate', estimate });
  await confirm(stage, [estimate]);

  const { budget, carried, settle } = await judgeAccount(stage, 'audit', budgetLimits(stage));
  const repositories = await openRepositories(stage, plan);
  const result = await auditPools(pools, {
    ...{ model, system, journal, signal, budget },
    seed: plan.selection.seed,
    concurrency: options.judgeConcurrency,
    open: async (pr) => (await openView(await repositories.open(pr, plan.diff_base))).task,
    progress: (total) => trackProgress(stage, 'audit', total),
  }).finally(repositories.close);
  const audit = await saveAudit(store, reviews, {
    judge: auditorOf(model, system),
    ...result,
    usage: addUsage(carried, result.usage),
  });
  settle();
  await addDiffs(store, plan, await repositoryPlaces(stage, plan));

  for (const warning of audit.warnings) stage.log(`Warning: ${warning}`);
  const summary = summariseAudit(audit, casesOf(reviews, 'one-to-one'));
  const gaps = auditGaps(store.runId, summary);
  const undecided = audit.issues.find(({ label }) => !label);
  return { run_id: store.runId, complete: !undecided, gaps, ...summary, cause: undecided?.reason };
}
