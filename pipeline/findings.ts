// A run's comments as input for ReviewBench's own judge.

import { join } from 'node:path';
import { diffLines } from '../change/hunks.ts';
import { count, groupBy } from '../common/collections.ts';
import { writeAtomic } from '../common/files.ts';
import type { PullRequest } from '../dataset/dataset.ts';
import { findingsFile } from '../dataset/reviewbench.ts';
import type { ScoredComment } from '../judge/run.ts';
import { LATEST, selectReviews } from './store/reviews.ts';
import type { Rows } from './store/rows.ts';
import type { RunStore } from './store/store.ts';

/** One repetition of one reviewer, which is what its judge takes at a time. */
export interface FindingsFolder {
  run_id: string;
  reviewer: string;
  repetition: number;
  folder: string;
  written: number;
  /** These get no file, since one without findings would pass for a clean review. */
  unfinished: number;
}

/** Its lines are those of the head, so a comment on removed lines goes where they were, or is unplaced. */
function onHead(comment: ScoredComment, diffs: Rows['diffs'][] = []): ScoredComment {
  if (comment.side === 'right') return comment;
  const lines = diffs.find(({ path }) => path === comment.path)?.hunks.flatMap(diffLines);
  const line = lines?.find(({ mark, oldLine }) => mark !== '+' && oldLine === comment.start_line)?.newLine ?? 0;
  return { ...comment, start_line: line, end_line: line };
}

/** Writes each completed job's final comments, in their order, to `root`/RUN/REVIEWER/REPETITION. */
export async function exportFindings(store: RunStore, root: string, signal: AbortSignal): Promise<FindingsFolder[]> {
  const { prs, jobs, comments, diffs } = await store.read(async (select) => ({
    ...(await selectReviews(select, LATEST)),
    diffs: await select<Rows['diffs']>(
      "FROM diffs SEMI JOIN (FROM comments JOIN jobs USING (job_id) WHERE side = 'left') USING (pr_url, path)",
    ),
  }));
  const prOf = new Map(prs.map((pr) => [pr.pr_url, pr]));
  const diffsOf = groupBy(diffs, (diff) => diff.pr_url);
  const finals = comments.filter((comment) => !comment.dropped_by && comment.content.trim());
  const finalsOf = groupBy(finals, (comment) => comment.job_id);
  const folders: FindingsFolder[] = [];
  for (const [folder, group] of groupBy(jobs, (job) => join(root, store.runId, job.reviewer, `${job.repetition}`))) {
    for (const { job_id, reviewer, pr_url } of group.filter((job) => job.status === 'completed')) {
      signal.throwIfAborted();
      const placed = (finalsOf.get(job_id) ?? []).map((comment) => onHead(comment, diffsOf.get(pr_url)));
      const { name, data } = findingsFile(prOf.get(pr_url) as PullRequest, reviewer, placed);
      await writeAtomic(join(folder, name), `${JSON.stringify(data, null, 2)}\n`);
    }
    const { reviewer, repetition } = group[0] as (typeof jobs)[number];
    const written = count(group, (job) => job.status === 'completed');
    folders.push({ run_id: store.runId, reviewer, repetition, folder, written, unfinished: group.length - written });
  }
  return folders;
}
