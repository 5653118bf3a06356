import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { messageOf, UsageError } from '../common/errors.ts';
import { readLimited, writeAtomic } from '../common/files.ts';
import { digest } from '../common/identity.ts';
import { LIMITS } from '../common/limits.ts';
import { byPlace, type Dataset, type PullRequest, parsePrUrl, prKey, type Reference, withIds } from './dataset.ts';
import { commit, label, readJson, text } from './json.ts';

export const POSITIVE_FILE = 'positive_samples.json';
export const NEGATIVE_FILE = 'negative_samples.json';
export const AACR_REPO_URL = 'https://github.com/{owner}/{name}.git';

/** Fields that are not named here are ignored, since upstream keeps adding some. */
const entrySchema = z.object({
  githubPrUrl: z.string().refine(parsePrUrl, 'must look like https://github.com/OWNER/NAME/pull/1'),
  project_main_language: label,
  source_commit: commit,
  target_commit: commit,
  comments: z.array(
    z.object({
      note: text,
      path: text,
      side: z
        .string()
        .toLowerCase()
        .pipe(z.enum(['left', 'right']))
        .default('right'),
      from_line: z.int32().min(1),
      to_line: z.int32().min(1),
      category: label,
      context: label,
      is_ai_comment: z.boolean().default(false),
    }),
  ),
});
type Entry = z.infer<typeof entrySchema>;

async function readEntries(path: string): Promise<Entry[]> {
  const entries = await readJson(z.array(entrySchema), path);
  const seen = new Set<string>();
  for (const { githubPrUrl } of entries) {
    if (seen.has(prKey(githubPrUrl))) throw new UsageError(`${path} lists ${githubPrUrl} twice`);
    seen.add(prKey(githubPrUrl));
  }
  return entries;
}

function referencesOf(entry: Entry, pr_url: string, positive: boolean): Reference[] {
  return withIds(
    entry.comments.map((comment) => ({
      pr_url,
      positive,
      path: comment.path,
      side: comment.side,
      start_line: Math.min(comment.from_line, comment.to_line),
      end_line: Math.max(comment.from_line, comment.to_line),
      content: comment.note,
      category: comment.category,
      context: comment.context,
      origin: comment.is_ai_comment ? 'model' : 'human',
    })),
  );
}

/** Loads a folder in AACR's format. The negative file is optional. The order of the files' entries changes nothing. */
export async function readAacr(folder: string): Promise<Omit<Dataset, 'name' | 'format'>> {
  const negativePath = join(folder, NEGATIVE_FILE);
  const files = [
    { positive: true, entries: await readEntries(join(folder, POSITIVE_FILE)) },
    { positive: false, entries: existsSync(negativePath) ? await readEntries(negativePath) : [] },
  ];
  const byKey = new Map<string, PullRequest>();
  const references = files.flatMap(({ positive, entries }) =>
    entries.flatMap((entry) => {
      const { githubPrUrl: url, project_main_language: language, source_commit, target_commit } = entry;
      const pr =
        byKey.get(prKey(url)) ?? ({ ...parsePrUrl(url), language, source_commit, target_commit } as PullRequest);
      if (pr.source_commit !== source_commit || pr.target_commit !== target_commit) {
        throw new UsageError(`${folder}: the two files give different commits for ${url}`);
      }
      byKey.set(prKey(url), pr);
      return referencesOf(entry, pr.pr_url, positive);
    }),
  );
  if (byKey.size === 0) throw new UsageError(`${join(folder, POSITIVE_FILE)} holds no pull request`);
  const prs = [...byKey.values()].sort(byPlace);
  references.sort((a, b) => (a.ref_id < b.ref_id ? -1 : 1));
  return { hash: digest([prs, references]), prs, references };
}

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

/** Of those files once they are read, so it knows a copy however that was saved. */
export const AACR_HASH = 'e943095ff1949b866af16bbbb67ee8156b58f894edbeebfdea191dd9906877c4';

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
