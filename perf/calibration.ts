// Seeded, simulated benchmarks with known true rates go through the product's own statistics. A twin is a second draw
// of the same reviewer, so it should be called different once in twenty at most. With five repositories no difference
// can be detected.

import jStat from 'jstat';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { count } from '../common/collections.ts';
import { METRICS, type Metric } from '../judge/analysis/types.ts';
import { eachMetric, tally, total } from '../judge/metrics.ts';
import type { Observation } from '../judge/statistics/intervals.ts';
import { micro } from '../judge/statistics/intervals.ts';
import { conclude, type Difference, isSignificant, type Paired, pairedTest } from '../judge/statistics/paired.ts';
import { printTable } from './measure.ts';

const TRIALS = 2000;

/** A simulated reviewer: the share of references that it typically finds, and its other comments on a PR. */
interface Habits {
  recall: number;
  others: number;
}

// Near the published results: one reviewer that says little, and one that finds more by saying far more.
const QUIET: Habits = { recall: 0.2, others: 3 };
const CHATTY: Habits = { recall: 0.3, others: 20 };
const REVIEWERS = [QUIET, QUIET, CHATTY];

/** Gives a function that draws one repository: the jobs of a reviewer, of its twin, and of another reviewer. */
function world(seed: number): (repo: string) => Observation[][] {
  const generator = xoroshiro128plus(seed);
  const uniform = (): number => uniformFloat64(generator);
  const noise = (sd: number): number => jStat.normal.inv(uniform(), 0, sd);
  const skewed = (mean: number): number => Math.round(mean * Math.exp(noise(0.6) - 0.18));
  return (repo) => {
    // Repositories and PRs differ in size and difficulty, and each reviewer suits some repositories better.
    const [ease, noisiness] = [noise(0.5), noise(0.3)];
    const prs = Array.from({ length: Math.max(1, skewed(4)) }, (_, number) => ({
      pr_url: `${repo}/${number}`,
      references: Math.max(1, skewed(7.5)),
      ease: ease + noise(0.5),
    }));
    return REVIEWERS.map(({ recall, others }) => {
      const fit = noise(0.3);
      return prs.map(({ pr_url, references, ease }) => {
        const chance = 1 / (1 + (1 / recall - 1) * Math.exp(-ease - fit));
        const matched = count(Array.from({ length: references }), () => uniform() < chance);
        const generated = matched + skewed(others * Math.exp(noisiness));
        return { repo, pr_url, matched, credited: matched, generated, references };
      });
    });
  };
}

export interface Calibration {
  /** How often the 95% interval of each rate held the true rate. */
  rates: Record<Metric, number>;
  /** The same for the difference in F1 between two unlike reviewers, of the intervals that were given. */
  difference: number;
  /** How often a reviewer and its twin were called different. */
  falseAlarms: number;
}

/** Runs `trials` seeded benchmarks of that many repositories through the product's own statistics. */
export function calibrate(repositories: number, trials: number): Calibration {
  const draw = world(repositories);
  const sample = (size: number): Observation[][][] => Array.from({ length: size }, (_, index) => draw(`r${index}`));
  const jobsOf = (repos: Observation[][][], reviewer: number): Observation[] =>
    repos.flatMap((repo) => repo[reviewer] ?? []);
  const population = sample(10_000);
  const [quiet, chatty] = [tally(jobsOf(population, 0)), tally(jobsOf(population, 2))];
  const holds = (range: Pick<Difference, 'low' | 'high'> | null, truth: number): boolean =>
    (range?.low ?? Infinity) <= truth && truth <= (range?.high ?? -Infinity);

  const results = Array.from({ length: trials }, () => {
    const repos = sample(repositories);
    const against = (reviewer: number): Difference => {
      const paired = repos.map((repo): Paired => [total(jobsOf([repo], 0)), total(jobsOf([repo], reviewer))]);
      return conclude([pairedTest(paired, 'f1')])[0] as Difference;
    };
    return { intervals: micro(jobsOf(repos, 0)).intervals, twin: against(1), other: against(2) };
  });
  const share = (test: (result: (typeof results)[number]) => boolean): number => count(results, test) / trials;
  return {
    rates: eachMetric((metric) => share(({ intervals }) => holds(intervals[metric], quiet[metric] as number))),
    difference:
      share(({ other }) => holds(other, (chatty.f1 as number) - (quiet.f1 as number))) /
      share(({ other }) => other.low !== null),
    falseAlarms: share(({ twin }) => isSignificant(twin)),
  };
}

/** How often 95% intervals hold the truth, and how often twins are called different. */
export async function calibration(): Promise<void> {
  console.log(`${TRIALS} seeded trials a row.\n`);
  const rows = [5, 6, 10, 50].map((repositories) => {
    const { rates, difference, falseAlarms } = calibrate(repositories, TRIALS);
    const shares = [...METRICS.map((metric) => rates[metric]), difference, falseAlarms];
    return [repositories, ...shares.map((share) => `${(100 * share).toFixed(1)}%`)];
  });
  printTable(['Repositories', 'Precision', 'Recall', 'F1', 'Difference in F1', 'Twin called different'], rows);
}
