import { join } from 'node:path';
import { gitFetch } from '../change/git/fetch.ts';
import { git as runGit } from '../change/git/run.ts';
import type { PullRequest, Reference } from '../dataset/dataset.ts';
import { readDataset } from '../dataset/formats.ts';
import { createRepositories } from '../pipeline/repositories/cache.ts';
import { repositoryUrl, Unavailable } from '../pipeline/repositories/origin.ts';
import type { View } from '../pipeline/repositories/view.ts';

/** Where the real pull requests come from. */
export interface RealInput {
  datasetDir: string;
  repoUrl: string;
}

export interface Fetched extends PullRequest {
  url: string;
  view: View;
  references: Reference[];
}

export async function git(cwd: string, ...args: string[]): Promise<string> {
  return (await runGit({ cwd }, args)).toString();
}

/** The dataset's pull requests in these repositories, except those whose commits cannot be had. */
export async function fetchPullRequests(input: RealInput, repos: string[], folder: string): Promise<Fetched[]> {
  const { prs, references } = await readDataset(input.datasetDir, 'aacr');
  const signal = new AbortController().signal;
  const repositories = createRepositories({
    folder: join(folder, 'repositories'),
    urls: input.repoUrl,
    concurrency: 1,
    signal,
  });
  const fetched: Fetched[] = [];
  for (const pr of prs.filter(({ repo }) => repos.includes(repo))) {
    try {
      const view = await repositories.open(pr, 'merge-base');
      fetched.push({
        ...pr,
        url: repositoryUrl(input.repoUrl, pr.repo),
        view,
        references: references.filter((ref) => ref.positive && ref.pr_url === pr.pr_url),
      });
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
    }
  }
  return fetched;
}

/** An ordinary checkout of the pull request's head, as a developer would have. */
export async function checkOut({ url, view, number }: Fetched, folder: string): Promise<string> {
  const path = join(folder, `pr-${number}`);
  await git(folder, 'init', '-q', path);
  await gitFetch(join(path, '.git'), { url, commits: [view.head] });
  await git(path, 'checkout', '-q', view.head);
  return path;
}
