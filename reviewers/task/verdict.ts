import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { Attributes } from './attributes.ts';
import { isSourceName } from './checklists.ts';
import { deniedByName, IN_LFS, isGenerated, isLfsPointer, isMinified, startsAsText } from './denylist.ts';
import { type GitObject, isBinary, isTooLarge } from './git/objects.ts';
import type { Store } from './git/store.ts';
import { type Change, isFile, SUBMODULE_MODE } from './git/trees.ts';
import { matcher } from './globs.ts';
import type { Policy } from './policy.ts';
import type { TaskOptions } from './request.ts';
import { isCredentialFile } from './secrets/credentials.ts';

export interface Verdict {
  verdict: 'review' | 'skipped' | 'failed';
  reason?: string;
}

export const CREDENTIAL_FILE = 'credential file';
export const MISSING = 'its content is missing from this partial clone or mirror';
export const TOO_LARGE = `larger than the limit of ${formatBytes(LIMITS.sourceFileBytes)}`;
const NOT_TEXT = 'text that is binary to git, because it holds a NUL byte or is UTF-16';

const skipped = (reason: string): Verdict => ({ verdict: 'skipped', reason });
const failed = (reason: string): Verdict => ({ verdict: 'failed', reason });

function isText(side: GitObject): boolean {
  return isBinary(side.bytes) ? startsAsText(side) : side.size > 0 && !isLfsPointer(side);
}

/** A mark counts only if every side has it, so a change cannot hide a file by adding one. */
function byContent(path: string, sides: GitObject[], attributes: Attributes): Verdict {
  if (sides.every(isLfsPointer)) return skipped(IN_LFS);
  const mayBeGenerated = attributes.generated !== false;
  if (mayBeGenerated && sides.every(isGenerated)) return skipped('generated');
  if (sides.some(({ bytes }) => isBinary(bytes))) {
    return isSourceName(path) || sides.some(isText) ? failed(NOT_TEXT) : skipped('binary');
  }
  if (sides.some(isTooLarge)) return failed(TOO_LARGE);
  if (mayBeGenerated && sides.every((side) => isMinified(path, side))) return skipped('minified');
  return sides.every(({ size }) => size === 0) ? skipped('empty') : { verdict: 'review' };
}

interface Terms {
  store: Store;
  request: Pick<TaskOptions, 'include' | 'exclude'>;
  policy: Policy;
  attributesOf(path: string): Attributes;
}

export interface FileJudge {
  /** The verdict, if the name alone decides it. */
  ofName(path: string): Verdict | undefined;
  ofChange(change: Change): Promise<Verdict>;
}

export function fileJudge({ store, request, policy, attributesOf }: Terms): FileJudge {
  const [include, includer] = request.include?.length
    ? [request.include, '--include']
    : [policy.include, "the policy's include"];
  const isIncluded = include?.length ? matcher(include) : () => true;
  const [isExcluded, isExcludedByPolicy] = [matcher(request.exclude ?? []), matcher(policy.exclude ?? [])];

  function ofName(path: string): Verdict | undefined {
    const reason =
      deniedByName(path, attributesOf(path)) ||
      (!isIncluded(path) && `not matched by ${includer}`) ||
      (isExcluded(path) && 'excluded by --exclude') ||
      (isExcludedByPolicy(path) && 'excluded by the policy');
    return reason ? skipped(reason) : undefined;
  }

  async function ofChange({ path, oldPath, before, after }: Change): Promise<Verdict> {
    // Moving a file to a name that is left out does not spare the edits that come with the move.
    const byName = ofName(path);
    if (byName && (oldPath === path || ofName(oldPath))) return byName;
    if (isCredentialFile(path) || isCredentialFile(oldPath)) return skipped(CREDENTIAL_FILE);
    const entries = [before, after].filter(isFile);
    if (entries.length === 0)
      return skipped((after ?? before)?.mode === SUBMODULE_MODE ? 'submodule' : 'symbolic link');
    if (entries[0]?.id === entries[1]?.id) {
      if (oldPath === path) return skipped(before?.mode === after?.mode ? 'unchanged' : 'only its mode changed');
      return skipped(`renamed from ${oldPath} without changes`);
    }
    const sides = await Promise.all(entries.map((entry) => store.read(entry.id)));
    if (!sides.every((side) => side !== undefined)) return failed(MISSING);
    return byContent(path, sides, attributesOf(path));
  }

  return { ofName, ofChange };
}
