import { messageOf } from '../common/errors.ts';
import { digest } from '../common/identity.ts';
import { matcher } from './file-names.ts';
import type { Side } from './finding.ts';
import type { Hunk, ReviewTask, SearchQuery, SearchResult } from './task.ts';

/** All that a review can learn about the code. Every answer passes here, so the cache knows what a result rests on. */
export interface CodeReader {
  read(path: string, side: Side): Promise<string | undefined>;
  /** Undefined for a file that is not among those under review. */
  hunks(path: string): Promise<Hunk[] | undefined>;
  find(name: string): Promise<string[]>;
  search(query: SearchQuery): Promise<SearchResult>;
  submodules(): Promise<string[]>;
}

/** The hash of each answer, by its question as JSON. */
export type Observations = Record<string, string>;

export function codeReaderOf(task: ReviewTask, signal: AbortSignal): CodeReader {
  const changed = new Map((task.whole ?? task.files).map((file) => [file.path, file]));
  return {
    read: (path, side) => task.snapshot.read(path, side),
    hunks: async (path) => changed.get(path)?.hunks,
    async find(name) {
      const paths = task.snapshot.hasFiles ? await task.snapshot.list() : [...changed.keys()];
      const wanted = name.toLowerCase();
      const isGlob = /[*?]/.test(name) ? matcher([name]) : undefined;
      return paths.filter((path) => path.toLowerCase().includes(wanted) || isGlob?.(path));
    },
    submodules: () => task.snapshot.submodules(),
    search: (query) => task.snapshot.search(query, signal),
  };
}

function ask(source: CodeReader, method: string, args: unknown[]): Promise<unknown> {
  return Reflect.apply(source[method as keyof CodeReader], source, args);
}

const hashOf = (answer: Promise<unknown>): Promise<string> =>
  answer.catch((error) => ({ error: messageOf(error) })).then((value) => digest(value, 16));

/** The same source, noting in `observations` what it was asked and what it answered. */
export function observed(source: CodeReader, observations: Observations): CodeReader {
  const methods = Object.keys(source).map((method) => [
    method,
    async (...args: unknown[]) => {
      const answer = ask(source, method, args);
      observations[JSON.stringify([method, ...args])] = await hashOf(answer);
      return answer;
    },
  ]);
  return Object.fromEntries(methods);
}

export async function stillHolds(source: CodeReader, observations: Observations): Promise<boolean> {
  for (const [question, hash] of Object.entries(observations)) {
    const [method, ...args] = JSON.parse(question);
    if ((await hashOf(ask(source, method, args))) !== hash) return false;
  }
  return true;
}
