import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import PQueue from 'p-queue';
import { clearAbandoned, makeScratch } from '../../change/git/store.ts';
import { FatalError, messageOf } from '../../common/errors.ts';
import { scope } from '../../common/signals.ts';
import type { PullRequest } from '../../dataset/dataset.ts';
import { localPath, REPO_NAME } from '../../dataset/location.ts';
import { DISK_FULL } from '../folders.ts';
import { COMMIT_ID, localOrigin, type RepoUrls, remoteOrigin, repositoryUrl, Unavailable } from './origin.ts';
import { createView, type Revisions, readView, type View } from './view.ts';

type Commits = Pick<PullRequest, 'repo' | 'source_commit' | 'target_commit'>;

export interface Repositories {
  /** Fetches what is not cached. Rejects with `Unavailable`, or with a `FatalError` if the cache cannot be written. */
  open(pr: Commits, diffBase: Revisions['diff_base']): Promise<View>;
  /** Why the pull request cannot be had, if it cannot. Rejects on a fault that may pass, which proves nothing. */
  unavailable(pr: Commits, diffBase: Revisions['diff_base']): Promise<string | undefined>;
  /** Ends the fetches under way, and waits until their processes are gone. */
  close(): Promise<void>;
}

export interface RepositoryOptions {
  folder: string;
  urls: RepoUrls;
  /** Repositories fetched at once. The pull requests of one take turns, so that each reuses what the last fetched. */
  concurrency: number;
  signal: AbortSignal;
}

export function cacheOf(folder: string, repo: string): string {
  return resolve(folder, repo.replaceAll('/', '__'));
}

export function createRepositories(options: RepositoryOptions): Repositories {
  const lifetime = scope(options.signal);
  const { signal } = lifetime;
  const slots = new PQueue({ concurrency: options.concurrency });
  const views = new Map<string, { view: Promise<View>; path?: string }>();
  /** For each repository, when its latest fetch has ended, and the commits then known to be whole. */
  const turns = new Map<string, Promise<string[]>>();
  let asked = 0;

  async function load(repo: string, change: Revisions, wholeCommits: string[]): Promise<View> {
    signal.throwIfAborted();
    const tips = [change.source_commit, change.target_commit];
    if (!REPO_NAME.test(repo) || !tips.every((commit) => COMMIT_ID.test(commit))) {
      throw new Unavailable('the pull request needs a repository named OWNER/NAME and two full commit ids');
    }
    const cache = cacheOf(options.folder, repo);
    const url = repositoryUrl(options.urls, repo);
    const cached = await readView(cache, change, signal);
    if (cached?.whole) return cached;
    try {
      return await withScratch(join(cache, 'tmp'), async (scratch) => {
        const path = localPath(url);
        const origin = path
          ? await localOrigin(path, tips, join(scratch, 'source'), signal)
          : await remoteOrigin(url, tips, { objects: join(cache, 'objects'), commits: wholeCommits }, scratch, signal);
        return createView(cache, change, origin, scratch, signal);
      });
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof Unavailable)) throw explain(error, cache);
      // This source cannot supply the files that the view lacks, which the review may well not need.
      if (cached) return cached;
      throw error;
    }
  }

  /** All who ask for one view get one promise, so they go on in the order in which they asked. */
  function open({ repo, source_commit, target_commit }: Commits, diff_base: Revisions['diff_base']): Promise<View> {
    const key = [repo, source_commit, target_commit, diff_base].join(' ');
    const known = views.get(key);
    // The cache is disposable, also under a worker that runs for days.
    if (known?.path && !existsSync(known.path)) turns.delete(repo);
    else if (known) return known.view;

    const [change, priority] = [{ source_commit, target_commit, diff_base }, -asked++];
    const turn = turns.get(repo) ?? Promise.resolve([]);
    const view = turn.then((whole) => slots.add(() => load(repo, change, whole), { priority }));
    views.set(key, { view });
    const next = view.then(
      ({ path, base, head, whole }) => {
        views.set(key, { view, path });
        return whole ? [base, head] : turn;
      },
      () => {
        views.delete(key);
        return turn;
      },
    );
    turns.set(repo, next);
    return view;
  }

  return {
    open,
    async unavailable(pr, diffBase) {
      try {
        await open(pr, diffBase);
        return undefined;
      } catch (error) {
        if (error instanceof Unavailable && !error.passing) return error.message;
        throw error;
      }
    },
    async close() {
      lifetime.abort(new Error('the repository cache is closed'));
      lifetime.close();
      await Promise.all(turns.values());
    },
  };
}

async function withScratch<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(parent, { recursive: true });
  await clearAbandoned(parent);
  const folder = makeScratch(parent);
  // What a stopped git is still writing there goes next time.
  return use(folder).finally(() => rm(folder, { recursive: true, force: true }).catch(() => {}));
}

/** A fault of this machine stops the run. Any other, such as a damaged mirror, costs only this pull request. */
function explain(error: unknown, cache: string): Error {
  const cause = messageOf(error).trim().split('\n')[0];
  if (/spawn git ENOENT/.test(cause ?? '')) return new FatalError('git is not installed, or not on the PATH.');
  const diskFault =
    error instanceof Error &&
    ('syscall' in error || DISK_FULL.test(error.message) || /Permission denied|File too large/i.test(error.message));
  return diskFault
    ? new FatalError(`Cannot write the repository cache ${cache}: ${cause}`)
    : new Unavailable(`cannot read the commits: ${cause}`, true);
}
