// What the next review of a pull request has to do, given the one before it.
import type { Comment } from '../../change/finding.ts';
import { locate } from '../../change/git/repository.ts';
import { fetchRange } from '../../change/inputs/remote.ts';
import type { OpenedTask } from '../../change/open.ts';
import type { OpenPolicy } from '../../change/policy.ts';
import { block, paragraphs } from '../../change/render.ts';
import { editsBetween } from '../../change/since.ts';
import type { ReviewTask, Rule, TaskFile } from '../../change/task.ts';
import { tuningOf } from '../../change/tuning.ts';
import { messageOf } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { cutToBytes } from '../../common/text.ts';
import { shorten } from '../formats/words.ts';
import { pairUp, traceOf } from '../identity.ts';
import type { ResolvedOptions } from '../input.ts';
import type { FollowedResult } from '../post/stored.ts';
import type { ForgePullRequest } from '../pull-request.ts';
import { adopt, type Carried, carry, relapse } from './carry.ts';
import { isRerun } from './commands.ts';
import { type History, stillPosted } from './history.ts';
import { narrowed, type Push } from './narrow.ts';

export interface Plan {
  /** What the reviewer gets. The files that it is spared are left out as reviewed. */
  task: ReviewTask;
  /** The commit that it goes on from, unless everything is reviewed. */
  since: string | null;
  push?: Push;
  /** The open findings, but for those that code finds anew each time. */
  carried: Carried[];
  keyOf(file: TaskFile): string;
}

export interface Scene {
  /** The whole change. */
  opened: OpenedTask;
  plan: Plan;
  history: History;
}

const KNOWN_BYTES = 6000;

/** A file's review holds for as long as the team asks the same of it. A new release or model voids none. */
function keysUnder(policy: OpenPolicy, reviewer?: string): Plan['keyOf'] {
  const { agent, cross_check, prompts } = policy;
  const texts = typeof prompts === 'object' ? Object.values(prompts.files).map(String) : prompts;
  const settings = digest([reviewer ?? agent, cross_check, { ...tuningOf(policy), prompts: texts }]);
  const askedBy = ({ layer, name, prompt, severity, agent, whitelist }: Rule): unknown =>
    layer === 'built-in' ? name : [name, prompt, severity, agent, whitelist];
  return ({ path, oldPath, rules }) => digest([path, oldPath, rules.map(askedBy), settings], 10);
}

async function pushSince(
  { input, comments }: FollowedResult,
  { task, store }: OpenedTask,
  { range: { remote } }: ForgePullRequest,
  repo = '.',
): Promise<Push> {
  const [base, head] = [String(input?.base), String(input?.head)];
  const clone = remote.isOwn ? (await locate(repo)).repository : undefined;
  // After a force push no branch holds these commits, but a forge keeps them.
  await fetchRange(store, { from: head, to: head, policyCommit: base, remote }, { clone });
  const paths = new Set([
    ...task.files.flatMap(({ path, oldPath }) => [path, oldPath]),
    ...comments.map((c) => c.path),
  ]);
  return {
    right: await editsBetween(store, head, String(task.input.head), paths),
    left: await editsBetween(store, base, String(task.input.base), paths, { findsNames: false }),
  };
}

/** The open findings in these files, so that the reviewer spends nothing on saying them again. */
function knownIn(files: TaskFile[], carried: Carried[]): string {
  const isShown = ({ finding, start, end }: Carried): boolean =>
    files.some(
      ({ path, hunks }) =>
        path === finding.path &&
        hunks.some(({ newStart, lines }) => !start || (end >= newStart && start < newStart + lines.length)),
    );
  const lines = carried
    .filter(isShown)
    .map(({ finding: { path, content }, start }) =>
      JSON.stringify({ path, line: start || undefined, content: shorten(content, 400) }),
    );
  const known = block('reported_earlier', cutToBytes(lines.join('\n'), KNOWN_BYTES));
  return known && `These were reported before and are checked separately. Do not report them again.\n${known}`;
}

/** The reviewer is told not to repeat an open finding, so it has to take its rule's new severity here. */
function regraded(finding: Comment, { files }: ReviewTask, { rules }: FollowedResult): Comment {
  const isOwn = ({ name }: { name: string }): boolean => name === finding.rule;
  const severity = files.find(({ path }) => path === finding.path)?.rules.find(isOwn)?.severity;
  return severity && severity !== rules?.find(isOwn)?.severity ? { ...finding, severity } : finding;
}

async function openIn(
  history: History,
  opened: OpenedTask,
  push: Push | undefined,
  signal: AbortSignal,
): Promise<Carried[]> {
  const { task } = opened;
  const earlier = history.stored?.result;
  const open = new Map<string, Carried>();
  for (const { state, fixable, reactions, ...was } of earlier?.comments ?? []) {
    if (!earlier || isScanned(was, opened)) continue;
    const one = await carry(task, was, push, signal);
    const hasChanged = one.hasChanged || earlier.followed.unchecked.includes(was.id);
    open.set(was.id, { ...one, finding: regraded(one.finding, task, earlier), hasChanged });
  }
  for (const trace of stillPosted(history)) {
    // A version 1 marker does not say which file it is about.
    if (!trace.path || open.has(trace.id) || isScanned(trace, opened)) continue;
    open.set(trace.id, await adopt(task, trace, push));
  }
  const known = [...[...open.values()].map(({ finding }) => traceOf(finding)), ...(earlier?.followed.dismissals ?? [])];
  for (const fixed of earlier?.fixed ?? []) {
    const one = push && !isScanned(fixed, opened) && (await relapse(task, fixed, push, signal));
    // It may have come back before, under another id.
    if (one && pairUp([one.finding], known).size === 0) open.set(fixed.id, one);
  }
  return [...open.values()];
}

export async function planOf(
  options: ResolvedOptions & { pullRequest: ForgePullRequest },
  opened: OpenedTask,
  history: History,
): Promise<Plan> {
  const { task, policy } = opened;
  const { signal } = options;
  const keyOf = keysUnder(policy, options.reviewer);
  const earlier = history.stored?.result;
  const last = String(earlier?.input?.head);
  const warnings = [...task.warnings];
  const push =
    earlier &&
    (await pushSince(earlier, opened, options.pullRequest, options.repo).catch((error) => {
      signal.throwIfAborted();
      warnings.push(`Everything is reviewed again, since ${last.slice(0, 12)} cannot be compared. ${messageOf(error)}`);
      return undefined;
    }));
  const carried = await openIn(history, opened, push, signal);

  // With a push to review, `/review` only asks for that.
  const isAskedAgain = history.commands.some(isRerun) && last === task.input.head && earlier?.status === 'complete';
  const isWhole = !push || options.full || isAskedAgain;
  const covered = new Set(earlier?.followed.covered);
  const [files, spared]: [TaskFile[], ReviewTask['leftOut']] = [[], []];
  for (const file of task.files) {
    const part = isWhole || !covered.has(keyOf(file)) ? file : await narrowed(task, file, push, signal);
    if (part) files.push(part);
    else spared.push({ path: file.path, status: 'reviewed', reason: 'reviewed at an earlier push' });
  }
  const dismissed = (earlier?.followed.dismissals ?? []).map(({ path, content, reason }) => ({
    path,
    finding: cutToBytes(content, 300),
    reason: cutToBytes(reason, 300),
  }));
  return {
    task: {
      ...task,
      files,
      whole: task.files,
      leftOut: [...task.leftOut, ...spared],
      background: paragraphs(knownIn(files, carried), task.background),
      dismissals: [...dismissed.reverse(), ...(task.dismissals ?? [])],
      warnings,
    },
    ...{ since: isWhole ? null : last, push, carried, keyOf },
  };
}

/** Whether code found this, and so finds it again for as long as it is there. */
export function isScanned({ rule }: { rule?: string }, { policy }: OpenedTask): boolean {
  return rule === 'secrets' && !policy.rules.some(({ name }) => name === rule);
}
