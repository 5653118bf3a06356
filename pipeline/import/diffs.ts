import { existsSync } from 'node:fs';
import PQueue from 'p-queue';
import type { PullRequest } from '../../dataset/dataset.ts';
import { openTask } from '../../reviewers/task/open.ts';
import { diffsOf } from '../job.ts';
import { cacheOf } from '../repositories/cache.ts';
import { localPath, repositoryUrl } from '../repositories/url.ts';
import { readView } from '../repositories/view.ts';
import type { Plan, Rows } from '../store/rows.ts';
import type { RunStore } from '../store/store.ts';

interface Places {
  /** The repository cache. */
  folder: string;
  urlTemplate: string;
  signal: AbortSignal;
}

/** From the cache, or from a repository on this machine. Empty where neither has the commits. */
async function readDiffs(pr: PullRequest, { diff_base }: Plan, places: Places): Promise<Rows['diffs'][]> {
  const view = await readView(cacheOf(places.folder, pr.repo), { ...pr, diff_base }, places.signal);
  const repo = view?.path ?? localPath(repositoryUrl(places.urlTemplate, pr.repo));
  if (!repo || !existsSync(repo)) return [];
  const range = {
    from: view?.base ?? pr.source_commit,
    to: pr.target_commit,
    direct: !!view || diff_base === 'direct',
  };
  const opened = await openTask({ repo, mode: 'range', ...range }).catch(() => undefined);
  await opened?.task.snapshot.close();
  return opened ? diffsOf(opened.task).map((diff) => ({ ...diff, pr_url: pr.pr_url })) : [];
}

/** Stores the changes that the run lacks and this machine has, so that a report can show the code. Fetches nothing. */
export async function addDiffs(store: RunStore, plan: Plan, places: Places): Promise<void> {
  const lacking = await store.read((select) =>
    select<PullRequest>('FROM prs ANTI JOIN diffs USING (pr_url) WHERE skipped_reason IS NULL'),
  );
  const diffs = await new PQueue({ concurrency: 4 }).addAll(
    lacking.map((pr) => () => readDiffs(pr, plan, places)),
    { signal: places.signal },
  );
  if (diffs.some((files) => files.length > 0)) await store.append({ diffs: diffs.flat() });
}
