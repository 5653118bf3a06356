import { access, constants, mkdir, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf, UsageError } from '../../common/errors.ts';
import { print } from './streams.ts';

export interface Destination {
  /** Absent for a file. */
  stream?: NodeJS.WriteStream;
  write(data: string | Buffer): Promise<void>;
}

export const STDERR: Destination = { stream: process.stderr, write: async (data) => void process.stderr.write(data) };
export const STDOUT: Destination = { stream: process.stdout, write: print };

/** Where `--output` points, checked now so that no review is paid for and then lost. `input` is never overwritten. */
export async function openDestination(path: string | undefined, input?: string): Promise<Destination> {
  if (path === undefined || path === '-') return STDOUT;
  try {
    await mkdir(dirname(path), { recursive: true });
    const [found, source] = await Promise.all([path, input ?? ''].map((name) => stat(name).catch(() => undefined)));
    if (found?.isDirectory() || /[\\/]$/.test(path)) throw new Error('it is a folder');
    if (found?.isFile() && found.ino === source?.ino && found.dev === source.dev) throw new Error('it is the patch');
    await access(found ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw new UsageError(`Cannot write --output ${path}: ${messageOf(error)}`);
  }
  return {
    write: (data) =>
      writeFile(path, data).catch((error) => Promise.reject(new Error(`Cannot write ${path}: ${messageOf(error)}`))),
  };
}
