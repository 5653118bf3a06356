// Which pull requests an optimisation learns from, which choose among its candidates, and which it tests on.

import { chunks, sortedGroups } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { shuffled } from '../../common/identity.ts';
import type { PullRequest } from '../../dataset/dataset.ts';
import { sideOf } from '../../dataset/select.ts';
import { clustersOf } from '../../judge/statistics/intervals.ts';
import { canReject } from '../../judge/statistics/paired.ts';

/** Addresses of pull requests. The proposer sees only those for `training`. */
export interface Split {
  training: string[];
  validation: string[];
  held_out: string[];
  held_out_by: 'test split' | 'repository' | 'pull request';
}

const HELD_OUT_SHARE = 1 / 3;
const MOST_VALIDATION = 20;

/** Whether the paired test could ever find a difference on these. */
export function canDecide(prs: PullRequest[]): boolean {
  return canReject(clustersOf(prs).clusters, 1);
}

/** The first groups that make the share and can decide a test. None if that takes more than half of all. */
function firstShare(groups: PullRequest[][], total: number): PullRequest[] | undefined {
  const taken: PullRequest[] = [];
  for (const group of groups) {
    if (taken.length + group.length > total / 2) continue;
    taken.push(...group);
    if (taken.length >= total * HELD_OUT_SHARE && canDecide(taken)) return taken;
  }
  return undefined;
}

function holdOut(prs: PullRequest[], dataset: PullRequest[], seed: number): [PullRequest[], Split['held_out_by']] {
  const tests = prs.filter((pr) => sideOf(pr) === 'test');
  if (tests.length > 0 && tests.length < prs.length) return [tests, 'test split'];
  const repositories = sortedGroups(prs, ({ repo }) => repo);
  // One repository may be on the test side by the luck of its name alone.
  const meant = repositories.length > 1 || tests.some(({ split }) => split);
  if (tests.length > 0 && meant && dataset.some((pr) => sideOf(pr) === 'dev')) {
    throw new UsageError(
      'All of this selection is in the test split, which the proposer must not see. Add some of the dev split.',
    );
  }
  const whole = shuffled(repositories, seed, ([repo]) => repo).map(([, group]) => group);
  const byRepository = firstShare(whole, prs.length);
  if (byRepository) return [byRepository, 'repository'];
  const order = shuffled(prs, seed, ({ pr_url }) => pr_url);
  const half = order.slice(0, Math.floor(prs.length / 2));
  return [firstShare(chunks(order, 1), prs.length) ?? half, 'pull request'];
}

/** The test split is held out where the selection has both sides. Otherwise a seeded share is. */
export function splitPrs(
  prs: PullRequest[],
  dataset: PullRequest[],
  { seed, validationPrs }: { seed: number; validationPrs?: number },
): Split {
  const [held, held_out_by] = holdOut(prs, dataset, seed);
  const held_out = held.map(({ pr_url }) => pr_url).sort();
  const rest = prs.map(({ pr_url }) => pr_url).filter((url) => !held_out.includes(url));
  const size = validationPrs ?? Math.min(MOST_VALIDATION, Math.floor(rest.length / 2));
  if (held.length === 0 || size === 0 || size >= rest.length) {
    throw new UsageError(
      `Too few pull requests: with ${held.length} held out, the other ${rest.length} cannot give ${size || 1} to validate on and 1 to learn from. Select more${validationPrs ? ', or lower --validation-prs' : ''}.`,
    );
  }
  const order = shuffled(rest, [seed, 'validation']);
  return { training: order.slice(size).sort(), validation: order.slice(0, size).sort(), held_out, held_out_by };
}

/** Rounds count from 1. Every pull request has its turn before any has a second, and each pass has a new order. */
export function batchOf(training: string[], size: number, round: number, seed: number): string[] {
  const perPass = Math.ceil(training.length / size);
  const order = shuffled(training, [seed, Math.floor((round - 1) / perPass)]);
  const from = ((round - 1) % perPass) * size;
  return [...new Set([...order, ...order].slice(from, from + size))];
}
