import * as z from 'zod';
import { policySchema } from '../../change/policy.ts';
import { tuningSchema } from '../../change/tuning.ts';
import { overrides } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { nestsTooDeep } from '../../common/limits.ts';
import { roleSchema } from '../../models/settings.ts';
import { claudeSettingsSchema } from '../claude/settings.ts';
import { projectOptionsSchema } from '../project/options.ts';
import { reviewerSpecSchema } from '../spec.ts';

const generalSchema = z.strictObject({
  model: z.string().optional().describe("PROVIDER/NAME: sets the reviewer and reads that provider's key variable"),
  language: z.enum(['en', 'zh']).optional().describe('language of the comments; unset: by locale, en in a benchmark'),
});

/** The groups of settings that also have a variable and a flag. The first two sit at the top of a file. */
export const SECTIONS = {
  general: generalSchema,
  options: projectOptionsSchema,
  reviewer: roleSchema,
  reflection: roleSchema,
  judge: roleSchema,
  proposer: roleSchema,
  claude: claudeSettingsSchema,
};
export type Section = keyof typeof SECTIONS;

const role = z.strictObject(overrides(roleSchema.shape)).nullish();

/** One source of settings: a file, the variables or the flags. A heading with nothing under it reads as null. */
export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  ...generalSchema.shape,
  reviewer: role.describe('the model that plans and reviews'),
  reflection: role.describe('the model that gives a second opinion; unset keys come from reviewer'),
  judge: role.describe('the model that scores a benchmark; it inherits nothing'),
  proposer: role.describe('the model that edits prompts in reviewlab optimize; unset keys come from judge'),
  claude: claudeSettingsSchema.nullish().describe('how to run Claude Code'),
  agents: z.record(z.string(), reviewerSpecSchema).nullish().describe('reviewers that a policy can name'),
  ...policySchema.partial().shape,
  ...overrides(projectOptionsSchema.shape),
});
export type Layer = z.infer<typeof configSchema>;

/** The keys of a config file that count as settings and not as its policy. */
export const CONFIG_ONLY_KEYS = Object.keys(configSchema.shape).filter(
  (key) => !(key in policySchema.shape) || key in tuningSchema.shape,
);

/** One key of the configuration, with the variable and the flag that are derived from it. */
export interface Setting {
  section: Section;
  key: string;
  variable: string;
  /** A key and headers have no flag, because other users of a machine can read its command lines. */
  flag?: string;
  schema: z.ZodType;
  /** The schema without its default or optional wrapper. */
  plain: z.core.$ZodType;
  fallback?: unknown;
}

/** Parsed flags under commander's names, such as `reviewerBaseUrl`. */
export type Flags = Record<string, unknown>;

export const atTop = (section: Section): boolean => section === 'general' || section === 'options';

export const SETTINGS: Setting[] = (Object.keys(SECTIONS) as Section[]).flatMap((section) =>
  Object.entries<z.ZodType>(SECTIONS[section].shape).map(([key, schema]) => {
    const name = atTop(section) ? key : `${section}_${key}`;
    return {
      section,
      key,
      variable: `CODE_REVIEW_${name.toUpperCase()}`,
      flag: key === 'api_key' || key === 'headers' ? undefined : `--${name.replaceAll('_', '-')}`,
      schema,
      plain: schema instanceof z.ZodDefault || schema instanceof z.ZodOptional ? schema.unwrap() : schema,
      fallback: schema instanceof z.ZodDefault ? schema.def.defaultValue : undefined,
    };
  }),
);

function attributeOf(flag: string): string {
  return flag.slice(2).replace(/-(.)/g, (_, letter) => letter.toUpperCase());
}

/** The flags that are settings, as they were typed. */
export function settingFlags(flags: Flags): Flags {
  const names = new Set(SETTINGS.flatMap(({ flag }) => (flag ? attributeOf(flag) : [])));
  return Object.fromEntries(Object.entries(flags).filter(([name, value]) => names.has(name) && value !== undefined));
}

export function fromFlags(flags: Flags): Layer {
  return collect(({ flag }) => (flag ? [flag, flags[attributeOf(flag)]] : []));
}

/** An empty variable is unset, as CI systems pass a secret that does not exist. */
export function fromVariables(variables: NodeJS.ProcessEnv): Layer {
  return collect(({ variable }) => [variable, variables[variable]?.trim() || undefined]);
}

function collect(lookUp: (setting: Setting) => [name?: string, value?: unknown]): Layer {
  const source: Record<string, unknown> = {};
  for (const setting of SETTINGS) {
    const [name, given] = lookUp(setting);
    if (given === undefined) continue;
    const { data, error } = setting.schema.safeParse(typeof given === 'string' ? typed(setting, given) : given);
    if (error) throw new UsageError(`${name}: ${error.issues[0]?.message}`);
    const { section, key } = setting;
    if (atTop(section)) source[key] = data;
    else source[section] = { ...(source[section] as object), [key]: data };
  }
  return source;
}

/** Text that is not of the setting's type stays text, for the schema to refuse. */
function typed({ plain }: Setting, text: string): unknown {
  if (plain instanceof z.ZodNumber) return /^-?\d*\.?\d+$/.test(text) ? Number(text) : text;
  if (plain instanceof z.ZodBoolean) return z.stringbool().safeParse(text).data ?? text;
  if (!(plain instanceof z.ZodRecord)) return text;
  try {
    const data: unknown = JSON.parse(text);
    return nestsTooDeep(data) ? text : data;
  } catch {
    return text;
  }
}

/** Variables that look like a role's setting and are none, so a misspelt one does not pass unseen. */
export function strayVariables(variables: NodeJS.ProcessEnv): string[] {
  const known = new Set(SETTINGS.map(({ variable }) => variable));
  return Object.keys(variables).filter(
    (name) => /^CODE_REVIEW_(REVIEWER|REFLECTION|JUDGE|PROPOSER|CLAUDE)_/.test(name) && !known.has(name),
  );
}
