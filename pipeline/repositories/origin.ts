// Where a pull request's commits come from: a clone on this machine, or a host.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gitFetch } from '../../change/git/fetch.ts';
import { createBare } from '../../change/git/repository.ts';
import { barePlace, GitError, type GitOptions, gitLines } from '../../change/git/run.ts';
import { withoutCredentials } from '../../common/http.ts';
import { linesOf } from '../../common/text.ts';
import { DISK_FULL } from '../folders.ts';

export const COMMIT_ID = /^[0-9a-f]{40}$/;

/** A template with `{owner}` and `{name}`, or each repository's own URL. A URL may be a local path. */
export type RepoUrls = string | Record<string, string>;

/** `{owner}` is all of the name before its last part, so it holds any subgroups. */
export function repositoryUrl(urls: RepoUrls, repo: string): string {
  if (typeof urls !== 'string') return urls[repo] as string;
  const parts = repo.split('/');
  return urls.replaceAll('{owner}', parts.slice(0, -1).join('/')).replaceAll('{name}', parts.at(-1) as string);
}

/** A commit cannot be had. The message gives the cause and holds no credentials. */
export class Unavailable extends Error {
  constructor(
    message: string,
    /** The fault may pass, as a network's does, so it says nothing about the commit. */
    readonly passing = false,
  ) {
    super(message);
  }
}

/** Where the objects of one pull request come from. It only ever writes to a scratch folder. */
export interface CommitOrigin {
  /** For messages. */
  name: string;
  /** Holds the two commits and some of their history, though perhaps without any files. */
  history: GitIn;
  /** The commits at which that history is cut off. */
  cutOff(): Promise<string[]>;
  /** Extends the history. False if there is no more to be had. */
  deepen(): Promise<boolean>;
  /** Gives a repository that holds the files of these commits. */
  files(commits: string[]): Promise<GitIn>;
}

async function shallowCommits(gitDir: string): Promise<string[]> {
  try {
    return linesOf(await readFile(join(gitDir, 'shallow'), 'utf8'));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw error;
  }
}

/** Runs git in a bare repository and gives the lines that it prints. */
export type GitIn = (args: string[], options?: GitOptions) => Promise<string[]>;

export function gitIn(gitDir: string, signal: AbortSignal): GitIn {
  return (args, options) => gitLines(barePlace(gitDir, signal), args, options);
}

/** Those of the objects that a repository lacks. */
export async function absent(git: GitIn, objects: string[]): Promise<string[]> {
  const lines = await git(['cat-file', '--batch-check=%(objectname)'], { input: objects.join('\n') });
  return lines.flatMap((line) => /^(\w+) missing$/.exec(line)?.[1] ?? []);
}

/**
 * Reads a clone or mirror on this machine in place. A fetch would fail on a mirror that lacks large files, and would
 * run under that repository's own settings.
 */
export async function localOrigin(
  path: string,
  tips: string[],
  scratch: string,
  signal: AbortSignal,
): Promise<CommitOrigin> {
  const named = [join(path, '.git'), path, `${path}.git`].find(
    (folder) => existsSync(join(folder, 'HEAD')) || (folder === join(path, '.git') && existsSync(folder)),
  );
  if (!named) throw new Unavailable(`there is no git repository at ${path}`);
  // In a linked work tree, .git is a file.
  const theirs = { ...barePlace(named, signal), cwd: dirname(named) };
  const [gitDir = named] = await gitLines(theirs, ['rev-parse', '--path-format=absolute', '--git-common-dir']).catch(
    (error) => Promise.reject(new Unavailable(`cannot read ${path}: ${error.message.trim()}`, true)),
  );
  const shallow = await shallowCommits(gitDir);
  createBare(scratch, { borrows: join(gitDir, 'objects'), shallow });
  const git = gitIn(scratch, signal);
  const [missing] = await absent(git, tips);
  if (missing) throw new Unavailable(`commit ${missing} is not in ${path}`);
  return { name: path, history: git, cutOff: async () => shallow, deepen: async () => false, files: async () => git };
}

const FIRST_DEPTH = 16;
const RETRY_AFTER_MS = 500;

// A host asks for a login where a repository is private or gone.
const LASTING =
  /not our ref|unadvertised object|find remote ref|not found|not exported|not appear to be a git repo|could not read Username/i;

export interface Held {
  objects: string;
  /** Commits whose files are all among the objects, so the host need not send them again. */
  commits: string[];
}

/** Fetches by commit id: first commits alone, for the merge base, then the files of just two of them. */
export async function remoteOrigin(
  url: string,
  tips: string[],
  held: Held,
  scratch: string,
  signal: AbortSignal,
): Promise<CommitOrigin> {
  const [history, files] = [join(scratch, 'history'), join(scratch, 'files')];
  let depth = FIRST_DEPTH;
  const fetchHistory = (): Promise<void> => fetch(url, history, ['--filter=tree:0', `--depth=${depth}`], tips, signal);
  createBare(history);
  await fetchHistory();
  return {
    name: withoutCredentials(url),
    history: gitIn(history, signal),
    cutOff: () => shallowCommits(history),
    async deepen() {
      const before = await shallowCommits(history);
      depth *= 4;
      await fetchHistory();
      return String(await shallowCommits(history)) !== String(before);
    },
    async files(commits) {
      const branches = Object.fromEntries(held.commits.map((commit) => [commit, commit]));
      createBare(files, { borrows: held.objects, shallow: Object.keys(branches), branches });
      await fetch(url, files, ['--depth=1'], commits, signal);
      return gitIn(files, signal);
    },
  };
}

async function fetch(
  url: string,
  gitDir: string,
  flags: string[],
  commits: string[],
  signal: AbortSignal,
): Promise<void> {
  const attempt = (): Promise<void> =>
    gitFetch(gitDir, { url, commits, flags }, signal).catch((error) => {
      throw error instanceof GitError ? fetchFault(url, error) : error;
    });
  await attempt().catch(async (error) => {
    if (!(error instanceof Unavailable && error.passing)) throw error;
    await sleep(RETRY_AFTER_MS, undefined, { signal });
    await attempt();
  });
}

function fetchFault(url: string, { message }: GitError): Error {
  const lines = linesOf(message.replace(/^git fetch: /, '')).filter(
    (line) => line.trim() && !/^(warning|hint):/.test(line),
  );
  const cause = withoutCredentials(lines.slice(0, 3).join('; ')).replace(/\b(fatal|error): /g, '');
  if (DISK_FULL.test(cause)) return new Error(cause);
  return new Unavailable(`cannot fetch from ${withoutCredentials(url)}: ${cause}`, !LASTING.test(cause));
}
