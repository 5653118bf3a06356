import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { digest } from '../../common/identity.ts';

const HOST = digest(hostname(), 8);

/** Lends a new folder under `parent`, and clears away those that killed processes of this machine left there. */
export async function withScratch<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(parent, { recursive: true });
  for (const name of await readdir(parent)) {
    const [host, pid] = name.split('-');
    if (host === HOST && !isRunning(Number(pid))) await remove(join(parent, name));
  }
  const folder = await mkdtemp(join(parent, `${HOST}-${process.pid}-`));
  try {
    return await use(folder);
  } finally {
    await remove(folder);
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** A killed process's git may still be writing there. What stays goes next time. */
function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true }).catch(() => {});
}
