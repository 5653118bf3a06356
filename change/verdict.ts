import { formatBytes, LIMITS } from '../common/limits.ts';
import {
  deniedByName,
  dependencyTest,
  IN_LFS,
  isGenerated,
  isLfsPointer,
  isMinified,
  machineFormat,
  startsAsText,
} from './denylist.ts';
import { isSourceName, matcher } from './file-names.ts';
import { type GitObject, isBinary, isTooLarge } from './git/objects.ts';
import type { Store } from './git/store.ts';
import type { TreePair } from './git/trees.ts';
import { type Change, isFile, SUBMODULE_MODE } from './git/trees.ts';
import { decodeSource } from './masked.ts';
import { isNotebook, parseNotebook } from './notebook.ts';
import type { OpenPolicy } from './policy.ts';
import { isCredentialFile } from './secrets/credentials.ts';
import type { TaskOptions } from './task.ts';
import { CLAIMED_ENCRYPTED, CREDENTIAL_FILE, type FileView, type Hidden, type ViewedFile, whyGarbled } from './view.ts';

export interface FileVerdict {
  verdict: 'review' | 'skipped' | 'failed';
  reason?: string;
}

export interface Judged extends FileVerdict {
  hidden?: Hidden;
  /** Why some characters of a reviewed file cannot be shown. */
  garbled?: string;
}

export const MISSING = 'its content is missing from this partial clone or mirror';
export const TOO_LARGE = `larger than the limit of ${formatBytes(LIMITS.sourceFileBytes)}`;
const NOT_TEXT = 'text that is binary to git, because it holds a NUL byte or is UTF-16 with no declared encoding';

const skipped = (reason: string): FileVerdict => ({ verdict: 'skipped', reason });
const failed = (reason: string): FileVerdict => ({ verdict: 'failed', reason });

function isText(side: GitObject): boolean {
  return isBinary(side.bytes) ? startsAsText(side) : side.size > 0 && !isLfsPointer(side);
}

function haveSameCells(sides: GitObject[]): boolean {
  const [before, after] = sides.map(({ bytes }) => parseNotebook(decodeSource(bytes))?.lines.map(({ text }) => text));
  return !!before && (sides.length === 1 ? before.length === 0 : before.join('\n') === after?.join('\n'));
}

/** A header or dense lines count only if every side has them, and `isOld` says that one side is not the change's work. */
function byContent(path: string, sides: ViewedFile[], isOld: boolean): Judged {
  if (sides.every(isLfsPointer)) return skipped(IN_LFS);
  if (isOld && sides.every(isGenerated)) return skipped('generated');
  if (sides.some(({ bytes }) => isBinary(bytes))) {
    return isSourceName(path) || sides.some(isText) ? failed(NOT_TEXT) : skipped('binary');
  }
  if (sides.some(isTooLarge)) return failed(TOO_LARGE);
  if (isOld && sides.every((side) => isMinified(path, side))) return skipped('minified');
  if (sides.every(({ size }) => size === 0)) return skipped('empty');
  if (isNotebook(path) && haveSameCells(sides)) return skipped("no cell's source changed");
  return { verdict: 'review', garbled: sides.map(whyGarbled).findLast(Boolean) };
}

interface Terms {
  store: Store;
  source: TreePair;
  view: FileView;
  request: Pick<TaskOptions, 'include' | 'exclude'>;
  policy: OpenPolicy;
}

export interface FileJudge {
  /** The verdict, if the path alone decides it. */
  ofName(path: string): Promise<FileVerdict | undefined>;
  /** Whether a file comes from a path that is never reviewed to one that is. All of it then counts as new. */
  comesIntoView(change: Change): Promise<boolean>;
  ofChange(change: Change): Promise<Judged>;
}

export function fileJudge({ store, source, view, request, policy }: Terms): FileJudge {
  const includer = (globs?: string[]): ((path: string) => boolean) => (globs?.length ? matcher(globs) : () => true);
  const [isIncluded, isIncludedByPolicy] = [
    includer(request.include),
    includer(request.include?.length ? [] : policy.include),
  ];
  const [isExcluded, isExcludedByPolicy] = [matcher(request.exclude ?? []), matcher(policy.exclude ?? [])];
  const { terms = source.left, right, input } = source;
  // Before a first commit there is nothing but the change to tell what the project is.
  const isFirst = terms === store.emptyTree && input.mode !== 'patch';
  const isDependency = dependencyTest(store, isFirst ? right : terms);

  async function byTeam(path: string): Promise<string | false> {
    const attributes = view.attributesOf(path);
    return (
      deniedByName(path, attributes) ||
      (attributes.vendored !== false && (await isDependency(path)) && 'vendored') ||
      (!isIncludedByPolicy(path) && "not matched by the policy's include") ||
      (isExcludedByPolicy(path) && 'excluded by the policy')
    );
  }

  async function ofName(path: string): Promise<FileVerdict | undefined> {
    const reason =
      (!isIncluded(path) && 'not matched by --include') ||
      (isExcluded(path) && 'excluded by --exclude') ||
      (await byTeam(path));
    return reason ? skipped(reason) : undefined;
  }

  async function comesIntoView(change: Change): Promise<boolean> {
    const { path, oldPath, onlyHunks } = change;
    if (oldPath === path || onlyHunks || (await byTeam(path))) return false;
    const isDenied = !!(await byTeam(oldPath)) || (!!machineFormat(oldPath, undefined) && isSourceName(path));
    return isDenied && !machineFormat(path, undefined) && !(await view.whyHidden(change));
  }

  async function decide({ path, oldPath, before, after, onlyHunks }: Change, hidden?: Hidden): Promise<Judged> {
    // Moving a file to a name that is left out does not spare the edits that come with the move.
    const byName = await ofName(path);
    if (byName && (oldPath === path || (await ofName(oldPath)))) return byName;
    if (hidden === CLAIMED_ENCRYPTED) return failed(hidden);
    if (hidden === CREDENTIAL_FILE && isSourceName(path) && !isCredentialFile(path) && before?.id !== after?.id)
      return failed(`hidden, because it was the credential file ${oldPath}`);
    if (hidden) return skipped(hidden);
    const entries = [before, after].filter(isFile);
    if (entries.length === 0)
      return skipped((after ?? before)?.mode === SUBMODULE_MODE ? 'submodule' : 'symbolic link');
    if (entries[0]?.id === entries[1]?.id) {
      if (oldPath === path) return skipped(before?.mode === after?.mode ? 'unchanged' : 'only its mode changed');
      return skipped(`renamed from ${oldPath} without changes`);
    }
    const sides = await Promise.all([
      ...(isFile(before) ? [view.read(oldPath, 'left', before.id)] : []),
      ...(isFile(after) ? [view.read(path, 'right', after.id)] : []),
    ]);
    const mayBeGenerated = view.attributesOf(path).generated !== false;
    const format = machineFormat(path, sides.at(-1));
    // Code that was written by hand is not spared by minifying it.
    if (format === 'binary' || (format && mayBeGenerated && sides.every((side) => machineFormat(oldPath, side))))
      return skipped(format);
    if (!sides.every((side) => side !== undefined)) return failed(MISSING);
    const isOld = input.mode === 'scan' || (isFile(before) && oldPath === path && !onlyHunks);
    return byContent(path, sides, isOld && mayBeGenerated);
  }

  async function ofChange(change: Change): Promise<Judged> {
    const hidden = await view.whyHidden(change);
    return { ...(await decide(change, hidden)), hidden };
  }

  return { ofName, comesIntoView, ofChange };
}
