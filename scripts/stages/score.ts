import { EXIT, UsageError } from '../../common/errors.ts';
import { differences } from '../../common/identity.ts';
import { plural } from '../../common/text.ts';
import { outdatedNote } from '../../judge/analysis/notes.ts';
import { K_VALUES } from '../../judge/analysis/what-if.ts';
import type { Asking } from '../../judge/ask.ts';
import { describeJudge, termsOf } from '../../judge/judge.ts';
import type { Rules } from '../../judge/score.ts';
import { newScoreId } from '../../pipeline/scoring/choose.ts';
import { loadScoredRun } from '../../pipeline/scoring/load.ts';
import { scoreRun } from '../../pipeline/scoring/score.ts';
import type { Stage } from '../lab/context.ts';
import { askingFor } from '../lab/judge.ts';
import type { LabOptions } from '../lab/options.ts';

function rulesOf({ judge, protocol = 'one-to-one', k = 1, kSweep }: LabOptions): Rules {
  // Pairs beyond k cost a model judge more calls, so only the free judge takes them unasked.
  return { protocol, k, kSweep: kSweep ?? (judge === 'lexical' ? Math.max(...K_VALUES) : k) };
}

/** A named score that is already there, final and as asked for is kept, so that a killed command can be run again. */
async function plan(stage: Stage): Promise<{ asking: Asking; score_id: string; done: boolean }> {
  const { options, store } = stage;
  const rules = rulesOf(options);
  const asking = askingFor(stage, rules.protocol);
  const { score_id, taken } = await newScoreId(store, options);
  if (!taken) return { asking, score_id, done: false };
  const stored = await loadScoredRun(options.workDir, store.runId, { scoreId: score_id }, stage);
  const changes = differences(termsOf(stored.score), termsOf({ ...rules, judge: asking.judge.identity }));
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
  const rules = rulesOf(options);
  const { protocol, k } = rules;
  const { asking, score_id, done } = await plan(stage);
  if (done) {
    stage.print(`${score_id} of ${store.runId} is up to date.`, { run_id: store.runId, score_id, undecided: 0 });
    return EXIT.ok;
  }
  if (options.dryRun) {
    stage.log('A dry run asks no judge, and saves no score.');
    return EXIT.ok;
  }
  const { verdicts, matches, ...scoring } = await scoreRun(store, score_id, rules, asking);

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
