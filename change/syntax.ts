import { extname } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import type { Node, Parser } from 'web-tree-sitter';
import { digest } from '../common/identity.ts';
import { packagePath } from '../common/package.ts';

/** A grammar in dist/grammars, with the types of the nodes that define something. */
export interface Grammar {
  name: string;
  functions: string[];
  types: string[];
}

const c = { functions: ['function_definition'], types: ['struct_specifier', 'union_specifier', 'enum_specifier'] };

const script = {
  functions: [
    'function_declaration',
    'generator_function_declaration',
    'method_definition',
    'function_expression',
    'generator_function',
    'arrow_function',
  ],
  types: [
    'class',
    'class_declaration',
    'abstract_class_declaration',
    'interface_declaration',
    'enum_declaration',
    'type_alias_declaration',
  ],
};

const classes = ['class_declaration', 'interface_declaration', 'enum_declaration'];

const GRAMMARS: (Grammar & { extensions: string })[] = [
  { name: 'c', extensions: 'c', ...c },
  // A .h file may be C or C++, and the C++ grammar reads both.
  {
    name: 'cpp',
    extensions: 'cc cpp cxx c++ h hh hpp hxx h++ inl ipp tpp cu cuh',
    functions: c.functions,
    types: [...c.types, 'class_specifier'],
  },
  {
    name: 'c_sharp',
    extensions: 'cs',
    functions: [
      'method_declaration',
      'constructor_declaration',
      'destructor_declaration',
      'operator_declaration',
      'conversion_operator_declaration',
      'property_declaration',
      'indexer_declaration',
      'local_function_statement',
    ],
    types: [...classes, 'struct_declaration', 'record_declaration', 'delegate_declaration'],
  },
  {
    name: 'go',
    extensions: 'go',
    functions: ['function_declaration', 'method_declaration'],
    types: ['type_spec', 'type_alias'],
  },
  {
    name: 'java',
    extensions: 'java',
    functions: ['method_declaration', 'constructor_declaration', 'compact_constructor_declaration'],
    types: [...classes, 'record_declaration', 'annotation_type_declaration'],
  },
  { name: 'javascript', extensions: 'js jsx mjs cjs', ...script },
  { name: 'typescript', extensions: 'ts mts cts', ...script },
  { name: 'tsx', extensions: 'tsx', ...script },
  {
    name: 'php',
    extensions: 'php phtml',
    functions: ['function_definition', 'method_declaration'],
    types: [...classes, 'trait_declaration'],
  },
  { name: 'python', extensions: 'py pyi', functions: ['function_definition'], types: ['class_definition'] },
  {
    name: 'rust',
    extensions: 'rs',
    functions: ['function_item', 'function_signature_item', 'macro_definition'],
    types: ['struct_item', 'enum_item', 'union_item', 'trait_item', 'impl_item', 'type_item'],
  },
];

export function grammarOf(path: string): Grammar | undefined {
  const extension = extname(path).slice(1).toLowerCase();
  return GRAMMARS.find((grammar) => grammar.extensions.split(' ').includes(extension));
}

const MAX_CHARACTERS = 1_000_000;
/** Real code takes under 10 progress reports for 1,000 characters. Counting them gives every machine the same limit. */
const REPORTS_PER_CHARACTER = 0.05;
/** Error recovery can do much work between two reports, so time has a limit too. */
const MAX_PARSE_MS = 5000;

let library: Promise<typeof import('web-tree-sitter')> | undefined;
const parsers = new Map<string, Promise<Parser>>();

async function loadLibrary(): Promise<typeof import('web-tree-sitter')> {
  // A changed flag voids Node's cache of its own compiled code, so what the model clients need is loaded first.
  void Headers;
  // V8 optimises a grammar's huge lexer in the background almost at once, and the process cannot exit until that
  // has ended, some tenths of a second later. Unoptimised code parses at half the speed, a few ms a file.
  setFlagsFromString('--liftoff-only');
  const loaded = await import('web-tree-sitter');
  await loaded.Parser.init();
  return loaded;
}

async function loadParser(grammar: string): Promise<Parser> {
  library ??= loadLibrary();
  const { Language, Parser } = await library;
  return new Parser().setLanguage(await Language.load(packagePath('dist', 'grammars', `tree-sitter-${grammar}.wasm`)));
}

/** Calls `read` on the syntax tree, which is freed afterwards. Undefined for text too large or too tangled to parse. */
export async function withTree<T>(grammar: string, text: string, read: (root: Node) => T): Promise<T | undefined> {
  if (text.length > MAX_CHARACTERS) return undefined;
  const loading = parsers.get(grammar) ?? loadParser(grammar);
  parsers.set(grammar, loading);
  const parser = await loading;

  const deadline = performance.now() + MAX_PARSE_MS;
  let reports = 100 + text.length * REPORTS_PER_CHARACTER;
  const tree = parser.parse(text, null, { progressCallback: () => --reports < 0 || performance.now() > deadline });
  if (!tree) {
    // A cancelled parser would otherwise go on with this text at its next call.
    parser.reset();
    return undefined;
  }
  try {
    return read(tree.rootNode);
  } finally {
    tree.delete();
  }
}

export interface Definition {
  /** Without its scope: `size` for `List::size`. Empty for a function that has none, such as a callback. */
  name: string;
  kind: 'function' | 'type';
  /** From 1, both included. Decorators and template headers count; comments above do not. */
  startLine: number;
  endLine: number;
}

/** Finding a node's parent takes time in proportion to its depth, so the work grows with the square of this. */
const MAX_NESTING = 50;
const HEADERS = ['decorated_definition', 'template_declaration', 'export_statement'];
/** Where a node that has no name of its own is given one, and the field that holds it. */
const BINDINGS = new Map([
  ['variable_declarator', 'name'],
  ['public_field_definition', 'name'],
  ['field_definition', 'property'],
  ['pair', 'key'],
  ['assignment_expression', 'left'],
  ['type_definition', 'declarator'],
]);

/** The latest outlines, oldest first. The parts of a large change ask for the same much-used files again and again. */
const outlines = new Map<string, readonly Definition[]>();
const MAX_OUTLINES = 500;

/** A file's functions and types in source order, nested ones too. Empty for other languages and unparsable text. */
export async function outline(path: string, text: string): Promise<readonly Definition[]> {
  const grammar = grammarOf(path);
  if (!grammar) return [];
  const key = digest([grammar.name, text], 32);
  const definitions = outlines.get(key) ?? (await withTree(grammar.name, text, (root) => definitionsIn(root, grammar)));
  outlines.delete(key);
  if (definitions) outlines.set(key, definitions);
  if (outlines.size > MAX_OUTLINES) outlines.delete(outlines.keys().next().value as string);
  return definitions ?? [];
}

/** A walk by node type, because compiling even one query costs more than parsing a typical file. */
function definitionsIn(root: Node, grammar: Grammar): Definition[] {
  let enclosingEnds: number[] = [];
  return root.descendantsOfType([...grammar.functions, ...grammar.types]).flatMap((node): Definition[] => {
    // `class` is also a keyword's type, and `struct point` without a body only mentions the type.
    if (!node.isNamed || (node.type.endsWith('_specifier') && !node.childForFieldName('body'))) return [];
    enclosingEnds = enclosingEnds.filter((end) => end > node.startIndex);
    if (enclosingEnds.length >= MAX_NESTING) return [];
    enclosingEnds.push(node.endIndex);

    const { parent } = node;
    const name = nameOf(node, parent);
    const startLine = (parent && HEADERS.includes(parent.type) ? parent : node).startPosition.row + 1;
    const endLine = node.endPosition.row + Number(node.endPosition.column > 0);
    if (!name && startLine === endLine) return [];
    return [{ name, kind: grammar.functions.includes(node.type) ? 'function' : 'type', startLine, endLine }];
  });
}

function nameOf(node: Node, parent: Node | null): string {
  const binding = BINDINGS.get(parent?.type ?? '');
  let name =
    fieldOf(node, node.type === 'impl_item' ? ['type'] : ['name', 'declarator']) ??
    (binding && parent?.childForFieldName(binding));
  // Pointers, parameter lists, scopes and type arguments wrap the bare name.
  while (name) {
    const inner: Node | null | undefined = /^(reference|parenthesized)_declarator$/.test(name.type)
      ? name.lastNamedChild
      : fieldOf(name, ['declarator', 'name', 'property', 'type']);
    if (!inner) return name.text;
    name = inner;
  }
  return '';
}

function fieldOf(node: Node, fields: string[]): Node | undefined {
  return fields.map((field) => node.childForFieldName(field)).find((child) => child !== null);
}
