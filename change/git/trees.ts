import type { FileOutcome } from '../finding.ts';
import type { Hunk, ReviewInput, TaskOptions } from '../task.ts';
import { fieldsOf } from './paths.ts';
import { GitError, git } from './run.ts';
import type { Store } from './store.ts';

export interface Entry {
  mode: string;
  id: string;
}

/** One file of the input. A side on which it does not exist is unset. */
export interface Change {
  path: string;
  oldPath: string;
  before?: Entry;
  after?: Entry;
  /** Set where a patch's hunks are all that is known. Both sides then hold empty lines for the rest. */
  onlyHunks?: Hunk[];
}

export const LINK_MODE = '120000';
export const SUBMODULE_MODE = '160000';

export function isFile(entry: Entry | undefined): entry is Entry {
  return entry?.mode.startsWith('100') ?? false;
}

export async function listTree(store: Store, tree: string): Promise<Map<string, Entry>> {
  const records = fieldsOf(await git(store, ['ls-tree', '-r', '-z', tree]));
  return new Map(
    records.map((record) => {
      const tab = record.indexOf('\t');
      const [mode = '', , id = ''] = record.slice(0, tab).split(' ');
      return [record.slice(tab + 1), { mode, id }];
    }),
  );
}

/** The entries at the top of a commit or tree. It starts no process. */
export async function listRoot(store: Store, revision: string): Promise<Map<string, Entry>> {
  const { id = '', bytes = Buffer.alloc(0) } = (await store.read(`${revision}^{tree}`)) ?? {};
  const entries = new Map<string, Entry>();
  for (let at = 0; at < bytes.length; ) {
    const [space, end] = [bytes.indexOf(' ', at), bytes.indexOf(0, at)];
    if (end < 0) break;
    const mode = bytes.toString('latin1', at, space);
    at = end + 1 + id.length / 2;
    entries.set(bytes.toString('utf8', space + 1, end), { mode, id: bytes.toString('hex', end + 1, at) });
  }
  return entries;
}

export async function changesBetween(store: Store, left: string, right: string): Promise<Change[]> {
  const compare = (renames: string): Promise<Buffer> => git(store, ['diff-tree', '-r', '-z', renames, left, right]);
  const output = await compare('--find-renames').catch((error) => {
    if (!(error instanceof GitError)) throw error;
    // Measuring likeness reads every added and deleted file, and a mirror may lack one. Equal ids need no reading.
    return compare('--find-renames=100%');
  });
  const fields = fieldsOf(output);
  const entry = (mode = '', id = ''): Entry | undefined => (Number(mode) ? { mode, id } : undefined);
  const changes: Change[] = [];
  for (let at = 0; at < fields.length; ) {
    const [oldMode, mode, oldId, id, status] = (fields[at++] as string).slice(1).split(' ');
    const oldPath = fields[at++] as string;
    const path = status?.startsWith('R') ? (fields[at++] as string) : oldPath;
    changes.push({ path, oldPath, before: entry(oldMode, oldId), after: entry(mode, id) });
  }
  return changes;
}

/** What every input mode is turned into: two trees in the store, and the files to look at. */
export interface TreePair {
  input: ReviewInput;
  left: string;
  right: string;
  /** The tree whose attributes and decisions govern the review, if that is not `left`. */
  terms?: string;
  /** The commits between which the change lies, where `input` does not say. */
  history?: Pick<ReviewInput, 'base' | 'head'>;
  /** The commit that a range was asked to start from, which may be ahead of its base. */
  from?: string;
  /** The changed files that this checkout puts under an encrypting filter, and whether that filter is set up. */
  encrypted?: Map<string, boolean>;
  withholds?: TaskOptions['withholds'];
  changes: Change[];
  /** Files that could not be put in a tree. */
  leftOut?: FileOutcome[];
  /** The trees say nothing of the code around a patch. */
  hunksOnly?: boolean;
  /** The commit messages, oldest first. */
  messages?(): Promise<string[]>;
  warnings?: string[];
}
