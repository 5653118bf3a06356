import { which } from 'zx';
import { messageOf, UsageError } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { plural } from '../../common/text.ts';
import { prName } from '../../dataset/dataset.ts';
import { formatOf } from '../../dataset/formats.ts';
import type { JobCounts } from '../../judge/run.ts';
import { countJobs } from '../../judge/run.ts';
import type { Budget } from '../../models/budget.ts';
import { NO_USAGE, totalTokens, type Usage } from '../../models/usage.ts';
import type { Contestant } from '../contestant.ts';
import { buildContestant } from '../contestant.ts';
import { refuseIdleSettings } from '../flags.ts';
import { runFolders } from '../folders.ts';
import type { Job, JobQueue } from '../job.ts';
import type { Stage } from '../lab.ts';
import { trackProgress } from '../lab.ts';
import { budgetLimits, runBudget } from '../ledger.ts';
import { localQueue } from '../queue/local.ts';
import { portableOptions } from '../queue/portable.ts';
import { openRepositories } from '../sources.ts';
import type { Forecast } from '../spending.ts';
import { confirm, forecast } from '../spending.ts';
import {
  createRecorder,
  interleave,
  type JobState,
  newReviewers,
  type RunState,
  readState,
  savedRepetitions,
} from '../state.ts';
import type { Rows } from '../store/rows.ts';
import { agentsOf, chooseVariants, type Variant } from '../variants.ts';

/** What the stage is about to do, once it is checked. */
interface ReviewWork {
  state: RunState;
  variants: Map<string, Contestant>;
  /** The reviewers that the run gains. */
  added: Rows['reviewers'][];
  /** The jobs that are not completed, in order. */
  open: JobState[];
  estimate: Forecast;
}

export interface Reviewed {
  run_id: string;
  complete: boolean;
  reviewers: Record<string, { jobs: JobCounts }>;
}

async function checkPrograms(variants: Contestant[]): Promise<void> {
  if (!(await which('git', { nothrow: true }))) throw new UsageError('git is not installed, or not on the PATH.');
  for (const variant of variants) await variant.check();
}

/** Checks all that can be checked without a model, and estimates the cost. Stores nothing. */
export async function planReviews(stage: Stage, state: RunState, chosen?: Variant[]): Promise<ReviewWork> {
  const { options } = stage;
  const config = { ...stage.config, language: stage.config.language ?? state.run.plan.language };
  const variants: Contestant[] = [];
  for (const variant of chosen ?? (await chooseVariants(stage, state)))
    variants.push(await buildContestant(variant, config, options));
  refuseIdleSettings(
    stage,
    [...variants.flatMap(agentsOf), ...state.reviewers].map(({ type }) => type),
  );
  const saved = new Map(state.jobs.map((job) => [job.job_id, job]));
  const open = interleave(
    state.prs,
    variants.map(({ name }) => name),
    Math.max(savedRepetitions(state) ?? 1, options.repetitions ?? 1),
  )
    .map((job) => saved.get(job.job_id) ?? job)
    .filter((job) => job.status !== 'completed');

  // With a queue, the programs are the workers' to have.
  const here = options.queue ? [] : variants.filter(({ name }) => open.some((job) => job.reviewer === name));
  await checkPrograms(here).catch((error) => {
    if (!options.dryRun) throw error;
    stage.log(`This would not start: ${messageOf(error)}`);
  });
  const added = newReviewers(
    state,
    variants.map(({ name, spec, identity, file }) => ({
      reviewer: name,
      type: spec.type,
      identity,
      variants_file: file ?? null,
    })),
  );

  const estimate = await forecast(stage, state, variants, open);
  return { state, variants: new Map(variants.map((variant) => [variant.name, variant])), added, open, estimate };
}

/** Tells the estimate, and returns only if a run of that size may start. */
export async function approveReviews(stage: Stage, { estimate }: ReviewWork): Promise<void> {
  stage.emit({ type: 'review_estimate', estimate });
  await confirm(stage, [
    ...Object.values(estimate.reviewers),
    ...(estimate.judge && stage.config.judge.model ? [estimate.judge] : []),
  ]);
}

function jobsOf({ options }: Stage, { state, variants, open }: ReviewWork): Job[] {
  const { run_id, created_at, plan } = state.run;
  const run_key = digest([run_id, created_at, plan], 16);
  const prs = new Map(
    state.prs.map(({ pr_url, repo, source_commit, target_commit }) => [
      pr_url,
      { pr_url, repo, source_commit, target_commit },
    ]),
  );
  return open.map(({ job_id, reviewer, pr_url, attempts }) => {
    const { identity, language } = variants.get(reviewer) as Contestant;
    return {
      ...{ run_key, job_id, attempt: attempts + 1, reviewer, identity, language },
      dataset: formatOf(plan.dataset),
      pr: prs.get(pr_url) as Job['pr'],
      diff_base: plan.diff_base,
      timeout_seconds: options.reviewTimeout,
    };
  });
}

async function queueOf(stage: Stage, { state, variants }: ReviewWork): Promise<JobQueue> {
  const variantOf = (job: Job): Contestant => variants.get(job.reviewer) as Contestant;
  if (stage.options.queue) {
    const { remoteQueue } = await import('../queue/remote.ts');
    return remoteQueue({
      url: stage.options.queue,
      limits: budgetLimits(stage),
      optionsOf: (job) => portableOptions(stage.config, variantOf(job).spec),
    });
  }
  return localQueue({
    repositories: await openRepositories(stage, state.run.plan),
    concurrency: stage.options.jobConcurrency,
    sessions: runFolders(stage.options.workDir, state.run.run_id).sessions,
    variantOf,
  });
}

/** What is set aside of the budget, so that reviews which use it up can still be scored. It is the judge's share of what is left. */
function keptForJudge(stage: Stage, estimate: Forecast, { spent }: Budget): Usage {
  const [judge, { budgetTokens = Infinity, budgetUsd = Infinity }] = [estimate.judge, stage.options];
  if (!judge || !stage.config.judge.model || stage.budget) return NO_USAGE;
  const share = (own: number | null, reviews: number | null, left: number): number =>
    own && left > 0 ? Math.min(own, (left * own) / (own + (reviews ?? own))) : 0;
  return {
    ...NO_USAGE,
    input_tokens: Math.floor(share(judge.tokens, estimate.tokens, budgetTokens - totalTokens(spent))),
    cost_usd: share(judge.cost_usd, estimate.cost_usd, budgetUsd - (spent.cost_usd ?? 0)),
  };
}

async function runJobs(stage: Stage, work: ReviewWork): Promise<void> {
  const [budget, record] = [await runBudget(stage), await createRecorder(stage.store)];
  const kept = budget ? keptForJudge(stage, work.estimate, budget) : NO_USAGE;
  budget?.charge(kept);
  const queue = await queueOf(stage, work);
  const progress = trackProgress(stage, 'review', work.open.length);
  await queue(jobsOf(stage, work), {
    signal: stage.signal,
    budget,
    onNotice: stage.log,
    async onOutcome(job, outcome) {
      await record(job, outcome);
      if (budget && outcome.status === 'completed' && outcome.usage.requests > 0 && totalTokens(outcome.usage) === 0) {
        throw new UsageError(`"${job.reviewer}" reports no usage, so no budget can hold it. Run it without one.`);
      }
      const ending = outcome.reason
        ? `${outcome.status} (${outcome.reason.split('\n')[0]})`
        : plural(outcome.comments.length, 'comment');
      progress.advance(`${job.reviewer} on ${prName(job.pr)}, ${ending}`);
    },
  }).finally(progress.close);
  if (budget?.exhausted) {
    const [spent, aside] = [totalTokens(budget.spent) - totalTokens(kept), totalTokens(kept)];
    const rest = aside > 0 ? `, with ${plural(aside, 'token')} kept for the judge` : '';
    stage.log(`The budget is used up, at ${plural(spent, 'token')}${rest}. A higher one resumes the run.`);
  }
}

/** Runs the open jobs, storing each as it ends. */
export async function runReviews(stage: Stage, work: ReviewWork): Promise<Reviewed> {
  const { store } = stage;
  const stored = new Set(work.state.jobs.map(({ job_id }) => job_id));
  const gained = work.open.filter(({ job_id }) => !stored.has(job_id));
  const prompts = work.added.flatMap(({ reviewer }) =>
    Object.entries((work.variants.get(reviewer) as Contestant).prompts).map(([name, text]) => ({
      reviewer,
      name,
      text,
    })),
  );
  if (work.added.length + gained.length > 0) await store.append({ reviewers: work.added, prompts, jobs: gained });
  if (work.open.length > 0) await runJobs(stage, work);

  const { jobs } = await readState(store);
  const counts = [...work.variants.keys()].map((name) => ({
    name,
    jobs: countJobs(jobs.filter((job) => job.reviewer === name)),
  }));
  const complete = counts.every(({ jobs }) => jobs.completed === jobs.planned);
  return {
    run_id: store.runId,
    complete,
    reviewers: Object.fromEntries(counts.map(({ name, jobs }) => [name, { jobs }])),
  };
}
