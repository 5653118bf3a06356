import { UsageError } from '../../../common/errors.ts';
import type { FileOutcome } from '../../finding.ts';
import { isBinary, isTooLarge } from '../git/objects.ts';
import type { Repository } from '../git/repository.ts';
import { type Edit, type Store, writeTrees } from '../git/store.ts';
import { changesBetween, SUBMODULE_MODE } from '../git/trees.ts';
import { findCommit, treeOf } from './commits.ts';
import { diskReader, type Frozen } from './disk.ts';
import type { Source } from './source.ts';
import { convertedPaths, quietPlace, readStatus, type Status } from './status.ts';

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
