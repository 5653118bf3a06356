import { existsSync } from 'node:fs';
import PQueue from 'p-queue';
import { openTask } from '../../change/open.ts';
import type { ReviewTask } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import type { PullRequest } from '../../dataset/dataset.ts';
import { holdsReferences } from '../../dataset/formats.ts';
import { localPath } from '../../dataset/location.ts';
import { diffsOf } from '../job.ts';
import { cacheOf } from '../repositories/cache.ts';
import { type RepoUrls, repositoryUrl } from '../repositories/origin.ts';
import { readView } from '../repositories/view.ts';
import type { RunState } from '../state.ts';
import type { RunPlan } from '../store/rows.ts';
import type { RunStore } from '../store/store.ts';
import type { PrFiles } from './paths.ts';
import type { ImportedResult } from './read.ts';

interface Places {
  /** The repository cache. */
  folder: string;
  urls: RepoUrls;
  signal: AbortSignal;
}

/** Reads from the cache, or from a repository on this machine. Undefined where neither has the commits. */
export async function readLocal<T>(
  pr: PullRequest,
  { diff_base }: Pick<RunPlan, 'diff_base'>,
  places: Places,
  read: (task: ReviewTask) => Promise<T> | T,
): Promise<T | undefined> {
  const view = await readView(cacheOf(places.folder, pr.repo), { ...pr, diff_base }, places.signal);
  const repo = view?.path ?? localPath(repositoryUrl(places.urls, pr.repo));
  if (!repo || !existsSync(repo)) return undefined;
  const range = {
    from: view?.base ?? pr.source_commit,
    to: pr.target_commit,
    // No branch of the repository may supply a later policy.
    policyCommit: view?.base ?? pr.source_commit,
    direct: !!view || diff_base === 'direct',
  };
  const opened = await openTask({ repo, mode: 'range', ...range, withholds: holdsReferences }).catch(() => undefined);
  try {
    return opened && (await read(opened.task));
  } finally {
    await opened?.task.snapshot.close();
  }
}

/** Each result with what is known of its pull request's files. The code is read only where a path needs it. */
export async function withFiles(
  store: RunStore,
  { prs, run }: RunState,
  places: Places,
  results: Map<string, ImportedResult>,
): Promise<{ result: ImportedResult; files: PrFiles }[]> {
  const stored = await store.read((select) =>
    select<{ pr_url: string; path: string }>(
      'SELECT pr_url, path FROM refs UNION SELECT pr_url, path FROM diffs ORDER BY path',
    ),
  );
  const storedFor = groupBy(stored, ({ pr_url }) => pr_url);
  const tasks = prs.flatMap((pr) => {
    const result = results.get(pr.pr_url);
    const own = new Set(storedFor.get(pr.pr_url)?.map(({ path }) => path));
    const inCode = async ({ files, leftOut, snapshot }: ReviewTask): Promise<PrFiles> => ({
      own: new Set([...own, ...[...files, ...leftOut].map(({ path }) => path)]),
      all: new Set(await snapshot.list()),
      renamed: new Map(files.map(({ oldPath, path }) => [oldPath, path])),
    });
    if (!result) return [];
    const fits = result.comments.every(({ path }) => own.has(path));
    return async () => ({ result, files: (!fits && (await readLocal(pr, run.plan, places, inCode))) || { own } });
  });
  return new PQueue({ concurrency: 4 }).addAll(tasks, { signal: places.signal });
}

/** Stores the changes that the run lacks and this machine has, so that a report can show the code. Fetches nothing. */
export async function addDiffs(store: RunStore, plan: RunPlan, places: Places): Promise<void> {
  const lacking = await store.read((select) =>
    select<PullRequest>('FROM prs ANTI JOIN diffs USING (pr_url) WHERE skipped_reason IS NULL'),
  );
  const diffs = await new PQueue({ concurrency: 4 }).addAll(
    lacking.map(
      (pr) => async () =>
        ((await readLocal(pr, plan, places, diffsOf)) ?? []).map((diff) => ({ ...diff, pr_url: pr.pr_url })),
    ),
    { signal: places.signal },
  );
  if (diffs.some((files) => files.length > 0)) await store.append({ diffs: diffs.flat() });
}
