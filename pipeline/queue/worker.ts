import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job as QueueEntry, WaitingError, Worker } from 'bullmq';
import { remember } from '../../common/collections.ts';
import { validate } from '../../common/data-file.ts';
import { FatalError, messageOf } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { VERSION } from '../../common/package.ts';
import { connect, QUEUE_NAME, WORKER_SETTINGS } from '../../common/queue-server.ts';
import { type Scope, scope, unlessAborted } from '../../common/signals.ts';
import { readDataset } from '../../dataset/formats.ts';
import type { Contestant } from '../contestant.ts';
import { refuseScanFlags } from '../flags.ts';
import { workFolders } from '../folders.ts';
import { blankOutcome, type Job, type JobOutcome, jobSchema, wasTried } from '../job.ts';
import type { Lab, LabOptions } from '../lab.ts';
import type { Repositories } from '../repositories/cache.ts';
import { createRepositories } from '../repositories/cache.ts';
import type { View } from '../repositories/view.ts';
import type { JobStep } from '../run-job.ts';
import { runJob } from '../run-job.ts';
import { repoUrlsOf } from '../sources.ts';
import { createTasks, type Tasks } from '../tasks.ts';
import { type Board, boardOf, type Envelope, envelopeSchema, isSpent, NOT_RUN, sharedBudget } from './board.ts';
import { offeredSpecs, variantFor } from './portable.ts';

interface WorkerOptions {
  url: string;
  /** Jobs run at once. */
  concurrency: number;
  sessions: string;
  signal: AbortSignal;
  /** Builds the job's reviewer from this machine's own settings. Throws, with the reason, to refuse the job. */
  variantOf(job: Job, options: unknown): Promise<Contestant>;
  viewOf(job: Job): Promise<View>;
  log(message: string): void;
}

const WATCH_MS = 500;
const PAUSE_AFTER_REFUSAL_MS = 250;

/** Runs the jobs of a queue with the settings of this machine. It ends as `serve` does. */
export async function runWorker(lab: Lab<LabOptions & { queue: string }>): Promise<never> {
  const { options, signal, log } = lab;
  refuseScanFlags(lab.typed);
  const folders = workFolders(options.workDir);
  const specs = await offeredSpecs(lab);
  const places = options.datasetDir ? (await readDataset(options.datasetDir)).repositories : undefined;
  const variants = new Map<string, Promise<Contestant>>();
  const caches = new Map<Job['dataset'], Promise<Repositories>>();

  async function cacheOf(dataset: Job['dataset']): Promise<Repositories> {
    return createRepositories({
      folder: folders.repositories,
      urls: await repoUrlsOf(dataset, options, dataset === 'own' ? places : undefined),
      concurrency: options.repositoryConcurrency,
      signal,
    });
  }

  try {
    return await serve({
      url: options.queue,
      concurrency: options.jobConcurrency,
      sessions: folders.workerSessions,
      signal,
      log,
      async variantOf(job, settings) {
        // A worker takes no address from a queue.
        if (job.dataset === 'own' && !options.repoUrl && !Object.hasOwn(places ?? {}, job.pr.repo)) {
          throw new Error(`it does not know where ${job.pr.repo} is. Give it the same --dataset-dir, or --repo-url.`);
        }
        return remember(variants, digest([job.reviewer, job.identity, settings]), () =>
          variantFor(lab, specs, job, settings),
        );
      },
      viewOf: async (job) =>
        (await remember(caches, job.dataset, () => cacheOf(job.dataset))).open(job.pr, job.diff_base),
    });
  } finally {
    await Promise.allSettled([...caches.values()].map(async (cache) => (await cache).close()));
  }
}

/** Runs jobs until the signal aborts or a `FatalError` shows that no more can succeed, and rejects with that. */
async function serve(options: WorkerOptions): Promise<never> {
  const { url, concurrency, log } = options;
  const server = await connect(url, options.signal, log);
  const life = scope(options.signal);
  const id = `${hostname()}-${process.pid}`.replace(/[^\w.-]/g, '_');
  const running = new Map<string, { scope: Scope; ended: Promise<unknown> }>();
  const tasks = createTasks();
  const told = new Set<string>();

  async function accept({ version, ...message }: Envelope): Promise<[Job, Contestant]> {
    if (version !== VERSION) throw new Error(`it runs version ${VERSION}, and the job is from version ${version}`);
    const job = validate(jobSchema, message.job, 'the job is not valid');
    return [job, await options.variantOf(job, message.options)];
  }

  async function take(entry: QueueEntry, token?: string): Promise<JobOutcome> {
    const message = validate(envelopeSchema, entry.data, 'the job is not valid');
    const { run_key, reviewer } = message.job;
    const board = boardOf(server.redis, run_key);
    if (!(await board.state()).open) throw new Error(NOT_RUN);
    const [job, variant] = await accept(message).catch(async (error) => {
      const notice = `Refusing the jobs of ${reviewer}: ${messageOf(error)}`;
      if (!told.has(notice)) log(notice);
      told.add(notice);
      await board.refuse({ reviewer, worker: id, reason: messageOf(error) });
      await entry.moveToWait(token);
      // This moves it from the head of the queue to the tail, where it holds up no job that this worker can run.
      await entry.changePriority({ lifo: false });
      await sleep(PAUSE_AFTER_REFUSAL_MS, undefined, { signal: life.signal }).catch(() => {});
      throw new WaitingError();
    });
    await board.relent({ reviewer, worker: id });

    // After an outage, a job whose lock ran out can come back to the worker that still runs it.
    const key = entry.id ?? '';
    await running.get(key)?.ended;
    const own = scope(life.signal);
    const outcome = runOnBoard(job, variant, board, own, { ...options, tasks });
    const ended = outcome.catch(() => {}).then(() => running.delete(key));
    running.set(key, { scope: own, ended });
    try {
      const { fatal, ...rest } = await outcome;
      log(`${job.reviewer} on ${job.pr.pr_url}: ${rest.status}${rest.reason ? ` (${rest.reason})` : ''}`);
      if (fatal) life.abort(new FatalError(fatal));
      return { ...rest, fatal: fatal && `Worker ${id}: ${fatal}` };
    } catch (error) {
      if (!life.signal.aborted) throw error;
      await entry.moveToWait(token);
      throw new WaitingError();
    }
  }

  const worker = new Worker(QUEUE_NAME, take, {
    connection: server.redis,
    name: id,
    concurrency,
    ...WORKER_SETTINGS,
  });
  // Another worker now has these jobs, and goes on from the steps that we reported.
  worker.on('lockRenewalFailed', (keys) => {
    for (const key of keys) running.get(key)?.scope.abort(new Error('its lock ran out'));
  });
  worker.on('error', (error) => {
    if (/^(OOM|MISCONF|READONLY|NOPERM)\b|Redis version/.test(error.message)) {
      life.abort(new FatalError(`The queue at ${server.name} failed: ${error.message}`));
    }
  });
  // An idle worker holds no git process, and reads each repository afresh for the next run.
  worker.on('drained', () => void tasks.close());
  worker.once('ready', () => log(`Worker ${id} is waiting for jobs from ${server.name}, ${concurrency} at once.`));

  try {
    return await unlessAborted(new Promise<never>(() => {}), life.signal);
  } finally {
    const closed = worker.close();
    // No reviewer's process may outlive the worker, whether or not the server answers.
    await Promise.all([...running.values()].map(({ ended }) => ended));
    await Promise.all([server.close(closed), tasks.close()]);
    worker.disconnect().catch(() => {});
  }
}

/** Runs a job for as long as its run stays open, drawing on the run's budget and reporting each step. */
async function runOnBoard(
  job: Job,
  variant: Contestant,
  board: Board,
  own: Scope,
  { viewOf, sessions, tasks }: WorkerOptions & { tasks: Tasks },
): Promise<JobOutcome> {
  const { signal } = own;
  let watch: NodeJS.Timeout | undefined;
  try {
    let [state, steps] = await unlessAborted(Promise.all([board.state(), board.steps(job)]), signal);
    if (isSpent(state)) throw new Error(NOT_RUN);
    const look = async (): Promise<void> => {
      state = await board.state().catch(() => state);
      if (state.open) watch?.refresh();
      else own.abort(new Error(NOT_RUN));
    };
    watch = setTimeout(look, WATCH_MS);
    const budget = state.limits && sharedBudget(board, job, state.limits, () => state);
    const journal = { steps, report: (step: JobStep) => void board.report(job, step).catch(() => {}) };
    const outcome = await tasks.lend(job, variant.request, viewOf(job), (task) =>
      runJob(job, variant, unlessAborted(task, signal), { signal, budget, sessions, journal }),
    );
    if (!wasTried(outcome, budget?.exhausted)) throw new Error(NOT_RUN);
    return outcome;
  } catch (error) {
    if (!(error instanceof FatalError) || signal.aborted) throw error;
    return { ...blankOutcome(job), reason: error.message, fatal: error.message };
  } finally {
    clearTimeout(watch);
    watch = undefined;
    own.close();
  }
}
