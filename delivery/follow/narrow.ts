// Cuts a pull request down to what its latest push changed, and what that affects.
import { codeReaderOf } from '../../change/code.ts';
import { changedLines, type DiffLine } from '../../change/hunks.ts';
import { definitionOf } from '../../change/ranking.ts';
import type { Edits } from '../../change/since.ts';
import type { Hunk, ReviewTask, TaskFile } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import { linesOf } from '../../common/text.ts';
import { canReach } from '../../reviewers/project/related.ts';
import { shorten } from '../formats/words.ts';

/** How each side differs from the one that was last reviewed. The left one moves with a rebase or a new target branch. */
export interface Push {
  right: Edits;
  left: Edits;
}

/** How many lines are shown on each side of an edit or of a use. */
const AROUND = 6;
const REMOVED_BYTES = 2000;

/** The altered names that some code in this file uses, and that it does not define for itself. */
export async function alteredAmong(
  task: ReviewTask,
  { altered }: Edits,
  path: string,
  code: string,
  signal: AbortSignal,
): Promise<string[]> {
  const source = codeReaderOf(task, signal);
  const used = [];
  // In prose, a name is mostly just a word.
  for (const name of new Set(/\.(md|mdx|rst|txt)$/i.test(path) ? [] : code.match(/\w+/g))) {
    const home = altered.get(name);
    if (home === undefined) continue;
    const text = (await source.read(path, 'right').catch(() => undefined)) ?? '';
    const isNamesake = new RegExp(definitionOf(name), 'm').test(text);
    if (home === path || (!isNamesake && (await canReach(source, path, home).catch(() => false)))) used.push(name);
  }
  return used;
}

function within(lines: number[]): Set<number> {
  return new Set(lines.flatMap((line) => Array.from({ length: 2 * AROUND + 1 }, (_, at) => line - AROUND + at)));
}

/** These lines of a file, with only `marked` as changed. Each removal starts a hunk, so that its old numbers hold. */
function hunksOf(text: string[], shown: Set<number>, marked: DiffLine[]): Hunk[] {
  const byLine = groupBy(marked, ({ newLine }) => newLine);
  const hunks: Hunk[] = [];
  let [oldNext, newNext] = [1, 0];
  for (const newLine of [...shown].filter((line) => line > 0).sort((a, b) => a - b)) {
    const own = byLine.get(newLine) ?? [];
    const isThere = newLine <= text.length && !own.some(({ mark }) => mark === '+');
    const rows = [...own, ...(isThere ? [{ mark: ' ', text: text[newLine - 1], oldLine: oldNext }] : [])];
    for (const { mark, text, oldLine } of rows) {
      if (newLine !== newNext || (mark === '-' && oldLine !== oldNext)) {
        hunks.push({ oldStart: oldLine, newStart: newLine, lines: [] });
        oldNext = oldLine;
      }
      hunks.at(-1)?.lines.push(mark + text);
      [oldNext, newNext] = [oldNext + Number(mark !== '+'), newLine + Number(mark !== '-')];
    }
  }
  return hunks;
}

/** The part of a file that needs a review again, given that all of it had one before the push. Undefined if none does. */
export async function narrowed(
  task: ReviewTask,
  file: TaskFile,
  push: Push,
  signal: AbortSignal,
): Promise<TaskFile | undefined> {
  const [right, left] = [push.right.now.get(file.path), push.left.now.get(file.oldPath)];
  // A note tells of lines that are not numbered or shown as the file has them.
  if ([right, left].some((edit) => edit && (!edit.lines || file.note))) return file;
  const changed = changedLines(file);
  const added = changed.flatMap(({ mark, text }) => (mark === '+' ? text : []));
  const names = await alteredAmong(task, push.right, file.path, added.join('\n'), signal);

  const edits = groupBy(right?.lines ?? [], ({ mark }) => mark);
  const [pushed, removed] = [new Set(edits.get('+')?.map(({ newLine }) => newLine)), edits.get('-') ?? []];
  const gone = groupBy(removed, ({ text }) => text);
  const rebased = within(left?.lines?.map(({ newLine }) => newLine) ?? []);
  const isNew = ({ mark, text, oldLine, newLine }: DiffLine): boolean =>
    rebased.has(oldLine) ||
    (mark === '+' ? pushed.has(newLine) : !!gone.get(text)?.some((one) => Math.abs(one.newLine - newLine) <= AROUND));
  const isUse = ({ mark, text }: DiffLine): boolean =>
    mark === '+' && names.some((name) => text.match(/\w+/g)?.includes(name));
  const marked = changed.filter((line) => isNew(line) || isUse(line));
  // Where both sides moved alike, that is the target branch's work, and only the request's lines near it matter.
  const upstream = groupBy(left?.lines ?? [], ({ text }) => text);
  const isUpstream = (text: string): boolean => (upstream.get(text)?.length ?? 0) >= (gone.get(text)?.length ?? 0);
  const undone = removed.filter(
    ({ text }) => text.trim() && !isUpstream(text) && !marked.some((line) => line.mark === '-' && line.text === text),
  );
  const restored = left ? [] : [...pushed];
  const shown = within([...restored, ...[...marked, ...undone].map(({ newLine }) => newLine)]);
  if (shown.size === 0) return undefined;
  if (file.note) return file;

  const altered = names.map((name) => `${name} in ${push.right.altered.get(name)}`);
  const rows = undone.map(({ newLine, text }) => `${newLine}|${text.trim()}`).join('\n');
  const note = [
    'Reviewed before, so only what is new since is marked as changed. Report only what that causes.',
    altered.length > 0 && `Also marked are uses of what has been altered since: ${altered.join(', ')}.`,
    rows && `These lines were removed too, at the numbers given:\n${shorten(rows, REMOVED_BYTES)}`,
  ];
  const text = linesOf((await task.snapshot.read(file.path)) ?? '');
  return { ...file, hunks: hunksOf(text, shown, marked), note: note.filter(Boolean).join(' ') };
}
