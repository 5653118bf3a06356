import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UsageError } from '../common/errors.ts';

/** The layout of a work folder, as absolute paths. `.cache/` is disposable and `.state/` holds results. */
interface WorkFolders {
  cache: string;
  datasets: string;
  repositories: string;
  runs: string;
  /** Verdicts were paid for and may differ when asked again, so they are kept with the results. */
  verdicts: string;
  audits: string;
  /** The session logs of the jobs that a worker ran. */
  workerSessions: string;
  reports: string;
}

export interface RunFolders {
  state: string;
  database: string;
  lock: string;
  sessions: string;
  reports: string;
}

/** Run ids and reviewer names become file names, and `compare` joins them with a slash. */
export const NAME = /^[\p{L}\p{N}][\p{L}\p{N}._+-]{0,79}$/u;
export const NAME_RULE = 'start with a letter or digit and have at most 80 letters, digits and . _ + -';

export function workFolders(workDir: string): WorkFolders {
  const [cache, state] = [resolve(workDir, '.cache'), resolve(workDir, '.state')];
  return {
    cache,
    datasets: join(cache, 'datasets'),
    repositories: join(cache, 'benchmark-repositories'),
    runs: join(state, 'runs'),
    verdicts: join(state, 'verdicts'),
    audits: join(state, 'audits'),
    workerSessions: join(state, 'worker-sessions'),
    reports: resolve(workDir, 'reports', 'benchmarks'),
  };
}

/** Refuses a run id that could name anything outside its own folders. */
export function runFolders(workDir: string, runId: string): RunFolders {
  if (!NAME.test(runId)) throw new UsageError(`The run id ${JSON.stringify(runId)} must ${NAME_RULE}`);
  const work = workFolders(workDir);
  const state = join(work.runs, runId);
  return {
    state,
    database: join(state, 'run.duckdb'),
    lock: join(state, 'lock'),
    sessions: join(state, 'sessions'),
    reports: join(work.reports, runId),
  };
}

/** The folder of session logs of every job that ran in this work folder, in a run of its own or for a queue. */
export function jobSessionFolders(workDir: string): string[] {
  const inside = (folder: string): string[] =>
    (existsSync(folder) ? readdirSync(folder) : []).filter((name) => NAME.test(name)).map((name) => join(folder, name));
  const { runs, workerSessions } = workFolders(workDir);
  return [...inside(runs).map((run) => join(run, 'sessions')), workerSessions].flatMap(inside);
}

/** How git and Node both word a disk that takes no more. Every later job would fail on it too. */
export const DISK_FULL = /No space left on device|Disk quota exceeded|Read-only file system/i;
