// A repository's past, as mining reads it: commits, their edits, and who wrote a line.
import { copyFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fieldsOf, unquotePath } from '../../change/git/paths.ts';
import type { Repository } from '../../change/git/repository.ts';
import { GitError, git, gitLines } from '../../change/git/run.ts';
import { openStore, type Store } from '../../change/git/store.ts';
import { diffLines } from '../../change/hunks.ts';
import { parsePatch } from '../../change/patch/parse.ts';
import { UsageError } from '../../common/errors.ts';

export interface Commit {
  id: string;
  /** None at the edge of a shallow clone. */
  parents: string[];
  author: string;
  /** In seconds, as all times here. */
  authored: number;
  committed: number;
  /** When it reached the branch. It is the same for all commits of one merge, and never less than an ancestor's. */
  landed: number;
  message: string;
}

export interface History {
  /** Without the user's settings, which could change a diff or a blame. What is fetched stays out of their clone. */
  store: Store;
  tip: Commit;
  /** The last to land comes first. */
  commits: Map<string, Commit>;
}

/** Why something is left out of a dataset. The message completes "left out, because", and is counted by its text. */
export class Unsound extends Error {}

export const DAY = 86_400;

/** A store that borrows the objects of a clone, and ends where that does. The caller closes it. */
export async function borrow(clone: Repository | undefined, signal: AbortSignal): Promise<Store> {
  const store = { ...openStore(clone), signal };
  // With this, git finds the store from its folder even under safe.bareRepository.
  await writeFile(join(store.cwd, '.git'), 'gitdir: .\n');
  if (clone?.shallow) await copyFile(join(dirname(clone.objects), 'shallow'), join(store.cwd, 'shallow'));
  return store;
}

/** Reads the newest `most` commits up to `tip`. The caller closes the store. */
export async function readHistory(clone: Repository, tip: string, most: number, signal: AbortSignal): Promise<History> {
  const store = await borrow(clone, signal);
  try {
    const format = '--format=%H%n%P%n%an <%ae>%n%at%n%ct%n%B';
    const entries = fieldsOf(await git(store, ['log', '-z', `--max-count=${most}`, format, tip, '--']));
    const all = entries.map((entry): Commit => {
      const [id = '', parents = '', author = '', authored, committed, ...lines] = entry.split(/\r?\n/);
      const times = { authored: Number(authored), committed: Number(committed), landed: 0 };
      return { id, parents: parents.split(' ').filter(Boolean), author, ...times, message: lines.join('\n').trim() };
    });
    const commits = byLanding(all);
    return { store, tip: commits.get(tip) as Commit, commits };
  } catch (error) {
    await store.close();
    throw error;
  }
}

function byLanding(all: Commit[]): Map<string, Commit> {
  const waiting = new Map(all.map((commit) => [commit.id, commit]));
  const trunk: Commit[] = [];
  for (let at = all[0]; at; at = waiting.get(at.parents[0] ?? '')) trunk.push(at);
  const landed: Commit[] = [];
  let time = 0;
  for (const [index, merge] of trunk.reverse().entries()) {
    // One commit from a machine whose clock was ahead must not move all later ones.
    time = Math.max(time, Math.min(merge.committed, trunk[index + 1]?.committed ?? Infinity));
    const brought = waiting.delete(merge.id) ? [merge] : [];
    for (const { parents } of brought) {
      for (const parent of parents.flatMap((id) => waiting.get(id) ?? [])) {
        if (waiting.delete(parent.id)) brought.push(parent);
      }
    }
    for (const commit of brought.reverse()) landed.push({ ...commit, landed: time });
  }
  return new Map(landed.reverse().map((commit) => [commit.id, commit]));
}

/** Lines that were replaced by others. A side without lines starts at the line that follows the place. */
export interface Edit {
  oldStart: number;
  newStart: number;
  removed: string[];
  added: string[];
}

export interface EditedFile {
  path: string;
  oldPath: string;
  added: boolean;
  deleted: boolean;
  edits: Edit[];
}

const MAX_DIFF_BYTES = 2 ** 21;

/** In a partial clone or a mirror without its large files, git fails on what is absent. */
function ifAbsent(error: unknown): never {
  const isAbsent =
    error instanceof GitError && /unable to read|cannot read|bad object|could not read/i.test(error.message);
  throw isAbsent ? new Unsound('the clone lacks some of the files') : error;
}

/** What differs between two commits, apart from white space and renaming. */
export async function editsBetween(
  store: Store,
  from: string,
  to: string,
  paths: string[] = [],
): Promise<EditedFile[]> {
  const limit = { bytes: MAX_DIFF_BYTES, error: () => new Unsound('the change is too large') };
  const args = ['diff-tree', '-r', '-p', '-U0', '-w', '-M', '-l200', '--histogram', from, to, '--', ...paths];
  const patch = await git(store, args, { limit }).catch(ifAbsent);
  if (patch.length === 0) return [];
  try {
    return parsePatch(patch, 'the diff').files.map(({ path, oldPath, added, deleted, hunks }) => {
      const edits = hunks.map((hunk): Edit => {
        const lines = (side: string): string[] =>
          diffLines(hunk).flatMap(({ mark, text }) => (mark === side ? Buffer.from(text, 'latin1').toString() : []));
        return { oldStart: hunk.oldStart, newStart: hunk.newStart, removed: lines('-'), added: lines('+') };
      });
      return { path, oldPath, added, deleted, edits };
    });
  } catch (error) {
    throw error instanceof UsageError ? new Unsound('its diff cannot be read') : error;
  }
}

/** Whether an edit comes within `margin` lines of a range on its old side. An insertion beside the range counts. */
export function touches({ oldStart, removed }: Edit, start: number, end: number, margin = 0): boolean {
  const [first, last] = removed.length > 0 ? [oldStart, oldStart + removed.length - 1] : [oldStart - 1, oldStart];
  return first <= end + margin && last >= start - margin;
}

/** Where a line stood in the commit that wrote it. */
export interface Origin {
  commit: string;
  path: string;
  line: number;
}

/**
 * The origin of each of these lines of a file, through renames, moves and changes of white space. A line from before
 * `since`, or from the first commit that the clone has, has none.
 */
export async function blame(
  store: Store,
  { commit, path, lines, since }: { commit: string; path: string; lines: number[]; since: number },
): Promise<Map<number, Origin>> {
  const ranges = [...new Set(lines)].map((line) => `-L${line},${line}`);
  const args = ['blame', '--line-porcelain', '-w', '-M', '-C', `--max-age=${since}`, ...ranges, commit, '--', path];
  const origins = new Map<number, Origin>();
  let [header, isEdge] = [[] as string[], false];
  for (const line of await gitLines(store, args).catch(ifAbsent)) {
    if (/^[0-9a-f]{40} /.test(line)) [header, isEdge] = [line.split(' '), false];
    else if (line === 'boundary') isEdge = true;
    else if (line.startsWith('filename ') && !isEdge) {
      const path = unquotePath(line.slice('filename '.length));
      origins.set(Number(header[2]), { commit: header[0] as string, path, line: Number(header[1]) });
    }
  }
  return origins;
}
