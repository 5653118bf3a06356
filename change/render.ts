import { extname } from 'node:path/posix';
import { groupBy } from '../common/collections.ts';
import type { Finding } from './finding.ts';
import { type Piece, renderRows } from './pieces.ts';
import type { ReviewTask, Rule, TaskFile } from './task.ts';

type Attributes = Record<string, string | undefined>;

function element(name: string, attributes: Attributes, body: string): string {
  const list = Object.entries(attributes).map(([key, value]) => (value ? ` ${key}=${JSON.stringify(value)}` : ''));
  return `<${name}${list.join('')}>\n${body}\n</${name}>`;
}

/** Outside text between tags. It can neither close them nor open `<rules>`. Empty text gives nothing. */
export function block(name: string, text: string): string {
  const inert = text.trim().replace(new RegExp(`<(?=/?(${name}|rules)\\b)`, 'gi'), '&lt;');
  return inert && element(name, {}, inert);
}

export function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

/** Every line of code starts with its number, so none can pass for a tag or an instruction. */
export function renderPieces(pieces: Piece[]): string {
  return paragraphs(
    ...pieces.map(({ file, rows, part }) => {
      const change = file.change === 'whole' ? undefined : file.change;
      const from = file.oldPath === file.path ? undefined : file.oldPath;
      return element(
        'file',
        { path: file.path, change, from, part, note: file.note },
        renderRows(rows) || '(no lines changed)',
      );
    }),
  );
}

/** Each rule once. One that is not for all files says which it is for. */
export function renderRules(files: TaskFile[]): string {
  const pathsByRule = groupBy(
    files.flatMap(({ path, rules }) => rules.map((rule) => ({ path, rule, text: ruleText(rule) }))),
    ({ text }) => text,
  );
  const listed = (names: string[]): string => [...new Set(names)].join(', ');
  const scopes = groupBy(pathsByRule, ([, uses]) => {
    // A checklist goes by the kind of file, which is shorter to name than many paths.
    const byKind = uses.length > 3 && uses.every(({ rule }) => rule.layer === 'built-in');
    return uses.length === files.length
      ? undefined
      : listed(uses.map(({ path }) => (byKind && extname(path) ? `*${extname(path)}` : path)));
  });
  return paragraphs(
    ...[...scopes].map(([scope, rules]) =>
      element('rules', { for: scope }, paragraphs(...rules.map(([text]) => text))),
    ),
  );
}

function ruleText({ name, layer, prompt, severity, whitelist = [] }: Rule): string {
  if (layer === 'built-in') return prompt.trim();
  const allowed = whitelist.length > 0 ? `\nThis rule allows: ${whitelist.join(', ')}` : '';
  return `Rule ${JSON.stringify(name)}${severity ? ` (${severity})` : ''}: ${prompt.trim()}${allowed}`;
}

export const idOf = (index: number): string => `c-${index + 1}`;

/** One JSON object a line, with the ids that `idOf` gives. */
export function renderFindings(findings: Finding[]): string {
  const lines = findings.map(({ path, side, start_line, severity, content, existing_code }, index) =>
    JSON.stringify({
      id: idOf(index),
      path,
      [side === 'left' ? 'removed_line' : 'line']: start_line || undefined,
      severity,
      content,
      existing_code,
    }),
  );
  return element('comments', {}, lines.join('\n'));
}

export function languageOf(task: ReviewTask): string {
  return task.language === 'zh' ? 'Simplified Chinese (简体中文)' : 'English';
}
