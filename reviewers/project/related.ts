import { basename, dirname, extname, parse } from 'node:path/posix';
import type { CodeReader } from '../../change/code.ts';
import { isTestPath, nearness } from '../../change/file-names.ts';
import { changedLines } from '../../change/hunks.ts';
import {
  fileRows,
  maxPieceTokens,
  mechanicalRows,
  type Piece,
  type Row,
  renderRows,
  sizeOf,
  tokensOf,
} from '../../change/pieces.ts';
import { definitionOf } from '../../change/ranking.ts';
import { block, paragraphs } from '../../change/render.ts';
import { altersFunction } from '../../change/since.ts';
import { grammarOf, outline } from '../../change/syntax.ts';
import type { SearchResult } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import type { Work } from './work.ts';

type Hit = SearchResult['matches'][number];

/** A name, and the changed file in which it came up. */
type Names = Map<string, string>;

interface Excerpt {
  path: string;
  rows: Row[];
}

/** Languages whose files call each other. */
const FAMILIES = ['.c .h .cc .cpp .cxx .hh .hpp .m', '.js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte'].map((list) =>
  list.split(' '),
);
const MAX_TOKENS = 2500;
const MAX_NAMES = 40;
const MAX_HITS = 300;
const CALLERS = { each: 2, before: 3, after: 5 };
/** A name with more definitions than this cannot be told from its namesakes. */
const MAX_NAMESAKES = 3;
const COMMENT = /^\s*(\/\/|\/?\*|#)/;
const DEFINITION_LINES = 25;
/** A plain word, such as `get` or `Close`, has too many namesakes to be followed by text alone. */
const COMPOUND = /[a-z\d][A-Z]|[a-zA-Z\d]_[a-zA-Z]|[A-Z]{2}[a-z]/;

/**
 * Unchanged production code that the change depends on: callers of the functions that it alters or removes, and the
 * definitions of those that it begins to call. It is held to a share of the diff's size, since bulk dulls a review.
 */
export async function relatedCode(
  { task, options, source, models, spare = Infinity }: Work,
  all: Piece[],
): Promise<string> {
  const pieces = all.filter(({ file }) => !isTestPath(file.path) && grammarOf(file.path));
  if (options.context === 'diff' || options.effort === 'low' || !task.snapshot.hasFiles) return '';
  const mechanical = mechanicalRows(pieces);
  const edited = pieces.map((piece) => ({ ...piece, rows: piece.rows.filter((row) => !mechanical.has(row)) }));
  const shown = new Map(all.map(({ file, rows }) => [file.path, new Set(rows.map(({ at }) => at))]));
  const isNew = ({ path, line }: Pick<Hit, 'path' | 'line'>): boolean => !shown.get(path)?.has(line);
  const lists = await Promise.all([callers(source, pieces, isNew), definitions(source, edited, isNew)]);

  let room = Math.min(300 + sizeOf(pieces) / 4, MAX_TOKENS, maxPieceTokens(models.reviewer) / 4, spare / 2);
  const chosen: Excerpt[] = [];
  for (const { path, rows: whole } of inTurns(lists)) {
    const rows = whole.filter(({ line }) => isNew({ path, line }));
    if (rows.length === 0 || tokensOf(rows) > room) continue;
    room -= tokensOf(rows);
    chosen.push({ path, rows });
    shown.set(path, new Set([...(shown.get(path) ?? []), ...rows.map(({ at }) => at)]));
  }
  const files = [...groupBy(chosen, ({ path }) => path)].map(([path, excerpts]) => {
    const rows = excerpts.flatMap((excerpt) => excerpt.rows).sort((a, b) => a.at - b.at);
    return `== ${JSON.stringify(path)}\n${renderRows(rows)}`;
  });
  return block('some_callers_and_definitions', paragraphs(...files));
}

/** The first of every list, then the second of every list, and so on. */
function inTurns<T>(lists: T[][]): T[] {
  return lists
    .flatMap((list) => list.map((item, turn) => ({ item, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ item }) => item);
}

async function callers(source: CodeReader, pieces: Piece[], isNew: (hit: Hit) => boolean): Promise<Excerpt[]> {
  const names = new Map(inTurns(await Promise.all(pieces.map((piece) => alteredFunctions(source, piece)))));
  const uses = await hitsByName(source, names, (name) => `\\b${name}\\(|<${name}\\b`);
  const lists = [...uses].map(async ([name, hits]) => {
    const definition = new RegExp(definitionOf(name));
    const calls = hits.filter(({ text }) => !definition.test(text));
    if (hits.length - calls.length > MAX_NAMESAKES) return [];
    const excerpts: Excerpt[] = [];
    for (const { path, line } of calls.filter((hit) => isNew(hit) && !COMMENT.test(hit.text))) {
      if (excerpts.length === CALLERS.each) break;
      if (!(await canReach(source, path, names.get(name) as string))) continue;
      excerpts.push(await excerpt(source, path, line - CALLERS.before, line + CALLERS.after));
    }
    return excerpts;
  });
  return inTurns(await Promise.all(lists));
}

/** The functions in which the change touches what a caller sees: the signature, or a line that returns or throws. */
async function alteredFunctions(source: CodeReader, { file, rows }: Piece): Promise<[string, string][]> {
  const before = file.change === 'added' ? undefined : await source.read(file.path, 'left');
  if (!before) return [];
  const [first, last] = [rows[0]?.at ?? 0, rows.at(-1)?.at ?? 0];
  const changes = changedLines(file).filter(({ newLine }) => newLine >= first && newLine <= last);
  const functions = (await outline(file.path, before)).filter(({ kind }) => kind === 'function');
  return functions.filter((one) => altersFunction(one, changes)).map(({ name }) => [name, file.path]);
}

async function definitions(source: CodeReader, pieces: Piece[], isNew: (hit: Hit) => boolean): Promise<Excerpt[]> {
  const calledIn = ({ file, rows }: Piece): [string, string][] => {
    const calls = (mark: string): string[] =>
      rows.flatMap((row) => (row.mark === mark && row.text.match(/\b\w+(?=\()/g)) || []);
    const already = new Set(calls('-'));
    return calls('+').flatMap((name) => (already.has(name) ? [] : [[name, file.path]]));
  };
  const names = new Map(inTurns(pieces.map(calledIn)));
  const found = await hitsByName(source, names, definitionOf);
  // A name that the change defines is shown already.
  const plain = [...found].filter(([, hits]) => hits.length > 0 && hits.length <= MAX_NAMESAKES && hits.every(isNew));
  const excerpts = plain.map(async ([name, [hit]]) => {
    const { path, line } = hit as Hit;
    if (!(await canReach(source, names.get(name) as string, path))) return [];
    const definition = (await outline(path, (await source.read(path, 'right')) ?? '')).find(
      (defined) => defined.name === name && defined.startLine <= line && line <= defined.endLine,
    );
    return excerpt(source, path, line, Math.min(definition?.endLine ?? line, line + DEFINITION_LINES - 1));
  });
  return (await Promise.all(excerpts)).flat();
}

/**
 * Whether code in one file could mean a function of another, and not its namesake: they share a folder or C's one
 * namespace, or it names the other file, or that file's folder where folders are the modules.
 */
export async function canReach(source: CodeReader, from: string, to: string): Promise<boolean> {
  const { dir, name, ext } = parse(to);
  if (dirname(from) === (dir || '.') || FAMILIES[0]?.includes(ext)) return true;
  const module = ext === '.go' || /^(index|mod|lib|__init__)$/.test(name) ? basename(dir) : name;
  return ((await source.read(from, 'right')) ?? '').includes(module);
}

/** One search for all names, in files of the same languages. Each name's production hits come nearest first. */
async function hitsByName(
  source: CodeReader,
  given: Names,
  patternOf: (name: string) => string,
): Promise<Map<string, Hit[]>> {
  const names = [...given].filter(([name]) => /^\w+$/.test(name) && COMPOUND.test(name)).slice(0, MAX_NAMES);
  if (names.length === 0) return new Map();
  const text = patternOf(`(?:${names.map(([name]) => name).join('|')})`);
  const patterns = [...new Set(names.flatMap(([, path]) => globsFor(path)))];
  // A search that takes too long leaves the model to look these up itself.
  const { matches } = await source
    .search({ text, patterns, caseSensitive: true, regexp: true, limit: MAX_HITS })
    .catch(() => ({ matches: [] }));
  const hits = matches.filter(({ path, text }) => !isTestPath(path) && text.length < 300);
  return new Map(
    names.map(([name, from]) => {
      const pattern = new RegExp(patternOf(name));
      const closeness = ({ path }: Hit): number => nearness(path, from) + Number(path === from);
      return [name, hits.filter(({ text }) => pattern.test(text)).sort((a, b) => closeness(b) - closeness(a))];
    }),
  );
}

function globsFor(path: string): string[] {
  const family = FAMILIES.find((list) => list.includes(extname(path)));
  return (family ?? [extname(path)]).map((extension) => `*${extension}`);
}

async function excerpt(source: CodeReader, path: string, first: number, last: number): Promise<Excerpt> {
  return { path, rows: fileRows((await source.read(path, 'right')) ?? '').slice(Math.max(first - 1, 0), last) };
}
