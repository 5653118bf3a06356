import { groupBy } from '../common/collections.ts';
import { UsageError } from '../common/errors.ts';
import { collect, mapAhead } from './git/objects.ts';
import { type Location, locate, locateProject } from './git/repository.ts';
import { openStore, type Store } from './git/store.ts';
import type { TreePair } from './git/trees.ts';
import { type Change, isFile } from './git/trees.ts';
import { commitTrees, rangeTrees } from './inputs/commits.ts';
import { listed, patchTrees } from './inputs/patch.ts';
import { fetchRange, lenderFor } from './inputs/remote.ts';
import { branchTrees, scanTrees, worktreeTrees } from './inputs/worktree.ts';
import type { OpenPolicy } from './policy.ts';
import { loadLayers } from './policy.ts';
import { findBranches, governingPolicy } from './policy-file.ts';
import { ruleBook } from './rules.ts';
import type { ReviewInput, Rule, TaskFile, TaskRequest } from './task.ts';
import { type FileVerdict, fileJudge, type Judged, MISSING } from './verdict.ts';
import { type FileView, openView } from './view.ts';

export interface PreviewFile extends Pick<TaskFile, 'path' | 'oldPath' | 'change'>, FileVerdict {
  /** Empty unless the file is reviewed. */
  rules: Rule[];
}

export interface Preview {
  input: ReviewInput;
  root: string;
  policy: OpenPolicy;
  files: PreviewFile[];
  warnings: string[];
}

export interface FileSelection extends Omit<Preview, 'files'> {
  files: (PreviewFile & Change & Judged)[];
  policyCommit?: string;
  view: FileView;
  source: TreePair;
  store: Store;
}

function openTrees(request: TaskRequest, location: Location, store: Store): Promise<TreePair> {
  if (request.mode === 'scan') return scanTrees(location, store, request.paths);
  if (request.mode === 'patch') return patchTrees(location, store, request.patch, request.name);
  const { repository, folder } = location;
  if (!repository) {
    throw new UsageError(
      `${folder} is not in a git repository. Name one with --repo, give a patch, or use --mode scan.`,
    );
  }
  if (request.mode === 'commit') return commitTrees(repository, store, request.commit);
  if (request.mode === 'range') return rangeTrees(repository, store, request);
  if (request.mode === 'branch') return branchTrees(repository, store);
  return worktreeTrees(repository, store, request.mode);
}

function kindOf({ path, oldPath, before, after }: Change, input: ReviewInput): TaskFile['change'] {
  if (input.mode === 'scan') return 'whole';
  if (!after || (isFile(before) && !isFile(after))) return 'deleted';
  if (!before || (isFile(after) && !isFile(before))) return 'added';
  return path === oldPath ? 'modified' : 'renamed';
}

function encodingAdvice(files: (Judged & { path: string })[]): string[] {
  const garbled = files.filter((file) => file.garbled);
  return [...groupBy(garbled, (file) => file.garbled)].map(
    ([cause, group]) =>
      `${listed(group)}: ${cause}, so the reviewer sees some characters wrongly. Declare it there, as in "*.c encoding=Shift_JIS".`,
  );
}

function fetchAdvice({ base, head }: ReviewInput, files: FileVerdict[]): string[] {
  if (!base || !files.some(({ reason }) => reason === MISSING)) return [];
  return [
    `A review fetches nothing. In a partial clone, get the missing files with: git diff --stat ${base} ${head ?? ''}`.trim(),
  ];
}

async function select(request: TaskRequest, location: Location, store: Store): Promise<FileSelection> {
  const [source, branches] = await Promise.all([
    openTrees(request, location, store),
    findBranches(location.repository, request),
  ]);
  source.withholds = request.withholds;
  const { input, changes } = source;
  const paths = changes.flatMap(({ path, oldPath }) => [path, oldPath]);
  const [governing, view] = await Promise.all([
    governingPolicy(location, store, source, branches),
    openView(store, source, paths),
  ]);
  const { layers, policy, warnings } = await loadLayers(request, governing.file, governing.isNew);
  const judge = fileJudge({ store, source, view, request, policy });
  const weighRules = ruleBook(layers);
  const files = await collect(
    mapAhead(changes, async (given) => {
      const change = (await judge.comesIntoView(given)) ? { ...given, before: undefined } : given;
      const verdict = await judge.ofChange(change);
      const verdicts = verdict.verdict === 'review' ? weighRules(change.path) : [];
      const rules = verdicts.filter(({ applies }) => applies).map(({ rule }) => rule);
      return { ...change, change: kindOf(change, input), ...verdict, rules };
    }),
  );
  for (const { path, status, reason } of source.leftOut ?? []) {
    const verdict = (await judge.ofName(path)) ?? { verdict: status === 'failed' ? status : 'skipped', reason };
    files.push({ path, oldPath: path, change: input.mode === 'scan' ? 'whole' : 'modified', ...verdict, rules: [] });
  }
  return {
    input,
    root: location.root,
    policy,
    files,
    warnings: [
      ...(source.warnings ?? []),
      ...governing.warnings,
      ...warnings,
      ...fetchAdvice(input, files),
      ...encodingAdvice(files),
    ],
    policyCommit: governing.commit,
    view,
    source,
    store,
  };
}

/** Freezes the input and decides on each of its files. The caller closes the store. */
export async function openSelection(request: TaskRequest): Promise<FileSelection> {
  const location = await (request.mode === 'scan' ? locateProject : locate)(request.repo);
  const range = request.mode === 'range' && request.remote ? { ...request, remote: request.remote } : undefined;
  const clone = location.repository;
  const lender = range ? await lenderFor(range.remote, clone) : clone;
  const store = openStore(lender);
  try {
    const repository = range ? await fetchRange(store, range, { clone, lender }) : clone;
    return await select(request, { ...location, repository }, store);
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** What a review of this input would cover. */
export async function previewTask(request: TaskRequest): Promise<Preview> {
  const { input, root, policy, warnings, store, files } = await openSelection(request);
  await store.close();
  return {
    input,
    root,
    policy,
    warnings,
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
