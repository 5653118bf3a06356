import { type Command, Option } from 'commander';
import * as z from 'zod';
import { UsageError } from '../../common/errors.ts';
import { nestsTooDeep } from '../../common/limits.ts';
import { SECTIONS, type Section, type Source } from './schema.ts';

/** One key of the configuration, with the variable and the flag that are derived from it. */
export interface Setting {
  section: Section;
  key: string;
  variable: string;
  /** A key has no flag, because other users of a machine can read its command lines. */
  flag?: string;
  schema: z.ZodType;
  /** The schema without its default or optional wrapper. */
  plain: z.core.$ZodType;
  fallback?: unknown;
}

/** Parsed flags under commander's names, such as `reviewerBaseUrl`. */
export type Flags = Record<string, unknown>;

const atTop = (section: Section): boolean => section === 'general' || section === 'options';

export const SETTINGS: Setting[] = (Object.keys(SECTIONS) as Section[]).flatMap((section) =>
  Object.entries<z.ZodType>(SECTIONS[section].shape).map(([key, schema]) => {
    const name = atTop(section) ? key : `${section}_${key}`;
    return {
      section,
      key,
      variable: `CODE_REVIEW_${name.toUpperCase()}`,
      flag: key === 'api_key' ? undefined : `--${name.replaceAll('_', '-')}`,
      schema,
      plain: schema instanceof z.ZodDefault || schema instanceof z.ZodOptional ? schema.unwrap() : schema,
      fallback: schema instanceof z.ZodDefault ? schema.def.defaultValue : undefined,
    };
  }),
);

/** What a setting takes, as shown in help and in the manual. */
export function valueName({ key, plain }: Setting): string {
  if (plain instanceof z.ZodEnum) return plain.options.join('|');
  if (plain instanceof z.ZodBoolean) return 'true|false';
  if (plain instanceof z.ZodNumber) return key === 'timeout' ? 'minutes' : 'n';
  if (plain instanceof z.ZodRecord) return 'json';
  return { base_url: 'url', model: 'name', prompts: 'dir' }[key] ?? 'text';
}

const ROLE_HELP = `
Models:
  A role (ROLES) takes --<role>-base-url, --<role>-model, --<role>-protocol and the other keys
  in docs/configuration.md. Its key comes from CODE_REVIEW_<ROLE>_API_KEY or the config file, never from a flag.`;

/** Adds `--config` and the flags of these sections, apart from any that the command already has for another use. */
export function addConfigOptions(command: Command, sections = Object.keys(SECTIONS) as Section[]): Command {
  const taken = new Set(command.options.map((option) => option.long));
  const add = (option: Option): unknown => command.addOption(option.helpGroup('Configuration:'));
  add(new Option('--config <file>', 'JSON or YAML settings, in place of your own config file'));
  if (sections.includes('claude')) add(new Option('--claude-config <file>', 'JSON or YAML settings for Claude Code'));
  for (const setting of SETTINGS) {
    const { section, flag, schema, plain, fallback } = setting;
    if (!flag || taken.has(flag) || !sections.includes(section)) continue;
    if (plain instanceof z.ZodBoolean) {
      add(new Option(flag, schema.description).hideHelp(fallback === true));
      add(new Option(`--no-${flag.slice(2)}`, `do not ${schema.description?.split(';')[0]}`));
    } else {
      const values = plain instanceof z.ZodEnum ? `${valueName(setting)}; ` : '';
      const description = `${schema.description}${fallback === undefined ? values && ` (${valueName(setting)})` : ` (${values}default: ${fallback})`}`;
      add(new Option(`${flag} <${values ? 'name' : valueName(setting)}>`, description).hideHelp(!atTop(section)));
    }
  }
  const roles = sections.filter((section) => SECTIONS[section] === SECTIONS.reviewer);
  return roles.length > 0 ? command.addHelpText('after', ROLE_HELP.replace('ROLES', roles.join(', '))) : command;
}

function attributeOf(flag: string): string {
  return new Option(flag).attributeName();
}

/** The flags that are settings, as they were typed. */
export function settingFlags(flags: Flags): Flags {
  const names = new Set(SETTINGS.flatMap(({ flag }) => (flag ? attributeOf(flag) : [])));
  return Object.fromEntries(Object.entries(flags).filter(([name, value]) => names.has(name) && value !== undefined));
}

export function fromFlags(flags: Flags): Source {
  return collect(({ flag }) => (flag ? [flag, flags[attributeOf(flag)]] : []));
}

/** An empty variable is unset, as CI systems pass a secret that does not exist. */
export function fromVariables(variables: NodeJS.ProcessEnv): Source {
  return collect(({ variable }) => [variable, variables[variable]?.trim() || undefined]);
}

function collect(lookUp: (setting: Setting) => [name?: string, value?: unknown]): Source {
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
    (name) => /^CODE_REVIEW_(REVIEWER|REFLECTION|JUDGE|CLAUDE)_/.test(name) && !known.has(name),
  );
}
