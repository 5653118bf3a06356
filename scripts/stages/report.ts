import { join } from 'node:path';
import { EXIT } from '../../common/errors.ts';
import { analyse } from '../../judge/analysis/analyse.ts';
import { namedScore } from '../../pipeline/scoring/choose.ts';
import { loadScoredRun } from '../../pipeline/scoring/load.ts';
import { reportJson } from '../../reports/json.ts';
import { buildReport } from '../../reports/report.ts';
import { renderTerminal } from '../../reports/terminal.ts';
import { writeReport } from '../../reports/write.ts';
import type { Stage } from '../lab/context.ts';

/** Writes to the run's folder. A score asked for by id, or of file coverage, gets a folder of its own inside it. */
export async function run({ options, store, signal, log, print }: Stage): Promise<number> {
  const scored = await loadScoredRun(options.workDir, options.runId, options, { signal, log });
  const analysis = analyse(scored);
  const report = buildReport(scored, analysis);
  const apart = namedScore(options) !== undefined || scored.score.protocol === 'file-coverage';
  const folder = join(store.folders.reports, apart ? analysis.score_id : '');
  await writeReport(folder, report, scored, analysis);

  const paths = `Report:  ${join(folder, 'report.md')}\nExplore: ${join(folder, 'report.html')}`;
  print(`${renderTerminal(report, scored, analysis)}\n\n${paths}`, reportJson(scored, analysis));
  if (options.format === 'json') log(paths);
  return analysis.complete ? EXIT.ok : EXIT.partial;
}
