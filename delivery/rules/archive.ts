// Chooses the quiet rules, and archives them by a patch that leaves every other byte of their file alone.
import { realpath } from 'node:fs/promises';
import { isAbsolute, relative, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, isSeq, parseDocument, type YAMLMap } from 'yaml';
import * as z from 'zod';
import type { Policy } from '../../change/policy.ts';
import type { PolicyFile } from '../../change/policy-file.ts';
import { parseData } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { readLimited } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { plural } from '../../common/text.ts';
import { filePatch } from '../fix/patch.ts';
import type { RuleStats } from './stats.ts';

/** A rule that truly fires in 5% of runs stays silent through this many less than once in 20 (0.95^60 = 0.046). */
export const ENOUGH_RUNS = 60;

export interface QuietRule extends Pick<RuleStats, 'name' | 'owner' | 'runs' | 'fired'> {
  action: 'archive' | 'ask';
}

export const figuresOf = ({ name, fired, runs }: QuietRule): string =>
  `${name}: fired in ${fired} of ${plural(runs, 'run')}`;

/** A rule that sets no severity is a blocker rule if it has found a blocker. One with `archived: false` is to stay. */
export function quietRules(rules: Policy['rules'], stats: RuleStats[], enough: number): QuietRule[] {
  const figures = new Map(stats.map((rule) => [rule.name, rule]));
  return rules.flatMap(({ name, owner, severity, archived }): QuietRule[] => {
    const seen = figures.get(name);
    if (typeof archived === 'boolean' || !seen?.rare || seen.runs < enough) return [];
    const blocks = severity ? severity === 'blocker' : seen.blockers > 0;
    return [{ name, owner, runs: seen.runs, fired: seen.fired, action: blocks ? 'ask' : 'archive' }];
  });
}

/** The file behind any link, which is what git patches, with its path from the root. */
export async function patchable(root: string, file: string): Promise<PolicyFile> {
  const path = relative(await realpath(root), await realpath(file));
  if (isAbsolute(path) || path.split(sep)[0] === '..') {
    throw new UsageError(`${file} lies outside ${root}. Name the repository that holds it with --repo.`);
  }
  return { path: path.replaceAll(sep, '/'), bytes: await readLimited(file, LIMITS.configBytes) };
}

const contentSchema = z.looseObject({ rules: z.array(z.looseObject({ name: z.string() })) });

/** `text` with the rule's `archived` set: in place if it has one, and else after its name, in the style of that. */
function withArchived(text: string, rule: YAMLMap, value: string): string {
  const rangesOf = (name: string) => {
    const { key, value } = rule.items.find(({ key }) => isScalar(key) && key.value === name) ?? {};
    return isNode(key) && isNode(value) && key.range && value.range
      ? { key: key.range, value: value.range }
      : undefined;
  };
  const splice = (from: number, to: number, put: string): string => text.slice(0, from) + put + text.slice(to);
  const [present, name] = [rangesOf('archived'), rangesOf('name')];
  if (present)
    return splice(present.key[1], present.value[1], `: ${value}${text[present.value[1]] === '#' ? ' ' : ''}`);
  if (!name) return text;

  const [start, end] = [name.key[0], name.value[1]];
  const lead = text.slice(Math.max(text.lastIndexOf('\n', start), text.lastIndexOf('\r', start)) + 1, start);
  const lineEnd = /\r\n?|\n/.exec(text.slice(Math.max(0, start - lead.length - 2)))?.[0] ?? '\n';
  const entry = `${text[start] === '"' ? '"archived"' : 'archived'}: ${value}`;
  if (rule.flow) return splice(end, end, `,${lead.trim() ? ' ' : lineEnd + lead}${entry}`);
  // A block scalar's range takes in its last line end.
  const last = text.slice(0, end).trimEnd().length;
  const after = last + text.slice(last).search(/[\r\n]|$/);
  return splice(after, after, `${lineEnd}${' '.repeat(lead.length)}${entry}`);
}

/** For `git apply` at the repository's root, from which `path` leads. Empty if there is no name. */
export function archivePatch({ path, bytes }: PolicyFile, names: string[]): Buffer {
  if (names.length === 0) return Buffer.alloc(0);
  const read = (text: string) => parseData(contentSchema, Buffer.from(text), path);
  const set = (text: string, values: (string | undefined)[]): string => {
    const rules = parseDocument(text.replace(/\r(?!\n)/g, '\n'), { uniqueKeys: false }).get('rules');
    // From the end, so that the earlier positions hold.
    return (isSeq(rules) ? rules.items : []).reduceRight<string>((edited, rule, at) => {
      const value = values[at];
      return value && isMap(rule) ? withArchived(edited, rule, value) : edited;
    }, text);
  };
  const original = bytes.toString();
  const before = read(original);
  const wanted = before.rules.map((rule) => (names.includes(rule.name) ? { ...rule, archived: true } : rule));
  let text = set(
    original,
    before.rules.map(({ name }) => (names.includes(name) ? 'true' : undefined)),
  );
  // A rule that merges an archived one with `<<` must not be archived along with it.
  const heirs = read(text).rules.map(({ archived }, at) => archived && !wanted[at]?.archived);
  text = set(
    text,
    heirs.map((isHeir, at) => (isHeir ? String(wanted[at]?.archived ?? null) : undefined)),
  );
  const meaning = (rules: object[]): object[] => rules.map((rule) => ({ archived: null, ...rule }));
  const after = read(text);
  if (!isDeepStrictEqual({ ...after, rules: meaning(after.rules) }, { ...before, rules: meaning(wanted) })) {
    throw new UsageError(
      `${path} is laid out in a way that cannot be patched. Add "archived: true" to ${names.join(', ')}.`,
    );
  }
  const [raw, lines] = [original, text].map((all) =>
    Buffer.from(all)
      .toString('latin1')
      .split(/(?<=\n)/),
  ) as [string[], string[]];
  return Buffer.from(filePatch(path, { raw, shown: [] }, [{ start: 1, end: raw.length, lines }]), 'latin1');
}
