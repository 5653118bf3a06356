import { EXIT } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { K_VALUES } from '../../judge/analysis/what-if.ts';
import { describeJudge } from '../../judge/judge.ts';
import { newScoreId, scoreRun } from '../../pipeline/scoring/score.ts';
import type { Stage } from '../lab/context.ts';
import { askingFor } from '../lab/judge.ts';

/** Throws what would keep `run` from starting, so that `all` can stop before it pays for reviews. */
export async function check(stage: Stage): Promise<void> {
  askingFor(stage, stage.options.protocol);
  await newScoreId(stage.store, stage.options.scoreId);
}

export async function run(stage: Stage): Promise<number> {
  const { options, store } = stage;
  const { protocol, k } = options;
  // Pairs beyond k cost a model judge more calls, so only the free judge takes them unasked.
  const kSweep = options.kSweep ?? (options.judge === 'lexical' ? Math.max(...K_VALUES) : k);
  const asking = askingFor(stage, protocol);
  const score_id = await newScoreId(store, options.scoreId);
  const { verdicts, matches, ...scoring } = await scoreRun(store, score_id, { protocol, k, kSweep }, asking);

  for (const warning of scoring.warnings) stage.log(`Warning: ${warning}`);
  const undecided = verdicts.filter((verdict) => verdict.same_issue === null);
  const counts = { pairs: verdicts.length, matches: matches.length };
  const lines = [
    `Saved ${score_id} of ${store.runId}: ${plural(counts.pairs, 'pair')}, ${plural(counts.matches, 'match', 'matches')}, ${plural(scoring.usage.requests, 'judge request')}.`,
    `Judge: ${describeJudge(scoring.judge)}. Protocol: ${protocol}${protocol === 'one-to-one' ? `, k = ${k}` : ''}.`,
    ...(undecided[0]
      ? [
          `Incomplete: ${plural(undecided.length, 'pair')} undecided, ${scoring.undecided} of them behind the headline rates. Score again to retry only those.`,
          `First cause: ${undecided[0].reason}`,
        ]
      : []),
  ];
  stage.print(lines.join('\n'), { run_id: store.runId, score_id, protocol, k, ...counts, ...scoring });
  return undecided.length > 0 ? EXIT.partial : EXIT.ok;
}
