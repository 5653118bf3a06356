import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeAtomic } from '../common/files.ts';
import { printableJson } from '../common/text.ts';
import type { Analysis } from '../judge/analysis/types.ts';
import type { ScoredRun } from '../judge/run.ts';
import { chartsOf, type Report } from './document.ts';
import { renderPage } from './html/page.ts';
import { reportJson } from './json.ts';
import { renderMarkdown } from './markdown.ts';
import { renderSvg } from './svg.ts';

/** Writes every form of a report into `folder`, each file whole or not at all. */
export async function writeReport(folder: string, report: Report, run: ScoredRun, analysis: Analysis): Promise<void> {
  const charts = new Map(chartsOf(report).map((chart) => [`${chart.name}.svg`, chart.spec]));
  for (const [file, spec] of charts) await writeAtomic(join(folder, 'charts', file), await renderSvg(spec));
  await writeAtomic(join(folder, 'report.json'), `${printableJson(reportJson(run, analysis))}\n`);
  await writeAtomic(join(folder, 'report.html'), await renderPage(report, run, analysis));
  await writeAtomic(join(folder, 'report.md'), renderMarkdown(report));
  // A chart that only an earlier score had would pass for one of this score's. A killed writer leaves .tmp files.
  for (const place of [folder, join(folder, 'charts')]) {
    const stale = place === folder ? /^report\..*\.tmp$/ : /\.(svg|tmp)$/;
    for (const file of await readdir(place)) if (stale.test(file) && !charts.has(file)) await rm(join(place, file));
  }
}
