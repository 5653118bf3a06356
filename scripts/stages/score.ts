import { EXIT, UsageError } from '../../common/errors.ts';
import { differences } from '../../common/identity.ts';
import { plural } from '../../common/text.ts';
import { outdatedNote } from '../../judge/analysis/notes.ts';
import { K_VALUES } from '../../judge/analysis/what-if.ts';
import type { Asking } from '../../judge/ask.ts';
import { describeJudge, termsOf } from '../../judge/judge.ts';
import { loadScoredRun } from '../../pipeline/scoring/load.ts';
import { chooseScoreId, scoreRun } from '../../pipeline/scoring/score.ts';
import type { Stage } from '../lab/context.ts';
import { askingFor } from '../lab/judge.ts';

/** A named score that is already there, final and as asked for is kept, so that a killed command can be run again. */
async function plan(stage: Stage): Promise<{ asking: Asking; score_id: string; done: boolean }> {
  const { options, store } = stage;
  const asking = askingFor(stage, options.protocol);
  const { score_id, taken } = await chooseScoreId(store, options.scoreId);
  if (!taken) return { asking, score_id, done: false };
  const stored = await loadScoredRun(options.workDir, store.runId, score_id, stage);
  const changes = differences(termsOf(stored.score), termsOf({ ...options, judge: asking.judge.identity }));
  const final = outdatedNote(stored).length === 0 && stored.verdicts.every((verdict) => verdict.same_issue !== null);
  if (changes.length === 0 && final) return { asking, score_id, done: true };
  throw new UsageError(`The score "${score_id}" exists and stays as it was made. Leave out --score-id to score again.`);
}

/** Throws what would keep `run` from starting, so that `all` can stop before it pays for reviews. */
export async function check(stage: Stage): Promise<void> {
  await plan(stage);
}

export async function run(stage: Stage): Promise<number> {
  const { options, store } = stage;
  const { protocol, k } = options;
  const { asking, score_id, done } = await plan(stage);
  if (done) {
    stage.print(`${score_id} of ${store.runId} is up to date.`, { run_id: store.runId, score_id, undecided: 0 });
    return EXIT.ok;
  }
  // Pairs beyond k cost a model judge more calls, so only the free judge takes them unasked.
  const kSweep = options.kSweep ?? (options.judge === 'lexical' ? Math.max(...K_VALUES) : k);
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
