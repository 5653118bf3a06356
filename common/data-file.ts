import { Lexer, LineCounter, parseDocument } from 'yaml';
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
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    logLevel: 'error',
  });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    // The parser's own message can quote the file, and so a key. Its code cannot.
    const { line, col } = lineCounter.linePos(problem.pos[0]);
    const cause = PASTED.find(([sign]) => sign.test(text))?.[1] ?? problem.code.toLowerCase().replaceAll('_', ' ');
    throw new UsageError(`${name}, line ${line}, column ${col}: not valid JSON or YAML (${cause})`);
  }
  let data: unknown;
  try {
    data = document.toJS() ?? {};
  } catch {
    throw new UsageError(
      `${name}: a YAML alias is unknown or used too often. Put quotes around text that starts with *.`,
    );
  }
  if (nestsTooDeep(data)) throw tooDeep(name);
  return validate(schema, data, name);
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
