import { UsageError } from '../../../common/errors.ts';
import { readLimited } from '../../../common/files.ts';
import { formatBytes, LIMITS } from '../../../common/limits.ts';
import { parsePatch } from '../patch/parse.ts';
import type { Hunk } from '../task.ts';
import { startGit } from './run.ts';
import { type Edit, type Store, writeTrees } from './store.ts';

export function changeTooLarge(): UsageError {
  const limit = formatBytes(LIMITS.patchBytes);
  return new UsageError(`The change is larger than the limit of ${limit}. Review it in parts with --include.`);
}

/**
 * Git's hunks for pairs of blobs, in their order. The pairs go into two trees under numbered names, so one process
 * compares them all, reads no other file and prints no name that could be misread.
 */
export async function diffBlobs(store: Store, pairs: { before: string; after: string }[]): Promise<Hunk[][]> {
  if (pairs.length === 0) return [];
  const nameOf = (index: number): string => `${index >> 8}/${index}`;
  const side = (name: 'before' | 'after'): Edit[] =>
    pairs.map((pair, index) => ({ path: nameOf(index), id: pair[name] }));
  const base = store.emptyTree;
  const trees = await writeTrees(store, { base, edits: side('before') }, { base, edits: side('after') });
  const { child, ended } = startGit(store, ['diff-tree', '-r', '--text', '-U3', ...trees]);
  const output = await readLimited(child.stdout, LIMITS.patchBytes).catch(() => {
    child.kill();
    throw changeTooLarge();
  });
  await ended;
  const hunks = new Map(parsePatch(output, "git's diff").files.map((file) => [file.path, file.hunks]));
  return pairs.map((_, index) => {
    const found = hunks.get(nameOf(index));
    if (!found?.length) throw new Error("git's list of changed files and its diff disagree");
    return found;
  });
}
