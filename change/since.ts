// What differs between two versions of one change, whatever became of the commits between them.
import { groupBy } from '../common/collections.ts';
import { isTestPath } from './file-names.ts';
import { diffBlobs } from './files.ts';
import { isBinary, isTooLarge } from './git/objects.ts';
import { type Store, writeObject } from './git/store.ts';
import { type Change, changesBetween, isFile } from './git/trees.ts';
import { changedLines, type DiffLine } from './hunks.ts';
import { decodeSource, maskText } from './masked.ts';
import { isNotebook } from './notebook.ts';
import { definitionOf } from './ranking.ts';
import { type Definition, grammarOf, outline } from './syntax.ts';

/** A file that differs. Without `lines`, as when it is new, gone or not plain text, all of it does. */
export interface Edit {
  path: string;
  oldPath: string;
  /** A removed line's text is masked, and an added one's is empty. */
  lines?: DiffLine[];
}

export interface Edits {
  /** By the path that the file has now, and by the one that it had. */
  now: Map<string, Edit>;
  was: Map<string, Edit>;
  /** The names that now mean something else to whoever uses them, each with its file. */
  altered: Map<string, string>;
}

/** After a rebase thousands of files may differ. This many beside those that matter are searched for altered names. */
const OTHER_FILES = 300;
const EXIT = /\b(return|throw|raise|yield|panic)\b/;

/** Whether an edit touches what a function's callers see: its signature, or a line that returns or throws. */
export function altersFunction({ name, startLine, endLine }: Definition, changes: DiffLine[]): boolean {
  return changes.some(
    ({ mark, text, oldLine }) =>
      oldLine >= startLine + Number(mark === '+') && oldLine <= endLine && (EXIT.test(text) || text.includes(name)),
  );
}

/** Functions and types that were changed or removed, and what an edited line defines at the top of its file. */
async function alteredIn(path: string, before: string, changes: DiffLine[]): Promise<string[]> {
  const definitions = await outline(path, before);
  const inside = ({ startLine, endLine }: Definition, { oldLine }: DiffLine): boolean =>
    oldLine >= startLine && oldLine <= endLine;
  const functions = definitions.filter(({ kind }) => kind === 'function');
  const outside = changes.filter((line) => !functions.some((one) => inside(one, line)));
  const altered = definitions.filter((one) =>
    one.kind === 'function' ? altersFunction(one, changes) : outside.some((line) => inside(one, line)),
  );
  const defined = outside
    .filter(({ mark, text }) => mark === '-' && text.length < 300)
    .flatMap(({ text }) =>
      (text.match(/[A-Za-z_]\w+/g) ?? []).filter((word) =>
        new RegExp(`${definitionOf(word)}|^${word}\\s*[:=]`).test(text),
      ),
    );
  return [...altered.map(({ name }) => name), ...defined].filter((name) => /^\w+$/.test(name));
}

/** Compares two commits. Only the files at `paths` get their lines, under their old name or their new one. */
export async function editsBetween(
  store: Store,
  from: string,
  to: string,
  paths: Set<string>,
  { findsNames = true } = {},
): Promise<Edits> {
  const changes = from === to ? [] : await changesBetween(store, from, to);
  const kinds = groupBy(changes, ({ path, oldPath, before }) => {
    if (paths.has(path) || paths.has(oldPath)) return 'asked';
    return findsNames && before && grammarOf(path) && !isTestPath(path) ? 'source' : 'other';
  });
  const textOf = async (id: string): Promise<string | undefined> => {
    const object = await store.read(id);
    return object && !isTooLarge(object) && !isBinary(object.bytes) ? decodeSource(object.bytes) : undefined;
  };
  const plain: { change: Change; before: string; after: string }[] = [];
  for (const change of [...(kinds.get('asked') ?? []), ...(kinds.get('source') ?? []).slice(0, OTHER_FILES)]) {
    const { path, before, after } = change;
    if (!isFile(before) || isNotebook(path) || (await textOf(before.id)) === undefined) continue;
    if (!after) plain.push({ change, before: before.id, after: writeObject(store, Buffer.alloc(0)) });
    else if (isFile(after) && (await textOf(after.id)) !== undefined)
      plain.push({ change, before: before.id, after: after.id });
  }

  const edits = new Map<Change, Edit>(changes.map((one) => [one, { path: one.path, oldPath: one.oldPath }]));
  const altered = new Map<string, string>();
  for (const [at, hunks] of (await diffBlobs(store, plain)).entries()) {
    const { change, before } = plain[at] as (typeof plain)[number];
    const lines = changedLines({ hunks });
    const text = (await textOf(before)) ?? '';
    if (change.after && kinds.get('asked')?.includes(change)) {
      const masked = (await maskText(text, change.oldPath)).lines;
      const shown = (line: DiffLine): DiffLine => ({
        ...line,
        text: (line.mark === '-' && masked[line.oldLine - 1]) || '',
      });
      (edits.get(change) as Edit).lines = lines.map(shown);
    }
    if (!findsNames || isTestPath(change.path) || !grammarOf(change.path)) continue;
    for (const name of await alteredIn(change.oldPath, text, lines)) altered.set(name, change.path);
  }
  const all = [...edits.values()];
  const by = (key: 'path' | 'oldPath'): Map<string, Edit> => new Map(all.map((edit) => [edit[key], edit]));
  return { now: by('path'), was: by('oldPath'), altered };
}

/** Where a range of a file's old lines is now, and whether anything in it was added or removed. */
export function movedRange(
  edit: Edit | undefined,
  start: number,
  end: number,
): { start: number; end: number; isTouched: boolean } {
  const lines = edit?.lines ?? [];
  const moved = (line: number): number =>
    lines.reduce(
      (at, { mark, oldLine }) => (mark === '+' ? at + Number(oldLine <= line) : at - Number(oldLine < line)),
      line,
    );
  const isTouched = lines.some(({ mark, oldLine }) => oldLine >= start + Number(mark === '+') && oldLine <= end);
  return { start: moved(start), end: moved(end), isTouched: isTouched || (edit !== undefined && !edit.lines) };
}
