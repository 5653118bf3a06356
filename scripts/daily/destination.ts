import { access, constants, mkdir, stat, truncate, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf, UsageError } from '../../common/errors.ts';
import type { DailyOptions } from './options.ts';
import { print } from './streams.ts';

export interface Destination {
  /** Absent for a file. */
  stream?: NodeJS.WriteStream;
  write(data: string | Buffer): Promise<void>;
}

export const STDERR: Destination = { stream: process.stderr, write: async (data) => void process.stderr.write(data) };
export const STDOUT: Destination = { stream: process.stdout, write: print };

/**
 * Where `--output` points, checked now so that no review is paid for and then lost. The file is emptied at once, so an
 * earlier result cannot pass for this one however the run ends. A file that the review reads is never overwritten.
 */
export async function openDestination(options: DailyOptions, ...patches: (string | undefined)[]): Promise<Destination> {
  const { output: path, config, claudeConfig, ruleFile, globalRuleFile } = options;
  const inputs = [...patches, config, claudeConfig, ruleFile, globalRuleFile];
  if (path === undefined || path === '-') return STDOUT;
  try {
    await mkdir(dirname(path), { recursive: true });
    const [found, ...read] = await Promise.all([path, ...inputs].map((name = '') => stat(name).catch(() => undefined)));
    if (found?.isDirectory() || /[\\/]$/.test(path)) throw new Error('it is a folder');
    await access(found ? path : dirname(path), constants.W_OK);
    if (found?.isFile()) {
      if (read.some((input) => input?.ino === found.ino && input.dev === found.dev))
        throw new Error('the review reads it');
      // A device such as /dev/stdout may stand for a file that others are writing.
      if (!path.startsWith('/dev/')) await truncate(path);
    }
  } catch (error) {
    throw new UsageError(`Cannot write --output ${path}: ${messageOf(error)}`);
  }
  return {
    write: (data) =>
      writeFile(path, data).catch((error) => Promise.reject(new Error(`Cannot write ${path}: ${messageOf(error)}`))),
  };
}
