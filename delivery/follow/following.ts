// One review in the life of a pull request: it joins what is found now with what was open, fixed and dismissed before.
import type { Comment } from '../../change/finding.ts';
import type { OpenedTask } from '../../change/open.ts';
import { paragraphs } from '../../change/render.ts';
import { rulesApplied } from '../../change/rules.ts';
import { byText } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { addUsage } from '../../models/usage.ts';
import { type Rechecks, recheckAll } from '../../reviewers/project/recheck.ts';
import { buildResult, countsOf } from '../../reviewers/result.ts';
import type { Reviewer } from '../../reviewers/reviewer.ts';
import type { ReviewerEnvironment, ReviewerSpec } from '../../reviewers/spec.ts';
import { needsSeal } from '../decisions/seal.ts';
import { dismissedAmong } from '../decisions/store.ts';
import { surrounded, traceAmong } from '../identity.ts';
import type { ResolvedOptions } from '../input.ts';
import { type Followed, type PrintedResult, withoutComments } from '../printed.ts';
import { foundAgain, named } from './carry.ts';
import { dismissalBy, isRerun, soleOwnersOf } from './commands.ts';
import { type History, readHistory, withReactions } from './history.ts';
import { isScanned, type Plan, planOf } from './plan.ts';

export interface Following {
  /** The change, cut down to what needs a review. */
  opened: OpenedTask;
  /** Somebody asked for a review again, so a cached one will not do. */
  isAfresh: boolean;
  /** Only its rule's owners may dismiss this finding, and the decisions file does not say who wrote it. */
  isGuarded(comment: Comment): boolean;
  /** A reviewer whose comments include those that are still open. `spec` has the model that confirms fixes. */
  around(reviewer: Reviewer, spec: ReviewerSpec, environment: ReviewerEnvironment): Reviewer;
  /** Obeys the dismissals, and adds what the next review needs. */
  finish(result: PrintedResult): Promise<PrintedResult>;
}

interface Joined {
  comments: Comment[];
  fixed: NonNullable<PrintedResult['fixed']>;
  unchecked: string[];
}

const SECRET_GONE = 'The change no longer holds it. Its earlier commits do, so revoke it.';

async function join(
  found: Pick<PrintedResult, 'files'> & { comments: Comment[] },
  { verdicts }: Rechecks,
  { opened, plan, history }: Scene,
): Promise<Joined> {
  const { task } = opened;
  const earlier = history.stored?.result;
  const reasons = new Map<string, string>();
  const relocated = plan.carried.map((one) => {
    const verdict = verdicts.get(one);
    if (verdict?.isFixed) reasons.set(one.finding.id, verdict.reason);
    const isMoved = verdict?.place && !verdict.isFixed && one.finding.start_line === 0;
    return isMoved ? { ...one.finding, ...verdict.place } : one.finding;
  });
  const scanned = (earlier?.comments ?? []).filter((one) => isScanned(one, opened));
  const isUnread = ({ path }: Comment): boolean =>
    found.files.some((f) => f.path === path && f.status === 'failed' && !task.files.some((t) => t.path === path));
  for (const one of scanned) if (!isUnread(one)) reasons.set(one.id, SECRET_GONE);
  // Code finds a secret on its present lines, so its old ones must not count.
  const known = [
    ...(await surrounded(task, relocated)),
    ...scanned.map((one) => ({ ...one, start_line: 0, end_line: 0 })),
  ];

  const again = foundAgain(known, found.comments);
  const repeated = new Map([...again.values()].map(({ was, now }) => [was.id, now]));
  const isFixed = ({ id }: Comment): boolean => reasons.has(id) && !repeated.has(id);
  const open = known.filter((one) => !isFixed(one)).map((one) => repeated.get(one.id) ?? one);
  const taken = new Set(known.map(({ id }) => id));
  const closed = new Set([...(earlier?.fixed ?? []), ...(earlier?.dismissed ?? [])].map(({ id }) => id));
  const threads = history.posted.flatMap(({ traces, isClosed }) =>
    isClosed ? [] : traces.filter(({ id }) => !closed.has(id)),
  );
  const fresh = named(
    found.comments.filter((one) => !again.has(one)),
    threads,
    taken,
  );
  return {
    comments: [...open, ...fresh].sort((a, b) => byText(a.path, b.path) || a.start_line - b.start_line),
    fixed: known.filter(isFixed).map(({ suggestion_code, surroundings, note, ...finding }) => ({
      ...finding,
      commit: String(task.input.head),
      reason: reasons.get(finding.id) as string,
    })),
    unchecked: plan.carried.flatMap((one) => (one.hasChanged && !verdicts.has(one) ? one.finding.id : [])),
  };
}

interface Scene {
  /** The whole change. */
  opened: OpenedTask;
  plan: Plan;
  history: History;
}

/** A secret is quoted masked, so its dismissal holds only while its file is as it was. */
async function sealOf(comment: Comment, { opened }: Scene): Promise<string | undefined> {
  if (!needsSeal(comment)) return undefined;
  return digest((await opened.task.snapshot.readBytes(comment.path).catch(() => undefined))?.toString('base64'));
}

/** The dismissals with those that are asked for now. Each is of the finding as its author last saw it. */
async function obey(now: Comment[], scene: Scene): Promise<Pick<Followed, 'dismissals' | 'replies'>> {
  const { opened, plan, history } = scene;
  const seen = history.stored?.result.comments ?? [];
  const open = [...seen, ...now.filter(({ id }) => !seen.some((one) => one.id === id))];
  const dismissals = [...(history.stored?.result.followed.dismissals ?? [])];
  const replies: Followed['replies'] = [];
  for (const command of history.commands.filter((one) => !isRerun(one))) {
    try {
      const { findings, reason } = await dismissalBy(command, { ...history, open, policy: opened.policy });
      for (const finding of findings) {
        const isAsSeen = !seen.includes(finding) || (plan.push && !plan.push.right.was.has(finding.path));
        const seal = isAsSeen ? await sealOf(finding, scene) : undefined;
        dismissals.push({ ...traceAmong(finding, open), reason, by: command.author.name, seal });
      }
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      replies.push({ to: command.key, thread: command.thread, text: error.message });
    }
  }
  return { dismissals, replies };
}

async function finish(given: PrintedResult, joined: Joined, scene: Scene): Promise<PrintedResult> {
  const { opened, plan, history } = scene;
  const earlier = history.stored?.result;
  const { dismissals, replies } = await obey(given.comments, scene);
  const quiet = new Map<string, PrintedResult['dismissed'][number]>();
  const decisions = dismissals.map((one) => ({ ...one, decision: 'dismissed' as const }));
  for (const [comment, { id, path, rule, reason, by, seal }] of dismissedAmong(given.comments, decisions)) {
    // Under whatever id it was found again, it is the one that was dismissed.
    if (seal === (await sealOf(comment, scene))) quiet.set(comment.id, { id, path, rule, reason, by });
  }
  const { comments } = withoutComments(given, new Set(quiet.keys()));
  const wasOpen = new Set(earlier?.comments.map(({ id }) => id));
  const latest = <T extends { id: string }>(all: T[]): T[] =>
    [...new Map(all.map((one) => [one.id, one])).values()].filter(({ id }) => !comments.some((open) => open.id === id));
  const reviewed = new Set(given.files.filter(({ status }) => status === 'reviewed').map(({ path }) => path));
  const result: PrintedResult = {
    ...given,
    rules: rulesApplied(opened.task, given.files),
    comments: comments.map((comment) => ({ ...comment, state: wasOpen.has(comment.id) ? 'open' : 'new' })),
    fixed: latest([...(earlier?.fixed ?? []), ...joined.fixed]),
    dismissed: latest([...(earlier?.dismissed ?? []), ...given.dismissed, ...quiet.values()]),
    followed: {
      since: plan.since,
      follows: history.stored?.hash ?? null,
      covered: opened.task.files.filter(({ path }) => reviewed.has(path)).map(plan.keyOf),
      unchecked: joined.unchecked,
      dismissals,
      answered: [...(earlier?.followed.answered ?? []), ...history.commands.map(({ key }) => key)],
      replies,
    },
  };
  return withReactions(result, history.posted);
}

/** Undefined where the request's history cannot be read, as without a token. */
export async function startFollowing(options: ResolvedOptions, opened: OpenedTask): Promise<Following | undefined> {
  const { pullRequest } = options;
  const history = pullRequest?.talk && (options.history ?? (await readHistory(await pullRequest.talk())));
  if (!pullRequest || !history) return undefined;
  const plan = await planOf({ ...options, pullRequest }, opened, history);
  const scene = { opened, plan, history };
  let joined: Joined | undefined;
  return {
    opened: { ...opened, task: plan.task },
    isAfresh: Boolean(options.full) || history.commands.some(isRerun),
    isGuarded: (comment) => soleOwnersOf(comment, opened.policy) !== undefined,
    around: (reviewer, spec, environment) => ({
      identity: reviewer.identity,
      async review(task, control) {
        const suspects = plan.carried.filter(({ hasChanged }) => hasChanged);
        const [found, rechecks] = await Promise.all([
          reviewer
            .review(task, control)
            .catch((stoppedBy) => buildResult(task, { files: [], findings: task.findings, stoppedBy })),
          recheckAll(opened.task, suspects, { spec, environment, control }),
        ]);
        joined = await join(found, rechecks, scene);
        const failed = [...(found.failed_stages ?? []), ...rechecks.failed_stages];
        return {
          ...found,
          comments: joined.comments,
          summary: paragraphs(countsOf(found.files, joined.comments.length), found.overview ?? ''),
          warnings: [...found.warnings, ...rechecks.warnings],
          ...(failed.length > 0 && { failed_stages: failed }),
          usage: addUsage(found.usage, rechecks.usage),
        };
      },
    }),
    async finish(result) {
      // Without the open findings, the result could pass for a clean one.
      if (!joined) throw new Error(`The earlier findings could not be followed. ${result.warnings.join(' ')}`);
      return finish(result, joined, scene);
    },
  };
}
