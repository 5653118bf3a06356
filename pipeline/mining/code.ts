// The code in a file, apart from what cannot make it run differently.
import { isSourceName, isTestPath } from '../../change/file-names.ts';
import { isBinary, isTooLarge } from '../../change/git/objects.ts';
import { encodePath } from '../../change/git/paths.ts';
import type { Store } from '../../change/git/store.ts';
import { decodeSource } from '../../change/masked.ts';
import { findSecrets, maskSpans } from '../../change/secrets.ts';
import { grammarOf, withTree } from '../../change/syntax.ts';
import { linesOf } from '../../common/text.ts';
import { type Edit, type EditedFile, Unsound } from './history.ts';

const NO_PROGRAM =
  /\.(md|json|ya?ml|toml|ini|conf|config|properties|\w+proj|xa?ml|html?|s?css|rc|mk|cmake|gradle|ipynb|pyi|d\.ts|config\.\w+)$|file(\.[\w-]+)?$/i;
const ASIDE =
  /(^|\/)(docs?|(\w+[_-])?examples?|samples?|demos?|bench(mark)?s?|vendor|third.?party|node_modules|locales?|i18n|\.[^/]+)\//i;

/** Whether a file is part of the program itself: no test, document, setting or example. */
export function isProgram(path: string): boolean {
  return isSourceName(path) && !NO_PROGRAM.test(path) && !ASIDE.test(path) && !isTestPath(path);
}

export async function textAt(store: Store, commit: string, path: string): Promise<string> {
  const object = await store.read(Buffer.concat([Buffer.from(`${commit}:`), encodePath(path)]));
  if (!object) throw new Unsound('the clone lacks some of the files');
  if (isTooLarge(object) || isBinary(object.bytes)) throw new Unsound('a file is too large, or is not text');
  return decodeSource(object.bytes);
}

/** A file's lines as a dataset or a model may show them. */
export async function maskedLines(text: string, path: string): Promise<string[]> {
  return linesOf(maskSpans(text, await findSecrets(text, path)));
}

const INERT =
  `comment line_comment block_comment import_statement import_from_statement import_declaration use_declaration
  using_directive preproc_include namespace_use_declaration`.split(/\s+/);
const LOOKS_INERT = /^\s*(\/\/|\/\*|\*[ /]|\*$|#( |$)|-- |import ).*/;

/** A file's lines with comments, docstrings and imports blanked. Unless it is parsed, a line's start has to tell. */
export async function codeLines(text: string, path: string, parses: boolean): Promise<string[]> {
  const grammar = parses && grammarOf(path);
  const spans =
    grammar &&
    (await withTree(grammar.name, text, (root) =>
      root
        .descendantsOfType(grammar.name === 'python' ? [...INERT, 'string'] : INERT)
        .filter((node) => node.type !== 'string' || node.parent?.type === 'expression_statement')
        .map(({ startIndex, endIndex }) => [startIndex, endIndex] as const),
    ));
  if (!spans) return linesOf(text).map((line) => line.replace(LOOKS_INERT, ''));
  let [code, at] = ['', 0];
  for (const [start, end] of spans) {
    if (start < at) continue;
    code += text.slice(at, start) + text.slice(start, end).replace(/[^\n]/g, '');
    at = end;
  }
  return linesOf(code + text.slice(at));
}

/** Words, numbers and signs. What a formatter adds or swaps is left out, and a sentence in quotes is one fixed word. */
export function tokensOf(lines: string[]): string[] {
  const code = lines.map((line) =>
    line.slice(0, 2000).replace(/(["'`])(?:\\.|(?!\1)[^\\])*\1/g, (text) => (isSentence(text) ? 'text' : text)),
  );
  return code.join('\n').match(/[\p{L}\p{N}_$]+|[=!<>&|+*/%^~?:.@#[\]-]/gu) ?? [];
}

function isSentence(quoted: string): boolean {
  return (
    /[a-z]{2} [a-z]+ [a-z]{2}/i.test(quoted) &&
    !/\b(select|insert|update|delete)\b.*\b(from|into|set)\b|\bwhere\b.*=/i.test(quoted)
  );
}

/** The tokens of `from` that are left when each of `taken` is taken away once. */
export function without(from: string[], taken: string[]): string[] {
  const left = new Map<string, number>();
  for (const token of taken) left.set(token, (left.get(token) ?? 0) + 1);
  return from.filter((token) => (left.set(token, (left.get(token) ?? 0) - 1).get(token) as number) < 0);
}

/** The share of their tokens that two pieces of code have in common, from 0 to 1. */
export function likeness(a: string[], b: string[]): number {
  return (2 * (a.length - without(a, b).length)) / (a.length + b.length || 1);
}

const AROUND = 40;

/** Masked and numbered lines around a range, for a model to read. */
export async function excerpt(store: Store, commit: string, path: string, start: number, end: number): Promise<string> {
  const lines = await maskedLines(await textAt(store, commit, path), path);
  const numbered = lines.map((line, index) => `${index + 1} ${line.slice(0, 300)}`);
  return numbered.slice(Math.max(0, start - 1 - AROUND), Math.min(end, start + AROUND) + AROUND).join('\n');
}

/** Masked: the edits of a file between two commits that lie nearest to a line of the second, for a model to read. */
export async function showEdits(store: Store, from: string, to: string, file: EditedFile, near = 0): Promise<string> {
  const side = async (isAbsent: boolean, commit: string, path: string): Promise<string[]> =>
    isAbsent ? [] : maskedLines(await textAt(store, commit, path), path);
  const [before, after] = [await side(file.added, from, file.oldPath), await side(file.deleted, to, file.path)];
  const distance = ({ newStart, added }: Edit): number => Math.max(0, newStart - near, near - newStart - added.length);
  const shown = file.edits
    .toSorted((a, b) => distance(a) - distance(b))
    .slice(0, 8)
    .sort((a, b) => a.newStart - b.newStart);
  const marked = (mark: string, lines: string[], start: number, { length }: string[]): string[] => [
    ...lines.slice(start - 1, start - 1 + Math.min(length, AROUND)).map((line) => mark + line.slice(0, 300)),
    ...(length > AROUND ? [`${mark}(${length - AROUND} more lines)`] : []),
  ];
  return shown
    .flatMap(({ oldStart, newStart, removed, added }) => [
      `@@ ${file.path}, line ${newStart}`,
      ...marked('-', before, oldStart, removed),
      ...marked('+', after, newStart, added),
    ])
    .join('\n');
}
