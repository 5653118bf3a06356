// Judges a run's comments against its references, and matches them.
// Alone: npx tsx scripts/score.ts --run-id ID, with the flags of `reviewlab score`.

import { EXIT } from '../common/errors.ts';
import { forecastJudge } from '../pipeline/outlook.ts';
import { runStage } from '../pipeline/stages/launch.ts';
import { planScore, runScore } from '../pipeline/stages/score.ts';
import type { CommandLab } from './lab/command.ts';
import { runIfStarted } from './lab/command.ts';
import { describeJudgeEstimate, describeScored } from './lab/summaries.ts';

export function run({ print, ...lab }: CommandLab): Promise<number> {
  return runStage(lab, 'score', async (stage) => {
    const plan = await planScore(stage);
    const [run_id, score_id] = [stage.store.runId, plan.score_id];
    if (plan.done) {
      print(`${score_id} of ${run_id} is up to date.`, { run_id, score_id, undecided: 0 });
      return EXIT.ok;
    }
    if (stage.options.dryRun) {
      const judge = await forecastJudge(stage, []);
      const lines = ['A dry run asks no judge, and saves no score.', ...(judge ? [describeJudgeEstimate(judge)] : [])];
      print(lines.join('\n'), { run_id, score_id: null, judge });
      return EXIT.ok;
    }
    const scored = await runScore(stage, plan);
    print(describeScored(scored), { ...scored, cause: undefined });
    return scored.cause === undefined ? EXIT.ok : EXIT.partial;
  });
}

await runIfStarted(import.meta.url, 'score', run);
