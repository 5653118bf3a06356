import type { Reference } from '../../dataset/dataset.ts';
import type { Clustering, Cost, Metric, ReviewerSummary, Tally } from '../analysis/types.ts';
import type { AuditFigures, AuditSummary } from '../audit/types.ts';
import type { MatchProtocol } from '../run.ts';
import type { Difference } from '../statistics/paired.ts';
import type { Verdict } from './verdict.ts';

/** One reviewer's result on the compared PRs alone. */
export interface Standing extends Tally {
  /** RUN/REVIEWER, or RUN@SCORE/REVIEWER where that is needed to tell the two apart. */
  name: string;
  run_id: string;
  score_id: string;
  reviewer: string;
  repetitions: number;
  /** Failed or pending jobs score zero; a partial one keeps what it found. */
  unfinished: number;
  pending: number;
  failed_stages: ReviewerSummary['failed_stages'];
  undecided: number;
  cost: Cost;
  /** Null for a reviewer that gives no severities. */
  medium_and_above: Tally | null;
  false_alarms: ReviewerSummary['false_alarms'];
}

type Defect = Omit<AuditSummary['defects'][number], 'found_by'>;

export interface AuditComparison {
  first: AuditFigures;
  second: AuditFigures;
  /** The distinct defects that anyone found on the compared PRs. */
  defects: number;
  /** The paired test of the share of those that one repetition finds. */
  found_share: Difference;
  /** Found by one reviewer in some repetition, and by the other in none. */
  gained: Defect[];
  lost: Defect[];
}

/** Differences and ratios are of the second reviewer to the first. */
export interface Comparison extends Record<Metric, Difference>, Clustering {
  protocol: MatchProtocol;
  first: Standing;
  second: Standing;
  /** Compared; left out because a job of theirs was unavailable; left out because only one side planned them. */
  prs: { compared: number; unavailable: number; unshared: number };
  /** For each PR, and null where either side lacks the figure. */
  cost_ratio: Record<'tokens' | 'usd' | 'seconds', number | null>;
  settings: { name: string; first: unknown; second: unknown }[];
  /** Found by one reviewer in some repetition, and by the other in none. */
  gained: Reference[];
  lost: Reference[];
  /** Null unless one judge has audited both sides as they are. */
  audit: AuditComparison | null;
  /** False while a job is pending or has a newer result than its score or audit saw, a stage failed, or anything is undecided. */
  complete: boolean;
  notes: string[];
  /** The verdict on F1, as a key and in words. */
  verdict: Verdict;
  sentence: string;
}

export interface RunComparisons {
  /** Each later reviewer against the run's first. */
  comparisons: Comparison[];
  /** A sentence for each reviewer that has no comparison. */
  uncompared: string[];
}
