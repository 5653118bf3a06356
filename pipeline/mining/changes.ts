// What both ways of mining share: which changes are fit for a dataset, and which of them nobody had to fix.
import PQueue from 'p-queue';
import { checklistName } from '../../change/file-names.ts';
import type { Repository } from '../../change/git/repository.ts';
import type { Store } from '../../change/git/store.ts';
import { previewTask } from '../../change/select.ts';
import { groupBy, sum } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import type { OwnReference } from '../../dataset/own.ts';
import type { Lab } from '../lab.ts';
import { isProgram, tokensOf, without } from './code.ts';
import { type EditedFile, editsBetween, type History, touches, Unsound } from './history.ts';

export interface Mining extends Pick<Lab, 'emit' | 'log' | 'signal'> {
  clone: Repository;
  history: History;
  limit: number;
  maxLines: number;
  maxDelay: number;
  /** What landed after this has had too little time to be fixed. */
  ripe: number;
  /** Counts of what was left out, by its kind and the cause. */
  leftOut: Record<string, Record<string, number>>;
}

export interface MinedReference extends OwnReference {
  /** Masked: the code at fault, and what became of it. Only a model that vets the reference reads it. */
  evidence: string;
}

export interface MinedChange {
  id: string;
  base: string;
  head: string;
  landed: number;
  /** Added and removed lines. */
  size: number;
  language?: string;
  references: MinedReference[];
}

/** Each job is mostly git's own work. */
export const AT_ONCE = 4;

export function leaveOut({ leftOut }: Pick<Mining, 'leftOut'>, kind: string, cause: string): undefined {
  leftOut[kind] = { ...leftOut[kind], [cause]: (leftOut[kind]?.[cause] ?? 0) + 1 };
}

/** Maps a few items at a time and in order. One that is `Unsound` is counted under `kind`, and gives nothing. */
export async function sift<T, R>(
  mining: Mining,
  kind: string,
  items: T[],
  map: (item: T) => Promise<R | undefined>,
): Promise<R[]> {
  const queue = new PQueue({ concurrency: AT_ONCE });
  const attempt = (item: T): Promise<R | undefined> =>
    map(item).catch((error) => {
      if (error instanceof Unsound) return leaveOut(mining, kind, error.message);
      queue.clear();
      throw error;
    });
  try {
    return (await queue.addAll(items.map((item) => () => attempt(item)))).filter((result) => result !== undefined);
  } finally {
    await queue.onIdle();
  }
}

const sizeOf = (files: EditedFile[]): number =>
  sum(files, ({ edits }) => sum(edits, ({ added, removed }) => added.length + removed.length));

/** The edits of a change that somebody could review in one sitting. */
export async function editsOfChange(
  { maxLines }: Mining,
  store: Store,
  base: string,
  head: string,
): Promise<EditedFile[]> {
  const files = await editsBetween(store, base, head);
  if (sizeOf(files) > maxLines) throw new Unsound('the change is too large');
  return files;
}

export function measure(files: EditedFile[]): Pick<MinedChange, 'size' | 'language'> {
  const languages = [
    ...groupBy(
      files.filter(({ path }) => isProgram(path)),
      ({ path }) => checklistName(path),
    ),
  ];
  return { size: sizeOf(files), language: languages.sort(([, a], [, b]) => sizeOf(b) - sizeOf(a))[0]?.[0] };
}

/** The paths that a reviewer is shown. A reference elsewhere, as in generated code, could never be found. */
export async function reviewedPaths(store: Store, from: string, to: string): Promise<Set<string>> {
  const { files } = await previewTask({ repo: store.cwd, mode: 'range', from, to, direct: true }).catch((error) => {
    throw error instanceof UsageError ? new Unsound('a review of the change could not start') : error;
  });
  if (files.some(({ verdict }) => verdict === 'failed')) throw new Unsound('a review could not read all of the change');
  return new Set(files.flatMap(({ path, verdict }) => (verdict === 'review' ? path : [])));
}

/** A missing check is added beside the lines that lack it. */
const MARGIN = 3;
const FEWEST_TOKENS = 10;

/**
 * Throws unless the change wrote code that still stands at the tip, with the lines around it. That is stricter than
 * having no known fix, since many fixes do not call themselves one.
 */
export async function requireUntouched(mining: Mining, store: Store, head: string, files: EditedFile[]): Promise<void> {
  const program = files.filter(({ path, deleted }) => isProgram(path) && !deleted);
  const tokens = (side: 'added' | 'removed'): string[] =>
    tokensOf(
      program
        .flatMap(({ edits }) => edits.flatMap((edit) => edit[side]))
        .filter((line) => !/^\s*(\/[/*]|\*|#)/.test(line)),
    );
  if (without(tokens('added'), tokens('removed')).length < FEWEST_TOKENS)
    throw new Unsound('it writes next to no code');
  const since = await editsBetween(
    store,
    head,
    mining.history.tip.id,
    program.map(({ path }) => path),
  );
  for (const { path, edits } of program) {
    const later = since.find(({ oldPath }) => oldPath === path)?.edits ?? [];
    if (
      edits.some(({ newStart, added }) =>
        later.some((edit) => touches(edit, newStart, newStart + added.length - 1, MARGIN)),
      )
    )
      throw new Unsound('its lines were changed later');
  }
}

/** The newest changes that have had time to be fixed, so that their references are complete. Younger ones fill up. */
export function newest<T extends { landed: number }>({ limit, ripe }: Mining, changes: T[]): T[] {
  const rank = ({ landed }: T): number => (landed <= ripe ? ripe - landed : landed);
  return changes.toSorted((a, b) => rank(a) - rank(b)).slice(0, limit);
}

/** What a way of mining found. */
export interface Mined {
  faulty: MinedChange[];
  /** Up to `most` changes that landed in the period, and that nobody had to fix. */
  findClean(from: number, to: number, most: number): Promise<MinedChange[]>;
  /** Where a benchmark gets the commits. */
  url?: string;
}

/** Sifts candidates in their order until there are enough. Most fail, so each that is wanted may cost several tries. */
export async function firstClean<T>(
  mining: Mining,
  candidates: T[],
  most: number,
  check: (candidate: T) => Promise<MinedChange>,
): Promise<MinedChange[]> {
  const found: MinedChange[] = [];
  const waiting = candidates.slice(0, most * 15);
  while (waiting.length > 0 && found.length < most) {
    found.push(...(await sift(mining, 'clean changes', waiting.splice(0, AT_ONCE * 2), check)));
  }
  return found;
}
