// An optimisation is two ordinary runs. The search holds no held-out pull request, so nothing in it can show one to the
// proposer. The test holds only those, for the original and one finalist.

import { LimitError } from '../../common/errors.ts';
import { thousands } from '../../common/text.ts';
import type { Comparison } from '../../judge/compare/types.ts';
import { isSignificant } from '../../judge/statistics/paired.ts';
import { refuseLineTest, refuseScanFlags } from '../flags.ts';
import type { Lab, Stage } from '../lab.ts';
import { confirm } from '../spending.ts';
import { onRun } from '../stages/launch.ts';
import { draftRun } from '../stages/prepare.ts';
import type { Rows } from '../store/rows.ts';
import { listRuns, openRun, type RunStore } from '../store/store.ts';
import { type Allowance, NOTHING } from './allowance.ts';
import { refuseGain } from './guards.ts';
import { compareOn, isLost, isUnfinished, measurer, TRIES, undecidedIn } from './measure.ts';
import { forecastOf, narrowedTo, type OptimizeForecast, type OptimizeOptions, onlyRow, planSearch } from './plan.ts';
import { neededFor, type Round, readRounds, runRounds, type Search, variantOf } from './search.ts';
import type { Split } from './split.ts';

export interface Optimized {
  run_id: string;
  original: string;
  /** Of every F1 in it. */
  protocol: Search['protocol'];
  /** `refused`: the finalist won the test, but with defects or padding. */
  outcome: Rows['final_tests']['outcome'] | 'incomplete';
  reason: string;
  /** RUN/REVIEWER, as `reviewlab promote` takes it. Null unless the outcome is `gain`. */
  winner: string | null;
  /** Null while the held-out pull requests are unused. */
  finalist: string | null;
  test_run: string | null;
  comparison: Comparison | null;
  split: Split;
  rounds: Round[];
  spent: Awaited<ReturnType<Allowance['spent']>>;
}

type Ending = Pick<Optimized, 'outcome' | 'reason' | 'comparison'>;

/** Each test on the same pull requests is one more chance for luck, which no single p-value shows. */
async function tellOfEarlierTests({ options, log }: Stage, { held_out }: Split): Promise<void> {
  for (const id of listRuns(options.workDir).filter((other) => other !== options.runId)) {
    const store = openRun(options.workDir, id, { signal: AbortSignal.abort() });
    const tested = 'SELECT settings FROM optimizations, finalists';
    const [row] = await store.read((select) => select<{ settings: Split }>(tested)).catch(() => []);
    const shared = row?.settings.held_out.filter((url) => held_out.includes(url)).length;
    if (shared) log(`Warning: ${id} has tested on ${shared} of these held-out pull requests. Report both results.`);
  }
}

/** The accepted candidate with the highest F1 on validation, if that is above the original's. Of equals, the earliest. */
async function bestOf(store: RunStore): Promise<string | undefined> {
  const [best] = await store.read((select) =>
    select<{ candidate: string | null }>(
      `SELECT candidate FROM trials LEFT JOIN proposals USING (round) WHERE outcome IN ('original', 'accepted')
       ORDER BY validation_f1 DESC NULLS LAST, round LIMIT 1`,
    ),
  );
  return best?.candidate ?? undefined;
}

function untested(rounds: Round[], limit: 'rounds' | 'budget'): Ending {
  const judged = rounds.some(({ outcome }) => outcome && outcome !== 'failed');
  const cause = judged ? 'No candidate beat the original on validation' : 'No round came to a result';
  const wayOn = limit === 'budget' ? 'A higher budget goes' : 'A higher --rounds goes';
  const reason = `${cause}, so the held-out pull requests are still unused. ${wayOn} on from here.`;
  return { outcome: judged ? 'no_gain' : 'incomplete', reason, comparison: null };
}

/** No figure leaves a test that is unfinished, and one that is finished is never made again. */
async function test(search: Search, stage: Stage, finalist: string): Promise<Ending> {
  const { original, split, allowance } = search;
  const incomplete = (cause: string): Ending => ({
    outcome: 'incomplete',
    reason: `The test of ${finalist} is unfinished, and the same command goes on with it. ${cause}`,
    comparison: null,
  });
  await (await draftRun(stage)).save();
  const variants = [original, await variantOf(search, finalist, await readRounds(search.stage.store))];
  const whole = await measurer(stage, allowance)(variants, split.held_out, NOTHING).catch((error) => {
    if (!(error instanceof LimitError)) throw error;
  });
  if (!whole) return incomplete('It needs a higher budget.');
  // An outage must not use up the test, so a failure stands only when a second command has met it too.
  const failed = whole.jobs.find((job) => isUnfinished(job) && !isLost(job));
  const { length: audits } = await stage.store.read((select) => select('SELECT audit_id FROM audits'));
  const fault = failed ? `A review was not finished: ${failed.reason}` : audits <= TRIES && undecidedIn(whole);
  if (fault) return incomplete(fault);

  const { comparison, run } = compareOn(whole, original.name, finalist);
  const won = isSignificant(comparison.f1) && (comparison.f1.difference ?? 0) > 0;
  const refusal = won && refuseGain(comparison, run);
  const outcome = refusal ? 'refused' : won ? 'gain' : 'no_gain';
  const ending = { outcome, reason: refusal || comparison.sentence, comparison } as const;
  await search.stage.store.append({ final_tests: [ending] });
  return ending;
}

/**
 * Searches for better prompts and tests the best once, or goes on with the optimisation of this run id. A dry run
 * resolves to the estimate. `onForecast` is told it before anything is paid for.
 */
export function optimize(
  lab: Lab<OptimizeOptions>,
  onForecast: (forecast: OptimizeForecast) => void,
): Promise<Optimized | OptimizeForecast> {
  refuseScanFlags(lab.typed);
  refuseLineTest(lab);
  const testRun = openRun(lab.options.workDir, `${lab.options.runId}-test`, lab);
  return onRun(lab, true, async (given) => {
    const { store, options } = given;
    const { search, save } = await planSearch(given, testRun);
    const { original, split, allowance } = search;
    const forecast = await forecastOf(search);
    await tellOfEarlierTests(given, split);
    const least = neededFor(search, await allowance.rates());
    if (!store.exists() && !(await allowance.affords(least))) {
      const cost = least.cost_usd === null ? '' : ` ($${least.cost_usd.toFixed(2)})`;
      given.log(
        `Warning: one round and the final test may need ${thousands(least.tokens)} tokens${cost}, more than the budget. The first reviews will tell.`,
      );
    }
    if (options.dryRun) return forecast;
    if (forecast.reviews > 0) onForecast(forecast);
    await confirm(given, [forecast]);
    await save();

    let finalist = (await onlyRow(store, 'finalists'))?.candidate;
    let ending: Ending | undefined = await onlyRow(store, 'final_tests');
    if (ending) given.log(`The held-out pull requests of ${store.runId} have been used. This is the stored result.`);
    if (!finalist) {
      const limit = await runRounds(search);
      if (limit === 'budget') given.log('The budget allows no further round beside the final test.');
      finalist = await bestOf(store);
      if (finalist) await store.append({ finalists: [{ candidate: finalist }] });
      else ending = untested(await readRounds(store), limit);
    }
    const testing = narrowedTo<Lab>(lab, split.held_out, { runId: testRun.runId });
    ending ??= await onRun(testing, true, (stage) => test(search, stage, finalist as string));
    return {
      ...{ run_id: store.runId, original: original.name, protocol: search.protocol, ...ending },
      winner: ending.outcome === 'gain' ? `${testRun.runId}/${finalist}` : null,
      ...{ finalist: finalist ?? null, test_run: finalist ? testRun.runId : null },
      ...{ split, rounds: await readRounds(store), spent: await allowance.spent() },
    };
  });
}
