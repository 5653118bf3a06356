import { readState } from '../../pipeline/state.ts';
import { withRunLock } from '../../pipeline/store/lock.ts';
import { databaseOf, openRun } from '../../pipeline/store/store.ts';
import type { Lab, Stage } from './context.ts';
import { checkPlan } from './dataset.ts';

/** Runs `work` with the run's store open and its lock held. Only a command that `creates` may name a new run. */
export function onRun<Options extends { workDir: string; runId: string }>(
  lab: Lab<Options>,
  creates: boolean,
  work: (stage: Stage<Options>) => Promise<number>,
): Promise<number> {
  const { workDir, runId } = lab.options;
  if (!creates) databaseOf(workDir, runId);
  const store = openRun(workDir, runId, lab);
  return withRunLock(store, () => work({ ...lab, store }));
}

/** As `onRun`, and refuses flags that contradict what the run was prepared with. */
export function runStage(lab: Lab, creates: boolean, work: (stage: Stage) => Promise<number>): Promise<number> {
  return onRun(lab, creates, async (stage) => {
    if (stage.store.exists()) await checkPlan(stage, await readState(stage.store));
    return work(stage);
  });
}
