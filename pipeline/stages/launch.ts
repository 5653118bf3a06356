import { randomUUID } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { link, mkdir, rm } from 'node:fs/promises';
import { UsageError } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { formatOf } from '../../dataset/formats.ts';
import type { StageName } from '../flags.ts';
import { checkFlags } from '../flags.ts';
import type { Lab, Stage } from '../lab.ts';
import { loadDataset } from '../sources.ts';
import type { RunState } from '../state.ts';
import { readState, refuseChange, savedRepetitions } from '../state.ts';
import { explain, holderOf, openDatabase } from '../store/database.ts';
import type { RunStore } from '../store/store.ts';
import { databaseOf, openRun } from '../store/store.ts';

/** Runs `work` with the run's store open and its lock held. Only a command that `creates` may name a new run. */
export function onRun<Options extends { workDir: string; runId: string }, Result>(
  lab: Lab<Options>,
  creates: boolean,
  work: (stage: Stage<Options>) => Promise<Result>,
): Promise<Result> {
  const { workDir, runId } = lab.options;
  if (!creates) databaseOf(workDir, runId);
  const store = openRun(workDir, runId, lab);
  return withRunLock(store, () => work({ ...lab, store }));
}

/** As `onRun`, and refuses flags that contradict what the run was prepared with, or that would be ignored. */
export function runStage<Result>(lab: Lab, name: StageName, work: (stage: Stage) => Promise<Result>): Promise<Result> {
  return onRun(lab, name === 'prepare' || name === 'all', async (stage) => {
    if (stage.store.exists()) await checkPlan(stage, name, await readState(stage.store));
    const given = await checkFlags(name, stage);
    const result = await work(stage);
    if (name !== 'report' && !lab.options.dryRun) await stage.store.append({ stage_flags: [given] });
    return result;
  });
}

/** The file appears whole, so a kill cannot leave one that will not open, and a race leaves the first. */
async function createLockFile(path: string): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    (await openDatabase(draft)).close();
    await link(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    await rm(draft, { force: true });
  }
}

/** The system's lock belongs to the process, so it keeps out no second benchmark in this one. */
const heldHere = new Set<string>();

/**
 * Runs `work` alone on this run, or refuses. The lock is an empty database held open: Node has no file locks, and
 * DuckDB takes the system's, which ends with the process however that dies.
 */
async function withRunLock<T>({ runId, folders }: RunStore, work: () => Promise<T>): Promise<T> {
  const active = (holder: string): Error =>
    new UsageError(`The run "${runId}" is already active in ${holder}. Wait for it, or use another run id.`);
  const refuse = (error: unknown): never => {
    const holder = holderOf(error);
    throw holder ? active(holder) : explain(error, folders.lock);
  };
  await mkdir(folders.state, { recursive: true }).catch(refuse);
  const folder = realpathSync.native(folders.state);
  if (heldHere.has(folder)) throw active('this process');
  heldHere.add(folder);
  try {
    if (!existsSync(folders.lock)) await createLockFile(folders.lock).catch(refuse);
    const lock = await openDatabase(folders.lock, { threads: '1' }).catch(refuse);
    return await work().finally(lock.close);
  } finally {
    heldHere.delete(folder);
  }
}

/** A later stage needs none of the flags that `prepare` saved, but one that it is given must agree with them. */
async function checkPlan(lab: Lab, name: StageName, state: RunState): Promise<void> {
  const { options } = lab;
  const { plan, run_id } = state.run;
  const repetitions = savedRepetitions(state) ?? options.repetitions;
  const gains = (name === 'review' || name === 'all') && Number(options.repetitions) > Number(repetitions);
  const flags = {
    dataset: [formatOf(plan.dataset), options.dataset],
    pr: [plan.selection.pr?.toSorted(), options.pr?.toSorted()],
    repo: [plan.selection.repo?.toSorted(), options.repo?.toSorted()],
    split: [plan.selection.split, options.split],
    'repo-count': [plan.selection.repo_count, options.repoCount],
    seed: [plan.selection.seed, options.seed],
    limit: [plan.selection.limit, options.limit],
    'diff-base': [plan.diff_base, options.diffBase],
    'skip-unavailable': [plan.skip_unavailable, options.skipUnavailable],
    repetitions: [repetitions, gains ? undefined : options.repetitions],
  };
  const changes = Object.entries(flags)
    .filter(([, [saved, given]]) => given !== undefined && digest(saved) !== digest(given))
    .map(([flag, [saved, given]]) => `--${flag} was ${saved ?? 'not given'} and is now ${given}`);
  // The run has its own copy of the references, so a folder that has gone since is no change.
  const readable = options.datasetDir ? existsSync(options.datasetDir) : options.dataset === 'sample';
  if (changes.length === 0 && readable && (await loadDataset(lab)).hash !== plan.dataset.hash) {
    changes.push("the dataset's content changed");
  }
  if (changes.length > 0) refuseChange(run_id, changes.join('; '));
}
