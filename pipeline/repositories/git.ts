import { mkdir, writeFile } from 'node:fs/promises';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { simpleGit } from 'simple-git';
import { linesOf } from '../../common/text.ts';

/** Runs git in a bare repository of ours and gives the lines that it prints. */
export type Git = (args: string[], input?: string[]) => Promise<string[]>;

/** The user's settings and variables do not apply, so every machine gets the same answers. */
export function gitIn(gitDir: string, signal: AbortSignal): Git {
  const env = { GIT_DIR: gitDir, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1', LC_ALL: 'C' };
  return async (args, input) => {
    const git = simpleGit({
      abort: signal,
      allowEnvironment: Object.keys(env),
      completion: { onExit: false },
      input: () => input?.map((line) => `${line}\n`).join(''),
      errors(error, { exitCode, stdErr }) {
        // merge-base answers "none" with a silent exit 1. Any other exit but 0 is a failure, with a message or not.
        if (error || exitCode === 0 || (exitCode === 1 && args[0] === 'merge-base')) return error;
        return new Error(Buffer.concat(stdErr).toString() || `git ${args[0]} was stopped`);
      },
    });
    return linesOf(await git.env({ PATH: process.env.PATH, ...env }).raw(args));
  };
}

export interface BareLayout {
  /** Another repository's objects folder, to read from. */
  borrows?: string;
  /** Commits whose parents are absent. */
  shallow?: string[];
  branches?: Record<string, string>;
}

/** Lays out a bare repository. Unlike `git init`, it takes no hook or setting from the user's template. */
export async function createBare(folder: string, { borrows, shallow, branches }: BareLayout = {}): Promise<void> {
  const files = {
    HEAD: 'ref: refs/heads/target',
    config: '[core]\n\trepositoryformatversion = 0\n\tbare = true',
    'objects/info/alternates': borrows,
    shallow: shallow?.join('\n'),
    ...Object.fromEntries(Object.entries(branches ?? {}).map(([name, commit]) => [`refs/heads/${name}`, commit])),
  };
  for (const part of ['objects/info', 'objects/pack', 'refs/heads'])
    await mkdir(join(folder, part), { recursive: true });
  for (const [name, text] of Object.entries(files)) if (text) await writeFile(join(folder, name), `${text}\n`);
}

/** Those of the objects that a repository lacks. */
export async function absent(git: Git, objects: string[]): Promise<string[]> {
  const lines = await git(['cat-file', '--batch-check=%(objectname)'], objects);
  return lines.flatMap((line) => /^(\w+) missing$/.exec(line)?.[1] ?? []);
}

/** The objects of these commits and their files that the repository has, and whether that is all of them. */
export async function contentsOf(git: Git, commits: string[]): Promise<{ objects: string[]; whole: boolean }> {
  const lines = await git(['rev-list', '--objects', '--no-object-names', '--no-walk', '--missing=print', ...commits]);
  const objects = lines.filter((line) => !line.startsWith('?'));
  return { objects, whole: objects.length === lines.length };
}
