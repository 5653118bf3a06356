import { UsageError } from '../common/errors.ts';
import { digest, shuffled } from '../common/identity.ts';
import { finderOf, type PullRequest, type Split } from './dataset.ts';

/** By the names of the flags. */
export interface Selection {
  pr?: string[];
  repo?: string[];
  split?: Split;
  repo_count?: number;
  seed: number;
  limit?: number;
}

/** The built-in reviewer was developed on these, so they can never count as held out. */
const DEVELOPED_ON = new Set([
  'alibaba/spring-ai-alibaba',
  'bluewave-labs/checkmate',
  'browser-use/browser-use',
  'gofr-dev/gofr',
  'laravel/framework',
  'libsdl-org/sdl',
  'linera-io/linera-protocol',
  'powershell/powershell',
  'wavetermdev/waveterm',
]);

/** Depends on the name alone, so a repository is on the same side in every version of the dataset. */
export function splitOf(repo: string): Split {
  const name = repo.toLowerCase();
  return DEVELOPED_ON.has(name) || Number.parseInt(digest(name, 8), 16) % 3 === 0 ? 'dev' : 'test';
}

export function sideOf(pr: PullRequest): Split {
  return pr.split ?? splitOf(pr.repo);
}

function named(prs: PullRequest[], { pr = [], repo = [], split }: Selection): PullRequest[] {
  if (pr.length + repo.length === 0) return prs;
  const where = split ? `the ${split} split` : 'the dataset';
  const find = (name: string, found: PullRequest[]): PullRequest[] => {
    if (found.length > 0) return found;
    throw new UsageError(`${name} is not in ${where}, which has: ${[...new Set(prs.map((p) => p.repo))].join(', ')}`);
  };
  const withId = finderOf(prs);
  const chosen = new Set([
    ...pr.flatMap((url) => find(`--pr ${url}`, withId(url))),
    ...repo.flatMap((name) =>
      find(
        `--repo ${name}`,
        prs.filter((p) => p.repo.toLowerCase() === name.toLowerCase()),
      ),
    ),
  ]);
  return prs.filter((p) => chosen.has(p));
}

/**
 * Narrows by split, then by name, then by a seeded draw of repositories; a larger draw holds every smaller one.
 * The limit takes pull requests from the repositories in turn, so a small run still spans them.
 */
export function selectPrs(all: PullRequest[], selection: Selection): PullRequest[] {
  const { split, seed, repo_count, limit } = selection;
  const prs = named(split ? all.filter((pr) => sideOf(pr) === split) : all, selection);
  if (prs.length === 0) {
    const lack = all.some((pr) => pr.split) ? `change. Give some "split": "${split}".` : 'repository';
    throw new UsageError(`The ${split} split of this dataset holds no ${lack}`);
  }
  const repos = [...new Set(prs.map((pr) => pr.repo))];
  const drawn = shuffled(repos, seed, (repo) => repo.toLowerCase()).slice(0, repo_count);
  const kept = new Set(
    drawn
      .flatMap((repo) => prs.filter((pr) => pr.repo === repo).map((pr, turn) => ({ pr, turn })))
      .sort((a, b) => a.turn - b.turn)
      .slice(0, limit)
      .map(({ pr }) => pr),
  );
  return prs.filter((pr) => kept.has(pr));
}
