// One review in the life of a pull request: it joins what is found now with what was open, fixed and dismissed before.
import type { Comment } from '../../change/finding.ts';
import type { OpenedTask } from '../../change/open.ts';
import { paragraphs } from '../../change/render.ts';
import { rulesApplied } from '../../change/rules.ts';
import { byText } from '../../common/collections.ts';
import { addUsage } from '../../models/usage.ts';
import { type Rechecks, recheckAll } from '../../reviewers/project/recheck.ts';
import { buildResult, countsOf } from '../../reviewers/result.ts';
import type { Reviewer } from '../../reviewers/reviewer.ts';
import type { ReviewerEnvironment, ReviewerSpec } from '../../reviewers/spec.ts';
import { surrounded } from '../identity.ts';
import type { ResolvedOptions } from '../input.ts';
import { type PrintedResult, withoutComments } from '../printed.ts';
import { foundAgain, named, pathNow } from './carry.ts';
import { isRerun, soleOwnersOf } from './commands.ts';
import { obey } from './dismissals.ts';
import { readHistory, stillPosted, withReactions } from './history.ts';
import { isScanned, planOf, type Scene } from './plan.ts';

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
    ...scanned.map((one) => ({ ...one, path: pathNow(one.path, plan.push), start_line: 0, end_line: 0 })),
  ];

  const again = foundAgain(known, found.comments);
  const repeated = new Map([...again.values()].map(({ was, now }) => [was.id, now]));
  const isFixed = ({ id }: Comment): boolean => reasons.has(id) && !repeated.has(id);
  const isNewlyFixed = (one: Comment): boolean => isFixed(one) && !earlier?.fixed?.some(({ id }) => id === one.id);
  const open = known.filter((one) => !isFixed(one)).map((one) => repeated.get(one.id) ?? one);
  const taken = new Set(known.map(({ id }) => id));
  const fresh = named(
    found.comments.filter((one) => !again.has(one)),
    stillPosted(history),
    taken,
  );
  return {
    comments: [...open, ...fresh].sort((a, b) => byText(a.path, b.path) || a.start_line - b.start_line),
    fixed: known.filter(isNewlyFixed).map(({ suggestion_code, surroundings, note, ...finding }) => ({
      ...finding,
      commit: String(task.input.head),
      reason: reasons.get(finding.id) as string,
    })),
    unchecked: plan.carried.flatMap((one) => (one.hasChanged && !verdicts.has(one) ? one.finding.id : [])),
  };
}

async function finish(given: PrintedResult, joined: Joined, scene: Scene): Promise<PrintedResult> {
  const { opened, plan, history } = scene;
  const earlier = history.stored?.result;
  const { dismissals, replies, quiet } = await obey(given.comments, scene);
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
