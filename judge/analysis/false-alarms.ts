import { count, sum } from '../../common/collections.ts';
import { ratio } from '../metrics.ts';
import { micro } from '../statistics/intervals.ts';
import type { CountedJob } from './summary.ts';
import type { Interval } from './types.ts';

/** Of the reviews of changes that nobody had to fix. Shares are of the completed ones. */
export interface FalseAlarms {
  changes: number;
  planned: number;
  completed: number;
  /** Reviews with at least one comment. */
  flagged: number;
  flagged_share: number | null;
  interval: Interval | null;
  /** With a comment of medium severity or above. Null for a reviewer that gives no severities. */
  flagged_medium_share: number | null;
  comments: number;
  comments_per_review: number | null;
}

/** Null without a change that nobody had to fix. An unfinished review counts as neither quiet nor flagged. */
export function falseAlarms(jobs: CountedJob[], givesSeverities: boolean): FalseAlarms | null {
  const planned = jobs.filter(({ pr }) => pr.clean);
  if (planned.length === 0) return null;
  const completed = planned.filter(({ row }) => row.status === 'completed');
  // The share is a recall in which each review has one reference, which any comment finds.
  const shares = micro(
    completed.map(({ pr: { repo, pr_url }, comments }) => {
      const flagged = Math.min(1, comments.all);
      return { repo, pr_url, matched: flagged, credited: flagged, generated: flagged, references: 1 };
    }),
  );
  const comments = sum(completed, (job) => job.comments.all);
  const weighty = count(completed, (job) => job.comments.medium_and_above);
  return {
    changes: new Set(planned.map(({ pr }) => pr.pr_url)).size,
    planned: planned.length,
    completed: completed.length,
    flagged: shares.matched,
    flagged_share: shares.recall,
    interval: shares.intervals.recall,
    flagged_medium_share: givesSeverities ? ratio(weighty, completed.length) : null,
    comments,
    comments_per_review: ratio(comments, completed.length),
  };
}
