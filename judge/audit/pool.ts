import PQueue from 'p-queue';
import * as z from 'zod';
import { isPlaced } from '../../change/finding.ts';
import type { ReviewTask } from '../../change/task.ts';
import { byText, groupBy } from '../../common/collections.ts';
import { FatalError, messageOf } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { scope } from '../../common/signals.ts';
import { type PullRequest, prName } from '../../dataset/dataset.ts';
import type { Budget } from '../../models/budget.ts';
import { type Model, ModelError } from '../../models/model.ts';
import { addUsage, NO_USAGE } from '../../models/usage.ts';
import type { Work } from '../../reviewers/project/work.ts';
import { workOn } from '../../reviewers/project/work.ts';
import type { Journal } from '../cache.ts';
import type { Reviews } from '../cases.ts';
import type { Asking } from '../judge.ts';
import type { ScoredComment } from '../run.ts';
import { checkClaims, layoutOf, sittingOf } from './check.ts';
import { type Audit, type AuditIssue, type CheckedIssue, type Claim, LABELS } from './types.ts';

/** Every reviewer's final comments on one pull request. */
export interface Pool {
  pr: PullRequest;
  /** Names the change in the journal. */
  key: string;
  claims: Map<string, Claim & { comment_ids: string[] }>;
  /** Every issue that this judge has checked on this change, in any run. A claim keeps its first issue for good. */
  issues: Map<string, CheckedIssue>;
  issueOf: Map<string, string>;
  /** Why a claim is undecided. */
  failures: Map<string, string>;
}

export interface Auditing extends Pick<Asking, 'concurrency' | 'signal' | 'progress'> {
  model: Model;
  /** The auditor's prompt. */
  system: string;
  journal: Journal;
  budget: Budget;
  seed: number;
  /** Fetches the code. The audit closes the task's snapshot. */
  open(pr: PullRequest): Promise<ReviewTask>;
}

/** The most tokens of code in one request, and the fewest worth trying after a window proved smaller than stated. */
const [MOST_ROOM, LEAST_ROOM] = [40_000, 1000];

/** One conversation's result, so that a kill keeps all of it or none. */
const entrySchema = z.object({
  key: z.string(),
  issues: z.array(
    z.object({
      issue_id: z.string(),
      path: z.string(),
      start_line: z.int(),
      summary: z.string(),
      label: z.enum(LABELS),
      reason: z.string(),
      claims: z.array(z.string()),
    }),
  ),
});

function claimOf(change: string, comment: ScoredComment): Claim {
  const { path, side, start_line, end_line, content } = comment;
  const quote = (!isPlaced(comment) && comment.existing_code) || undefined;
  const said = { path, side, start_line, end_line, content, quote };
  return { key: digest([change, said], 16), ...said };
}

function settle(pool: Pool, issues: CheckedIssue[]): void {
  for (const issue of issues) {
    if (!pool.issues.has(issue.issue_id)) pool.issues.set(issue.issue_id, issue);
    for (const key of issue.claims) if (!pool.issueOf.has(key)) pool.issueOf.set(key, issue.issue_id);
  }
}

/** In the order of the code, so that a sitting holds the claims that are likeliest to be one issue. */
export function openClaims({ claims, issueOf, failures }: Pool): Claim[] {
  return [...claims.values()]
    .filter(({ key }) => !issueOf.has(key) && !failures.has(key))
    .sort((a, b) => byText(a.path, b.path) || a.start_line - b.start_line || byText(a.key, b.key));
}

/** Pools the comments, and gives each claim that the journal knows its issue. Needs neither the code nor a model. */
export async function poolsOf({ prs, jobs, comments }: Reviews, diffBase: string, journal: Journal): Promise<Pool[]> {
  const prOf = new Map(jobs.map((job) => [job.job_id, job.pr_url]));
  const finals = groupBy(
    comments.filter((comment) => !comment.dropped_by),
    (comment) => prOf.get(comment.job_id),
  );
  const pools = prs.map((pr): Pool => {
    const key = digest([pr.pr_url, pr.source_commit, pr.target_commit, diffBase], 32);
    const claims: Pool['claims'] = new Map();
    for (const comment of finals.get(pr.pr_url) ?? []) {
      const claim = claimOf(key, comment);
      if (!claims.has(claim.key)) claims.set(claim.key, { ...claim, comment_ids: [] });
      claims.get(claim.key)?.comment_ids.push(comment.comment_id);
    }
    return { pr, key, claims, issues: new Map(), issueOf: new Map(), failures: new Map() };
  });
  const byKey = new Map(pools.map((pool) => [pool.key, pool]));
  for await (const { key, issues } of journal.read(entrySchema, new Set(byKey.keys()))) {
    settle(byKey.get(key) as Pool, issues);
  }
  return pools;
}

export function roomOf(model: Model): number {
  return Math.min(MOST_ROOM, Math.floor(model.contextTokens * 0.25));
}

/** One sitting after another, each shown the issues of those before it, so that an issue is never counted twice. */
async function auditPool(work: Work, pool: Pool, { model, system, journal, seed }: Auditing): Promise<void> {
  let layout = await layoutOf(work, roomOf(model));
  for (let open = openClaims(pool); open.length > 0; open = openClaims(pool)) {
    const sitting = sittingOf(work, open, [...pool.issues.values()], layout, seed);
    const issues = await checkClaims(work, sitting, system).catch(async (error) => {
      work.signal.throwIfAborted();
      if (work.budget.exhausted) throw error;
      const half = Math.floor(layout.room / 2);
      const overflowed = error instanceof ModelError && error.kind === 'overflow';
      if (overflowed && half >= LEAST_ROOM) layout = await layoutOf(work, half);
      else for (const { key } of sitting.claims) pool.failures.set(key, messageOf(error));
      return [];
    });
    if (issues.length > 0) journal.add({ key: pool.key, issues });
    settle(pool, issues);
  }
}

function issuesOf({ pr: { pr_url }, claims, issues, issueOf, failures }: Pool): AuditIssue[] {
  return [...groupBy(claims.values(), ({ key }) => issueOf.get(key) ?? `undecided-${key}`)].map(
    ([issue_id, members]) => {
      const { key, ...first } = members[0] as Claim;
      const undecided = { ...first, summary: first.content, label: null, reason: failures.get(key) as string };
      const { path, start_line, summary, label, reason } = issues.get(issue_id) ?? undecided;
      const comment_ids = members.flatMap((claim) => claim.comment_ids);
      return { issue_id, pr_url, path, start_line, summary, label, reason, comment_ids };
    },
  );
}

/**
 * Checks the claims that have no issue yet. What fails leaves its claims undecided. After a fatal error or an abort
 * nothing more is asked and the call rejects; every conversation that ended before is in the journal.
 */
export async function auditPools(
  pools: Pool[],
  auditing: Auditing,
): Promise<Pick<Audit, 'issues' | 'usage' | 'warnings'>> {
  const { model, budget } = auditing;
  const { signal, abort, close } = scope(auditing.signal);
  const waiting = pools.filter((pool) => openClaims(pool).length > 0);
  const progress = waiting.length > 0 ? auditing.progress?.(waiting.length) : undefined;
  const warnings = new Set<string>();
  let usage = NO_USAGE;
  const emit: Work['emit'] = (event) => {
    if (event.type === 'model_call') usage = addUsage(usage, event.usage);
  };

  async function run(pool: Pool): Promise<void> {
    if (signal.aborted) return;
    try {
      if (budget.exhausted) throw new Error('the budget is used up');
      const task = await auditing.open(pool.pr);
      const work = workOn(task, model, {
        unit: 'audit',
        signal,
        budget,
        emit,
        warn: (text) => warnings.add(text),
        stop: abort,
      });
      await auditPool(work, pool, auditing).finally(() => task.snapshot.close());
    } catch (error) {
      if (error instanceof FatalError) abort(error);
      if (signal.aborted) return;
      for (const { key } of openClaims(pool)) pool.failures.set(key, messageOf(error));
    }
    const [failure] = pool.failures.values();
    progress?.advance(failure && `${prName(pool.pr)} has undecided comments: ${failure}`);
  }

  await new PQueue({ concurrency: auditing.concurrency }).addAll(waiting.map((pool) => () => run(pool)));
  close();
  progress?.close();
  signal.throwIfAborted();
  return { issues: pools.flatMap(issuesOf), usage, warnings: [...warnings] };
}
