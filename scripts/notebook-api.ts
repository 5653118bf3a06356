// All that a notebook imports, through notebooks/helper.ts. No call leaves a database open, so a run can go on.
import * as aq from 'arquero';
import { UsageError } from '../common/errors.ts';
import { analyse } from '../judge/analysis/analyse.ts';
import type { Analysis } from '../judge/analysis/types.ts';
import type { Contender } from '../judge/compare/compare.ts';
import { compareReviewers } from '../judge/compare/compare.ts';
import type { Comparison } from '../judge/compare/types.ts';
import type { ScoredRun } from '../judge/run.ts';
import { rowsOf } from '../pipeline/store/database.ts';
import { loadScoredRun } from '../pipeline/store/scores.ts';
import { openStudy } from '../pipeline/store/study.ts';
import { type BenchmarkOptions, benchmark as runBenchmark } from '../reports/benchmark.ts';
import { type Block, heading, text } from '../reports/document.ts';
import { buildReport } from '../reports/report.ts';

export { dotPlot, plot, shares } from '../reports/charts.ts';
export { percent } from '../reports/document.ts';
export { show } from '../reports/jupyter.ts';
export { comparisonBlocks } from '../reports/sections/verdict.ts';
export { aq, text };

/** A kernel starts in its notebook's folder, which is directly inside the work folder. */
const WORK_DIR = '..';

export interface Loaded {
  run: ScoredRun;
  analysis: Analysis;
  reviewers: string[];
  /** The report's first lines: whether it is complete, who won, and its caveats. */
  notices: Block[];
  /** The report's section of that title. Empty where the run has no data for it. */
  section(title: string): Block[];
}

async function lastScored(): Promise<string> {
  const last = await sql('SELECT run_id FROM scores ORDER BY created_at DESC LIMIT 1');
  if (last.numRows() === 0) throw new UsageError('No run has been scored here yet. Make one with: reviewlab all');
  return last.get('run_id');
}

/** By default, the run that `reviewlab notebook --run-id` named, else the one that was scored last. */
export async function load(runId = process.env.REVIEWLAB_NOTEBOOK_RUN, scoreId?: string): Promise<Loaded> {
  const run = await loadScoredRun(WORK_DIR, runId ?? (await lastScored()), { scoreId });
  const analysis = analyse(run);
  const { title, gaps, summary, lead, caveats, sections } = buildReport(run, analysis);
  const lines = [...gaps.map((gap) => `Incomplete: ${gap}`), summary];
  return {
    run,
    analysis,
    reviewers: run.reviewers.map(({ reviewer }) => reviewer),
    notices: [heading(title), ...lines.map(text), ...lead, ...caveats.map(text)],
    section: (name) => sections.find((section) => section.title === name)?.blocks ?? [],
  };
}

/** Runs a benchmark, or goes on with one, where `load` and `sql` will find it. Paths are relative to the notebook. */
export function benchmark(options: BenchmarkOptions): ReturnType<typeof runBenchmark> {
  return runBenchmark({ workDir: WORK_DIR, ...options });
}

/** Queries the SQL views over all runs. `parameters` fill $1, $2 and so on. */
export async function sql(query: string, ...parameters: (string | number)[]): Promise<aq.ColumnTable> {
  const study = await openStudy(WORK_DIR);
  try {
    await study.prepareFor(query);
    const result = await study.connection.run(query, parameters);
    // The names are given, since a table without rows would otherwise have no columns either.
    return aq.from(await rowsOf(result), result.deduplicatedColumnNames());
  } finally {
    study.close();
  }
}

/** Tests each later reviewer against the first, as `reviewlab compare` does. Empty for a single one. */
export function compare(contenders: Contender[]): Comparison[] {
  return contenders.length > 1 ? compareReviewers(contenders) : [];
}
