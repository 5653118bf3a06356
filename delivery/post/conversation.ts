// What a post writes beside new threads: the summary with its stored result, closings and replies. None is written twice.

import { paragraphs } from '../../change/render.ts';
import { messageOf } from '../../common/errors.ts';
import { phrase } from '../formats/markdown.ts';
import type { PrintedComment, PrintedResult } from '../printed.ts';
import { CLOSED, closingBody, hasReply, type Posted, replyMarker, summaryBody } from './bodies.ts';
import type { Forge, Note } from './forge.ts';
import { type Service, writeOnce } from './request.ts';
import { pack, readStored, spareNotes, storedLine, summaryIn } from './stored.ts';

/** Whether another review was posted after this one began, and is of the same commit or a later one. */
export async function isOvertaken(result: PrintedResult, forge: Forge): Promise<boolean> {
  const stored = result.followed && readStored(await forge.notes());
  if (!stored || [result.followed?.follows, pack(result).hash].includes(stored.hash)) return false;
  return forge.unreviewedHead !== undefined || stored.result.input?.head === result.input?.head;
}

export async function writeSummary(
  result: PrintedResult,
  rest: PrintedComment[],
  forge: Forge,
  { signal }: Service,
): Promise<void> {
  const write = async (body: string, find: (notes: Note[]) => unknown, over?: Note): Promise<void> => {
    if (over) return over.body === body ? undefined : forge.writeNote(body, over.id);
    const stored = async (): Promise<boolean> => Boolean(find(await forge.notes()));
    return writeOnce(() => forge.writeNote(body), stored, signal);
  };
  const notes = await forge.notes();
  const packed = result.followed && pack(result);
  const spare = packed ? spareNotes(notes, [packed.hash, readStored(notes)?.hash]) : [];
  for (const body of packed?.further ?? []) {
    const isThere = (some: Note[]): boolean => some.some((note) => note.isOurs && note.body === body);
    if (!isThere(notes)) await write(body, isThere, spare.pop());
  }
  const body = summaryBody(result, rest, forge.unreviewedHead, packed?.line ?? storedLine(notes));
  await write(body, summaryIn, summaryIn(notes));
}

/** Says something once, in a thread or else on the request. `body` opens with the reply marker for `to`. */
async function say(forge: Forge, { signal }: Service, to: string, body: string, thread?: string): Promise<void> {
  const isSaid = async (): Promise<boolean> =>
    hasReply(thread ? (await forge.inline()).filter((note) => note.thread === thread) : await forge.notes(), to);
  if (to !== CLOSED && (await isSaid())) return;
  await writeOnce(() => (thread ? forge.reply(thread, body) : forge.writeNote(body)), isSaid, signal);
}

/** Resolves each thread whose findings are all fixed or dismissed, and says why. One that somebody reopens stays open. */
export async function closeThreads(
  result: PrintedResult,
  posted: Posted[],
  forge: Forge,
  service: Service,
): Promise<void> {
  const closings = posted.flatMap((one) => {
    const body = result.followed && !one.isClosed && closingBody(one, result);
    return body ? { thread: one.thread, body } : [];
  });
  if (closings.length === 0) return;
  // Resolving needs more rights than commenting, and the reply says the same.
  await forge.resolve(closings.map(({ thread }) => thread)).catch((error) => {
    service.signal.throwIfAborted();
    const needs = "contents: write on GitHub, and a developer's role on GitLab";
    service.log(`warning: Cannot resolve threads, which needs ${needs}. ${messageOf(error)}`);
  });
  for (const { thread, body } of closings) await say(forge, service, CLOSED, body, thread);
}

export async function sendReplies({ followed }: PrintedResult, forge: Forge, service: Service): Promise<void> {
  for (const { to, thread, text } of followed?.replies ?? []) {
    await say(forge, service, to, paragraphs(replyMarker(to), phrase(text, 1000)), thread);
  }
}
