import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { overrides, parseData, readData, validate } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { SEVERITIES } from './finding.ts';
import type { PolicyFile } from './policy-file.ts';
import type { Rule, TaskOptions } from './task.ts';
import {
  decidedBy,
  type PolicyPrompts,
  type PromptFiles,
  TUNING_KEYS,
  tuningOf,
  tuningSchema,
  without,
} from './tuning.ts';

export const POLICY_FILE = '.review.yaml';
export const DECISIONS_FILE = '.review-decisions.json';

/** Whether a path from the root is one of the ways in which people spell `POLICY_FILE`. */
export function isPolicyName(path: string): boolean {
  return /^\.?review\.(ya?ml|json)(\.txt)?$/i.test(path);
}

/** The accounts and teams that an `owner` names, without their `@`. An address is none. */
export function handlesOf(owner = ''): string[] {
  return owner.match(/(?<=(?:^|[\s,;(])@)[\w./-]*\w/g) ?? [];
}

const text = z.string().regex(/\S/, 'must not be empty');

/** People write one item without brackets, and a key whose items are all commented out reads as null. */
const list = z
  .union([text, z.array(text), z.null()], 'must be a text or a list of texts')
  .transform((value) => (typeof value === 'string' ? [value] : (value ?? [])));

const ruleSchema = z.strictObject({
  name: text.describe('shown with each finding under this rule'),
  files: list
    .refine((globs) => globs.length > 0, 'must not be empty')
    .optional()
    .describe('globs of the files that the rule applies to; unset: every file'),
  prompt: text.describe('what the reviewer should check'),
  replace_builtin: z.boolean().optional().describe('leave out the built-in checklist for these files'),
  severity: z.enum(SEVERITIES).optional().describe('severity of the findings under this rule'),
  owner: text.optional().describe('person or team that answers for the rule'),
  only_owner_dismisses: z
    .boolean()
    .optional()
    .describe('on a pull request, only the `@user` or `@org/team` in `owner` may dismiss its blockers'),
  agent: text.optional().describe("agent that applies the rule, as named in the user's configuration"),
  whitelist: list.optional().describe('calls that the rule does not flag, such as `log.Debug` or `log.*`'),
  archived: z.boolean().nullish().describe('true: the rule is not applied; false: it is kept however seldom it fires'),
});

/** The schema of `.review.yaml` and of rule files. It holds no endpoint, key or command. */
export const policySchema = z.strictObject({
  include: list.optional().describe('globs of the only files to review; --include replaces them'),
  exclude: list.optional().describe('globs of files to leave out; --exclude adds to them'),
  min_severity: z.enum(SEVERITIES).optional().describe('exit 4 on a finding this severe; --fail-on replaces it'),
  agent: text.optional().describe("default agent, as named in the user's configuration"),
  timeout: z.number().min(0).optional().describe('minutes that an agent may take, as --timeout; 0 lifts the limit'),
  max_tokens: z.int().positive().optional().describe('tokens that an agent may spend on one review'),
  fallback_agent: text.optional().describe('agent that takes over when another fails or times out'),
  cross_check: text.optional().describe('second agent that must also find a blocker, or it becomes medium'),
  ...overrides(tuningSchema.shape),
  rules: z
    .array(ruleSchema)
    .superRefine((rules, context) => {
      const names = new Set<string>();
      for (const [index, { name, owner, only_owner_dismisses: isSole }] of rules.entries()) {
        if (isSole && handlesOf(owner).length === 0) {
          context.addIssue({
            code: 'custom',
            path: [index, 'owner'],
            message: 'must name a @user or @org/team, in quotes',
          });
        }
        if (names.has(name)) context.addIssue({ code: 'custom', path: [index, 'name'], message: 'is used twice' });
        names.add(name);
      }
    })
    .nullish()
    .transform((rules) => rules ?? [])
    .describe('every rule that matches a file applies to it'),
});
export type Policy = z.infer<typeof policySchema>;

/** A policy with its prompts: those of a repository as they were read, and a rule file's as an absolute path. */
export type OpenPolicy = Omit<Policy, 'prompts'> & { prompts?: string | PromptFiles };

/** A rule file is the user's own choice, so its prompts come from the disk, beside it. */
export async function readRuleFile(path: string): Promise<Policy> {
  const policy = await readData(policySchema, path);
  return policy.prompts ? { ...policy, prompts: resolve(dirname(path), policy.prompts) } : policy;
}

/** Of policies from the strongest down: the strongest one's value, and every one's exclusions and rules in use. */
export function joinPolicies(policies: Policy[]): Policy {
  const settings = policies.reduceRight((under, over) => ({ ...without(under, decidedBy(over)), ...over }));
  return {
    ...settings,
    exclude: policies.flatMap((policy) => policy.exclude ?? []),
    rules: policies.flatMap((policy) => policy.rules).filter(({ archived }) => !archived),
  };
}

export interface RuleLayer {
  name: Exclude<Rule['layer'], 'built-in'>;
  policy: Policy;
}

export interface Layers {
  /** The user's layers, strongest first. */
  layers: RuleLayer[];
  /** Their settings joined. */
  policy: OpenPolicy;
  warnings: string[];
}

/**
 * Reads the rule files and joins them with the repository's policy. One that `isNew` leaves no file out, and has no
 * say in how the reviewer works.
 */
export async function loadLayers(options: TaskOptions, file?: PolicyFile, isNew = false): Promise<Layers> {
  const name = file?.origin ? `${file.path} (${file.origin})` : (file?.path ?? POLICY_FILE);
  const data = file ? parseData(z.looseObject({}, 'must be a mapping of settings'), file.bytes, name) : {};
  for (const key of options.configKeys ?? []) delete data[key];
  const read = async (file: string | Policy | undefined): Promise<Policy> => {
    if (file === '') throw new UsageError('The name of a rule file is empty');
    return typeof file === 'string' ? readRuleFile(file) : (file ?? { rules: [] });
  };
  const own = validate(policySchema, data, name);
  const first = await read(options.ruleFile);
  const waiting = isNew ? (['include', 'exclude', ...TUNING_KEYS] as const) : [];
  const layers: RuleLayer[] = [
    { name: 'rule-file', policy: first },
    { name: 'repository', policy: without(own, waiting) },
    { name: 'global', policy: await read(options.globalRuleFile) },
  ];
  const policy: OpenPolicy = joinPolicies(layers.map((layer) => layer.policy));
  if (file && own.prompts && !isNew && !decidedBy(first).includes('prompts')) {
    const { folder, files, error } = file.prompts as PolicyPrompts;
    if (error) throw new UsageError(`Cannot use the prompt folder ${own.prompts} of ${name}: ${error}`);
    policy.prompts = { folder: file.origin ? `${folder} (${file.origin})` : folder, files };
  }
  const filters = own.include?.length || own.exclude?.length ? ['include', 'exclude'] : [];
  const idle = isNew ? [...filters, ...Object.keys(without(tuningOf(own), decidedBy(first)))] : [];
  const warning = `${name} comes with this change, so its ${idle.join(', ').replace(/, (\w+)$/, ' and $1')} ${idle.length > 1 ? 'do' : 'does'} not apply yet.`;
  return { layers, policy, warnings: idle.length > 0 ? [warning] : [] };
}
