import { posix } from 'node:path';
import type { Side } from '../finding.ts';
import { type GitObject, isBinary, isTooLarge } from './git/objects.ts';
import type { Store } from './git/store.ts';
import { type Entry, isFile, listTree } from './git/trees.ts';
import type { Source } from './inputs/source.ts';
import { decodeSource } from './masked.ts';
import { maskOtherSide, maskTree, type Visibility } from './masked-trees.ts';
import { searchTree } from './search.ts';
import { isCredentialFile } from './secrets/credentials.ts';
import { maskSecrets } from './secrets.ts';
import type { Snapshot } from './task.ts';
import { MISSING, TOO_LARGE } from './verdict.ts';

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

/** Stops waiting for work that others share and that therefore goes on. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

function visibilityOf({ changes, hunksOnly }: Source): Visibility {
  const namesOf = (some: typeof changes): Set<string> => new Set(some.flatMap(({ path, oldPath }) => [path, oldPath]));
  // A credential file stays one under its other name.
  const credentials = namesOf(
    changes.filter(({ path, oldPath }) => isCredentialFile(path) || isCredentialFile(oldPath)),
  );
  const fragments = namesOf(changes.filter((change) => change.onlyHunks));
  const known = hunksOnly ? namesOf(changes) : undefined;
  return {
    isHidden: (path) => credentials.has(path) || isCredentialFile(path) || known?.has(path) === false,
    isFragment: (path) => fragments.has(path),
  };
}

/** Listing and masking a whole tree wait until a tool needs them. Closing the snapshot closes the store. */
export function createSnapshot(store: Store, source: Source): Snapshot {
  const hasFiles = !source.hunksOnly;
  const view = visibilityOf(source);
  const isReadable = (path: string): boolean => hasFiles && !view.isHidden(path) && !view.isFragment(path);
  const changes = new Map(source.changes.map((change) => [change.path, change]));
  const entries = { left: once(() => listTree(store, source.left)), right: once(() => listTree(store, source.right)) };
  const maskedRight = once(async () => maskTree(store, source.right, await entries.right(), view));
  const list = once(async () =>
    [...(await entries.right())].filter(([path, entry]) => isFile(entry) && isReadable(path)).map(([path]) => path),
  );

  async function entryAt(path: string, side: Side): Promise<Entry | undefined> {
    const change = changes.get(path);
    if (change) return side === 'left' ? change.before : change.after;
    return (await entries[side]()).get(path);
  }

  async function fileAt(given: string, side: Side): Promise<GitObject | undefined> {
    const path = posix.normalize(given);
    const entry = isReadable(path) ? await entryAt(path, side) : undefined;
    if (!isFile(entry)) return undefined;
    const file = await store.read(entry.id);
    if (!file) throw new Error(`${path}: ${MISSING}`);
    if (isBinary(file.bytes)) throw new Error(`${path} is binary`);
    if (isTooLarge(file)) throw new Error(`${path} is ${TOO_LARGE}`);
    return file;
  }

  return {
    hasFiles,
    list: async () => [...(await list())],
    async read(path, side = 'right') {
      const file = await fileAt(path, side);
      return file && maskSecrets(decodeSource(file.bytes));
    },
    readBytes: async (path, side = 'right') => (await fileAt(path, side))?.bytes,
    async search(query, signal) {
      const [tree, paths] = await unlessAborted(Promise.all([maskedRight(), list()]), signal);
      return searchTree(store, tree, paths, query, signal);
    },
    maskedTrees: once(async () => {
      const [right, done, other] = await Promise.all([maskedRight(), entries.right(), entries.left()]);
      return { store, left: await maskOtherSide(store, right, { done, other }, view), right };
    }),
    close: store.close,
  };
}
