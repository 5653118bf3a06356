// Brings the open findings of the last review to the present code, and joins them with what is found now.
import { codeReaderOf } from '../../change/code.ts';
import { atLeast, type Comment, isPlaced } from '../../change/finding.ts';
import { samePlace, wordOverlap } from '../../change/likeness.ts';
import { bestMatches, pagesOf, textOf } from '../../change/place.ts';
import { type Edit, movedRange } from '../../change/since.ts';
import { outline } from '../../change/syntax.ts';
import type { ReviewTask } from '../../change/task.ts';
import type { Suspect } from '../../reviewers/project/recheck.ts';
import { findingOf, pairUp, surrounded, type Trace, traceOf, withoutOrdinal } from '../identity.ts';
import { alteredAmong, type Push } from './narrow.ts';

export interface Carried extends Suspect {
  /** On its present lines, or unplaced if its quote no longer stands. */
  finding: Comment;
  /** Its code has changed, so it may be fixed. */
  hasChanged: boolean;
}

/** A guard or a clean-up this near is an edit of a finding's code, as is any in its function. */
const NEAR = 20;
/** Two remarks on the same lines with fewer words in common than this are about different faults. */
const SAME_FAULT = 0.2;

export const pathNow = (path: string, push: Push | undefined): string => push?.right.was.get(path)?.path ?? path;

async function isEditedAround(task: ReviewTask, edit: Edit, start: number, end: number): Promise<boolean> {
  const definitions = await outline(edit.path, (await task.snapshot.read(edit.path).catch(() => '')) ?? '');
  const around = definitions.filter((one) => one.kind === 'function' && one.startLine <= start && one.endLine >= end);
  const first = Math.min(start - NEAR, ...around.map(({ startLine }) => startLine));
  const last = Math.max(end + NEAR, ...around.map(({ endLine }) => endLine));
  return edit.lines?.some(({ newLine }) => newLine >= first && newLine <= last) ?? true;
}

/** Without `push`, as when the earlier commit is gone, only its quote and its neighbours say what became of a finding. */
export async function carry(
  task: ReviewTask,
  was: Comment,
  push: Push | undefined,
  signal: AbortSignal,
): Promise<Carried> {
  const edit = push?.right.was.get(was.path);
  const path = pathNow(was.path, push);
  const oldPath = task.files.find((file) => file.path === path)?.oldPath ?? path;
  const moved = movedRange(was.side === 'right' ? edit : push?.left.now.get(oldPath), was.start_line, was.end_line);
  let finding = { ...was, path, ...(isPlaced(was) && { start_line: moved.start, end_line: moved.end }) };
  if (isPlaced(was) && (!push || moved.isTouched)) {
    const pages = (await pagesOf(codeReaderOf(task, signal), path)).filter(({ side }) => side === was.side);
    const [match] = bestMatches(pages, was.existing_code, { start_line: moved.start });
    // Where the quote had copies, one that is left may be another.
    const isOwn = match?.wholeLines && (!push || (was.surroundings?.copies ?? 1) === 1);
    const place = match && isOwn && { start_line: match.start, end_line: match.end, existing_code: textOf(match) };
    finding = { ...finding, ...(place || { start_line: 0, end_line: 0 }) };
    if (finding.existing_code !== was.existing_code || !place) finding.suggestion_code = undefined;
  }
  [finding] = (await surrounded(task, [finding])) as [Comment];

  const onRight = was.side === 'right' && isPlaced(was);
  const range = isPlaced(finding) ? { start: finding.start_line, end: finding.end_line } : moved;
  const { start, end } = onRight ? range : { start: 0, end: 0 };
  const hasChanged = async (): Promise<boolean> => {
    if (!push) return !isPlaced(finding) || !onRight || finding.surroundings?.hash !== was.surroundings?.hash;
    if (moved.isTouched || (edit && (!onRight || (await isEditedAround(task, edit, start, end))))) return true;
    return (await alteredAmong(task, push.right, path, was.existing_code, signal)).length > 0;
  };
  return { finding, start: Math.max(start, Number(onRight)), end, hasChanged: await hasChanged() };
}

/** A finding that only its thread tells of, as when a run was killed before it wrote the summary. */
export async function adopt(task: ReviewTask, trace: Trace, push: Push | undefined): Promise<Carried> {
  const finding = await findingOf(task, trace, pathNow(trace.path, push));
  const [start, end] = finding.side === 'right' ? [finding.start_line, finding.end_line] : [0, 0];
  return { finding, start, end, hasChanged: !start || finding.surroundings?.hash !== trace.surroundings?.hash };
}

/** A fixed finding that a push may have brought back, by restoring its quote or by an edit around it, such as of a guard. */
export async function relapse(
  task: ReviewTask,
  fixed: Comment,
  push: Push,
  signal: AbortSignal,
): Promise<Carried | undefined> {
  if (fixed.side === 'left') return undefined;
  const finding = await findingOf(task, traceOf(fixed), pathNow(fixed.path, push));
  const { path, start_line: start, end_line: end, existing_code: code } = finding;
  if (!start) return undefined;
  const edit = push.right.now.get(path);
  const isNear = edit && (await isEditedAround(task, edit, start, end));
  const hasChanged = isNear || (await alteredAmong(task, push.right, path, code, signal)).length > 0;
  return hasChanged ? { finding, start, end, hasChanged } : undefined;
}

/** The earlier findings that were found again, each as it now stands. It keeps its id, and is never made milder. */
export function foundAgain(earlier: Comment[], found: Comment[]): Map<Comment, { was: Comment; now: Comment }> {
  const traces = new Map(earlier.map((was) => [traceOf(was), was]));
  const again = new Map<Comment, { was: Comment; now: Comment }>();
  for (const [comment, trace] of pairUp(found, [...traces.keys()])) {
    const was = traces.get(trace) as Comment;
    if ((isPlaced(was) && !samePlace(was, comment)) || wordOverlap(was.content, comment.content) < SAME_FAULT) continue;
    const severity = atLeast(was.severity, comment.severity) ? was.severity : comment.severity;
    const stands = isPlaced(was) && severity === was.severity;
    again.set(comment, { was, now: stands ? was : { ...comment, id: was.id, severity } });
  }
  return again;
}

/** Gives each new finding the id of the thread that already shows it, or else one that no finding in `taken` has. */
export function named(fresh: Comment[], threads: Trace[], taken: Set<string>): Comment[] {
  const pairs = pairUp(
    fresh,
    threads.filter(({ id }) => !taken.has(id)),
  );
  const used = new Set([...taken, ...threads.map(({ id }) => id)]);
  return fresh.map((comment) => {
    let id = pairs.get(comment)?.id ?? withoutOrdinal(comment.id);
    for (let next = 2; !pairs.has(comment) && used.has(id); next++) id = `${withoutOrdinal(comment.id)}-${next}`;
    used.add(id);
    return { ...comment, id };
  });
}
