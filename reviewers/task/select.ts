import { UsageError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { type Attributes, readAttributes } from './attributes.ts';
import { deniedByName } from './denylist.ts';
import { collect, mapAhead } from './git/objects.ts';
import { openStore, type Store } from './git/store.ts';
import { type Change, isFile } from './git/trees.ts';
import { commitSource, rangeSource } from './inputs/commits.ts';
import { patchSource } from './inputs/patch.ts';
import { scanSource } from './inputs/scan.ts';
import type { Source } from './inputs/source.ts';
import { worktreeSource } from './inputs/worktree.ts';
import { loadLayers, policyOnDisk } from './layers.ts';
import { type Location, locate, locateProject } from './location.ts';
import { POLICY_FILE, type Policy } from './policy.ts';
import type { TaskRequest } from './request.ts';
import { ruleBook } from './rules.ts';
import type { ReviewInput, Rule, TaskFile } from './task.ts';
import { fileJudge, MISSING, type Verdict } from './verdict.ts';

export interface PreviewFile extends Pick<TaskFile, 'path' | 'oldPath' | 'change'>, Verdict {
  /** Empty unless the file is reviewed. */
  rules: Rule[];
}

export interface Preview {
  input: ReviewInput;
  root: string;
  policy: Policy;
  files: PreviewFile[];
  warnings: string[];
}

export interface Selection extends Omit<Preview, 'files'> {
  files: (PreviewFile & Change)[];
  source: Source;
  store: Store;
}

function openSource(request: TaskRequest, location: Location, store: Store): Promise<Source> {
  if (request.mode === 'scan') return scanSource(location, store, request.paths);
  if (request.mode === 'patch') return patchSource(location, store, request.patch, request.name);
  const { repository, folder } = location;
  if (!repository) {
    throw new UsageError(
      `${folder} is not in a git repository. Name one with --repo, give a patch, or use --mode scan.`,
    );
  }
  if (request.mode === 'commit') return commitSource(repository, store, request.commit);
  if (request.mode === 'range') return rangeSource(repository, store, request);
  return worktreeSource(repository, store, request.mode);
}

async function policyIn(store: Store, tree: string): Promise<Buffer | undefined> {
  const file = await store.read(`${tree}:${POLICY_FILE}`);
  if (!file || file.size <= LIMITS.configBytes) return file?.bytes;
  throw new UsageError(`${POLICY_FILE} is larger than the limit of ${formatBytes(LIMITS.configBytes)}`);
}

function kindOf({ path, oldPath, before, after }: Change, input: ReviewInput): TaskFile['change'] {
  if (input.mode === 'scan') return 'whole';
  if (!after || (isFile(before) && !isFile(after))) return 'deleted';
  if (!before || (isFile(after) && !isFile(before))) return 'added';
  return path === oldPath ? 'modified' : 'renamed';
}

/** Such a file has never been reviewed, so all of it counts as new. */
function leavesDenylist({ path, oldPath, onlyHunks }: Change, attributesOf: (path: string) => Attributes): boolean {
  const isDenied = (name: string): boolean => !!deniedByName(name, attributesOf(name));
  return oldPath !== path && !onlyHunks && isDenied(oldPath) && !isDenied(path);
}

function fetchAdvice({ base, head }: ReviewInput, files: Verdict[]): string[] {
  if (!base || !files.some(({ reason }) => reason === MISSING)) return [];
  return [
    `A review fetches nothing. In a partial clone, get the missing files with: git diff --stat ${base} ${head ?? ''}`.trim(),
  ];
}

async function select(request: TaskRequest, location: Location, store: Store): Promise<Selection> {
  const source = await openSource(request, location, store);
  const { input, changes, terms = source.left } = source;
  // A change that comes from elsewhere must not set the terms of its own review. The user's own edits may.
  const isOwn = ['workspace', 'staged', 'scan'].includes(input.mode) && !location.repository?.bare;
  const [policyBytes, attributesOf] = await Promise.all([
    isOwn ? policyOnDisk(location.root) : policyIn(store, terms),
    readAttributes(
      store,
      terms,
      changes.flatMap(({ path, oldPath }) => [path, oldPath]),
    ),
  ]);
  const policyName = isOwn ? POLICY_FILE : `${POLICY_FILE} (as it was before the change)`;
  const { layers, policy } = await loadLayers(request, policyBytes, policyName);
  const judge = fileJudge({ store, request, policy, attributesOf });
  const weighRules = ruleBook(layers);
  const files = await collect(
    mapAhead(changes, async (given) => {
      const change = leavesDenylist(given, attributesOf) ? { ...given, before: undefined } : given;
      const verdict = await judge.ofChange(change);
      const verdicts = verdict.verdict === 'review' ? weighRules(change.path) : [];
      const rules = verdicts.filter(({ applies }) => applies).map(({ rule }) => rule);
      return { ...change, change: kindOf(change, input), ...verdict, rules };
    }),
  );
  for (const { path, status, reason } of source.leftOut ?? []) {
    const verdict = judge.ofName(path) ?? { verdict: status === 'failed' ? status : 'skipped', reason };
    files.push({ path, oldPath: path, change: input.mode === 'scan' ? 'whole' : 'modified', ...verdict, rules: [] });
  }
  return {
    input,
    root: location.root,
    policy,
    files,
    warnings: [...(source.warnings ?? []), ...fetchAdvice(input, files)],
    source,
    store,
  };
}

/** Freezes the input and decides on each of its files. The caller closes the store. */
export async function openSelection(request: TaskRequest): Promise<Selection> {
  const location = await (request.mode === 'scan' ? locateProject : locate)(request.repo);
  const store = openStore(location.repository);
  try {
    return await select(request, location, store);
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** What a review of this input would cover. */
export async function previewTask(request: TaskRequest): Promise<Preview> {
  const { source: _, store, files, ...preview } = await openSelection(request);
  await store.close();
  return {
    ...preview,
    files: files.map(({ path, oldPath, change, verdict, reason, rules }) => ({
      path,
      oldPath,
      change,
      verdict,
      reason,
      rules,
    })),
  };
}
