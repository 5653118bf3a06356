import { isDeepStrictEqual } from 'node:util';
import { atLeast } from '../change/finding.ts';
import type { Policy } from '../change/policy.ts';
import { type Tuning, tuningOf, without } from '../change/tuning.ts';
import { UsageError } from '../common/errors.ts';
import type { Identity } from '../common/identity.ts';
import { type CutChoice, cutOf } from '../judge/cut.ts';
import { defined } from '../reviewers/config/roles.ts';
import { loadPrompts } from '../reviewers/project/prompts.ts';
import type { Lab } from './lab.ts';
import { readState } from './state.ts';
import type { Rows } from './store/rows.ts';
import { chooseScore, selectScores } from './store/scores.ts';
import { openRun } from './store/store.ts';
import { policyOf } from './variants.ts';

export interface VariantChoice extends CutChoice {
  workDir: string;
  runId: string;
  reviewer: string;
  /** The score whose cut goes with the variant; by default the latest. */
  scoreId?: string;
}

export type Settings = Record<string, unknown>;

export interface Measured {
  tuning: Settings;
  prompts: Record<string, string>;
  /** What its rule files held. */
  policy: Policy;
  /** By role, each with the settings that shape its answers, and no address. */
  models: Record<string, Settings>;
  /** It saw only some of the files. */
  filtered: boolean;
}

/** Throws a `UsageError` for one that a policy could not bring back. */
export async function readMeasured({ options, ...lab }: Lab<VariantChoice>): Promise<Measured> {
  const { workDir, runId, reviewer } = options;
  const store = openRun(workDir, runId, lab);
  const { reviewers, jobs } = await readState(store);
  const row = reviewers.find((one) => one.reviewer === reviewer);
  const refuse = (cause: string): never => {
    throw new UsageError(`Cannot promote ${runId}/${reviewer}: ${cause}`);
  };
  if (!row) return refuse(`the run's reviewers are ${reviewers.map((one) => one.reviewer).join(', ') || 'none yet'}.`);
  const { identity, type } = row;
  if (type !== 'project') refuse(`it is of the type ${type}, and a policy can describe only the project reviewer.`);
  if (identity.routing) refuse("its rules name agents, and their endpoints and commands are each person's own.");
  if (!jobs.some((job) => job.reviewer === reviewer && job.status === 'completed')) refuse('it has completed no job.');

  const [scores, rows] = await store.read(
    async (select) =>
      [
        await selectScores(select),
        await select<Rows['prompts']>('FROM prompts WHERE reviewer = $1 ORDER BY name', [reviewer]),
      ] as const,
  );
  const prompts = Object.fromEntries(rows.map(({ name, text }) => [name, text]));
  const files = Object.fromEntries(rows.map(({ name, text }) => [`${name}.md`, Buffer.from(text)]));
  const { hashes } = loadPrompts({ folder: `${runId}/${reviewer}`, files });
  const unknown = Object.entries(identity.prompts as Identity).flatMap(([name, hash]) =>
    hashes[name] === hash ? [] : name,
  );
  if (unknown.length > 0) {
    refuse(
      `it ran with prompts that this release does not have (${unknown.join(', ')}). Measure it again in a new run.`,
    );
  }

  const scored =
    scores.length > 0 || options.scoreId ? chooseScore(runId, scores, { scoreId: options.scoreId }).cut : undefined;
  const { min_confidence, min_severity, self_cut } = cutOf(options, scored) ?? {};
  const cuts = { min_confidence: self_cut?.includes(reviewer) ? undefined : min_confidence, drop_below: min_severity };
  const own = without(tuningOf(identity as Tuning), ['prompts']);
  // What the variant's own severity cut dropped was never counted, so a milder one cannot take its place.
  if (own.drop_below && min_severity && atLeast(own.drop_below, min_severity)) cuts.drop_below = undefined;
  const rules = identity.rules as Pick<Policy, 'include' | 'exclude'> & { rule_file?: Policy; global?: Policy };
  const policy = policyOf({ rules: rules.rule_file, globalRules: rules.global });
  const [model, reflection] = [identity.model, identity.reflection].map((role) => {
    const { model, temperature, extra_body } = role as Settings;
    return defined({ model, temperature, extra_body });
  }) as [Settings, Settings];
  return {
    tuning: { ...own, ...tuningOf(cuts) },
    prompts,
    policy,
    models: { reviewer: model, ...(!isDeepStrictEqual(model, reflection) && { reflection }) },
    filtered: [rules.include, rules.exclude, policy.include, policy.exclude].some((globs) => globs?.length),
  };
}
