// A job says how to review: options, rules and the model's name. Addresses, keys, programs and prompt folders come
// from the worker's own settings alone, and the job is run only if the two add up to the identity that it names.

import * as z from 'zod';
import { policySchema } from '../../change/policy.ts';
import { TUNING_KEYS, without } from '../../change/tuning.ts';
import { validate } from '../../common/data-file.ts';
import { differences } from '../../common/identity.ts';
import { chosenLimits, type RoleSettings, roleSchema } from '../../models/settings.ts';
import type { Config } from '../../reviewers/config/load.ts';
import { reviewerEnvironment } from '../../reviewers/config/load.ts';
import { layRole, resolveRoles } from '../../reviewers/config/roles.ts';
import { fromFlags } from '../../reviewers/config/settings.ts';
import { projectOptionsSchema } from '../../reviewers/project/options.ts';
import { type ModelSpec, optionsOf, type ReviewerSpec, type SpecOf } from '../../reviewers/spec.ts';
import type { Contestant } from '../contestant.ts';
import { buildContestant } from '../contestant.ts';
import type { Job } from '../job.ts';
import type { Lab } from '../lab.ts';
import type { VariantSpec } from '../variants.ts';
import { chooseVariants, namedSpecs, underRules } from '../variants.ts';
import type { JobMessage } from './board.ts';

const INVALID = 'the job is not valid';

// Each of these drops the keys that it does not list.
const optionsSchema = z.object(projectOptionsSchema.omit({ prompts: true }).shape);
const modelSchema = z
  .object(
    roleSchema.pick({ model: true, context_tokens: true, max_output_tokens: true, temperature: true, extra_body: true })
      .shape,
  )
  .extend({ pinned: z.string().array().optional() });
const modelsSchema = z.object({ model: modelSchema, reflection: modelSchema });
/** The limits that a policy may set in place of the configuration's. */
const LIMITS = ['timeout', 'budget_tokens'] as const;
const sentSchema = optionsSchema.extend({ yielding: z.enum(LIMITS).array().default([]) });
const globs = z.array(z.string()).optional();
const untuned = policySchema.transform((policy) => without(policy, TUNING_KEYS));
const rulesSchema = z.object({
  include: globs,
  exclude: globs,
  rule_file: untuned.optional(),
  global: untuned.optional(),
});

/** What the coordinator sends along with a variant's jobs. */
export function portableOptions(config: Config, spec: ReviewerSpec): JobMessage['options'] {
  if (spec.type !== 'project') return {};
  const yielding = LIMITS.filter((key) => (spec[key] ?? config.overrides[key]) === undefined);
  return sentSchema.parse({ ...optionsOf(spec, config.options), yielding });
}

/** The reviewers that this worker runs: those of `--variants`, and those that `--reviewer` names or else all. */
export async function offeredSpecs(lab: Lab): Promise<VariantSpec[]> {
  const { reviewer, variants } = lab.options;
  return [...(reviewer || variants ? await chooseVariants(lab) : []), ...(reviewer ? [] : namedSpecs(lab.config))];
}

/** Throws, with the reason, unless this worker would review exactly as the job asks. */
export async function variantFor(
  { config, options: flags }: Lab,
  specs: VariantSpec[],
  job: Job,
  options: unknown,
): Promise<Contestant> {
  const own = specs.find(({ name }) => name === job.reviewer) ?? specs.find(({ name }) => name === job.identity.type);
  if (!own) throw new Error('it has no such reviewer. Give it the same --variants or --config.');
  const { include, exclude, rule_file, global } = validate(rulesSchema, job.identity.rules, INVALID);
  // What is typed on a worker stands, so a job that asks for something else is refused below.
  const typed = fromFlags({ ...flags });
  const insisted = Object.fromEntries(Object.entries(typed).filter(([key]) => key in optionsSchema.shape));
  let variant = underRules({ ...own, name: job.reviewer, rules: rule_file, globalRules: global }, config);
  let settings = { ...config, language: typed.language ?? job.language };
  if (variant.spec.type === 'project' && job.identity.type === 'project') {
    const { yielding, ...asked } = validate(sentSchema, { ...(options as object), ...insisted }, INVALID);
    const spec: SpecOf<'project'> = { ...variant.spec, ...asked, ...modelsOf(job, variant.spec, config) };
    settings = { ...settings, options: { ...config.options } };
    // These go beneath the policy's limits, where the coordinator has them.
    for (const key of yielding) [settings.options[key], spec[key]] = [spec[key], undefined];
    variant = { ...variant, spec };
  }
  const offered = flags.reviewer && ['baseline', own.bare ? 'project' : job.reviewer, ...specs.map(({ name }) => name)];
  const contestant = await buildContestant(variant, settings, { include, exclude }, offered);
  await contestant.check();
  const changed = differences(job.identity, contestant.identity);
  if (changed.length > 0) {
    throw new Error(
      `it differs from the coordinator in ${changed.join(', ')}. Give both the same settings and release.`,
    );
  }
  return contestant;
}

function modelsOf(job: Job, own: SpecOf<'project'>, config: Config): Pick<SpecOf<'project'>, 'model' | 'reflection'> {
  const asked = validate(modelsSchema, job.identity, INVALID);
  const roles = resolveRoles(own, reviewerEnvironment(config));
  const lay = (name: keyof typeof asked, role: RoleSettings): ModelSpec => {
    const { pinned: _, ...keys } = asked[name];
    return { ...layRole(keys, role, {}), ...chosenLimits(asked[name]) };
  };
  return { model: lay('model', roles.reviewer), reflection: lay('reflection', roles.reflection) };
}
