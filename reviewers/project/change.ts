import type { Checkpoint } from '../events.ts';
import type { ResultParts } from '../result.ts';
import type { Cache } from './cache.ts';
import { finishedItems } from './checkpoints.ts';
import { reviewFiles } from './schedule.ts';
import { group } from './stages/group.ts';
import { clusterPasses, collapse, rememberedIn } from './stages/merge.ts';
import { ROUNDS, rounds } from './strategies/rounds.ts';
import { single } from './strategies/single.ts';
import { sweep } from './strategies/sweep.ts';
import type { Work } from './work.ts';

const STRATEGIES = { rounds, single, sweep };

/** Reviews a diff group by group, then merges what several groups found in the same place. */
export async function reviewChange(work: Work, cache: Cache, resumed: Checkpoint[]): Promise<ResultParts> {
  const { strategy, effort } = work.options;
  const items = await reviewFiles(work, work.task.files, {
    group,
    strategy: STRATEGIES[strategy],
    rounds: strategy === 'single' ? 1 : ROUNDS[effort],
    cache,
    finished: finishedItems(resumed),
  });
  const passes = items.map(({ findings }) => findings);
  const { findings, dropped } = collapse(await clusterPasses(work, passes, rememberedIn(cache)));
  return {
    files: items.map(({ file }) => file),
    findings,
    dropped: [...items.flatMap((item) => item.dropped), ...dropped],
  };
}
