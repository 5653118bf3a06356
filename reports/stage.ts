import { readdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { UsageError } from '../common/errors.ts';
import { writeAtomic } from '../common/files.ts';
import { printableJson } from '../common/text.ts';
import { FORMAT_SPECS, formatOf } from '../dataset/formats.ts';
import { analyseParts } from '../judge/analysis/analyse.ts';
import type { Figures } from '../judge/analysis/types.ts';
import type { AuditComparison, Comparison } from '../judge/compare/types.ts';
import type { RunInParts, RunOutline } from '../judge/run.ts';
import { reviewerNames, type Stage } from '../pipeline/lab.ts';
import { readState } from '../pipeline/state.ts';
import { namedScore, openScoredRun } from '../pipeline/store/scores.ts';
import { chartsOf, type Report } from './document.ts';
import { renderPage } from './html/page.ts';
import { renderMarkdown } from './markdown.ts';
import { buildReport } from './report.ts';
import { renderSvg } from './svg.ts';
import { renderTerminal } from './terminal.ts';

/** Four decimals suit a rate. A cost needs more, since a PR can cost a fraction of a cent. */
function rounded<T>(figures: T): T {
  return JSON.parse(JSON.stringify(figures), (key, value) =>
    typeof value === 'number' ? Number(value.toFixed(key.includes('usd') ? 8 : 4)) : value,
  );
}

function withoutLists({ gained: _gained, lost: _lost, audit, ...figures }: Comparison) {
  const { gained: _, lost: __, ...defects } = audit ?? {};
  return { ...figures, audit: audit && (defects as Omit<AuditComparison, 'gained' | 'lost'>) };
}

export type ReportJson = ReturnType<typeof reportJson>;

/** What `report` prints under `--format json`, and saves as report.json. */
function reportJson(run: RunOutline, analysis: Figures) {
  const { repositories, outcomes, causes, stages, breakdowns, curve, sensitivity, widths } = analysis;
  return {
    run_id: run.run_id,
    score_id: analysis.score_id,
    protocol: run.score.protocol,
    complete: analysis.complete,
    gaps: analysis.gaps,
    caveats: analysis.caveats,
    // Unrounded, as `compare` prints them: a p-value just under 0.05 must not read as 0.05.
    comparisons: analysis.comparisons.map(withoutLists),
    reviewers: Object.fromEntries(analysis.reviewers.map(({ reviewer, ...figures }) => [reviewer, rounded(figures)])),
    audit: analysis.audit && { ...rounded(analysis.audit), judge: analysis.audit.judge },
    unfinished: analysis.jobs
      .filter((job) => job.status !== 'completed')
      .map(({ reviewer, pr_url, repetition, status, reason }) => ({ reviewer, pr_url, repetition, status, reason })),
    skipped: run.prs.flatMap(({ pr_url, skipped_reason: reason }) => (reason === null ? [] : [{ pr_url, reason }])),
    ...rounded({ repositories, outcomes, causes, stages, breakdowns, curve, sensitivity, widths }),
    stability: rounded(analysis.stability.map(({ references: _, ...figures }) => figures)),
    dataset: run.dataset,
    k: run.score.k,
    cut: run.score.cut ?? null,
    judge: run.score.judge,
    judge_usage: rounded(run.score.usage),
    settings: Object.fromEntries(run.reviewers.map(({ reviewer, identity }) => [reviewer, identity])),
    schema_version: 1,
  };
}

/** Writes every form of a report into `folder`, each file whole or not at all. */
async function writeReport(
  folder: string,
  report: Report,
  run: RunInParts,
  analysis: Figures,
  stage: Stage,
): Promise<void> {
  const charts = new Map(chartsOf(report).map((chart) => [`${chart.name}.svg`, chart.spec]));
  for (const [file, spec] of charts) await writeAtomic(join(folder, 'charts', file), await renderSvg(spec));
  await writeAtomic(join(folder, 'report.json'), `${printableJson(reportJson(run.outline, analysis))}\n`);
  await writeAtomic(join(folder, 'report.html'), renderPage(report, run, analysis, stage));
  await writeAtomic(join(folder, 'report.md'), renderMarkdown(report));
  // A chart that only an earlier score had would pass for one of this score's. A killed writer leaves .tmp files.
  for (const place of [folder, join(folder, 'charts')]) {
    const stale = place === folder ? /^report\..*\.tmp$/ : /\.(svg|tmp)$/;
    for (const file of await readdir(place)) if (stale.test(file) && !charts.has(file)) await rm(join(place, file));
  }
}

/** What a stage's options choose: a score, its reviewers and its cut. */
export async function chosenScore({ options, store, signal, log }: Stage): Promise<RunInParts> {
  const { reviewers } = await readState(store);
  const variants = reviewers.filter(
    (row) => typeof options.variants === 'string' && row.variants_file === resolve(options.variants),
  );
  const only = options.reviewer && [...variants.map((row) => row.reviewer), ...reviewerNames(options.reviewer)];
  const scored = await openScoredRun(options.workDir, options.runId, { ...options, only }, { signal, log });
  if (options.audit && !scored.audited) {
    throw new UsageError(
      `The run "${options.runId}" has not been audited. Run: reviewlab audit --run-id ${options.runId}`,
    );
  }
  return scored;
}

/** Writes to the run's folder. A score asked for by id, or by another protocol than its dataset's, gets a folder of its own inside it. */
export async function writeReports(
  stage: Stage,
  run: RunInParts,
): Promise<{ json: ReportJson; folder: string; text: string }> {
  const { options, store } = stage;
  const scored = run.outline;
  const analysis = await analyseParts(run);
  const report = buildReport(scored, analysis);
  const apart =
    namedScore(options) !== undefined || scored.score.protocol !== FORMAT_SPECS[formatOf(scored.dataset)].protocol;
  const folder = join(store.folders.reports, apart ? analysis.score_id : '');
  if (!options.dryRun) await writeReport(folder, report, run, analysis, stage);
  return { json: reportJson(scored, analysis), folder, text: renderTerminal(report, scored, analysis) };
}
