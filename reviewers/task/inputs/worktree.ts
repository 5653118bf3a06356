import { realpath } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { UsageError } from '../../../common/errors.ts';
import type { FileOutcome } from '../../finding.ts';
import { isBinary, isTooLarge } from '../git/objects.ts';
import { encodePath, fieldsOf } from '../git/paths.ts';
import type { Repository } from '../git/repository.ts';
import { git, type Place } from '../git/run.ts';
import { type Edit, type Store, writeTrees } from '../git/store.ts';
import { changesBetween, SUBMODULE_MODE } from '../git/trees.ts';
import { findCommit, treeOf } from './commits.ts';
import { diskReader, type Frozen } from './disk.ts';
import type { Source } from './source.ts';

/** A path that differs from HEAD. */
interface Status {
  path: string;
  /** Its entry in the index; a path alone if it has none. */
  staged: Edit;
  /** The file on disk differs from the index. */
  dirty: boolean;
  /** The index differs from HEAD. */
  isStaged?: boolean;
  conflict?: boolean;
  diskMode?: string;
}

/** During `git commit -a` or `git commit PATH`, a hook is told of the index that is about to be committed. */
async function hookIndex({ gitDir }: Repository): Promise<Record<string, string>> {
  const file = process.env.GIT_INDEX_FILE && (await realpath(resolve(process.env.GIT_INDEX_FILE)).catch(() => ''));
  return file && dirname(file) === gitDir ? { GIT_INDEX_FILE: file } : {};
}

/** The user's repository with every filter program and hook switched off, and whether git converts its line ends. */
async function quietPlace(repository: Repository): Promise<Place & { autocrlf: boolean }> {
  const cwd = repository.root;
  const query = ['config', '-z', '--get-regexp', '^(filter\\..*|core\\.autocrlf)$'];
  const settings = new Map(
    fieldsOf(await git({ cwd }, query, { expected: [0, 1] })).map(
      (field) => field.split('\n') as [string, string | undefined],
    ),
  );
  const autocrlf = settings.has('core.autocrlf') && !/^(false|no|off|0|)$/i.test(settings.get('core.autocrlf') ?? 'on');
  settings.delete('core.autocrlf');
  const env = await hookIndex(repository);
  let count = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  for (const key of settings.keys()) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = '';
  }
  return { cwd, env: { ...env, GIT_CONFIG_COUNT: String(count) }, autocrlf };
}

async function readStatus(place: Place, untracked: boolean): Promise<Status[]> {
  const options = ['--porcelain=v2', '-z', '--no-renames', '--ignore-submodules=dirty', untracked ? '-uall' : '-uno'];
  return fieldsOf(await git(place, ['status', ...options])).flatMap((record): Status[] => {
    const words = record.split(' ');
    const [kind, state = '', , , mode = '', diskMode, , id = ''] = words;
    if (kind === '#') return [];
    const path = words.slice(kind === '?' ? 1 : kind === 'u' ? 10 : 8).join(' ');
    if (kind !== '1') return [{ path, staged: { path }, dirty: true, conflict: kind === 'u' }];
    const staged = Number(mode) ? { path, mode, id } : { path };
    return [{ path, staged, dirty: state[1] !== '.', isStaged: state[0] !== '.' && !!staged.id, diskMode }];
  });
}

/** The paths whose CRLF git would store as LF. */
async function convertedPaths(place: Place & { autocrlf: boolean }, paths: string[]): Promise<Set<string>> {
  const input = Buffer.concat(paths.map((path) => encodePath(`${path}\0`)));
  const fields = fieldsOf(await git(place, ['check-attr', '-z', '--stdin', 'text', 'eol'], { input }));
  return new Set(
    paths.filter((_, index) => {
      const [text, eol] = [fields[index * 6 + 2], fields[index * 6 + 5]];
      return text !== 'unset' && (place.autocrlf || text !== 'unspecified' || eol !== 'unspecified');
    }),
  );
}

/** Freezes the index, or the files on disk that are not ignored. `base` is HEAD, unless there is no commit yet. */
async function freezeWorktree(
  repository: Repository,
  store: Store,
  mode: 'workspace' | 'staged' = 'workspace',
): Promise<Frozen & { base: string | null; baseTree: string; staged: string[] }> {
  const [place, base = null] = await Promise.all([quietPlace(repository), findCommit(repository, 'HEAD')]);
  const [statuses, baseTree] = await Promise.all([readStatus(place, mode === 'workspace'), treeOf(store, base)]);
  const leftOut: FileOutcome[] = [];
  const read = diskReader(repository.root, leftOut);
  let converted: Set<string> | undefined;

  async function fromDisk({ path, staged, diskMode }: Status): Promise<Edit | undefined> {
    // A submodule is never reviewed, so any other id serves to say that it has moved.
    if (diskMode === SUBMODULE_MODE) return { path, mode: diskMode, id: '1'.repeat(baseTree.length) };
    const edit = read(path, Number(diskMode) ? diskMode : undefined);
    const bytes = edit?.bytes;
    if (!bytes?.includes('\r\n') || isBinary(bytes) || isTooLarge({ size: bytes.length })) return edit;
    converted ??= await convertedPaths(
      place,
      statuses.map((status) => status.path),
    );
    // As in git, a file that was committed with CRLF keeps it.
    if (!converted.has(path) || (staged.id && (await store.read(staged.id))?.bytes.includes('\r\n'))) return edit;
    return { ...edit, path, bytes: Buffer.from(bytes.toString('latin1').replaceAll('\r\n', '\n'), 'latin1') };
  }

  async function* edits(): AsyncGenerator<Edit> {
    // Removals come first, because a file may have taken the place of a folder, or the other way round.
    const isRemoved = (status: Status): boolean =>
      mode === 'staged' ? !status.staged.id && !status.conflict : status.diskMode === '000000';
    yield* statuses.filter(isRemoved).map(({ path }) => ({ path }));
    for (const status of statuses.filter((status) => !isRemoved(status))) {
      if (mode === 'staged' && status.conflict) {
        leftOut.push({ path: status.path, status: 'failed', reason: 'has an unresolved merge conflict' });
        continue;
      }
      const edit = mode === 'workspace' && status.dirty ? await fromDisk(status) : status.staged;
      if (edit) yield edit;
    }
  }
  const [tree] = statuses.length > 0 ? await writeTrees(store, { base: baseTree, edits: edits() }) : [baseTree];
  const staged = statuses.filter(({ isStaged }) => isStaged).map(({ path }) => path);
  return { tree, leftOut, base, baseTree, staged };
}

export async function worktreeSource(
  repository: Repository,
  store: Store,
  mode: 'workspace' | 'staged',
): Promise<Source> {
  if (repository.bare)
    throw new UsageError(`${repository.root} has no working tree. Use --commit, or --from and --to.`);
  const { tree, leftOut, base, baseTree, staged } = await freezeWorktree(repository, store, mode);
  const changes = await changesBetween(store, baseTree, tree);
  const seen = new Set([...changes, ...leftOut].map(({ path }) => path));
  const undone = staged.filter((path) => !seen.has(path));
  const reason = 'its staged change is undone in the working tree; review that with --staged';
  return {
    input: { mode, base, head: null },
    left: baseTree,
    right: tree,
    changes,
    leftOut: [...leftOut, ...undone.map((path): FileOutcome => ({ path, status: 'skipped', reason }))],
  };
}

/** The code as it is now: the working tree, or HEAD of a bare repository. */
export async function freezeCurrent(repository: Repository, store: Store): Promise<Frozen> {
  if (!repository.bare) return freezeWorktree(repository, store);
  return { tree: await treeOf(store, await findCommit(repository, 'HEAD')), leftOut: [] };
}
