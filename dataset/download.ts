import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../common/errors.ts';
import { readLimited, writeAtomic } from '../common/files.ts';
import { LIMITS } from '../common/limits.ts';
import { NEGATIVE_FILE, POSITIVE_FILE } from './aacr.ts';

export interface DatasetSource {
  url: string;
  /** SHA-256 by file name. */
  files: Record<string, string>;
}

export const AACR_SOURCE: DatasetSource = {
  url: 'https://raw.githubusercontent.com/alibaba/aacr-bench/540dd9bdcc4de89427e156f8a47253a69fd18cb1/dataset',
  files: {
    [POSITIVE_FILE]: 'd8683cb240249bc4e0aff6428802bdffa7b7573ace600552cab1cd0cb7e905c9',
    [NEGATIVE_FILE]: 'c0601008ec5f444317143b0ee59d7f99a0bc2b45735710d25c2f1a305ee519d0',
  },
};

const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');

async function download(url: string, hash: string, signal: AbortSignal): Promise<Buffer> {
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const dispatcher = new EnvHttpProxyAgent();
  try {
    const response = await fetch(url, { dispatcher, signal });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const bytes = await readLimited(response.body, LIMITS.importBytes);
    if (sha256(bytes) !== hash) throw new Error(`its SHA-256 is ${sha256(bytes)}, not ${hash}`);
    return bytes;
  } catch (error) {
    signal.throwIfAborted();
    const cause = messageOf((error as Error).cause ?? error);
    throw new Error(`Cannot download ${url}: ${cause}. Pass --dataset-dir with a copy, or try --dataset sample.`);
  } finally {
    await dispatcher.destroy();
  }
}

/** Makes `folder` hold the source's files. Only one that is missing or has the wrong hash is downloaded. */
export async function ensureDownloaded(
  source: DatasetSource,
  folder: string,
  { signal, log }: { signal: AbortSignal; log(message: string): void },
): Promise<void> {
  for (const [name, hash] of Object.entries(source.files)) {
    const cached = await readFile(join(folder, name)).catch(() => undefined);
    if (cached && sha256(cached) === hash) continue;
    log(`Downloading ${name}`);
    await writeAtomic(join(folder, name), await download(`${source.url}/${name}`, hash, signal));
  }
}
