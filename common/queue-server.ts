// The Valkey or Redis server through which machines share work, with BullMQ.
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { FatalError, messageOf, UsageError } from './errors.ts';
import { withoutCredentials } from './http.ts';
import { unlessAborted } from './signals.ts';

export const QUEUE_NAME = 'reviewlab';

/** How long the server keeps what a run has left there, such as results that no one came back for. */
export const KEEP_SECONDS = 30 * 24 * 3600;

/** A killed worker's jobs go to the others after about this long. */
export const LOCK_MS = 15_000;

export const WORKER_SETTINGS = {
  lockDuration: LOCK_MS,
  lockRenewTime: LOCK_MS / 3,
  stalledInterval: 2000,
  // A job that has outlived this many workers may be what kills them, so it fails.
  maxStalledCount: 5,
  runRetryDelay: 500,
};

const CONNECT_MS = 10_000;
const RECONNECT_MS = 500;
const FAREWELL_MS = 3000;

export interface QueueServer {
  /** While the connection is lost, commands wait for it to return. */
  redis: Redis;
  queue: Queue;
  /** The address without its password. */
  name: string;
  /** The ids of the connected workers. */
  workers(): Promise<string[]>;
  /** Gives `farewell` a moment, which is all that it gets if the server is down, and disconnects. */
  close(farewell: Promise<unknown>): Promise<void>;
}

/** Throws a message that names the cause unless the server answers now. A later loss is told and waited out. */
export async function connect(
  url: string,
  signal: AbortSignal,
  onNotice?: (message: string) => void,
  queueName = QUEUE_NAME,
): Promise<QueueServer> {
  const redis = dial(url);
  const name = withoutCredentials(url);
  try {
    const answered = new Promise((resolve, reject) => {
      redis.on('error', reject).ping().then(resolve, reject);
      setTimeout(() => reject(new Error('it does not answer')), CONNECT_MS).unref();
    });
    await unlessAborted(answered, signal);
  } catch (error) {
    redis.disconnect();
    signal.throwIfAborted();
    // Node reports a failure on every address of a host with a code and no message.
    const cause = messageOf(error).split(/\.( |$)/)[0] || (error as NodeJS.ErrnoException).code;
    throw new FatalError(
      `Cannot use the queue at ${name}: ${cause}. Check that Valkey or Redis runs there, and the password.`,
    );
  }

  let lost = false;
  redis.on('reconnecting', () => {
    if (!lost) onNotice?.(`Lost the connection to the queue at ${name}. Waiting for it to return.`);
    lost = true;
  });
  redis.on('ready', () => {
    if (lost) onNotice?.('The queue is back.');
    lost = false;
  });
  const queue = new Queue(queueName, { connection: redis, streams: { events: { maxLen: 100 } } });
  // Each fault also reaches the command that it concerns.
  queue.on('error', () => {});
  return {
    redis,
    queue,
    name,
    async workers() {
      const here = (await queue.getWorkers()).filter((client) => Number(client.db) === redis.options.db);
      return here.flatMap((client) => client.rawname?.split(':w:')[1] ?? []);
    },
    async close(farewell) {
      await unlessAborted(farewell, AbortSignal.timeout(FAREWELL_MS)).catch(() => {});
      redis.disconnect();
    },
  };
}

function dial(url: string): Redis {
  try {
    if (!/^rediss?:\/\/[^/?]+(\/\d*)?(\?|$)/.test(url) || new URL(url).hash) throw new Error();
    return new Redis(url, { maxRetriesPerRequest: null, retryStrategy: () => RECONNECT_MS, disconnectTimeout: 0 });
  } catch {
    // The cause would quote the address, with its password.
    throw new UsageError(
      '--queue takes redis://[:PASSWORD@]HOST:6379, or rediss://… for TLS. Percent-encode any % / ? or # in the password.',
    );
  }
}
