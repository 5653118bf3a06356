// What a run can expect beyond its reviews: the cost of judging them, and whether it is large enough to tell anything.
import { plural } from '../common/text.ts';
import { keyOf, openVerdictCache, type VerdictCache } from '../judge/cache.ts';
import { clusterCount } from '../judge/compare/verdict.ts';
import type { Judge, JudgeQuestion } from '../judge/judge.ts';
import { createModelJudge } from '../judge/model-judge.ts';
import { scoreReviews } from '../judge/score.ts';
import { clustersOf } from '../judge/statistics/intervals.ts';
import { canReject } from '../judge/statistics/paired.ts';
import { createModel } from '../models/client.ts';
import type { Model } from '../models/model.ts';
import { roleSchema } from '../models/settings.ts';
import { addUsage, NO_USAGE, priced, totalTokens, type Usage } from '../models/usage.ts';
import { workFolders } from './folders.ts';
import type { Stage } from './lab.ts';
import type { Estimate } from './spending.ts';
import { rulesOf } from './stages/score.ts';
import type { RunState } from './state.ts';
import { LATEST, selectReviews } from './store/reviews.ts';

export interface JudgeEstimate extends Omit<Estimate, 'jobs'> {
  /** Questions that no stored verdict answers. */
  requests: number;
}

/** These err high. The default reviewer gave rise to 5 to 7 questions a job on AACR-Bench. */
const GUESS = { questions: 7, inSample: 3, text: 'x'.repeat(400), auditInput: 57_000, auditOutput: 3000 };
const TYPICAL: JudgeQuestion = { comment: GUESS.text, references: [GUESS.text] };

/** Stands in where no judge is set yet. It is never called. */
const UNSET: Model = {
  identity: {},
  contextTokens: 0,
  maxOutputTokens: 0,
  complete: () => Promise.reject(new Error('An estimate asks no model.')),
};

/** Goes through a scoring of the stored reviews without asking, and adds up what it would have asked. */
async function rehearse(stage: Stage, judge: Judge, stored?: VerdictCache): Promise<Usage> {
  const reviews = await stage.store.read((select) => selectReviews(select, LATEST));
  const asked = new Set<string>();
  const { usage } = await scoreReviews(reviews, await rulesOf(stage), {
    judge: {
      identity: judge.identity,
      async ask(question) {
        const isNew = !asked.has(keyOf(question)) && asked.add(keyOf(question));
        return { same: null, reason: '', usage: isNew ? judge.estimate?.(question) : undefined };
      },
    },
    cache: stored && { ...stored, keep() {} },
    concurrency: 1,
    signal: stage.signal,
  });
  return usage;
}

/**
 * What the judge will cost for the jobs that are `open`, with their audit if that is asked for. A dry run also counts
 * the stored comments that have no verdict yet. Undefined where no model would be asked.
 */
export async function forecastJudge(
  stage: Stage,
  open: { pr_url: string }[],
  dataset?: string,
): Promise<JudgeEstimate | undefined> {
  const { options, config, store } = stage;
  const scores = options.judge !== 'lexical';
  if (!scores && !options.audit) return undefined;
  const settings = roleSchema.safeParse(config.judge).data;
  const model = settings ? createModel(settings) : UNSET;
  const judge = createModelJudge(model, (await rulesOf(stage)).protocol, options.judgePrompts);
  const cache = settings && openVerdictCache(workFolders(options.workDir).verdicts, judge.identity);
  const known = scores && options.dryRun && store.exists() ? await rehearse(stage, judge, cache) : NO_USAGE;

  const questions = scores ? open.length * (dataset === 'sample' ? GUESS.inSample : GUESS.questions) : 0;
  const audited = options.audit ? new Set(open.map(({ pr_url }) => pr_url)).size : 0;
  const one = judge.estimate?.(TYPICAL) ?? NO_USAGE;
  const ahead = {
    ...NO_USAGE,
    input_tokens: questions * one.input_tokens + audited * GUESS.auditInput,
    output_tokens: questions * one.output_tokens + audited * GUESS.auditOutput,
  };
  const usage = addUsage(known, priced(ahead, model.prices));
  const basis = [
    (known.requests > 0 || open.length === 0) && `${plural(known.requests, 'question')} on stored comments`,
    questions > 0 && 'the jobs to run by a guess',
    audited > 0 && 'their audit by a guess',
  ];
  return {
    requests: known.requests + questions,
    tokens: totalTokens(usage),
    cost_usd: totalTokens(usage) === 0 ? 0 : (usage.cost_usd ?? null),
    basis: basis.filter(Boolean).join(', '),
  };
}

/** Warns where the paired test could find no difference between these reviewers, however large. */
export function sizeWarnings({ prs }: RunState, reviewers: number): string[] {
  const { clusters, cluster_by } = clustersOf(prs);
  const family = Math.max(1, reviewers - 1);
  if (canReject(clusters, family)) return [];
  let needed = clusters;
  while (!canReject(needed, family)) needed++;
  const among = reviewers > 2 ? `among ${reviewers} reviewers` : 'between reviewers';
  return [
    `This run is too small to detect any difference ${among}, however large. The test rests on ${clusterCount(clusters, cluster_by)} and needs at least ${needed}. More repetitions do not help.`,
  ];
}
