import * as z from 'zod';
import { parseData, readData, validate } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { SEVERITIES } from './finding.ts';
import type { PolicyFile } from './policy-file.ts';
import type { Rule, TaskOptions } from './task.ts';

export const POLICY_FILE = '.review.yaml';
export const DECISIONS_FILE = '.review-decisions.json';

/** Whether a path from the root is one of the ways in which people spell `POLICY_FILE`. */
export function isPolicyName(path: string): boolean {
  return /^\.?review\.(ya?ml|json)(\.txt)?$/i.test(path);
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
  agent: text.optional().describe("agent that applies the rule, as named in the user's configuration"),
  whitelist: list.optional().describe('calls that the rule does not flag'),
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
  rules: z
    .array(ruleSchema)
    .superRefine((rules, context) => {
      const names = new Set<string>();
      for (const [index, { name }] of rules.entries()) {
        if (names.has(name)) context.addIssue({ code: 'custom', path: [index, 'name'], message: 'is used twice' });
        names.add(name);
      }
    })
    .nullish()
    .transform((rules) => rules ?? [])
    .describe('every rule that matches a file applies to it'),
});
export type Policy = z.infer<typeof policySchema>;

export interface RuleLayer {
  name: Exclude<Rule['layer'], 'built-in'>;
  policy: Policy;
}

export interface Layers {
  /** The user's layers, strongest first. */
  layers: RuleLayer[];
  /** Their settings joined: the strongest one's value, and every layer's exclusions and rules in use. */
  policy: Policy;
  warnings: string[];
}

/** Reads the rule files and joins them with the repository's policy. One that `isNew` leaves no file out. */
export async function loadLayers(options: TaskOptions, file?: PolicyFile, isNew = false): Promise<Layers> {
  const name = file?.origin ? `${file.path} (${file.origin})` : (file?.path ?? POLICY_FILE);
  const data = file ? parseData(z.looseObject({}, 'must be a mapping of settings'), file.bytes, name) : {};
  for (const key of options.configKeys ?? []) delete data[key];
  const read = async (file: string | Policy | undefined): Promise<Policy> => {
    if (file === '') throw new UsageError('The name of a rule file is empty');
    return typeof file === 'string' ? readData(policySchema, file) : (file ?? { rules: [] });
  };
  const own = validate(policySchema, data, name);
  const { include, exclude, ...checks } = own;
  const layers: RuleLayer[] = [
    { name: 'rule-file', policy: await read(options.ruleFile) },
    { name: 'repository', policy: isNew ? checks : own },
    { name: 'global', policy: await read(options.globalRuleFile) },
  ];
  const policies = layers.map((layer) => layer.policy);
  return {
    layers,
    warnings:
      isNew && (include?.length || exclude?.length)
        ? [`${name} comes with this change, so its include and exclude do not apply yet.`]
        : [],
    policy: {
      ...Object.assign({}, ...policies.toReversed()),
      exclude: policies.flatMap((policy) => policy.exclude ?? []),
      rules: policies.flatMap((policy) => policy.rules).filter(({ archived }) => !archived),
    },
  };
}
