// Runs the benchmark's stages for some variants on some pull requests, and compares two of them there.

import { join } from 'node:path';
import { LimitError } from '../../common/errors.ts';
import { writeAtomic } from '../../common/files.ts';
import { compareReviewers } from '../../judge/compare/compare.ts';
import type { Comparison } from '../../judge/compare/types.ts';
import type { ScoredJob, ScoredRun } from '../../judge/run.ts';
import { loadPrompts } from '../../reviewers/project/prompts.ts';
import type { SpecOf } from '../../reviewers/spec.ts';
import type { Stage } from '../lab.ts';
import { planAudit, runAudit } from '../stages/audit.ts';
import { planReviews, runReviews } from '../stages/review.ts';
import { planScore, runScore } from '../stages/score.ts';
import { interleave, type JobState, readState } from '../state.ts';
import { loadScoredRun } from '../store/scores.ts';
import type { Variant } from '../variants.ts';
import type { Allowance, Amount } from './allowance.ts';
import type { Templates } from './guards.ts';

/** How often one command tries a review that fails. */
export const TRIES = 2;

/** The original under another name, with these prompts. Its folder also gets a variants file that defines it. */
export async function candidateOf(
  { store }: Stage,
  original: Variant,
  name: string,
  prompts: Templates,
): Promise<Variant> {
  const folder = join(store.folders.state, 'candidates', name);
  const builtIn = loadPrompts().texts;
  // A folder of prompts must not be empty, though an edit may have led back to the built-in ones.
  const own = Object.entries(prompts).filter(([prompt, text]) => text !== builtIn[prompt] || prompt === 'system');
  for (const [prompt, text] of own) await writeAtomic(join(folder, 'prompts', `${prompt}.md`), `${text}\n`);
  if (original.rules) await writeAtomic(join(folder, 'rules.json'), JSON.stringify(original.rules, null, 2));
  const settings = { ...original.spec, prompts: 'prompts', rules: original.rules && 'rules.json' };
  const file = join(folder, 'variants.json');
  const withoutSecrets = (key: string, value: unknown): unknown =>
    /^(api_key|headers)$/.test(key) ? undefined : value;
  await writeAtomic(file, JSON.stringify({ variants: { [name]: settings } }, withoutSecrets, 2));
  const spec = { ...(original.spec as SpecOf<'project'>), prompts: join(folder, 'prompts') };
  return { ...original, name, agent: name, bare: false, spec, file };
}

/**
 * Reviews what is missing, scores and audits, and resolves to the run with only these jobs. What was done before costs
 * nothing. Rejects with a `LimitError` if the budget, less what is `kept`, runs out first.
 */
export type Measure = (variants: Variant[], prs: string[], kept: Amount) => Promise<ScoredRun>;

export function measurer(stage: Stage, allowance: Allowance): Measure {
  const { store, options } = stage;
  const tries = new Map<string, number>();
  const isDue = ({ job_id, status }: JobState): boolean => status !== 'completed' && (tries.get(job_id) ?? 0) < TRIES;
  // One estimate has been told for all the stages.
  const emit: Stage['emit'] = (event) => event.type !== 'audit_estimate' && stage.emit(event);
  let scored: ScoredRun | undefined;

  /** `work` resolves to whether it did all that it had to. */
  async function pay(kept: Amount, work: (held: Stage) => Promise<boolean>): Promise<void> {
    const budget = await allowance.open(kept);
    scored = undefined;
    if (!(await work({ ...stage, budget, emit })) && budget.exhausted) throw new LimitError('the budget is used up');
  }

  return async (variants, prs, kept) => {
    const names = variants.map(({ name }) => name);
    for (;;) {
      const whole = await readState(store);
      const state = { ...whole, prs: whole.prs.filter(({ pr_url }) => prs.includes(pr_url)) };
      const saved = new Map(state.jobs.map((job) => [job.job_id, job]));
      if (!interleave(state.prs, names, options.repetitions ?? 1).some((job) => isDue(saved.get(job.job_id) ?? job)))
        break;
      const work = await planReviews(stage, state, variants);
      const open = work.open.filter(isDue);
      for (const { job_id } of open) tries.set(job_id, (tries.get(job_id) ?? 0) + 1);
      await pay(kept, async (held) => (await runReviews(held, { ...work, open })).complete);
    }
    for (let turn = 0; turn < TRIES && (!scored || undecidedIn(narrow(scored, names, prs))); turn++) {
      await pay(kept, async (held) => !(await runScore(held, await planScoring(held))).cause);
      await pay(kept, async (held) => (await runAudit(held, await planAudit(held))).complete);
      scored = await loadScoredRun(options.workDir, store.runId, {}, stage);
    }
    return narrow(scored as ScoredRun, names, prs);
  };
}

/** The variants make their own confidence cut, so the score makes none. */
export function planScoring(stage: Stage): ReturnType<typeof planScore> {
  return planScore({ ...stage, options: { ...stage.options, minConfidence: undefined } }, true);
}

export function narrow(run: ScoredRun, reviewers: string[], prs: string[]): ScoredRun {
  const jobs = run.jobs.filter(({ reviewer, pr_url }) => reviewers.includes(reviewer) && prs.includes(pr_url));
  const ids = new Set(jobs.map(({ job_id }) => job_id));
  return { ...run, jobs, comments: run.comments.filter(({ job_id }) => ids.has(job_id)) };
}

/** Why the judge or the audit left one of these comments undecided, if either did. */
export function undecidedIn({ comments, verdicts, audit }: ScoredRun): string | undefined {
  const ids = new Set(comments.map(({ comment_id }) => comment_id));
  const open =
    verdicts.find(({ comment_id, same_issue }) => same_issue === null && ids.has(comment_id)) ??
    audit?.issues.find(({ label, comment_ids }) => !label && comment_ids.some((id) => ids.has(id)));
  return open && `A comment is undecided: ${open.reason}`;
}

export function isUnfinished({ status }: ScoredJob): boolean {
  return status !== 'completed';
}

/** A review that no rerun is likely to finish: its code cannot be had, or a second command has seen it fail. */
export function isLost(job: ScoredJob): boolean {
  return isUnfinished(job) && (job.status === 'unavailable' || job.attempts > TRIES);
}

/** Why the figures of these jobs are only lower bounds, if they are. */
export function faultIn(run: ScoredRun): string | undefined {
  const broken = run.jobs.find(isUnfinished);
  return broken ? `A review was not finished: ${broken.reason}` : undecidedIn(run);
}

/** The pull requests on which `reviewer` has a whole result. Beating one that broke down is no gain. */
export function finishedBy(run: ScoredRun, reviewer: string): string[] {
  const prs = [...new Set(run.jobs.map(({ pr_url }) => pr_url))];
  const finished = prs.filter((pr) => !faultIn(narrow(run, [reviewer], [pr])));
  if (finished.length > 0) return finished;
  const cause = faultIn(narrow(run, [reviewer], prs)) ?? 'The pull requests are unavailable.';
  throw new Error(`"${reviewer}" has no whole result to compare with, and the same command tries again. ${cause}`);
}

/** `reviewlab compare`, on what the first has finished. */
export function compareOn(whole: ScoredRun, first: string, second: string): { comparison: Comparison; run: ScoredRun } {
  const run = narrow(whole, [first, second], finishedBy(whole, first));
  const [comparison] = compareReviewers([first, second].map((reviewer) => ({ run, reviewer })));
  return { comparison: comparison as Comparison, run };
}
