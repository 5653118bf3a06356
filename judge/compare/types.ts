import type { Reference } from '../../dataset/dataset.ts';
import type { Clustering, Cost, Metric, Tally } from '../analysis/types.ts';
import type { Protocol, ScoredRun } from '../run.ts';
import type { Difference } from '../statistics/paired.ts';

export interface Contender {
  run: ScoredRun;
  reviewer: string;
}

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
  undecided: number;
  cost: Cost;
}

/** Differences and ratios are of the second reviewer to the first. */
export interface Comparison extends Record<Metric, Difference>, Clustering {
  protocol: Protocol;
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
  /** False while a job is pending or has a newer result than its score saw, or a pair is undecided. */
  complete: boolean;
  notes: string[];
  /** The verdict on F1. */
  sentence: string;
}
