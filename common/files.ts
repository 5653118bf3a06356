import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import envPaths from 'env-paths';
import { messageOf, UsageError } from './errors.ts';
import { formatBytes } from './limits.ts';

/** Reads a file or stream that the user named. Unreadable or oversized input is a `UsageError`. */
export async function readLimited(source: string | AsyncIterable<Uint8Array>, maxBytes: number): Promise<Buffer> {
  const name = typeof source === 'string' ? source : 'the input';
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of typeof source === 'string' ? createReadStream(source) : source) {
      size += chunk.length;
      if (size > maxBytes) throw new Error(`it is larger than the limit of ${formatBytes(maxBytes)}`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new UsageError(`Cannot read ${name}: ${messageOf(error)}`);
  }
  return Buffer.concat(chunks);
}

/** The text of a file that the user wrote: UTF-8, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UsageError(`${name} is not UTF-8 text. Save it with the UTF-8 encoding.`);
  }
}

/**
 * Replaces a file in one step, so a kill or a full disk leaves the old content whole. With `durable`, the new content
 * outlasts a power cut.
 */
export async function writeAtomic(
  path: string,
  data: string | Uint8Array | AsyncIterable<string>,
  { secret = false, durable = false } = {},
): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: secret ? 0o700 : undefined });
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(temporary, data, { mode: secret ? 0o600 : undefined, flush: durable });
    await rename(temporary, path);
    // Windows cannot flush a folder.
    if (!durable || process.platform === 'win32') return;
    const folder = await open(dirname(path));
    await folder.sync().finally(() => folder.close());
  } finally {
    await rm(temporary, { force: true });
  }
}

/** Where this user's configuration, sessions and cached results live. None is inside a reviewed repository. */
export function userFolders(): { config: string; state: string; cache: string } {
  const platform = envPaths('reviewlab', { suffix: '' });
  const { CODE_REVIEW_STATE_DIR: state, CODE_REVIEW_CACHE_DIR: cache } = process.env;
  return {
    config: platform.config,
    state: resolve(state || platform.log),
    cache: resolve(cache || (state ? `${state}/cache` : platform.cache)),
  };
}
