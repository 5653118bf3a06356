import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, rm } from 'node:fs/promises';
import { UsageError } from '../../common/errors.ts';
import { type Database, explain, holderOf, openDatabase } from './database.ts';
import type { RunStore } from './store.ts';

/** The file appears whole, so a kill cannot leave one that will not open, and a race leaves the first. */
async function createLockFile(path: string): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    (await openDatabase(draft)).close();
    await link(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    await rm(draft, { force: true });
  }
}

/**
 * Runs `work` as the only process on this run, or refuses. The lock is an empty database held open: Node has no
 * file locks, and DuckDB takes the system's, which ends with the process however that dies.
 */
export async function withRunLock<T>({ runId, folders }: RunStore, work: () => Promise<T>): Promise<T> {
  let lock: Database;
  try {
    await mkdir(folders.state, { recursive: true });
    if (!existsSync(folders.lock)) await createLockFile(folders.lock);
    lock = await openDatabase(folders.lock, { threads: '1' });
  } catch (error) {
    const holder = holderOf(error);
    if (!holder) throw explain(error, folders.lock);
    throw new UsageError(`The run "${runId}" is already active in ${holder}. Wait for it, or use another run id.`);
  }
  try {
    return await work();
  } finally {
    lock.close();
  }
}
