import jStat from 'jstat';
import type { Clustering, Counts } from '../analysis/types.ts';
import { sortedGroups } from '../lists.ts';

export const ALPHA = 0.05;

/** Below this, a t interval over repositories is too wide to say anything. */
export const MIN_REPOSITORIES = 5;

/** The counts of one job. */
export interface Observation extends Counts {
  repo: string;
  pr_url: string;
}

/** Groups by repository, or by PR where there are too few. A PR's repetitions stay together either way. */
export function clustersOf<Row extends Pick<Observation, 'repo' | 'pr_url'>>(
  rows: Row[],
): Clustering & { groups: Row[][] } {
  const byRepository = new Set(rows.map((row) => row.repo)).size >= MIN_REPOSITORIES;
  const groups = sortedGroups(rows, (row) => (byRepository ? row.repo : row.pr_url)).map(([, group]) => group);
  return { cluster_by: byRepository ? 'repository' : 'pr', clusters: groups.length, groups };
}

/**
 * From the estimates that each leave one cluster out. Null if there are fewer than two, or one is undefined.
 * The textbook factor (n - 1) / n is left out: with it, intervals over a few unequal clusters cover too little.
 */
export function standardError(estimates: (number | null)[]): number | null {
  const n = estimates.length;
  if (n < 2) return null;
  let [mean, squares] = [0, 0];
  for (const estimate of estimates) {
    if (estimate === null) return null;
    mean += estimate / n;
  }
  for (const estimate of estimates as number[]) squares += (estimate - mean) ** 2;
  const error = Math.sqrt(squares);
  // Equal estimates differ by rounding alone.
  return error < 1e-12 ? 0 : error;
}

export function tQuantile(probability: number, clusters: number): number {
  return jStat.studentt.inv(probability, clusters - 1);
}
