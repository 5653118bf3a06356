// The dismissals that people made in comments: those of earlier reviews, and those that are asked for now.
import { type Comment, isPlaced } from '../../change/finding.ts';
import type { ReviewTask } from '../../change/task.ts';
import { UsageError } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { needsSeal } from '../decisions/seal.ts';
import { dismissedAmong } from '../decisions/store.ts';
import { findingOf, traceAmong, traceOf } from '../identity.ts';
import type { Followed, PrintedResult } from '../printed.ts';
import { pathNow } from './carry.ts';
import { type Command, dismissalBy, isRerun } from './commands.ts';
import type { Scene } from './plan.ts';

type Dismissal = Followed['dismissals'][number];

const CHANGED = 'Nothing was dismissed: its code has changed since. Ask again if the reason still holds.';

/** A secret is quoted masked, so its dismissal is tied to its file. A hash of the secret alone would let people guess. */
async function sealOf(comment: Comment, { snapshot }: ReviewTask): Promise<string | undefined> {
  if (!needsSeal(comment)) return undefined;
  return digest((await snapshot.readBytes(comment.path).catch(() => undefined))?.toString('base64'));
}

/** Whether this was there at the last review and not open, and the push has left its lines alone. */
function staysQuiet({ id, path, start_line, end_line, existing_code }: Comment, { plan, history }: Scene): boolean {
  const edit = plan.push?.right.now.get(path);
  const isOwn = ({ newLine }: { newLine: number }): boolean =>
    !existing_code || !start_line || (newLine >= start_line && newLine <= end_line);
  const isUntouched = plan.push !== undefined && (!edit || edit.lines?.some(isOwn) === false);
  return isUntouched && !history.stored?.result.comments.some((open) => open.id === id);
}

/** A trace knows its code only under its file's name. */
async function renamed(dismissal: Dismissal, { opened, plan }: Scene): Promise<Dismissal> {
  const path = pathNow(dismissal.path, plan.push);
  const finding = path === dismissal.path ? undefined : await findingOf(opened.task, dismissal, path);
  return finding && isPlaced(finding) ? { ...dismissal, ...traceOf(finding) } : dismissal;
}

/** `quiet` holds the findings among `now` that are dismissed. A command is about a finding as its author last saw it. */
export async function obey(
  now: Comment[],
  scene: Scene,
): Promise<Pick<Followed, 'dismissals' | 'replies'> & { quiet: Map<string, PrintedResult['dismissed'][number]> }> {
  const { opened, plan, history } = scene;
  const seen = history.stored?.result.comments ?? [];
  const open = [...seen, ...now.filter(({ id }) => !seen.some((one) => one.id === id))];
  const all = [...(history.stored?.result.followed.dismissals ?? [])];
  const asked = new Map<Command, Comment[]>();
  const replies: Followed['replies'] = [];
  const reply = ({ key, thread }: Command, text: string): unknown => replies.push({ to: key, thread, text });
  for (const command of history.commands.filter((one) => !isRerun(one))) {
    try {
      const { findings, reason } = await dismissalBy(command, { ...history, open, policy: opened.policy });
      asked.set(command, findings);
      for (const finding of findings) {
        const isAsSeen = !seen.includes(finding) || (plan.push && !plan.push.right.was.has(finding.path));
        const seal = isAsSeen ? await sealOf(finding, opened.task) : undefined;
        all.push({ ...traceAmong(finding, open), reason, by: command.author.name, seal });
      }
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      reply(command, error.message);
    }
  }

  const dismissals = await Promise.all(all.map((one) => renamed(one, scene)));
  // An open finding keeps its id when its code changes, so only its quote counts, if it has one. Of two dismissals that
  // fit equally well the first is taken, and only the latest may have a seal that holds.
  const decisions = dismissals
    .map((one) => ({ ...one, id: one.lines ? '' : one.id, decision: 'dismissed' as const, made: one }))
    .reverse();
  const quiet = new Map<string, PrintedResult['dismissed'][number]>();
  for (const [comment, { made }] of dismissedAmong(now, decisions)) {
    const { id, path, rule, reason, by, seal } = made;
    const holds = seal === (await sealOf(comment, opened.task)) || (seal && staysQuiet(comment, scene));
    // Under whatever id it was found again, it is the one that was dismissed.
    if (holds) quiet.set(comment.id, { id, path, rule, reason, by });
  }
  const isOpen = ({ id }: Comment): boolean => !quiet.has(id) && now.some((one) => one.id === id);
  for (const [command, findings] of asked) if (findings.every(isOpen)) reply(command, CHANGED);
  return { dismissals, replies, quiet };
}
