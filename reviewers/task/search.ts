import { runInNewContext } from 'node:vm';
import { messageOf } from '../../common/errors.ts';
import { scope } from '../../common/signals.ts';
import { decodePath } from './git/paths.ts';
import { startGit } from './git/run.ts';
import type { Store } from './git/store.ts';
import { matcher } from './globs.ts';
import { decodeSource } from './masked.ts';
import type { SearchQuery, SearchResult } from './task.ts';

const SEARCH_SECONDS = 10;
const GLOB_MS = 2000;
/** Up to this many files are named to git, which then reads no others. */
const MAX_NAMED = 200;

type Match = SearchResult['matches'][number];

/** A glob becomes a regular expression, and only a script's timeout can stop one of those. */
function filterPaths(paths: string[], globs: string[]): string[] {
  if (globs.length === 0) return paths;
  try {
    return runInNewContext('run()', { run: () => paths.filter(matcher(globs)) }, { timeout: GLOB_MS });
  } catch (error) {
    throw new Error(`the file patterns are invalid or take too long; use simpler ones (${messageOf(error)})`);
  }
}

/** Reads records of the form `tree:path NUL line NUL text LF`. */
async function* matchesIn(output: AsyncIterable<Buffer>, tree: string): AsyncGenerator<Match> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of output) {
    pending = Buffer.concat([pending, chunk]);
    while (true) {
      const pathEnd = pending.indexOf(0);
      const lineEnd = pathEnd < 0 ? -1 : pending.indexOf(0, pathEnd + 1);
      const end = lineEnd < 0 ? -1 : pending.indexOf('\n', lineEnd);
      if (end < 0) break;
      yield {
        path: decodePath(pending.subarray(tree.length + 1, pathEnd)),
        line: Number(pending.toString('latin1', pathEnd + 1, lineEnd)),
        text: decodeSource(pending.subarray(lineEnd + 1, end)).replace(/\r$/, ''),
      };
      pending = pending.subarray(end + 1);
    }
  }
}

/** Searches `paths` in a tree. The tree is already masked, so whether a line matches says nothing of a secret. */
export async function searchTree(
  store: Store,
  tree: string,
  paths: string[],
  query: SearchQuery,
  signal: AbortSignal,
): Promise<SearchResult> {
  signal.throwIfAborted();
  const text = query.text.replace(/^[\r\n]+|[\r\n]+$/g, '');
  if (!text || /[\n\0]/.test(text)) throw new Error('the search text must be one line, and not empty');
  const wanted = new Set(filterPaths(paths, query.patterns.filter(Boolean)));
  const matches: Match[] = [];
  if (wanted.size === 0) return { matches, truncated: false };
  const named = wanted.size <= MAX_NAMED && [...wanted].every((path) => /^[ -~]+$/.test(path)) ? wanted : [];
  const flags = ['-z', '-n', '-I', query.regexp ? '-P' : '-F', ...(query.caseSensitive ? [] : ['-i'])];
  // Lines are shown without their CR, so a closing `$` has to pass over it.
  const pattern = query.regexp ? text.replace(/(?<!\\)\$$/, '\\r?$$') : text;
  const { child, ended } = startGit(store, ['grep', ...flags, '-f', '-', tree, '--', ...named], [0, 1]);
  child.stdin.end(`${pattern}\n`);
  const deadline = scope(signal);
  const timer = setTimeout(
    () => deadline.abort(new Error('the search took too long; use a simpler pattern or fewer files')),
    SEARCH_SECONDS * 1000,
  );
  deadline.signal.addEventListener('abort', () => child.kill('SIGKILL'));
  try {
    for await (const match of matchesIn(child.stdout, tree)) {
      if (!wanted.has(match.path)) continue;
      if (matches.length >= query.limit) return { matches, truncated: true };
      matches.push(match);
    }
    await ended;
    return { matches, truncated: false };
  } catch (error) {
    deadline.signal.throwIfAborted();
    throw new Error(`the pattern is invalid or too costly (${messageOf(error)})`);
  } finally {
    clearTimeout(timer);
    deadline.close();
    child.kill('SIGKILL');
  }
}
