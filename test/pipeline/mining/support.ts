import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownDatasetSchema } from '../../../dataset/own.ts';
import { openLab } from '../../../pipeline/lab.ts';
import { type BuildOptions, type Built, buildDataset } from '../../../pipeline/mining/build.ts';
import { inProcess, scratch } from '../../support/cli.ts';
import { type Files, repository } from '../../support/repository.ts';

export const dateOf = (day: number) => new Date(Date.UTC(2020, 0, 1 + day)).toISOString();

/** A repository in which each commit is made a day after the last. */
export function project() {
  const repo = repository();
  let day = 0;
  const dated = (...args: string[]) => {
    const date = dateOf(++day);
    const env = { PATH: process.env.PATH, HOME: repo.path, GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid'];
    execFileSync('git', [...identity, ...args], { cwd: repo.path, env, stdio: 'pipe' });
    return repo.git('rev-parse', 'HEAD').trim();
  };
  const commit = (files: Files, message = 'Change') => {
    repo.write(files);
    repo.git('add', '-A');
    return dated('commit', '-q', '--allow-empty', '-m', message);
  };
  const edit = (path: string, from: string, to: string, message?: string) =>
    commit({ [path]: readFileSync(join(repo.path, path), 'utf8').replaceAll(from, to) }, message);
  const wait = (days: number) => {
    day += days;
    return commit({}, 'Release');
  };
  commit({ 'README.md': 'A shop\n' });
  return { ...repo, dated, commit, edit, wait };
}

export const CART = `export function total(items) {
  let sum = 0;
  for (let i = 0; i <= items.length; i++) {
    sum += items[i].price;
  }
  return sum;
}
`;
export const FIX = 'Fix reading past the last item of a cart';

/** Builds in this process, with none of its environment. */
export async function build(repo: string, options: object = {}, env: Record<string, string> = {}) {
  const folder = scratch();
  let built!: Built;
  const main = async () => {
    built = await buildDataset(await openLab<BuildOptions>({ repo, workDir: folder, ...options }, {}), folder);
    return 0;
  };
  await inProcess(main, [], { env });
  const text = readFileSync(built.path, 'utf8');
  const { changes, description } = ownDatasetSchema.parse(JSON.parse(text));
  return { ...built, text, changes, description, references: changes.flatMap(({ references }) => references) };
}
