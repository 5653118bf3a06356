// Finds the policy that governs a review: the one that the team has now, and never one that the change brings.
import { readdir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { parseData } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { readLimited } from '../common/files.ts';
import { formatBytes, LIMITS } from '../common/limits.ts';
import { linesOf } from '../common/text.ts';
import type { Location, Repository } from './git/repository.ts';
import { gitLines, gitText } from './git/run.ts';
import { objectId, type Store } from './git/store.ts';
import type { Change, TreePair } from './git/trees.ts';
import { isFile, LINK_MODE, listRoot } from './git/trees.ts';
import { isPolicyName, policySchema } from './policy.ts';
import type { TaskInput } from './task.ts';
import { isPromptName, type PolicyPrompts, promptsIn, promptsOnDisk } from './tuning.ts';

export interface PolicyFile {
  path: string;
  bytes: Buffer;
  /** Which version it is, for messages. */
  origin?: string;
  /** The folder that it names, from the same version. It is part of the policy, under all the same rules. */
  prompts?: PolicyPrompts;
}

interface Governing {
  file?: PolicyFile;
  /** The team has no policy, and this one comes with the change. It may add checks, but leaves no file out. */
  isNew?: boolean;
  /** The team's commit, if the policy is that one's and not the base's. */
  commit?: string;
  warnings: string[];
}

interface Tip {
  name: string;
  id: string;
}

const BEFORE = 'as it was before the change';

/** A file of another name may be another program's, so it is no fault if it cannot be read. */
const isYaml = (path: string): boolean => /ml$/i.test(path);

/** Other programs and our own output may use the less usual names, so those count only for what reads as a policy. */
function isPolicy({ path, bytes }: PolicyFile): boolean {
  if (/^\.review\.ya?ml$/i.test(path)) return true;
  try {
    const { rules, ...settings } = parseData(policySchema, bytes, path);
    return rules.length + Object.keys(settings).length > 0;
  } catch {
    return false;
  }
}

function folderOf({ path, bytes }: PolicyFile): string | undefined {
  // Most policies are spared a parse. An escape could spell the key.
  if (!/prompts|\\/.test(String(bytes))) return undefined;
  try {
    return parseData(z.object({ prompts: z.string() }), bytes, path).prompts;
  } catch {
    // It names none, or has a fault, which is reported if this version governs.
    return undefined;
  }
}

function policiesAmong(files: PolicyFile[], read: (folder: string) => Promise<PolicyPrompts>): Promise<PolicyFile[]> {
  const policies = files.filter(isPolicy);
  const dotted = policies.filter(({ path }) => path.startsWith('.'));
  return Promise.all(
    (dotted.length > 0 ? dotted : policies).map(async (file) => {
      const folder = folderOf(file);
      return folder ? { ...file, prompts: await read(folder) } : file;
    }),
  );
}

function theOnly(files: PolicyFile[], origin?: string): PolicyFile | undefined {
  if (files.length <= 1) return files[0] && { ...files[0], origin };
  const names = files.map(({ path }) => path).join(' and ');
  throw new UsageError(`There is more than one policy${origin ? ` (${origin})` : ''}: ${names}. Keep one.`);
}

export async function policyOnDisk(root: string): Promise<PolicyFile | undefined> {
  const entries = (await readdir(root, { withFileTypes: true })).filter(
    (entry) => isPolicyName(entry.name) && !entry.isDirectory(),
  );
  const read = async (path: string): Promise<PolicyFile> => {
    const bytes = readLimited(join(root, path), LIMITS.configBytes);
    return { path, bytes: await (isYaml(path) ? bytes : bytes.catch(() => Buffer.alloc(0))) };
  };
  const files = await Promise.all(entries.map(({ name }) => read(name)));
  return theOnly(await policiesAmong(files, (folder) => promptsOnDisk(root, folder)));
}

async function policiesIn(store: Store, revision: string | null | undefined): Promise<PolicyFile[]> {
  const files: PolicyFile[] = [];
  for (const [path, entry] of revision ? await listRoot(store, revision) : []) {
    if (!isPolicyName(path) || !(entry.mode === LINK_MODE || isFile(entry))) continue;
    let file = await store.read(entry.id);
    if (file && entry.mode === LINK_MODE) file = await store.read(`${revision}:${posix.normalize(String(file.bytes))}`);
    if (file && file.size <= LIMITS.configBytes) files.push({ path, bytes: file.bytes });
    else if (!isYaml(path)) continue;
    else if (file) throw new UsageError(`${path} is larger than the limit of ${formatBytes(LIMITS.configBytes)}`);
    else throw new UsageError(`${path} is missing from this partial clone, or is a link to no file of the repository`);
  }
  return policiesAmong(files, (folder) => promptsIn(store, revision as string, folder));
}

function same(a: PolicyFile[], b: PolicyFile[]): boolean {
  const lines = (bytes: Buffer): string => linesOf(String(bytes)).join('\n');
  const contentOf = ({ bytes, prompts }: PolicyFile): unknown => [
    lines(bytes),
    Object.fromEntries(Object.entries(prompts?.files ?? {}).map(([name, text]) => [name, lines(text)])),
  ];
  return isDeepStrictEqual(a.map(contentOf), b.map(contentOf));
}

/** The prompts that a change writes or removes, each with the entry that it leaves. */
function promptEdits({ prompts }: PolicyFile, changes: Change[]): { name: string; after?: string }[] {
  // Some file systems ignore case.
  const isPrompt = (path: string): boolean =>
    posix.dirname(path).toLowerCase() === prompts?.folder.toLowerCase() && isPromptName(posix.basename(path));
  return changes
    .flatMap(({ path, oldPath, after }) => [
      { path, after: after?.id },
      ...(oldPath === path ? [] : [{ path: oldPath }]),
    ])
    .filter(({ path }) => isPrompt(path))
    .map(({ path, ...edit }) => ({ name: posix.basename(path), ...edit }));
}

const USUAL_BRANCHES = ['main', 'master', 'trunk'];
const DEFAULT_BRANCHES = [
  ...['HEAD', ...USUAL_BRANCHES].map((name) => `refs/remotes/origin/${name}`),
  ...USUAL_BRANCHES.map((name) => `refs/heads/${name}`),
];

/** The branch that `--from` names, and the default branch. A `direct` range looks at no branch. */
export async function findBranches(
  repository: Repository | undefined,
  request: TaskInput,
): Promise<{ target?: Tip; usual?: Tip }> {
  if (!repository) return {};
  if (request.mode === 'range' || request.mode === 'commit') {
    const id = request.policyCommit;
    if (id) return { target: { name: id.slice(0, 12), id } };
  }
  if (request.mode === 'range' && request.direct) return {};
  const named = request.mode === 'range' ? ['', 'refs/heads/', 'refs/remotes/'].map((at) => at + request.from) : [];
  const query = ['for-each-ref', '--format=%(refname) %(objectname)', '--', ...named, ...DEFAULT_BRANCHES];
  const lines = await gitLines({ cwd: repository.root }, query);
  const ids = new Map(lines.map((line) => line.split(' ') as [string, string]));
  const first = (refs: string[]): Tip | undefined => {
    const ref = refs.find((name) => ids.has(name));
    return ref ? { name: ref.replace(/^refs\/\w+\//, ''), id: ids.get(ref) as string } : undefined;
  };
  return { target: first(named), usual: first(DEFAULT_BRANCHES) };
}

/** Whether the team's branch has the say, where its policy differs from the one before the change. */
async function tipGoverns(
  { root: cwd }: Repository,
  store: Store,
  { base, head, tip }: { base?: string | null; head?: string | null; tip: string },
  [before, now]: [PolicyFile[], PolicyFile[]],
): Promise<boolean> {
  const mergeBase = async (a: string, b?: string | null): Promise<string> =>
    b ? gitText({ cwd }, ['merge-base', a, b], { expected: [0, 1, 128] }) : '';
  const fork = await mergeBase(tip, head ?? base);
  if (!fork) return now.length > 0;
  const atFork = await policiesIn(store, fork);
  if (same(atFork, before)) return true;
  // The branch holds the change already, so its policy is the change's work unless it has been edited since.
  if ((await mergeBase(fork, base)) !== fork) return !same(atFork, now);
  return now.length > 0;
}

export async function governingPolicy(
  { repository, root }: Location,
  store: Store,
  source: TreePair,
  branches: { target?: Tip; usual?: Tip },
): Promise<Governing> {
  const { mode } = source.input;
  const { base, head } = source.history ?? source.input;
  const hasDisk = mode !== 'commit' && mode !== 'range' && !repository?.bare;
  const onDisk = hasDisk && mode !== 'patch' ? await policyOnDisk(root) : undefined;
  if (mode === 'scan' && onDisk) return { file: onDisk, warnings: [] };

  // A start of a range that has commits of its own is the target's tip, even when it is given as an id.
  const diverged =
    source.from && source.from !== base ? { name: source.from.slice(0, 12), id: source.from } : undefined;
  const tip = branches.target ?? diverged ?? branches.usual;
  const [before, now] = await Promise.all([policiesIn(store, base), policiesIn(store, tip?.id)]);
  const fromTip =
    tip &&
    repository &&
    !same(before, now) &&
    (await tipGoverns(repository, store, { base, head, tip: tip.id }, [before, now]));
  const committed = fromTip ? theOnly(now, `as ${tip.name} has it`) : theOnly(before, BEFORE);
  const edits = source.changes.filter(({ path, oldPath }) => isPolicyName(path) || isPolicyName(oldPath));
  const local = committed || !hasDisk ? undefined : (onDisk ?? (await policyOnDisk(root)));
  // A checkout still has the policy that the team has dropped since.
  const file = committed ?? (local && !same([local], before) ? local : undefined);

  let isNew = !committed && !!file && mode !== 'patch' && edits.length > 0;
  // Outside history, a patch that is applied already is the only witness of the policy before it.
  const mayBeApplied = mode === 'patch' && !fromTip && !head && (!tip || tip.id === base);
  if (mayBeApplied) {
    const id = file && objectId(store.hash, file.bytes);
    const applied = edits.filter(({ path, after }) => (file ? path === file.path && after?.id === id : !after));
    if (applied.some((edit) => edit.before) && (file || repository)) {
      throw new UsageError(
        `The patch has been applied to ${applied[0]?.path} in ${root}, so the policy before it is unknown. Check out the commit that the patch was made from.`,
      );
    }
    isNew = !!file && applied.length > 0;
  }
  const edited = file && mode !== 'scan' ? promptEdits(file, source.changes) : [];
  if (file?.prompts && (mayBeApplied || !committed)) {
    const { files } = file.prompts;
    const idOf = (name: string): string | undefined =>
      Object.hasOwn(files, name) ? objectId(store.hash, files[name] as Buffer) : undefined;
    const own = edited.find(({ name, after }) => mode !== 'patch' || after === idOf(name));
    if (own) {
      file.prompts.error = `its ${own.name} is as this change leaves it, so the prompts before the change are unknown. Commit the policy and its prompts first, or trust them with --rule-file.`;
    }
  }
  const own = onDisk ? [onDisk] : before;
  const isOverruled = committed && (edits.length + edited.length > 0 || (own.length > 0 && !same(own, [committed])));
  const warnings = isOverruled
    ? [`The policy is ${committed.path} ${committed.origin}. To try another version, pass it with --rule-file.`]
    : [];
  return { file, isNew, commit: fromTip ? tip.id : undefined, warnings };
}
