// The service's queue across machines. Each of them takes deliveries and does work.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, WaitingError, Worker } from 'bullmq';
import { messageOf } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { connect, LOCK_MS, QUEUE_NAME, WORKER_SETTINGS } from '../../common/queue-server.ts';
import { type Scope, scope, unlessAborted } from '../../common/signals.ts';
import { failureLine, type Queue, type QueueOptions, REMEMBER_MS, REPLACED, STOPPED } from './queue.ts';

type Entry = Job<{ key: string; job: unknown }>;

const WATCH_MS = 500;
/** A lock has two thirds of its time left at worst, so work that stops after this has ended before another takes it. */
const SILENCE_MS = LOCK_MS / 3;
const CUT_OFF = new Error('the queue does not answer, so another machine may take it');
const HEAD = 'head';

export async function openSharedQueue(url: string, signal: AbortSignal, options: QueueOptions): Promise<Queue> {
  const { concurrency, work, retryMs, log } = options;
  const name = `${QUEUE_NAME}-serve-${options.name}`;
  const server = await connect(url, signal, log, name);
  const { redis, queue } = server;
  // A hosted server may not say.
  if (/aof_enabled:0/.test(await redis.info('persistence').catch(() => ''))) {
    log(`warning: ${server.name} loses deliveries if it restarts. Run it with appendonly yes and appendfsync always.`);
  }
  /** A hash of the key's latest head and the ids of its deliveries. */
  const memoryOf = (key: string): string => `${name}:seen:${digest(key, 32)}`;
  const life = scope(new AbortController().signal);
  const running = new Map<Entry, { own: Scope; ended: Promise<unknown> }>();

  /** Does the work for as long as the server answers, and no other head is pushed to any machine. */
  async function watched({ data: { key, job } }: Entry, own: Scope): Promise<void> {
    async function headNow(): Promise<string | null> {
      const silence = setTimeout(own.abort, SILENCE_MS, CUT_OFF);
      return unlessAborted(redis.hget(memoryOf(key), HEAD), own.signal).finally(() => clearTimeout(silence));
    }
    async function watch(head: string | null): Promise<void> {
      while ((await headNow()) === head) await sleep(WATCH_MS, undefined, { signal: own.signal });
      throw REPLACED;
    }
    watch(await headNow()).catch(own.abort);
    await work(job, own.signal);
  }

  async function take(entry: Entry, token?: string): Promise<void> {
    const own = scope(life.signal);
    const outcome = watched(entry, own);
    running.set(entry, { own, ended: outcome.catch(() => {}) });
    try {
      await outcome;
    } catch (error) {
      if (!own.signal.aborted) throw error;
      // It is no attempt, and stays due.
      await entry.moveToWait(token).catch(() => {});
      throw new WaitingError();
    } finally {
      running.delete(entry);
      own.abort(STOPPED);
      own.close();
    }
  }

  const worker = new Worker(name, take, {
    connection: redis,
    concurrency,
    ...WORKER_SETTINGS,
    settings: { backoffStrategy: (attempts) => retryMs[attempts - 1] ?? -1 },
  });
  worker.on('lockRenewalFailed', (ids) => {
    for (const [{ id }, { own }] of running) if (ids.includes(id ?? '')) own.abort(CUT_OFF);
  });
  worker.on('failed', (entry, error) => {
    if (!entry) return;
    const { key } = entry.data;
    if (entry.finishedOn) redis.del(memoryOf(key)).catch(() => {});
    log(failureLine(key, error, entry.finishedOn ? undefined : retryMs[entry.attemptsMade - 1]));
  });
  let told = '';
  worker.on('error', (error) => {
    // A lost connection is told once, by `connect`.
    if (redis.status === 'ready' && told !== error.message) log(`warning: the queue: ${messageOf(error)}`);
    told = error.message;
  });

  return {
    async add({ id, key, job, head }) {
      const [memory, mark] = [memoryOf(key), digest(id, 16)];
      if (await redis.hexists(memory, mark)) return false;
      const remember = (field: string, value: string): Promise<unknown> =>
        Promise.all([redis.hset(memory, field, value), redis.pexpire(memory, REMEMBER_MS)]);
      // The server takes commands in order, so the job starts with this head.
      const pushed = head && remember(HEAD, head);
      const added = queue.add(
        'due',
        { key, job },
        {
          // One job for a key. While that runs, one more is held behind it; while it waits to be retried, it is replaced.
          deduplication: { id: digest(key, 32), replace: true, keepLastIfActive: true },
          attempts: retryMs.length + 1,
          backoff: { type: 'custom' },
          removeOnComplete: true,
          removeOnFail: true,
        },
      );
      await Promise.all([pushed, added]);
      // Only now is it handled. After a kill before this, the sender's repeat has to count.
      await Promise.all([remember(mark, ''), redis.set(`${name}:added`, Date.now())]);
      return true;
    },
    due: () => queue.getJobCountByTypes('waiting', 'active', 'delayed'),
    lastAddedAt: async () => Number(await redis.get(`${name}:added`)) || undefined,
    async close() {
      const closed = worker.close();
      life.abort(STOPPED);
      await Promise.all([...running.values()].map(({ ended }) => ended));
      await server.close(closed);
      worker.disconnect().catch(() => {});
    },
  };
}
