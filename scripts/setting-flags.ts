import { type Command, Option } from 'commander';
import * as z from 'zod';
import { atTop, SECTIONS, SETTINGS, type Section, type Setting } from '../reviewers/config/settings.ts';

/** What a setting takes, as shown in help. */
function valueName({ key, plain }: Setting): string {
  if (plain instanceof z.ZodEnum) return plain.options.join('|');
  if (plain instanceof z.ZodBoolean) return 'true|false';
  if (plain instanceof z.ZodNumber) return key === 'timeout' ? 'minutes' : 'n';
  if (plain instanceof z.ZodRecord) return 'json';
  return { base_url: 'url', model: 'name', prompts: 'dir' }[key] ?? 'text';
}

const ROLE_HELP = `
Models:
  A role (ROLES) takes --<role>-base-url, --<role>-model, --<role>-protocol and the other keys
  in docs/configuration.md. --<role>-model takes PROVIDER/NAME where the role has no base URL. Its key and headers come from
  CODE_REVIEW_<ROLE>_API_KEY and _HEADERS or the config file, never from a flag.`;

/** Only `reviewlab optimize` has a proposer. */
const USUAL: Section[] = (Object.keys(SECTIONS) as Section[]).filter((section) => section !== 'proposer');

/** Adds `--config` and the flags of these sections, apart from any that the command already has for another use. */
export function addConfigOptions(command: Command, sections = USUAL): Command {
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
