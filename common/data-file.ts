import type { CST, Document, ErrorCode, Tags } from 'yaml';
import { Composer, isAlias, isCollection, isNode, isPair, isScalar, Lexer, Parser } from 'yaml';
import * as z from 'zod';
import { UsageError } from './errors.ts';
import { decodeText, readLimited } from './files.ts';
import { formatBytes, LIMITS, nestsTooDeep } from './limits.ts';
import { plural } from './text.ts';

/** What pasting from a page or a chat leaves behind. The parser's words for these mislead. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, 'remove the Markdown fence around it'],
  [/^ *\u00a0|[:-]\u00a0/m, 'replace its no-break spaces with ordinary ones'],
];

/** Names each key that is wrong and never its value, which may be a secret. */
export function describeIssues(error: z.ZodError): string {
  const problems = error.issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => `unknown key "${[...issue.path, key].join('.')}"`)
      : [[issue.path.join('.'), issue.message].filter(Boolean).join(': ')],
  );
  return problems.slice(0, 10).join('; ') + (problems.length > 10 ? `; and ${problems.length - 10} more` : '');
}

/** Checks data from the user against a schema. A mismatch is a `UsageError` that starts with `name`. */
export function validate<T>(schema: z.ZodType<T>, data: unknown, name: string): T {
  const result = schema.safeParse(data);
  if (!result.success) throw new UsageError(`${name}: ${describeIssues(result.error)}`);
  return result.data;
}

type Overrides<Shape> = {
  [Key in keyof Shape]: z.ZodOptional<z.ZodType<NonNullable<z.output<Shape[Key]>>>>;
};

/** Every key optional and without its default, which would hide the value that it should inherit. */
export function overrides<Shape extends Record<string, z.ZodType>>(shape: Shape): Overrides<Shape> {
  const entries = Object.entries(shape).map(([key, schema]) => {
    const bare = schema instanceof z.ZodDefault ? (schema.unwrap() as z.ZodType) : schema;
    return [key, bare.optional().describe(schema.description ?? key)];
  });
  return Object.fromEntries(entries);
}

/** Parses a JSON or YAML file that the user wrote. An empty one is an empty mapping. */
export function parseData<T>(schema: z.ZodType<T>, bytes: Uint8Array, name: string): T {
  if (bytes.length > LIMITS.configBytes) {
    throw new UsageError(`${name} is larger than the limit of ${formatBytes(LIMITS.configBytes)}`);
  }
  // YAML counts a lone CR as a line end, but the parser does not.
  const text = decodeText(bytes, name).replace(/\r(?!\n)/g, '\n');
  checkShape(text, name);
  // The parser's own message can quote the file, and so a key. Its code cannot.
  const refuse: Refuse = (offset, code) => {
    const lines = text.slice(0, offset).split('\n');
    const place = `line ${lines.length}, column ${(lines.at(-1) as string).length + 1}`;
    const cause = PASTED.find(([sign]) => sign.test(text))?.[1] ?? code.toLowerCase().replaceAll('_', ' ');
    return new UsageError(`${name}, ${place}: not valid JSON or YAML (${cause})`);
  };
  let data: unknown;
  try {
    const document = compose(text, refuse);
    expandAliases(document, refuse, name);
    data = document.toJS() ?? {};
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw error instanceof RangeError ? tooDeep(name) : new UsageError(`${name}: << must merge a mapping.`);
  }
  if (nestsTooDeep(data)) throw tooDeep(name);
  return validate(schema, data, name);
}

type Refuse = (offset: number, code: ErrorCode) => UsageError;

/** The library compares each key of a mapping, or of an `!!omap`, with every other, which takes a minute for a large one. */
export const YAML_OPTIONS = {
  merge: true,
  logLevel: 'error',
  uniqueKeys: false,
  resolveKnownTags: false,
  customTags: (tags: Tags) => tags.filter((tag) => typeof tag === 'string' || !tag.tag.endsWith(':omap')),
} as const;

/** `parseDocument`, but it stops at the first fault: to collect one for each token would exhaust the heap. */
function compose(text: string, refuse: Refuse): Document.Parsed {
  let first: UsageError | undefined;
  const composer = new Composer(YAML_OPTIONS);
  Object.assign(composer, {
    onError(source: number | number[] | { offset: number }, code: ErrorCode): never {
      // The composer catches what is thrown here, and reports that as a fault of its own.
      first ??= refuse(
        typeof source === 'number' ? source : 'offset' in source ? source.offset : (source[0] ?? 0),
        code,
      );
      throw first;
    },
  });
  function* tokens(): Generator<CST.Token> {
    let documents = 0;
    for (const token of new Parser().parse(text)) {
      if (token.type === 'error') throw refuse(token.offset, 'UNEXPECTED_TOKEN');
      if (token.type === 'document' && ++documents > 1) throw refuse(token.offset, 'MULTIPLE_DOCS');
      yield token;
    }
  }
  const [document] = [...composer.compose(tokens(), true, text.length)] as [Document.Parsed];
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) throw refuse(problem.pos[0], problem.code);
  return document;
}

/** Puts each alias's value in its place, and refuses a key that stands twice. The library searches anew for each. */
function expandAliases(document: Document, refuse: Refuse, name: string): void {
  // A value's size is its number of nodes, and infinite while it is being read, so that it cannot hold itself.
  const anchors = new Map<string, { node: unknown; size: number }>();
  let nodes = 0;
  function expand(node: unknown): unknown {
    if (isAlias(node)) {
      const anchor = anchors.get(node.source);
      nodes += anchor?.size ?? Infinity;
      if (nodes <= LIMITS.configTokens) return anchor?.node;
      throw new UsageError(
        `${name}: a YAML alias is unknown or used too often. Put quotes around text that starts with *.`,
      );
    }
    if (!isNode(node)) return node;
    const [before, own, keys] = [nodes++, { node, size: Infinity }, new Set<unknown>()];
    if (node.anchor) anchors.set(node.anchor, own);
    if (isCollection(node)) {
      node.items = node.items.map((item) => {
        if (!isPair(item)) return expand(item);
        const offset = isNode(item.key) ? item.key.range?.[0] : undefined;
        item.key = expand(item.key);
        if (isScalar(item.key) && keys.size === keys.add(item.key.value).size)
          throw refuse(offset ?? 0, 'DUPLICATE_KEY');
        item.value = expand(item.value);
        return item;
      });
    }
    own.size = nodes - before;
    return node;
  }
  expand(document.contents);
}

/** The parser builds its whole tree before it complains, at several hundred bytes a token. */
function checkShape(text: string, name: string): void {
  let [tokens, depth] = [0, 0];
  for (const token of new Lexer().lex(text)) {
    if (token === ']' || token === '}') depth--;
    else if ((token === '[' || token === '{') && ++depth > LIMITS.nesting) throw tooDeep(name);
    if (++tokens > LIMITS.configTokens) {
      throw new UsageError(`${name} holds more than the limit of ${plural(LIMITS.configTokens, 'YAML token')}`);
    }
  }
}

function tooDeep(name: string): UsageError {
  return new UsageError(`${name} nests deeper than the limit of ${LIMITS.nesting} levels`);
}

export async function readData<T>(schema: z.ZodType<T>, path: string): Promise<T> {
  return parseData(schema, await readLimited(path, LIMITS.configBytes), path);
}
