import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type * as z from 'zod';
import { type Policy, policySchema } from '../../change/policy.ts';
import { TUNING_KEYS, type Tuning, tuningOf, without } from '../../change/tuning.ts';
import { readData, validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { userFolders } from '../../common/files.ts';
import { lackedKey } from '../../models/presets.ts';
import { type RoleSettings, roleSchema } from '../../models/settings.ts';
import { anchorClaude, claudeSettingsSchema } from '../claude/settings.ts';
import { type ProjectOptions, projectOptionsSchema } from '../project/options.ts';
import { anchorSpec, type ReviewerEnvironment, type ReviewerSpec } from '../spec.ts';
import { mergeRoles, type Roles } from './roles.ts';
import { configSchema, fromFlags, fromVariables, type Layer, strayVariables } from './settings.ts';

export interface Config extends Roles {
  /** The config file that was read, as an absolute path. */
  file?: string;
  language?: 'en' | 'zh';
  agents: Record<string, ReviewerSpec>;
  /** Only what was set. */
  options: Partial<ProjectOptions>;
  /** The part of `options` that came from flags and variables, and so wins over a policy's limits. */
  overrides: Partial<ProjectOptions>;
  /** The tuning that a flag sets, or a config file that the caller named. It alone wins over a policy's. */
  insisted: Tuning;
  /** The file's filters, rules and gate, if it has any. */
  policy?: Policy;
  /** For the user to see, such as a key that was held back. */
  warnings: string[];
}

export type Settings = z.input<typeof configSchema>;

export interface ConfigFlags {
  /** The path of a config file, or what one would hold. Given as an object, it wins over variables too. */
  config?: string | Settings;
  claudeConfig?: string;
}

const OWN_FILES = ['config.yaml', 'config.yml', 'config.json'];

/** Joins flags, variables and the config file, in that order of precedence. Bad settings are a `UsageError`. */
export async function loadConfig(flags: ConfigFlags, variables: NodeJS.ProcessEnv = process.env): Promise<Config> {
  const given = flags.config ?? ownFile() ?? {};
  const path = typeof given === 'string' ? given : undefined;
  const file =
    path === undefined
      ? anchor(validate(configSchema, given, 'config'), '.')
      : anchor(await readData(configSchema, path), dirname(resolve(path)));
  const inCode = typeof flags.config === 'object';
  const environment = anchor(fromVariables(variables), '.');
  const typed = anchor(fromFlags({ ...flags }), '.');
  const sources = [
    ...(inCode ? [environment, file] : [file, environment]),
    await claudeFile(flags.claudeConfig),
    typed,
  ];
  const warnings = strayVariables(variables).map((name) => `${name} is not a setting, and is ignored.`);
  const overrides = pick<ProjectOptions>({ ...environment, ...(inCode && file), ...typed }, projectOptionsSchema.shape);
  const policy = { rules: [], ...pick<Policy>(without(file, TUNING_KEYS), policySchema.shape) };
  const options = { ...pick<ProjectOptions>(file, projectOptionsSchema.shape), ...overrides };
  return {
    file: path && resolve(path),
    ...mergeRoles(sources, variables, (message) => warnings.push(message)),
    language: sources.findLast((source) => source.language)?.language,
    agents: file.agents ?? {},
    options,
    overrides,
    insisted: pick(options, tuningOf({ ...(flags.config !== undefined && file), ...typed })),
    policy: policy.rules.length > 0 || Object.keys(policy).length > 1 ? policy : undefined,
    warnings,
  };
}

/** A role with its defaults. If it is not configured, a `UsageError` shows how to do that, and ends with `hint`. */
export function requireRole(config: Config, role: 'reviewer' | 'judge' | 'proposer', hint = ''): RoleSettings {
  const settings = config[role] ?? config.judge;
  const missing = (['base_url', 'model'] as const).filter((key) => !settings[key]);
  const variable = lackedKey(settings);
  if (variable) throw new UsageError(`The ${role} has no key for ${settings.provider}. Set ${variable}.`);
  if (missing.length === 0) return validate(roleSchema, settings, role);
  const prefix = `CODE_REVIEW_${role.toUpperCase()}`;
  throw new UsageError(
    `The ${role} has no ${missing.join(' or ')}. Set ${prefix}_BASE_URL, ${prefix}_MODEL and ${prefix}_API_KEY, ` +
      `or "${role}" in ${config.file ?? join(userFolders().config, 'config.yaml')}` +
      `, or pass --${role === 'reviewer' ? '' : `${role}-`}model PROVIDER/NAME.${hint}`,
  );
}

/** What `createReviewer` needs from the configuration. */
export function reviewerEnvironment({ reviewer, reflection, claude, options }: Config): ReviewerEnvironment {
  return { reviewer, reflection, claude, options, variables: process.env };
}

/** The user's config file, if they have one. */
export function ownFile(): string | undefined {
  const { config: folder } = userFolders();
  const found = OWN_FILES.filter((name) => existsSync(join(folder, name)));
  if (found.length > 1) throw new UsageError(`${folder} holds ${found.join(' and ')}. Keep one of them.`);
  return found[0] && join(folder, found[0]);
}

async function claudeFile(path: string | undefined): Promise<Layer> {
  return path === undefined ? {} : anchor({ claude: await readData(claudeSettingsSchema, path) }, dirname(path));
}

function pick<T>(source: object, shape: object): Partial<T> {
  return Object.fromEntries(Object.entries(source).filter(([key]) => key in shape)) as Partial<T>;
}

/** Makes a source's paths absolute: those in a file are relative to that file. */
function anchor(source: Layer, folder: string): Layer {
  const { prompts } = source;
  const agents = Object.entries(source.agents ?? {}).map(([name, spec]) => [name, anchorSpec(spec, folder)]);
  return {
    ...source,
    ...(prompts && { prompts: resolve(folder, prompts) }),
    claude: anchorClaude(source.claude ?? {}, folder),
    agents: Object.fromEntries(agents),
  };
}
