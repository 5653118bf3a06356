import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { deflateSync } from 'node:zlib';
import { digest } from '../../common/identity.ts';
import { type ObjectReader, objectReader } from './objects.ts';
import { quotePath } from './paths.ts';
import { createBare, type Repository } from './repository.ts';
import { barePlace, feedGit, type GitPlace } from './run.ts';

/**
 * A private, temporary repository that borrows the objects of the reviewed one. Every input becomes two trees in it.
 * No setting, attribute, hook or remote of the user's exists here, and what we write stays out of their repository.
 */
export interface Store extends GitPlace, ObjectReader {
  hash: string;
  emptyTree: string;
}

/** Sets a path to new bytes or to a stored object. With neither, removes it. */
export interface TreeEdit {
  path: string;
  mode?: string;
  bytes?: Buffer;
  id?: string;
}

export interface TreePlan {
  base: string;
  edits: Iterable<TreeEdit> | AsyncIterable<TreeEdit>;
}

export const FILE_MODE = '100644';

export function objectId(hash: string, bytes: Buffer, type = 'blob'): string {
  return createHash(hash).update(`${type} ${bytes.length}\0`).update(bytes).digest('hex');
}

// Unpacking a small import would touch the borrowed copy of each object that exists already.
const SETTINGS = '[core]\ncompression = 0\nfsync = none\nignoreCase = false\n[fastimport]\nunpackLimit = 0';

const openFolders = new Set<string>();

function remove(folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  openFolders.delete(folder);
  if (openFolders.size === 0) process.off('exit', removeAll);
}

const removeAll = (): void => openFolders.forEach(remove);

/** A store may hold unmasked copies of files, so it goes at a sudden exit too, and after a kill with the next store. */
export function openStore(repository?: Repository): Store {
  const hash = repository?.hash ?? 'sha1';
  const clearing = openFolders.size === 0 ? clearAbandoned(tmpdir()) : undefined;
  const place = barePlace(makeScratch(tmpdir()));
  if (openFolders.size === 0) process.on('exit', removeAll);
  openFolders.add(place.cwd);
  createBare(place.cwd, { hash, settings: SETTINGS, borrows: repository?.objects });
  const reader = objectReader(place);
  return {
    ...place,
    hash,
    emptyTree: objectId(hash, Buffer.alloc(0), 'tree'),
    read: reader.read,
    async close() {
      await Promise.all([reader.close(), clearing]);
      remove(place.cwd);
    },
  };
}

/** Writes one object and gives its id. It is quicker than starting git for it. */
export function writeObject(store: Store, bytes: Buffer, type = 'blob'): string {
  const id = objectId(store.hash, bytes, type);
  const folder = join(store.cwd, 'objects', id.slice(0, 2));
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, id.slice(2)),
    deflateSync(Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes])),
  );
  return id;
}

/** Writes a tree of these blobs, named by their position in eight digits. */
export function writeNumberedTree(store: Store, blobs: string[]): string {
  const entries = blobs.flatMap((id, index) => [
    Buffer.from(`${FILE_MODE} ${String(index).padStart(8, '0')}\0`),
    Buffer.from(id, 'hex'),
  ]);
  return writeObject(store, Buffer.concat(entries), 'tree');
}

/** Writes each plan as a tree, all in one process, and gives their ids. */
export async function writeTrees<const Plans extends TreePlan[]>(
  store: Store,
  ...plans: Plans
): Promise<{ [Index in keyof Plans]: string }> {
  async function* commands(): AsyncGenerator<string | Buffer> {
    for (const { base, edits } of plans) {
      yield 'commit refs/draft\ncommitter a <a> 0 +0000\ndata 0\n';
      if (base !== store.emptyTree) yield `M 040000 ${base} ""\n`;
      for await (const { path, mode = FILE_MODE, bytes, id } of edits) {
        const name = quotePath(path);
        if (bytes) yield Buffer.concat([Buffer.from(`M ${mode} inline ${name}\ndata ${bytes.length}\n`), bytes]);
        else yield id ? `M ${mode} ${id} ${name}\n` : `D ${name}\n`;
      }
      yield 'ls ""\n\nreset refs/draft\n\n';
    }
  }
  const lines = await feedGit(store, ['fast-import', '--quiet', '--depth=0'], commands());
  const ids = lines.map((line) => /^040000 tree (\w+)/.exec(line)?.[1] ?? store.emptyTree);
  return ids as { [Index in keyof Plans]: string };
}

/** Another machine or container may share the folder, and its process ids mean nothing here. */
const PREFIX = `reviewlab-${digest(hostname(), 8)}-`;

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/** A process id means something only in its own namespace. Sandboxes and containers have their own, and may share a folder. */
function pidNamespace(): string {
  return existsSync('/proc/self/ns/pid') ? readlinkSync('/proc/self/ns/pid').replace(/\D/g, '') : '0';
}

const DAY_MS = 86_400_000;

/** A new private folder under `parent`, named after this process. */
export function makeScratch(parent: string): string {
  return mkdtempSync(resolve(parent, `${PREFIX}${process.pid}-${pidNamespace()}-`));
}

/** Removes the folders that killed processes left under `parent`. What cannot be removed stays for the next time. */
export async function clearAbandoned(parent: string, reusedPid?: number): Promise<void> {
  const own = pidNamespace();
  for (const name of await readdir(parent).catch(() => [])) {
    if (!name.startsWith(PREFIX)) continue;
    const [, pid, namespace = own] = /^(\d+)-(?:(\d+)-)?/.exec(name.slice(PREFIX.length)) ?? [];
    const isInUse =
      namespace === own
        ? Number(pid) !== reusedPid && isRunning(Number(pid))
        : (statSync(join(parent, name), { throwIfNoEntry: false })?.mtimeMs ?? 0) > Date.now() - DAY_MS;
    if (isInUse) continue;
    await rm(join(parent, name), { recursive: true, force: true }).catch(() => {});
  }
}
