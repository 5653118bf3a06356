import { relative } from 'node:path';
import { UsageError } from '../../../common/errors.ts';
import { formatBytes, LIMITS } from '../../../common/limits.ts';
import { collect, isTooLarge, mapAhead } from '../git/objects.ts';
import { type Edit, FILE_MODE, objectId, type Store, writeTrees } from '../git/store.ts';
import { type Change, type Entry, isFile, LINK_MODE, listTree, SUBMODULE_MODE } from '../git/trees.ts';
import type { Location } from '../location.ts';
import { reverseHunks, sketchOldSide } from '../patch/apply.ts';
import type { FilePatch } from '../patch/file.ts';
import { confined } from '../patch/names.ts';
import { parsePatch } from '../patch/parse.ts';
import { joinSeries } from '../patch/series.ts';
import { findSides, type Sides } from '../patch/sides.ts';
import { POLICY_FILE } from '../policy.ts';
import { freezeFolder } from './disk.ts';
import type { Source } from './source.ts';
import { freezeCurrent } from './worktree.ts';

type Resolved = FilePatch & Sides & { found: 'in the patch' | 'here' | 'nowhere' };

/** The most paths that are looked for in a plain folder, so that they fit on a command line. */
const MAX_FOLDER_PATHS = 2000;

async function resolveFile(file: FilePatch, store: Store, entries: Map<string, Entry>): Promise<Resolved> {
  const sketch = (): Sides => ({ before: sketchOldSide(file.hunks), after: sketchOldSide(reverseHunks(file.hunks)) });
  if (!file.binary && (file.added || file.deleted || file.mode === SUBMODULE_MODE))
    return { ...file, ...sketch(), found: 'in the patch' };
  const textOf = async (id: string | undefined): Promise<string | undefined> => {
    const object = id ? await store.read(id) : undefined;
    return object?.type === 'blob' && !isTooLarge(object) ? object.bytes.toString('latin1') : undefined;
  };
  const read = async (before?: string, after?: string): Promise<Partial<Sides>> => ({
    before: await textOf(before),
    after: await textOf(after),
  });
  const [named, current] = await Promise.all([
    read(file.oldId, file.id),
    read(entries.get(file.oldPath)?.id, entries.get(file.path)?.id),
  ]);
  if (file.binary) {
    // An attribute can make git call a text file binary. Without its blobs, two stand-ins say that it is.
    const { before = file.added ? '' : undefined, after = file.deleted ? '' : undefined } = named;
    const sides = before === undefined || after === undefined ? { before: '\0old', after: '\0new' } : { before, after };
    return { ...file, ...sides, found: 'in the patch' };
  }
  const sides = findSides(file.hunks, { named, current });
  return sides ? { ...file, ...sides, found: 'here' } : { ...file, ...sketch(), found: 'nowhere' };
}

/** `diff -u` keeps the absolute names that it was given. */
function withoutRoot(file: FilePatch, root: string): FilePatch {
  const prefix = `${confined(root)}/`;
  const strip = (path: string): string => (path.startsWith(prefix) ? path.slice(prefix.length) : path);
  return file.absolute ? { ...file, path: strip(file.path), oldPath: strip(file.oldPath) } : file;
}

/** `git diff --relative` and `diff -u` name files from the folder that they ran in. */
function fromRoot(files: FilePatch[], { root, folder }: Location, entries: Map<string, Entry>): FilePatch[] {
  const prefix = `${relative(root, folder).replaceAll('\\', '/')}/`;
  const known = (start: string): number =>
    files.filter(({ path, oldPath }) => entries.has(start + path) || entries.has(start + oldPath)).length;
  if (known(prefix) <= known('')) return files;
  return files.map((file) => ({ ...file, path: prefix + file.path, oldPath: prefix + file.oldPath }));
}

function sideOf(file: Resolved, side: keyof Sides): Required<Omit<Edit, 'id'>> | undefined {
  if (side === 'before' ? file.added : file.deleted) return undefined;
  const [path, mode] = side === 'before' ? [file.oldPath, file.oldMode] : [file.path, file.mode];
  const known = ['100755', LINK_MODE, SUBMODULE_MODE].find((other) => other === mode);
  return { path, mode: known ?? FILE_MODE, bytes: Buffer.from(file[side], 'latin1') };
}

/** The edits that turn the current code into one side of the patch, whether it is applied or not. */
function* editsFor(files: Resolved[], side: keyof Sides): Generator<Edit> {
  for (const { path, oldPath, copied } of files) yield* copied ? [{ path }] : [{ path }, { path: oldPath }];
  for (const file of files) {
    const edit = sideOf(file, side);
    if (edit && edit.mode !== SUBMODULE_MODE) yield edit;
  }
}

function changeOf(file: Resolved, store: Store): Change {
  const [before, after] = (['before', 'after'] as const).map((side) => {
    const edit = sideOf(file, side);
    return edit && { mode: edit.mode, id: objectId(store.hash, edit.bytes) };
  });
  const onlyHunks = file.found === 'nowhere' ? file.hunks : undefined;
  return { path: file.path, oldPath: file.oldPath, before, after, onlyHunks };
}

function hasId(store: Store, text: string, id: string | undefined): boolean {
  return !!id && objectId(store.hash, Buffer.from(text, 'latin1')).startsWith(id);
}

/** A patch that lacks its last line end is whole if that line is proven by the file or by the blob id. */
function endsWhole(file: Resolved | undefined, store: Store): boolean {
  if (!file) return false;
  if (file.found === 'here' && file.hunks.at(-1)?.lines.at(-1)?.[0] !== '+') return true;
  return file.deleted ? hasId(store, file.before, file.oldId) : hasId(store, file.after, file.id);
}

function listed(files: Resolved[]): string {
  const paths = files.slice(0, 10).map((file) => file.path);
  return paths.join(', ') + (files.length > 10 ? ` and ${files.length - 10} more` : '');
}

function warningsFor(files: Resolved[], unknown: Resolved[], root: string, store: Store): string[] {
  const astray = files.filter(
    (file) => file.found === 'here' && hasId(store, file.before, file.oldId) && !hasId(store, file.after, file.id),
  );
  return [
    unknown.length > 0 &&
      `For ${listed(unknown)}, the patch fits no file in ${root}, so the reviewer sees only its hunks.`,
    astray.length > 0 &&
      `For ${listed(astray)}, the hunks do not give the file that the index line names. The patch was cut or edited, and is reviewed as it stands.`,
  ].filter((warning) => warning !== false);
}

export async function patchSource(location: Location, store: Store, bytes: Buffer, name: string): Promise<Source> {
  const patch = parsePatch(bytes, name);
  const joined = joinSeries(patch.files.map((file) => withoutRoot(file, location.root)));
  const reach = ({ hunks }: FilePatch): number => Math.max(hunks.at(-1)?.oldStart ?? 0, hunks.at(-1)?.newStart ?? 0);
  if (joined.reduce((sum, file) => sum + reach(file), 0) > LIMITS.patchBytes) {
    throw new UsageError(`${name}: its line numbers describe more than the limit of ${formatBytes(LIMITS.patchBytes)}`);
  }
  const { repository, root } = location;
  // A plain folder may be anything, even the user's home, so only the files that the patch names are read from it.
  const paths = joined.flatMap(({ path, oldPath }) => [path, oldPath]).filter((path) => !path.includes('\0'));
  const { tree } = await (repository
    ? freezeCurrent(repository, store)
    : freezeFolder(root, store, ['.gitattributes', POLICY_FILE, ...new Set(paths)].slice(0, MAX_FOLDER_PATHS)));
  const entries = new Map([...(await listTree(store, tree))].filter(([, entry]) => isFile(entry)));
  const files = await collect(
    mapAhead(fromRoot(joined, location, entries), (file) => resolveFile(file, store, entries)),
  );
  if (patch.unterminated && !endsWhole(files.at(-1), store)) {
    throw new UsageError(`${name} is cut short: its last line has no line end. If the patch is whole, add one.`);
  }
  const [left, right] = await writeTrees(
    store,
    { base: tree, edits: editsFor(files, 'before') },
    { base: tree, edits: editsFor(files, 'after') },
  );
  const unknown = files.filter((file) => file.found === 'nowhere' && file.hunks.length > 0);
  const hunksOnly = unknown.length > 0 && files.every((file) => file.found !== 'here');
  return {
    input: { mode: 'patch', base: null, head: null },
    left,
    right,
    changes: files.map((file) => changeOf(file, store)),
    hunksOnly,
    messages: async () => patch.messages,
    warnings: warningsFor(files, unknown, root, store),
  };
}
