import { isBinary, isTooLarge, mapAhead } from './git/objects.ts';
import { type Edit, type Store, writeTrees } from './git/store.ts';
import { type Entry, isFile, LINK_MODE } from './git/trees.ts';
import { decodeSource } from './masked.ts';
import { findSecrets, maskSpans } from './secrets.ts';

export interface Visibility {
  isHidden(path: string): boolean;
  /** Known only from a patch's hunks. */
  isFragment(path: string): boolean;
}

const GIT_FOLDER = /(^|[/\\])(\.git|git~1|\.\.)[. ]*([/\\:]|$)/i;

/** A link may climb only at its start, where every step is a real folder, and no higher than the root. */
function staysInside(path: string, target: string): boolean {
  const climb = /^(?:\.\.(?:\/|$))*/.exec(target)?.[0] ?? '';
  const rest = target.slice(climb.length);
  return Math.ceil(climb.length / 3) < path.split('/').length && !/^([/\\]|\w:)/.test(rest) && !GIT_FOLDER.test(rest);
}

/** What an entry becomes in a masked tree: itself, its masked text, or nothing. */
async function maskEntry(store: Store, path: string, entry: Entry, view: Visibility): Promise<Edit> {
  const mayStay = (entry.mode === LINK_MODE || isFile(entry)) && !view.isHidden(path) && !GIT_FOLDER.test(path);
  const file = mayStay ? await store.read(entry.id) : undefined;
  // Text in a binary file cannot be masked.
  if (!file || isTooLarge(file) || isBinary(file.bytes)) return { path };
  const text = decodeSource(file.bytes);
  if (entry.mode === LINK_MODE) return text && staysInside(path, text) ? { path, ...entry } : { path };
  const spans = findSecrets(text, view.isFragment(path));
  return spans.length > 0 ? { path, mode: entry.mode, bytes: Buffer.from(maskSpans(text, spans)) } : { path, ...entry };
}

/** A copy of `tree`, whose files are `entries`, that holds only what a model may see. */
export async function maskTree(
  store: Store,
  tree: string,
  entries: Map<string, Entry>,
  view: Visibility,
): Promise<string> {
  async function* edits(): AsyncGenerator<Edit> {
    for await (const edit of mapAhead(entries, ([path, entry]) => maskEntry(store, path, entry, view))) {
      if (!edit.id) yield edit;
    }
  }
  return (await writeTrees(store, { base: tree, edits: edits() }))[0];
}

/** The masked copy of the other side, made from `masked` by masking only the files in which the sides differ. */
export async function maskOtherSide(
  store: Store,
  masked: string,
  sides: Record<'done' | 'other', Map<string, Entry>>,
  view: Visibility,
): Promise<string> {
  const differing = [...sides.other].filter(
    ([path, { id, mode }]) => sides.done.get(path)?.id !== id || sides.done.get(path)?.mode !== mode,
  );
  async function* edits(): AsyncGenerator<Edit> {
    for (const path of sides.done.keys()) if (!sides.other.has(path)) yield { path };
    yield* mapAhead(differing, ([path, entry]) => maskEntry(store, path, entry, view));
  }
  return (await writeTrees(store, { base: masked, edits: edits() }))[0];
}
