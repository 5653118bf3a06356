import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratch } from './cli.ts';

/** Content by path; null deletes the file. */
export type Files = Record<string, string | Buffer | null>;

const identity = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'Test'],
    [`GIT_${role}_EMAIL`, 'test@example.invalid'],
  ]),
);

export function writeFiles(folder: string, files: Files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (content === null) rmSync(join(folder, path));
    else writeFileSync(join(folder, path), content);
  }
}

/** A real git repository on branch main, with one commit for each argument. It lasts for the current test. */
export function repository(...commits: Files[]) {
  const path = scratch();
  const env = { PATH: process.env.PATH, HOME: path, GIT_CONFIG_NOSYSTEM: '1', ...identity };
  const git = (...args: string[]) =>
    execFileSync('git', args, { cwd: path, env, encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe' });
  const write = (files: Files) => writeFiles(path, files);
  const commit = (files: Files, message = 'Change') => {
    write(files);
    git('add', '-A');
    git('commit', '-q', '--allow-empty', '-m', message);
    return git('rev-parse', 'HEAD').trim();
  };
  git('init', '-q', '-b', 'main');
  for (const files of commits) commit(files);
  return { path, git, write, commit };
}
