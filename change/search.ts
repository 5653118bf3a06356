import { randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import PQueue from 'p-queue';
import { messageOf } from '../common/errors.ts';
import { scope } from '../common/signals.ts';
import { linesOf } from '../common/text.ts';
import { matcher } from './file-names.ts';
import { mapAhead } from './git/objects.ts';
import { fieldsOf } from './git/paths.ts';
import { git } from './git/run.ts';
import type { Store } from './git/store.ts';
import { MASK } from './secrets.ts';
import type { SearchQuery, SearchResult, Snapshot } from './task.ts';

/** A tree in a store, and the masked view of it. */
export interface Searched extends Pick<Snapshot, 'list' | 'read'> {
  store: Store;
  tree: string;
}

type Line = SearchResult['matches'][number];

const DEADLINE = { seconds: 15, name: 'use a simpler pattern or fewer files' };
const GLOB_MS = 2000;
const BATCH_LINES = 20_000;

/** More searches than cores would use up each other's deadline, which starts with a search's turn. */
const turns = new PQueue({ concurrency: Math.max(2, availableParallelism()) });

/** A glob becomes a regular expression, and only a script's timeout can stop one of those. */
function filterPaths(paths: string[], globs: string[]): string[] {
  try {
    return runInNewContext('run()', { run: () => paths.filter(matcher(globs)) }, { timeout: GLOB_MS });
  } catch (error) {
    throw new Error(`the file patterns are invalid or take too long; use simpler ones (${messageOf(error)})`);
  }
}

function ignoresCase({ text, caseSensitive }: SearchQuery): boolean {
  return !caseSensitive || text.startsWith('(?i)');
}

async function candidates(
  { store, tree, list }: Searched,
  query: SearchQuery,
  needles: string[],
  signal: AbortSignal,
): Promise<string[]> {
  const globs = query.patterns.filter(Boolean);
  const wanted = globs.length > 0 ? filterPaths(await list(), globs) : undefined;
  if (needles.length === 0 || wanted?.length === 0) return wanted ?? list();
  const [paths, holding] = await Promise.all([
    wanted ?? list(),
    filesHolding(store, tree, { needles, wanted, anyCase: ignoresCase(query) }, signal),
  ]);
  return paths.filter((path) => holding.has(path));
}

/** The masked lines that could match. There is always one batch, so that an invalid pattern is always noticed. */
async function* batches(searched: Searched, query: SearchQuery, signal: AbortSignal): AsyncGenerator<Line[]> {
  const needles = [...new Set(needlesOf(query))];
  const paths = await candidates(searched, query, needles, signal);
  const escaped = needles.map((needle) => needle.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'));
  const hasNeedle = new RegExp(escaped.join('|'), ignoresCase(query) ? 'iu' : '');
  // A binary, oversized or missing file has no lines.
  const read = async (path: string): Promise<[string, string]> => [
    path,
    (await searched.read(path).catch(() => '')) ?? '',
  ];
  let batch: Line[] = [];
  let seen = 0;
  for await (const [path, content] of mapAhead(paths, read)) {
    signal.throwIfAborted();
    const lines = linesOf(content);
    for (const [index, text] of lines.entries()) if (hasNeedle.test(text)) batch.push({ path, line: index + 1, text });
    seen += lines.length;
    if (seen >= BATCH_LINES && batch.length > query.limit) {
      yield batch;
      [batch, seen] = [[], 0];
    }
  }
  yield batch;
}

/**
 * One `git grep` for plain text finds the files worth reading, and the query then runs on their masked lines. So the
 * result is that of searching a masked copy of the whole tree, and says nothing of a secret.
 */
export function search(searched: Searched, query: SearchQuery, signal: AbortSignal): Promise<SearchResult> {
  return turns.add(() => searchNow(searched, query, signal), { signal });
}

async function searchNow(searched: Searched, given: SearchQuery, parent: AbortSignal): Promise<SearchResult> {
  parent.throwIfAborted();
  const query = { ...given, text: given.text.replace(/^[\r\n]+|[\r\n]+$/g, '') };
  if (!query.text || /[\n\0]/.test(query.text)) throw new Error('the search text must be one line, and not empty');
  const { signal, close } = scope(parent, DEADLINE);
  const matches: Line[] = [];
  try {
    for await (const batch of batches(searched, query, signal)) {
      const texts = batch.map(({ text }) => text);
      const found = await matchingLines(searched.store, texts, query, signal);
      matches.push(...found.slice(0, query.limit + 1).map((index) => batch[index] as Line));
      if (matches.length > query.limit) break;
    }
    return { matches: matches.slice(0, query.limit), truncated: matches.length > query.limit };
  } catch (error) {
    parent.throwIfAborted();
    // The deadline's own error is a `LimitError`, which would end the review instead of going back to the model.
    throw signal.aborted ? new Error(`the search took too long; ${DEADLINE.name}`) : error;
  } finally {
    close();
  }
}

/** Up to this many files are named to git, which then reads no others. */
const MAX_NAMED = 200;

function grep(store: Store, args: string[], patterns: string[], signal: AbortSignal): Promise<Buffer> {
  return git({ ...store, signal }, ['grep', '-f', '-', ...args], {
    input: `${patterns.join('\n')}\n`,
    expected: [0, 1],
  });
}

/** The text files of a tree that hold one of the needles. It may leave out those not in `wanted`. */
async function filesHolding(
  store: Store,
  tree: string,
  { needles, wanted = [], anyCase }: { needles: string[]; wanted?: string[]; anyCase: boolean },
  signal: AbortSignal,
): Promise<Set<string>> {
  const named = wanted.length <= MAX_NAMED && wanted.every((path) => /^[ -~]+$/.test(path)) ? wanted : [];
  const flags = ['-z', '-l', '-I', '-F', ...(anyCase ? ['-i'] : [])];
  const output = await grep(store, [...flags, tree, '--', ...named], needles, signal);
  return new Set(fieldsOf(output).map((field) => field.slice(tree.length + 1)));
}

/** The positions of the lines that match. A regular expression runs in git, which knows Perl's and can be killed. */
async function matchingLines(
  store: Store,
  lines: string[],
  { text, regexp, caseSensitive }: SearchQuery,
  signal: AbortSignal,
): Promise<number[]> {
  if (!regexp) {
    const fold = (line: string): string => (caseSensitive ? line : line.toLowerCase());
    const wanted = fold(text);
    return [...lines.keys()].filter((index) => fold(lines[index] as string).includes(wanted));
  }
  const file = randomUUID();
  await writeFile(join(store.cwd, file), lines.length > 0 ? `${lines.join('\n')}\n` : '');
  try {
    const flags = ['--no-index', '-h', '-n', '--text', '-P', ...(caseSensitive ? [] : ['-i'])];
    const output = await grep(store, [...flags, '--', file], [text], signal);
    const positions = output.toString('latin1').match(/(?<![^\n])\d+/g) ?? [];
    return positions.map((number) => Number(number) - 1).filter((index) => index < lines.length);
  } catch (error) {
    signal.throwIfAborted();
    throw new Error(`the pattern is invalid or too costly (${messageOf(error)})`);
  } finally {
    await rm(join(store.cwd, file), { force: true });
  }
}

/** Plain texts, of which every match holds at least one. Empty where none is known. */
type Needles = string[];

const QUANTIFIER = /(?:[?*+]|\{[\d, ]+\})[?+]?/;
const GROUP = /\((?:\?(?::|<?[=!]))?|\)/;
const ATOM = /\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|./;
const PIECE = new RegExp(`(${GROUP.source}|${ATOM.source})(${QUANTIFIER.source})?`, 'gsu');
/** Syntax that changes how the text after it is read. */
const UNKNOWN = /\(\?(?!:|<?[=!])|\(\*|\[[:.=]|\\(?![sSwWdDbBhtrn])[a-zA-Z0-9]/;

/** The longest part of a literal text that, wherever masked text has it, the true text has too. */
function ofLiteral(text: string): Needles {
  const parts = text.split(/[[\]\ufffd]/).filter((part) => !MASK.includes(part.toUpperCase()));
  return parts.sort((a, b) => b.length - a.length).slice(0, 1);
}

function rarest(options: Needles[]): Needles {
  const shortest = (needles: Needles): number => Math.min(...needles.map(({ length }) => length));
  return options.filter(({ length }) => length > 0).sort((a, b) => shortest(b) - shortest(a))[0] ?? [];
}

/** Takes pieces up to the end of their group. Gives needles only if every alternative has some. */
function ofGroup(pieces: RegExpExecArray[]): Needles {
  const alternatives: Needles[] = [];
  let options: Needles[] = [];
  let literal = '';
  for (;;) {
    const [, atom = ')', quantifier = ''] = pieces.shift() ?? [];
    const isOptional = /^[?*{]/.test(quantifier);
    const character = /^\\([^a-zA-Z])$|^([^.^$|()[\\])$/su.exec(atom)?.slice(1).join('');
    if (character && !isOptional) literal += character;
    if (character && !quantifier) continue;
    options.push(ofLiteral(literal));
    literal = '';
    if (atom.startsWith('(')) {
      const inner = ofGroup(pieces);
      if (!atom.endsWith('!')) options.push(inner);
    } else if (atom === '|' || atom === ')') {
      alternatives.push(rarest(options));
      options = [];
      if (atom === ')') return isOptional || alternatives.some(({ length }) => !length) ? [] : alternatives.flat();
    }
  }
}

/** What a file must hold, with the query's regard for case, for its masked text to match. */
export function needlesOf({ text, regexp }: Pick<SearchQuery, 'text' | 'regexp'>): Needles {
  if (!regexp) return ofLiteral(text);
  const pattern = text.replace(/^\(\?i\)/, '');
  return UNKNOWN.test(pattern) ? [] : ofGroup([...pattern.matchAll(PIECE)]);
}
