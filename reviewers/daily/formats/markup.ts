import { printable } from '../../../common/text.ts';

const WORD_JOINER = '\u2060';

/** Outside text that stays text: it cannot make markup or links, mention anyone, or start a slash command. */
export function escapeMarkdown(text: string): string {
  return printable(text)
    .replace(/[\\`*_[\]<>|~&#!$]/g, '\\$&')
    .replace(/@|:(?=\/\/)|(?<=www)(?=\.)|(?<=#)(?=\d)/gi, `$&${WORD_JOINER}`)
    .replace(/^[^\S\n]*(\d*)([-+=.)/]?)/gm, (_, digits, mark) => `${digits}${mark && `\\${mark}`}`);
}

/** A code block that nothing inside it can close. */
export function fenced(code: string, info = ''): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${info}\n${printable(code)}\n${fence}`;
}
