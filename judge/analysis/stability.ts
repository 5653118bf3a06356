import { groupBy } from '../../common/collections.ts';
import type { Case } from '../cases.ts';
import { count, mean, sum } from '../lists.ts';
import { countsOf, ratio, tally } from '../metrics.ts';
import { METRICS, type Stability } from './types.ts';

function spreadOf(rates: (number | null)[]): Omit<Stability['spread'][number], 'metric'> {
  const known = rates.filter((rate) => rate !== null).sort((a, b) => a - b);
  const centre = mean(known);
  const squares = sum(known, (rate) => (rate - (centre as number)) ** 2);
  const sd = known.length > 1 ? Math.sqrt(squares / (known.length - 1)) : null;
  return { mean: centre, sd, min: known[0] ?? null, max: known.at(-1) ?? null };
}

/** The chance that `runs` of the `all` repetitions, drawn without replacement, hold one of the `found` good ones. */
function chanceFound(found: number, all: number, runs: number): number {
  let missed = 1;
  for (let drawn = 0; drawn < runs; drawn++) missed *= Math.max(0, all - found - drawn) / (all - drawn);
  return 1 - missed;
}

/** The ids of the references that these jobs found, once for each time. */
export function foundIn(cases: Case[]): string[] {
  return cases.flatMap(({ pairs }) => pairs.filter((pair) => pair.matched).map((pair) => pair.reference.ref_id));
}

/** An unfinished job finds nothing, as in the micro rates. Undefined for a single repetition. */
export function stabilityOf(reviewer: string, cases: Case[]): Stability | undefined {
  const runs = [...groupBy(cases, ({ job }) => job.repetition)]
    .sort(([a], [b]) => a - b)
    .map(([repetition, group]) => ({ repetition, group, found: new Set(foundIn(group)) }));
  if (runs.length < 2) return undefined;
  const repetitions = runs.map(({ repetition, group }) => ({
    repetition,
    ...tally(group.map((one) => countsOf(one))),
  }));
  const ids = new Set(cases.flatMap(({ positives }) => positives.map((reference) => reference.ref_id)));
  const references = [...ids].map((ref_id) => ({ ref_id, found: count(runs, ({ found }) => found.has(ref_id)) }));
  const always = count(references, ({ found }) => found === runs.length);
  const never = count(references, ({ found }) => found === 0);
  return {
    reviewer,
    repetitions,
    spread: METRICS.map((metric) => ({ metric, ...spreadOf(repetitions.map((row) => row[metric])) })),
    found: { always, sometimes: references.length - always - never, never },
    references,
    overlap: runs.flatMap((first, index) =>
      runs.slice(index + 1).map((second) => {
        const both = count([...first.found], (id) => second.found.has(id));
        const jaccard = ratio(both, first.found.size + second.found.size - both);
        return { first: first.repetition, second: second.repetition, jaccard };
      }),
    ),
    union: runs.map((_, index) => ({
      runs: index + 1,
      recall: mean(references.map(({ found }) => chanceFound(found, runs.length, index + 1))),
    })),
  };
}
