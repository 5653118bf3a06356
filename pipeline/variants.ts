import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import type { Policy } from '../change/policy.ts';
import { joinPolicies, policySchema, readRuleFile } from '../change/policy.ts';
import { decidedBy, TUNING_KEYS, without } from '../change/tuning.ts';
import { readData, validate } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import type { Config } from '../reviewers/config/load.ts';
import { knownAgents, namedAgents, specOf } from '../reviewers/routing/agents.ts';
import type { ReviewerSpec } from '../reviewers/spec.ts';
import { anchorSpec, reviewerSpecSchema } from '../reviewers/spec.ts';
import { NAME, NAME_RULE } from './folders.ts';
import type { Lab, LabOptions } from './lab.ts';
import { reviewerNames } from './lab.ts';
import type { RunState } from './state.ts';
import { IMPORTED } from './state.ts';

/** A reviewer under a name, as data. */
export interface VariantSpec {
  name: string;
  spec: ReviewerSpec;
  /** Takes the place of --rule-file. */
  rules?: Policy;
  /** The variants file that defines it. */
  file?: string;
  /** It has no settings of its own, so its rules may name its agent. */
  bare?: boolean;
}

/** A variant under the rules of a run. `spec` is that of its default agent. */
export interface Variant extends VariantSpec {
  /** The name of the default agent. */
  agent: string;
  globalRules?: Policy;
  /** The other agents that its rules call on. */
  routed: Record<string, ReviewerSpec>;
}

type Settings = Record<string, unknown>;

const MOST_VARIANTS = 256;

const axisSchema = z
  .union(
    [z.array(z.union([z.string(), z.number(), z.boolean()])), z.record(z.string(), z.unknown())],
    'must be a list of plain values, or a mapping of labels to values',
  )
  .refine((axis) => Object.keys(axis).length > 0, 'must not be empty');

const entrySchema = z
  .looseObject({ matrix: z.record(z.string(), axisSchema).optional() }, 'must be a mapping of settings')
  .nullable();

const fileSchema = z.strictObject({
  variants: z
    .union(
      [z.record(z.string(), z.unknown()), z.array(z.looseObject({ name: z.string() }))],
      'must be a mapping of names to settings, such as "variants: {quick: {effort: low}}", or a list of settings with a name',
    )
    .transform((variants): [name: string, entry: unknown][] =>
      Array.isArray(variants) ? variants.map(({ name, ...entry }) => [name, entry]) : Object.entries(variants),
    )
    .refine((variants) => variants.length > 0, 'must name at least one'),
});

function labelled(key: string, axis: z.infer<typeof axisSchema>): [label: string, value: unknown][] {
  if (!Array.isArray(axis)) return Object.entries(axis);
  return axis.map((value) => {
    const label = typeof value === 'string' ? value : `${key}-${value}`;
    return [label.replace(/[^\p{L}\p{N}._-]+/gu, '-').replace(/^[.-]+|-+$/g, ''), value];
  });
}

/** Each variant once for every combination of its matrix, named NAME+LABEL+LABEL. */
function expand(variants: z.infer<typeof fileSchema>['variants'], path: string): [name: string, Settings][] {
  let total = 0;
  return variants.flatMap(([name, entry]) => {
    const where = `${path}, variant "${name}"`;
    const { matrix = {}, ...shared } = validate(entrySchema, entry, where) ?? {};
    total += Object.values(matrix).reduce((count, axis) => count * Object.keys(axis).length, 1);
    if (total > MOST_VARIANTS) throw new UsageError(`${path} makes more than the limit of ${MOST_VARIANTS} variants`);
    let cells: [string, Settings][] = [[name, shared]];
    for (const [key, axis] of Object.entries(matrix)) {
      if (key in shared) throw new UsageError(`${where}: "${key}" is set both in and beside the matrix`);
      cells = cells.flatMap(([prefix, settings]) =>
        labelled(key, axis).map(([label, value]): [string, Settings] => [
          `${prefix}+${label}`,
          { ...settings, [key]: value },
        ]),
      );
    }
    return cells;
  });
}

/** Reads a variants file, whose paths are relative to itself, or the mapping that one holds under `variants`. */
export async function readVariants(source: string | Settings): Promise<VariantSpec[]> {
  const file = typeof source === 'string' ? resolve(source) : undefined;
  const [path, folder] = file ? [source as string, dirname(file)] : ['reviewers', resolve()];
  const data = file ? await readData(fileSchema, path) : validate(fileSchema, { variants: source }, path);
  const variants: VariantSpec[] = [];
  for (const [name, { rules, ...settings }] of expand(data.variants, path)) {
    const where = `${path}, variant "${name}"`;
    if (!NAME.test(name) || name === 'both')
      throw new UsageError(`${where}: a name must ${NAME_RULE}, and not be "both"`);
    if (variants.some((other) => other.name === name)) throw new UsageError(`${where}: two variants have this name`);
    const spec = anchorSpec(validate(reviewerSpecSchema, settings, where), folder);
    const policy =
      typeof rules === 'string' ? await readRuleFile(resolve(folder, rules)) : validate(policySchema, { rules }, where);
    variants.push({
      name,
      spec,
      rules: rules === undefined ? undefined : policy,
      file,
      bare: Object.keys(settings).length === 0,
    });
  }
  return variants;
}

const BUILT_IN = ['project', 'claude', 'baseline'] as const;

/** The reviewers that a name alone can mean: the built-in ones and the configuration's agents. */
export function namedSpecs(config: Config): VariantSpec[] {
  const specs = { ...Object.fromEntries(BUILT_IN.map((type) => [type, { type }])), ...config.agents };
  return Object.entries(specs).map(([name, spec]) => ({ name, spec }));
}

/** Told nothing, a run goes on with the reviewers that it has, else with those that `prepare` was given, else `usual`. */
function wanted(
  { reviewer, variants }: LabOptions,
  usual: string,
  state?: RunState,
): { names: string[]; file?: LabOptions['variants'] } {
  if (reviewer || variants) return { names: reviewer ?? [], file: variants };
  const names = (state?.reviewers ?? []).filter(({ type }) => type !== IMPORTED).map((row) => row.reviewer);
  if (names.length > 0) return { names };
  const file = state?.run.plan.variants_file;
  return { names: state?.run.plan.reviewers ?? (file ? [] : [usual]), file };
}

/**
 * Every variant of `--variants`, and each reviewer that `--reviewer` names. Rule files are read here, so an edit
 * during a run cannot change its later jobs.
 */
export async function chooseVariants({ options, config }: Lab, state?: RunState): Promise<Variant[]> {
  const read = async (path?: string): Promise<Policy | undefined> => (path ? readRuleFile(path) : undefined);
  const [rules, globalRules = config.policy] = [await read(options.ruleFile), await read(options.globalRuleFile)];
  const { names, file } = wanted(options, policyOf({ rules, globalRules }).agent ?? 'both', state);
  const chosen = file ? await readVariants(file) : [];
  for (const name of reviewerNames(names)) {
    if (chosen.some((variant) => variant.name === name)) continue;
    const savedFile = state?.reviewers.find((row) => row.reviewer === name)?.variants_file;
    const known = savedFile ? await readVariants(savedFile) : namedSpecs(config);
    const variant = known.find((candidate) => candidate.name === name);
    if (!variant) {
      const choices = [...known.map((candidate) => candidate.name), ...(savedFile ? [] : ['both'])].join(', ');
      throw new UsageError(
        `There is no reviewer "${name}"${savedFile ? ` in ${savedFile}` : ''}. --reviewer takes: ${choices}`,
      );
    }
    if (!NAME.test(name)) throw new UsageError(`In a benchmark, the name of the agent "${name}" must ${NAME_RULE}`);
    chosen.push(variant);
  }
  return chosen.map((variant) =>
    tuned(underRules({ ...variant, rules: variant.rules ?? rules, globalRules }, config), config),
  );
}

/** Moves the tuning of a variant's rule files into its spec, beneath the spec's own keys and the flags. */
function tuned({ rules, globalRules, ...variant }: Variant, { insisted }: Config): Variant {
  const bare = (policy?: Policy): Policy | undefined => policy && without(policy, TUNING_KEYS);
  const policy = policyOf({ rules, globalRules });
  const keys = decidedBy(policy).filter((key) => !(key in insisted));
  const laid = Object.fromEntries(keys.map((key) => [key, policy[key]]));
  const spec = variant.spec.type === 'project' ? { ...laid, ...variant.spec } : variant.spec;
  return { ...variant, spec, rules: bare(rules), globalRules: bare(globalRules) };
}

/** The part of the policy that is the same for every repository. */
export function policyOf({ rules, globalRules }: Pick<Variant, 'rules' | 'globalRules'>): Policy {
  return joinPolicies([rules ?? { rules: [] }, globalRules ?? { rules: [] }]);
}

/** Finds the agents that the rules name. Throws a `UsageError` for one that is not defined. */
export function underRules(variant: Omit<Variant, 'agent' | 'routed'>, config: Config): Variant {
  const policy = policyOf(variant);
  const agent = variant.bare ? (policy.agent ?? 'project') : variant.name;
  const known = knownAgents(variant.bare ? config.agents : { ...config.agents, [agent]: variant.spec }, agent);
  const others = namedAgents(policy).flatMap(([name, setting]) =>
    name && name !== agent ? [[name, specOf(known, name, setting)]] : [],
  );
  const spec: ReviewerSpec = variant.bare && !policy.agent ? { type: 'project' } : specOf(known, agent, 'the policy');
  return { ...variant, agent, spec, routed: Object.fromEntries(others) };
}

export function agentsOf({ spec, routed }: Variant): ReviewerSpec[] {
  return [spec, ...Object.values(routed)];
}
