import { join } from 'node:path';
import { EXIT } from '../../common/errors.ts';
import { analyse } from '../../judge/analysis/analyse.ts';
import { LATEST_SCORE, loadScoredRun } from '../../pipeline/scoring/load.ts';
import { reportJson } from '../../reports/json.ts';
import { buildReport } from '../../reports/report.ts';
import { renderTerminal } from '../../reports/terminal.ts';
import { writeReport } from '../../reports/write.ts';
import type { Stage } from '../lab/context.ts';

/** The run's folder holds the latest score's report. A score that is asked for by id gets a folder inside it. */
export async function run({ options, store, signal, log, print }: Stage): Promise<number> {
  const scored = await loadScoredRun(options.workDir, options.runId, options.scoreId, { signal, log });
  const analysis = analyse(scored);
  const report = buildReport(scored, analysis);
  const named = options.scoreId !== undefined && options.scoreId !== LATEST_SCORE;
  const folder = join(store.folders.reports, named ? analysis.score_id : '');
  await writeReport(folder, report, scored, analysis);

  const paths = `Report:  ${join(folder, 'report.md')}\nExplore: ${join(folder, 'report.html')}`;
  print(`${renderTerminal(report, scored, analysis)}\n\n${paths}`, reportJson(scored, analysis));
  if (options.format === 'json') log(paths);
  return analysis.complete ? EXIT.ok : EXIT.partial;
}
