import { groupBy } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { differences } from '../../common/identity.ts';
import { FORMAT_SPECS } from '../../dataset/formats.ts';
import { outdatedNote } from '../../judge/analysis/notes.ts';
import { K_VALUES } from '../../judge/analysis/what-if.ts';
import { openVerdictCache } from '../../judge/cache.ts';
import { candidates, casesOf, type Reviews } from '../../judge/cases.ts';
import { applyCut, cutOf, requireSeverities } from '../../judge/cut.ts';
import type { Asking, Judge } from '../../judge/judge.ts';
import { termsOf } from '../../judge/judge.ts';
import { lexicalJudge } from '../../judge/lexical.ts';
import { countsOf } from '../../judge/metrics.ts';
import { createModelJudge } from '../../judge/model-judge.ts';
import type { Cut, MatchProtocol } from '../../judge/run.ts';
import type { Rules, Scoring } from '../../judge/score.ts';
import { scoreReviews } from '../../judge/score.ts';
import { type Budget, type BudgetLimits, createBudget, withBudget } from '../../models/budget.ts';
import { createModel } from '../../models/client.ts';
import { pricesOf } from '../../models/settings.ts';
import { addUsage } from '../../models/usage.ts';
import { requireRole } from '../../reviewers/config/load.ts';
import { readPrompts } from '../../reviewers/project/prompts.ts';
import { JUDGE_SETTINGS, refuseFlags } from '../flags.ts';
import { workFolders } from '../folders.ts';
import type { Lab, LabOptions, Stage } from '../lab.ts';
import { trackProgress } from '../lab.ts';
import { budgetLimits, judgeAccount } from '../ledger.ts';
import { runFormat } from '../sources.ts';
import { selectToScore } from '../store/reviews.ts';
import { loadScoredRun, newScoreId } from '../store/scores.ts';

interface HeldAsking extends Asking {
  limits?: BudgetLimits;
  /** The same judge under another budget. A judge that costs nothing has none. */
  within?(budget: Budget): Judge;
}

interface ScorePlan {
  score_id: string;
  rules: Rules;
  asking: HeldAsking;
  cut?: Cut;
  /** The run has this score already. */
  done: boolean;
}

export type Scored = Omit<Scoring, 'verdicts' | 'matches'> &
  Pick<Rules, 'protocol' | 'k'> & {
    run_id: string;
    score_id: string;
    cut?: Cut;
    pairs: number;
    matches: number;
    /** Why the first undecided pair is so. */
    cause?: string;
  };

export async function rulesOf(stage: Stage): Promise<Rules> {
  const { judge, k = 1, kSweep } = stage.options;
  const hasLineTest = (stage.options.k ?? kSweep) !== undefined;
  const protocol =
    stage.options.protocol ?? (hasLineTest ? 'one-to-one' : FORMAT_SPECS[await runFormat(stage)].protocol);
  // Pairs beyond k cost a model judge more calls, so only the free judge takes them unasked.
  return { protocol, k, kSweep: kSweep ?? (judge === 'lexical' ? Math.max(...K_VALUES) : k) };
}

const HELD_BY_USD = "FROM stage_flags WHERE stage IN ('review', 'all') AND contains(flags, '--budget-usd')";

/** Reviews that a budget in dollars has held give the flag its effect, even where the judge has no prices. */
async function priced(stage: Stage, withReviews: boolean): Promise<Stage> {
  const { options, config, store } = stage;
  if (!options.budgetUsd || options.judge === 'lexical' || pricesOf(requireJudge(config))) return stage;
  if (!withReviews && (await store.read((select) => select(HELD_BY_USD))).length === 0) {
    throw new UsageError('--budget-usd needs input_price and output_price for the model of the judge');
  }
  stage.log('--budget-usd holds the reviews alone, since the judge has no prices.');
  return { ...stage, options: { ...options, budgetUsd: undefined } };
}

/**
 * Throws what would keep the scoring from starting. A named score that is already there, final and as asked for is
 * kept, so that a killed command can be run again. `withReviews` says that the same command also runs the reviews.
 */
export async function planScore(stage: Stage, withReviews = false): Promise<ScorePlan> {
  const { options, store } = stage;
  const rules = await rulesOf(stage);
  const asking = await askingFor(await priced(stage, withReviews), rules.protocol);
  const { score_id, taken } = await newScoreId(store, options);
  const plan = { score_id, rules, asking, cut: cutOf(options), done: taken };
  if (!taken) return plan;
  const stored = await loadScoredRun(options.workDir, store.runId, { scoreId: score_id }, stage);
  const changes = differences(
    { ...termsOf(stored.score), cut: stored.score.cut },
    { ...termsOf({ ...rules, judge: asking.judge.identity }), cut: plan.cut },
  );
  const swept = casesOf(stored, rules.protocol).every((one) =>
    candidates(one, rules.kSweep).every((pair) => pair.verdict),
  );
  const final = outdatedNote(stored).length === 0 && stored.verdicts.every((verdict) => verdict.same_issue !== null);
  if (changes.length === 0 && final && swept) return plan;
  throw new UsageError(`The score "${score_id}" exists and stays as it was made. Leave out --score-id to score again.`);
}

function claimCounts(reviews: Reviews): { job_id: string; labelled: number; credited: number }[] {
  return casesOf(reviews, 'grounded').map((one) => {
    const { generated, credited } = countsOf(one);
    return { job_id: one.job.job_id, labelled: generated, credited };
  });
}

/** Scores each job's latest attempt, and stores the score whole or not at all. */
export async function runScore(stage: Stage, { score_id, rules, asking, cut }: ScorePlan): Promise<Scored> {
  const { store, log } = stage;
  const reviews = await store.read((select) => selectToScore(select, rules));
  if (reviews.jobs.length === 0) {
    throw new UsageError(`The run "${store.runId}" has nothing to score. Run reviewlab review or import first.`);
  }
  requireSeverities(reviews, cut);
  const account = asking.within && (await judgeAccount(stage, 'score', asking.limits));
  const judge = (account && asking.within?.(account.budget)) ?? asking.judge;
  // Every comment is judged, so that a report can try any other cut.
  const uncut = await scoreReviews(reviews, rules, { ...asking, judge });
  const { comments, matches } = cut ? applyCut({ ...reviews, ...uncut }, cut, rules) : { ...reviews, ...uncut };
  const scoring = { ...uncut, matches, usage: account ? addUsage(account.carried, uncut.usage) : uncut.usage };
  const finals = groupBy(cut ? comments.filter((comment) => !comment.dropped_by) : [], ({ job_id }) => job_id);
  function* stamped<Row>(rows: Row[]): Iterable<Row & { score_id: string }> {
    for (const row of rows) yield { score_id, ...row };
  }
  await store.append({
    scores: [{ score_id, created_at: new Date().toISOString(), ...rules, ...scoring }],
    scored_jobs: reviews.jobs.map(({ job_id, attempts }) => ({ score_id, job_id, attempt: attempts || null })),
    ...(cut && {
      cuts: [{ score_id, cut }],
      cut_jobs: reviews.jobs.map(({ job_id }) => ({ score_id, job_id, generated: finals.get(job_id)?.length ?? 0 })),
    }),
    grounded_jobs: stamped(rules.protocol === 'grounded' ? claimCounts({ ...reviews, ...scoring, comments }) : []),
    verdicts: stamped(scoring.verdicts),
    matches: stamped(scoring.matches),
  });
  account?.settle();
  const { verdicts, matches: _, ...figures } = scoring;
  for (const warning of figures.warnings) log(`Warning: ${warning}`);
  return {
    ...{ run_id: store.runId, score_id, protocol: rules.protocol, k: rules.k, cut },
    ...{ pairs: verdicts.length, matches: matches.length, ...figures },
    cause: verdicts.find((verdict) => verdict.same_issue === null)?.reason,
  };
}

export type JudgeOptions = Pick<
  LabOptions,
  'workDir' | 'judge' | 'judgeConcurrency' | 'judgePrompts' | 'audit' | 'budgetTokens' | 'budgetUsd'
>;

/** The judge that was asked for. A model judge that is not configured is a `UsageError`, never another judge. */
export async function askingFor(lab: Lab<JudgeOptions>, protocol: MatchProtocol): Promise<HeldAsking> {
  const { options, config, signal, typed } = lab;
  const common = { concurrency: options.judgeConcurrency, signal };
  if (options.judge === 'lexical') {
    if (!options.audit) refuseFlags(typed, [...JUDGE_SETTINGS, '--judge-prompts'], '--judge lexical asks no model.');
    return { ...common, judge: lexicalJudge };
  }
  const [model, limits] = [createModel(requireJudge(config)), budgetLimits({ options })];
  await model.ready?.();
  // Read now, so that an edit during the reviews cannot change the score that was planned.
  const prompts = options.judgePrompts === undefined ? undefined : readPrompts(options.judgePrompts);
  const within = (budget?: Budget): Judge =>
    createModelJudge(budget ? withBudget(model, budget) : model, protocol, prompts);
  const judge = within(lab.budget ?? (limits && createBudget(limits)));
  const cache = openVerdictCache(workFolders(options.workDir).verdicts, judge.identity);
  return { ...common, judge, within, limits, cache, progress: (total) => trackProgress(lab, 'Verdicts', total) };
}

function requireJudge(config: Lab['config']): ReturnType<typeof requireRole> {
  return requireRole(config, 'judge', ' --judge lexical needs no model.');
}
