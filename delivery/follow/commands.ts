// What people ask of the reviewer in comments: `/review`, and `/review dismiss`.
import type { Comment } from '../../change/finding.ts';
import { handlesOf, type Policy } from '../../change/policy.ts';
import { maskSecrets } from '../../change/secrets.ts';
import { remember } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { cutToBytes } from '../../common/text.ts';
import { completeId } from '../history.ts';
import type { Posted } from '../post/bodies.ts';
import type { Author, Note, Talk } from '../post/forge.ts';

export interface Command {
  /** Names its comment. Those on lines and those on the request are numbered apart. */
  key: string;
  author: Author;
  thread?: string;
  /** What follows `/review`. */
  words: string;
}

const COMMAND = /^\s*\/review(?:\s+|$)([\s\S]*)/i;
const REASON_BYTES = 1000;
const USAGE = 'The commands are `/review`, and `/review dismiss ID REASON`. In a thread of ours, leave out the id.';

export const isCommand = (body: string): boolean => COMMAND.test(body);
export const isRerun = ({ words }: Command): boolean => words === '';

/** The commands that wait for an answer. One from somebody without write access gets none, so nobody can make us talk. */
export async function commandsIn(notes: Note[], answered: string[], talk: Talk): Promise<Command[]> {
  const writers = new Map<number | string, Promise<boolean>>();
  const commands: Command[] = [];
  for (const { id, body, author, thread } of notes) {
    const [key, words] = [`${thread ? 'line' : 'note'}${id}`, COMMAND.exec(body)?.[1]?.trim()];
    if (words === undefined || !author || answered.includes(key)) continue;
    if (await remember(writers, author.name, () => talk.canWrite(author)))
      commands.push({ key, author, thread, words });
  }
  return commands;
}

/** The accounts and teams that alone may dismiss this finding, if its rule says so. */
export function soleOwnersOf({ rule, severity }: Comment, { rules }: Pick<Policy, 'rules'>): string[] | undefined {
  const guarding = rules.filter(({ name, only_owner_dismisses: isSole }) => isSole && name === rule);
  return severity === 'blocker' && guarding.length > 0 ? guarding.flatMap(({ owner }) => handlesOf(owner)) : undefined;
}

async function isAmong(author: Author, handles: string[], talk: Talk): Promise<boolean> {
  if (handles.some((handle) => handle.toLowerCase() === author.name.toLowerCase())) return true;
  for (const handle of handles) if (await talk.isMember(author, handle)) return true;
  return false;
}

/** The findings that a command dismisses, and why. Throws a `UsageError`, which is the reply, if it dismisses none. */
export async function dismissalBy(
  { author, thread, words }: Command,
  { open, posted, policy, talk }: { open: Comment[]; posted: Posted[]; policy: Pick<Policy, 'rules'>; talk: Talk },
): Promise<{ findings: Comment[]; reason: string }> {
  const [, rest] = /^dismiss(?:[\s:]+|$)([\s\S]*)/i.exec(words) ?? [];
  if (rest === undefined) throw new UsageError(USAGE);
  const [, typed = '', after = ''] = /^`?([0-9a-f]{4,}(?:-\d+)?)`?(?:[\s:,]+|$)([\s\S]*)/.exec(rest) ?? [];
  const id = completeId(
    typed,
    open.map((finding) => finding.id),
  );
  // In a thread the first word may be a reason's, such as "dead", but nobody writes eight digits of a hash by chance.
  const inThread = typed.length < 8 ? posted.find((one) => one.thread === thread)?.traces.map((trace) => trace.id) : [];
  const findings = open.filter((finding) => (id ? finding.id === id : inThread?.includes(finding.id)));
  if (findings.length === 0) {
    throw new UsageError(typed || inThread ? 'Nothing was dismissed: that is no open finding.' : USAGE);
  }
  const reason = cutToBytes(maskSecrets((id ? after : rest).trim()), REASON_BYTES);
  if (!reason) throw new UsageError('Nothing was dismissed: give a reason after the command.');
  for (const finding of findings) {
    const owners = soleOwnersOf(finding, policy);
    if (!owners || (await isAmong(author, owners, talk))) continue;
    throw new UsageError(
      `Nothing was dismissed: a blocker under the rule ${finding.rule} needs ${owners.join(' or ')}.`,
    );
  }
  return { findings, reason };
}
