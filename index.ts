// The public library. docs/library.md describes it.
import type { follow as runFollow } from './delivery/follow/follow.ts';
import type { benchmark as runBenchmark } from './reports/benchmark.ts';

export type { Comment, Severity } from './change/finding.ts';
export { FatalError, Interrupted, UsageError } from './common/errors.ts';
export type { FollowOptions, FollowOutcome } from './delivery/follow/follow.ts';
export type { PrintedResult as Result } from './delivery/printed.ts';
export { type ReviewHooks, type ReviewOptions, type ReviewProgress, review } from './delivery/review.ts';
export type { BenchmarkEvent } from './pipeline/lab.ts';
export type { BenchmarkOptions } from './reports/benchmark.ts';
export type { ReportJson as Report } from './reports/stage.ts';
export type { Settings } from './reviewers/config/load.ts';

/**
 * Prepares, reviews, scores and reports, or goes on with the run that has this id, and resolves to the report JSON. Its
 * code and DuckDB load at the first call, so a program that only reviews does not pay for them.
 */
export const benchmark = (async (options: Parameters<typeof runBenchmark>[0]) =>
  (await import('./reports/benchmark.ts')).benchmark(options)) as typeof runBenchmark;

/** Does what is due on a pull request, as `review follow` does. */
export const follow: typeof runFollow = async (...args) =>
  (await import('./delivery/follow/follow.ts')).follow(...args);
