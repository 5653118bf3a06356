import * as z from 'zod';
import { overrides, validate } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { interruptible } from '../common/signals.ts';
import { type RoleSettings, roleSchema } from '../models/settings.ts';
import { type BenchmarkControl, labOptionsSchema, openLab, type Stage } from '../pipeline/lab.ts';
import type { Forecast } from '../pipeline/spending.ts';
import { auditModel, planAudit, runAudit } from '../pipeline/stages/audit.ts';
import { runStage } from '../pipeline/stages/launch.ts';
import { draftRun, saveRun } from '../pipeline/stages/prepare.ts';
import { approveReviews, planReviews, runReviews } from '../pipeline/stages/review.ts';
import { planScore, runScore } from '../pipeline/stages/score.ts';
import { readState } from '../pipeline/state.ts';
import { agentsOf, chooseVariants } from '../pipeline/variants.ts';
import type { ConfigFlags } from '../reviewers/config/load.ts';
import { defined, layRole, withPresets } from '../reviewers/config/roles.ts';
import { settingFlags } from '../reviewers/config/settings.ts';
import type { ReportJson } from './stage.ts';

/** The flags of `reviewlab all` in camel case, with the same defaults. Paths are relative to the current folder. */
export interface BenchmarkOptions
  extends Omit<z.input<typeof labOptionsSchema>, 'dataset' | 'judge'>,
    ConfigFlags,
    BenchmarkControl {
  /** `aacr`, `sample`, or the folder of a dataset in any format. `reviewbench` needs a clone as `datasetDir`. */
  dataset?: string;
  /** Names, as for `--reviewer`, or a mapping of names to settings, as under `variants` in a variants file. */
  reviewers?: string[] | Record<string, unknown>;
  /** `lexical`, `model` for the judge of the configuration, `PROVIDER/NAME`, or role keys to lay over that judge. */
  judge?: 'lexical' | 'model' | `${string}/${string}` | Partial<RoleSettings>;
  /** Any setting that has a flag, such as `model`, `strategy` or `judgeModel`. */
  [setting: string]: unknown;
}

/**
 * Prepares, reviews, scores and reports, or goes on with a run that has this id, and resolves to the report. Unfinished
 * jobs and undecided pairs stop no stage: the report tells of them, and is then not `complete`. A dry run resolves to
 * the estimate. Rejects with a `UsageError` for bad options, and with `Interrupted` when the signal aborts.
 */
export function benchmark(options: BenchmarkOptions & { dryRun: true }): Promise<Forecast>;
export function benchmark(options: BenchmarkOptions & { dryRun?: false }): Promise<ReportJson>;
export function benchmark(options: BenchmarkOptions): Promise<ReportJson | Forecast>;
export async function benchmark({
  signal,
  onEvent,
  confirm,
  ...options
}: BenchmarkOptions): Promise<ReportJson | Forecast> {
  const life = interruptible(signal);
  try {
    life.signal.throwIfAborted();
    const lab = await openLab(asFlags(options), { signal: life.signal, onEvent, confirm });
    if (typeof options.judge === 'object') {
      const keys = validate(z.strictObject(overrides(roleSchema.shape)), options.judge, 'judge');
      const [spelt] = withPresets(
        [defined(keys)],
        process.env,
        lab.config.judge.provider ? undefined : lab.config.judge.base_url,
      );
      lab.config.judge = layRole(spelt, lab.config.judge, process.env);
    }
    return await runStage(lab, 'all', runAll);
  } catch (error) {
    throw life.signal.reason ?? error;
  } finally {
    life.close();
  }
}

/** The options as `reviewlab all` would be given them, checked. */
function asFlags({ dataset, reviewers, judge, config, claudeConfig, ...rest }: Partial<BenchmarkOptions>): object {
  const judgeModel = typeof judge === 'string' && judge.includes('/') ? judge : undefined;
  const named = labOptionsSchema.shape.dataset.safeParse(dataset).success;
  const spelt = defined({
    [named ? 'dataset' : 'datasetDir']: dataset,
    [Array.isArray(reviewers) ? 'reviewer' : 'variants']: reviewers,
    judge: typeof judge === 'object' || judgeModel ? 'model' : judge,
  });
  const twice = Object.keys(spelt).find((name) => rest[name] !== undefined);
  if (twice)
    throw new UsageError(`Give ${twice} or ${twice === 'datasetDir' ? 'a folder as dataset' : 'reviewers'}, not both.`);
  const settings = settingFlags({ ...rest, ...defined({ judgeModel }) });
  const own = Object.entries(defined(rest)).filter(([name]) => name in labOptionsSchema.shape || !(name in settings));
  const checked = validate(labOptionsSchema, { ...Object.fromEntries(own), ...spelt }, 'the options of benchmark');
  return { ...settings, ...checked, config, claudeConfig };
}

/** Everything that can be checked is, before a token is spent or the run is saved. */
async function runAll(stage: Stage): Promise<ReportJson | Forecast> {
  const { options, store, emit } = stage;
  const specs = await chooseVariants(stage, store.exists() ? await readState(store) : undefined);
  // Here `reviewer` says who reviews, and `minConfidence` is a setting that project reviewers apply themselves.
  const selfCut = specs.filter((one) => agentsOf(one).every(({ type }) => type === 'project')).map(({ name }) => name);
  const scoring: Stage = { ...stage, options: { ...options, reviewer: undefined, selfCut } };
  if (options.dryRun) return (await planReviews(stage, (await draftRun(stage)).state)).estimate;

  const plan = await planScore(scoring, true);
  if (options.audit) auditModel(stage);
  const draft = await draftRun(stage);
  const work = await planReviews(stage, draft.state);
  await approveReviews(stage, work);

  emit({ type: 'prepared', summary: await saveRun(stage, draft) });
  emit({ type: 'reviewed', summary: await runReviews(stage, work) });
  // A named score that was up to date is so no longer if jobs have run since, and this then refuses it.
  if (plan.done && work.open.length > 0) await planScore(scoring, true);
  if (plan.done) stage.log(`${plan.score_id} of ${store.runId} is up to date.`);
  else emit({ type: 'scored', summary: await runScore(scoring, plan) });
  if (options.audit) emit({ type: 'audited', summary: await runAudit(stage, await planAudit(stage)) });

  const { chosenScore, writeReports } = await import('./stage.ts');
  const { json, ...written } = await writeReports(scoring, await chosenScore(scoring));
  emit({ type: 'reported', ...written });
  return json;
}
