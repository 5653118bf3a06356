import type { Node } from 'web-tree-sitter';
import { type Document, isScalar, parseAllDocuments, visit } from 'yaml';
import { decodeSource } from '../../change/masked.ts';
import { grammarOf, withTree } from '../../change/syntax.ts';
import { YAML_OPTIONS } from '../../common/data-file.ts';
import type { Replacement } from './patch.ts';

// What Python refuses and tree-sitter's grammar lets pass.

const STRING_OR_COMMENT = /("""|''')(?:\\[\s\S]|[^\\])*?\1|(["'])(?:\\[\s\S]|[^\\\n])*?\2|#.*/g;
/** A line may end with the dot of a number or an ellipsis, or the star of an import. */
const UNFINISHED = /(?:[-+/%&|^~<>=@]|(?<!\bimport\s*)\*|\b(?:and|or|not|in|is|if|else))$/;

/** Each statement or header on one line, without comments and the contents of strings. */
function logicalLines(text: string): string[] {
  let depth = 0;
  return text
    .replace(/\r\n/g, '\n')
    .replace(STRING_OR_COMMENT, (found) => (found.startsWith('#') ? '' : '""'))
    .replace(/\\\n|[([{}\])\n]/g, (token) => {
      if (token.endsWith('\n')) return depth > 0 || token !== '\n' ? ' ' : token;
      depth = Math.max(0, depth + ('([{'.includes(token) ? 1 : -1));
      return token;
    })
    .split('\n')
    .map((line) => line.trimEnd())
    .filter(Boolean);
}

/** Lines that break off, or whose indentation fits no block. */
function layoutErrors(text: string): number {
  const levels = [''];
  let [errors, opened] = [0, false];
  for (const line of logicalLines(text)) {
    const indent = /^[ \t]*/.exec(line)?.[0] ?? '';
    const current = levels.at(-1) as string;
    const deeper = indent !== current && indent.startsWith(current);
    if (deeper !== opened || !(deeper || levels.includes(indent)) || UNFINISHED.test(line)) errors++;
    if (deeper) levels.push(indent);
    else levels.length = levels.indexOf(indent) + 1 || levels.length;
    opened = line.endsWith(':');
  }
  return errors + Number(opened);
}

const SCOPES = ['function_definition', 'lambda', 'class_definition'];
const LOOPS = ['for_statement', 'while_statement'];

function isIn(node: Node, wanted: string[]): boolean {
  let around = node.parent;
  while (around && !wanted.includes(around.type) && !SCOPES.includes(around.type)) around = around.parent;
  return around !== null && wanted.includes(around.type);
}

const inFunction = (node: Node): boolean => isIn(node, ['function_definition', 'lambda']);
const inLoop = (node: Node): boolean => isIn(node, LOOPS);

const IS_VALID: Record<string, (node: Node) => boolean> = {
  return_statement: inFunction,
  yield: inFunction,
  break_statement: inLoop,
  continue_statement: inLoop,
  try_statement: (node) => node.children.some((child) => /^(except|finally)/.test(child?.type ?? '')),
};

function pythonErrors(root: Node, text: string): number {
  const misplaced = root
    .descendantsOfType(Object.keys(IS_VALID))
    .filter((node) => node && !IS_VALID[node.type]?.(node));
  return layoutErrors(text) + misplaced.length;
}

/** Why a file must not get these replacements together, if it must not. */
type SyntaxCheck = (replacements: Replacement[]) => Promise<string | undefined>;

function errorsIn(root: Node): number {
  let errors = 0;
  const pending = [root];
  for (let node = pending.pop(); node; node = pending.pop()) {
    const broken = node.children.filter((child): child is Node => child?.hasError ?? false);
    // A missing token that the grammar hides has no node of its own.
    if (node.isError || (node.hasError && broken.length === 0)) errors++;
    pending.push(...broken);
  }
  return errors;
}

/** One error can swallow the next, so in a file that has some, the brackets are counted too. */
function unpaired(root: Node, text: string): number[] {
  const count = (bracket: string): number => text.split(bracket).length;
  return ['()', '[]', '{}'].map(([open = '', close = '']) =>
    root.hasError ? Math.abs(count(open) - count(close)) : 0,
  );
}

/** How many faults of each kind a text has. Undefined if it cannot be checked. */
type Faults = (text: string) => Promise<number[] | undefined>;

function fails(parse: () => unknown): number {
  try {
    parse();
    return 0;
  } catch {
    return 1;
  }
}

/** The second count is for the settings files that allow comments and trailing commas. */
const jsonFaults: Faults = async (text) => {
  const plain = text
    .replace(/("(?:[^"\\\n]|\\.)*")|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, '$1 ')
    .replace(/("(?:[^"\\\n]|\\.)*")|,(?=\s*[}\]])/g, '$1');
  return [text, plain].map((version) => fails(() => JSON.parse(version)));
};

/** The parser takes several hundred bytes for each token. */
const LONGEST_YAML = 500_000;

function repeatsKey(document: Document): boolean {
  let repeats = false;
  visit(document, {
    Map(_, { items }) {
      const keys = items.map(({ key }) => (isScalar(key) ? key.value : key));
      repeats ||= new Set(keys).size < keys.length;
    },
  });
  return repeats;
}

/** A template is no YAML until it is filled in, so only whether a file has faults counts, and not how many. */
const yamlFaults: Faults = async (text) => {
  if (text.length > LONGEST_YAML) return undefined;
  const documents = [...parseAllDocuments(text, { ...YAML_OPTIONS, logLevel: 'error', prettyErrors: false })];
  return [
    Number(documents.some(({ errors }) => errors.length > 0)),
    Number(documents.some(repeatsKey)),
    // An alias without its anchor shows only here.
    fails(() => documents.map((document) => document.toJS())),
  ];
};

function faultsFor(path: string): Faults | undefined {
  if (/\.jsonc?$/i.test(path)) return jsonFaults;
  if (/\.ya?ml$/i.test(path)) return yamlFaults;
  const grammar = grammarOf(path)?.name;
  if (!grammar) return undefined;
  return (text) =>
    withTree(grammar, text, (root) => [
      errorsIn(root),
      grammar === 'python' ? pythonErrors(root, text) : 0,
      ...unpaired(root, text),
    ]);
}

/** A grammar does not know every macro or new construct, so the errors that a file has already do not count. */
export function syntaxCheck(path: string, raw: string[]): SyntaxCheck {
  const faultsIn = faultsFor(path);
  if (!faultsIn) return async () => undefined;
  const faultsWith = (replacements: Replacement[]): Promise<number[] | undefined> => {
    const parts = [...raw];
    for (const { start, end, lines } of replacements) parts.fill('', start, end)[start - 1] = lines.join('');
    return faultsIn(decodeSource(Buffer.from(parts.join(''), 'latin1')));
  };
  let original: Promise<number[] | undefined> | undefined;
  return async (replacements) => {
    original ??= faultsWith([]);
    const before = await original;
    const after = before && (await faultsWith(replacements));
    if (!before || !after) return 'the file is too large or too tangled to check its syntax';
    return after.some((count, kind) => count > (before[kind] ?? 0)) ? 'it adds a syntax error' : undefined;
  };
}
