import { parsePatch } from '../patch/parse.ts';
import type { Hunk } from '../task.ts';
import { git } from './run.ts';
import { type Edit, type Store, writeTrees } from './store.ts';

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
  const patch = parsePatch(await git(store, ['diff-tree', '-r', '--text', '-U3', ...trees]), "git's diff");
  const hunks = new Map(patch.files.map((file) => [file.path, file.hunks]));
  return pairs.map((_, index) => {
    const found = hunks.get(nameOf(index));
    if (!found?.length) throw new Error("git's list of changed files and its diff disagree");
    return found;
  });
}
