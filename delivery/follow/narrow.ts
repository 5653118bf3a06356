// Cuts a pull request down to what its latest push changed, and what that affects.
import { codeReaderOf } from '../../change/code.ts';
import { type DiffLine, diffLines } from '../../change/hunks.ts';
import { definitionOf } from '../../change/ranking.ts';
import type { Edit, Edits } from '../../change/since.ts';
import type { Hunk, ReviewTask, TaskFile } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import { canReach } from '../../reviewers/project/related.ts';

/** How each side differs from the one that was last reviewed. The left one moves with a rebase or a new target branch. */
export interface Push {
  right: Edits;
  left: Edits;
}

/** How many lines are shown on each side of an edit or of a use. */
const AROUND = 6;
const RANGES_NAMED = 12;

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
  for (const name of new Set(code.match(/\w+/g))) {
    const home = altered.get(name);
    if (home === undefined) continue;
    const text = (await source.read(path, 'right').catch(() => undefined)) ?? '';
    const isNamesake = new RegExp(definitionOf(name), 'm').test(text);
    if (home === path || (!isNamesake && (await canReach(source, path, home).catch(() => false)))) used.push(name);
  }
  return used;
}

const linesIn = (edit: Edit | undefined): number[] => [...new Set(edit?.lines?.map(({ newLine }) => newLine))];

function within(lines: number[]): Set<number> {
  return new Set(lines.flatMap((line) => Array.from({ length: 2 * AROUND + 1 }, (_, at) => line - AROUND + at)));
}

/** The runs of a hunk's lines that pass, leaving out those that change nothing. */
function runsOf(hunk: Hunk, isShown: (line: DiffLine) => boolean): Hunk[] {
  let run = 0;
  const runs = groupBy(diffLines(hunk), (line) => (isShown(line) ? run : -++run));
  return [...runs].flatMap(([key, lines]) => {
    const [{ oldLine: oldStart, newLine: newStart }] = lines as [DiffLine];
    if (key < 0 || lines.every(({ mark }) => mark === ' ')) return [];
    return { oldStart, newStart, lines: lines.map(({ mark, text }) => mark + text) };
  });
}

/** Such as "3-5, 9". */
function rangesOf(lines: number[]): string {
  const runs = [...groupBy(lines, (line, at) => line - at).values()];
  const named = runs.slice(0, RANGES_NAMED).map((run) => (run.length > 1 ? `${run[0]}-${run.at(-1)}` : `${run[0]}`));
  return [...named, ...(runs.length > RANGES_NAMED ? ['and more'] : [])].join(', ');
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
  const added = file.hunks.flatMap(diffLines).filter(({ mark }) => mark === '+');
  const names = await alteredAmong(task, push.right, file.path, added.map(({ text }) => text).join('\n'), signal);
  const uses = added.filter(({ text }) => text.match(/\w+/g)?.some((word) => names.includes(word)));
  const edited = linesIn(right);
  const [onRight, onLeft] = [within([...edited, ...uses.map(({ newLine }) => newLine)]), within(linesIn(left))];
  const hunks = file.hunks.flatMap((hunk) =>
    runsOf(hunk, (line) => onRight.has(line.newLine) || onLeft.has(line.oldLine)),
  );
  if (hunks.length === 0) return undefined;

  const foreign = names.filter((name) => push.right.altered.get(name) !== file.path);
  const causes = [
    edited.length > 0 && `edited or removed code at lines ${rangesOf(edited)}`,
    foreign.length > 0 && `altered ${foreign.map((name) => `${name} in ${push.right.altered.get(name)}`).join(', ')}`,
    left && 'brought a new base',
  ];
  const since = causes.filter(Boolean).join(', and ');
  const note = `Reviewed before. Since then a push ${since}. Only what that may affect is shown; report only what it caused.`;
  return { ...file, hunks, note: [file.note, note].filter(Boolean).join(' ') };
}
