// What the service asks of a queue, and the one that needs no server: a file.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, realpath, rm } from 'node:fs/promises';
import { createConnection, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import PQueue from 'p-queue';
import * as z from 'zod';
import { messageOf, UsageError } from '../../common/errors.ts';
import { writeAtomic } from '../../common/files.ts';
import { digest } from '../../common/identity.ts';
import { type Scope, scope } from '../../common/signals.ts';

export interface Delivery {
  /** The same when the sender repeats it. */
  id: string;
  /** What it is about, such as one pull request. */
  key: string;
  job: unknown;
  /** Such as the commit that was pushed. A new one aborts the work on this key, which then begins again. */
  head?: string;
}

/** Deliveries mark their key as due. However many come, a key waits once, and is worked on in one place at a time. */
export interface Queue {
  /** Resolves once the delivery would outlast a kill, to false if it had come before. */
  add(delivery: Delivery): Promise<boolean>;
  /** How many keys wait or are worked on. */
  due(): Promise<number>;
  /** When the latest delivery came, if any has. */
  lastAddedAt(): Promise<number | undefined>;
  /** Aborts the work, which stays due. */
  close(): Promise<void>;
}

export interface QueueOptions {
  name: string;
  concurrency: number;
  /** Settles only when nothing of the work runs any more. A rejection is retried. */
  work(job: unknown, signal: AbortSignal): Promise<void>;
  /** The wait before each further attempt. After the last the key is forgotten, so a redelivery starts it again. */
  retryMs: number[];
  log(message: string): void;
}

/** GitHub can redeliver for three days, and the others for less. */
export const REMEMBER_MS = 3 * 86_400_000;
const REMEMBERED_IDS = 500;
const LONGEST_SOCKET_PATH = 100;

export const REPLACED = new Error('a newer push replaced it');
export const STOPPED = new Error('the service is stopping');

export function failureLine(key: string, error: unknown, waitMs: number | undefined): string {
  const next = waitMs === undefined ? 'Giving up' : `Trying again in ${Math.ceil(waitMs / 1000)} s`;
  return `${key}: ${next}, after: ${messageOf(error)}`;
}

const recordSchema = z.object({
  key: z.string(),
  job: z.unknown(),
  head: z.string().optional(),
  seen: z.array(z.string()),
  addedAt: z.number(),
  due: z.boolean(),
  /** Counted as each begins, so that work which kills the process is not tried for ever. */
  attempts: z.int(),
});

const fileSchema = z.object({
  version: z.literal(1),
  lastAddedAt: z.number().optional(),
  records: z.array(recordSchema),
});

interface Entry {
  record: z.infer<typeof recordSchema>;
  /** It has a place among the workers, or is being worked on. */
  placed?: boolean;
  /** A delivery came after the work began. */
  again?: boolean;
  running?: Scope;
  retry?: NodeJS.Timeout;
}

/** Keeps a folder to one process. Unlike a lock file, a socket is free the moment that its process is killed. */
async function hold(folder: string): Promise<Server> {
  const inFolder = join(folder, 'lock');
  const elsewhere =
    process.platform === 'win32' ? '\\\\.\\pipe' : Buffer.byteLength(inFolder) > LONGEST_SOCKET_PATH && tmpdir();
  const path = elsewhere ? join(elsewhere, `reviewlab-${digest(await realpath(folder), 16)}`) : inFolder;
  const probe = createConnection(path);
  const isHeld = await once(probe, 'connect').then(Boolean, () => false);
  probe.destroy();
  if (isHeld) throw new Error('another review serve uses it');
  if (process.platform !== 'win32') await rm(path, { force: true });
  const server = createServer((socket) => socket.destroy()).listen(path);
  await once(server, 'listening');
  return server.unref();
}

async function load(path: string): Promise<z.infer<typeof fileSchema>> {
  const folder = dirname(path);
  for (const name of await readdir(folder)) if (name.endsWith('.tmp')) await rm(join(folder, name));
  if (!existsSync(path)) return { version: 1, records: [] };
  try {
    return fileSchema.parse(JSON.parse(await readFile(path, 'utf8')));
  } catch {
    throw new UsageError(
      `${path} is unreadable, damaged or from a later release. Move it away to start with no queue.`,
    );
  }
}

export async function openEmbeddedQueue(parent: string, options: QueueOptions): Promise<Queue> {
  const { concurrency, work, retryMs, log } = options;
  const folder = join(parent, options.name);
  const lock = await mkdir(folder, { recursive: true, mode: 0o700 })
    .then(() => hold(folder))
    .catch((error) => {
      const advice = 'Set CODE_REVIEW_STATE_DIR to a folder of its own, or share work with --queue.';
      throw new UsageError(`Cannot keep the queue in ${folder}: ${messageOf(error)}. ${advice}`);
    });
  const path = join(folder, 'queue.json');
  const stored = await load(path).catch((error) => {
    lock.close();
    throw error;
  });
  const entries = new Map<string, Entry>(stored.records.map((record) => [record.key, { record }]));
  let { lastAddedAt } = stored;
  let writing: Promise<unknown> = Promise.resolve();
  let nextWrite: Promise<void> | undefined;
  const workers = new PQueue({ concurrency });
  const life = scope(new AbortController().signal);

  /** Writes the queue as it is by then. All who ask during one write share the next, so a burst waits for the disk twice. */
  function save(): Promise<void> {
    nextWrite ??= writing.then(() => {
      nextWrite = undefined;
      const oldest = Date.now() - REMEMBER_MS;
      for (const [key, { record }] of entries) if (!record.due && record.addedAt < oldest) entries.delete(key);
      const records = [...entries.values()].map(({ record }) => record);
      return writeAtomic(path, JSON.stringify({ version: 1, lastAddedAt, records }), { secret: true, durable: true });
    });
    writing = nextWrite.catch(() => {});
    return nextWrite;
  }

  /** If this write fails, the file still says that the key is due, which is safe. */
  const note = (): Promise<void> => save().catch((error) => log(`warning: cannot write ${path}: ${messageOf(error)}`));

  function place(entry: Entry): void {
    clearTimeout(entry.retry);
    if (entry.placed || life.signal.aborted) return;
    entry.placed = true;
    void workers.add(() => attempt(entry));
  }

  async function attempt(entry: Entry): Promise<void> {
    const { record } = entry;
    const own = scope(life.signal);
    Object.assign(entry, { running: own, again: false });
    record.attempts++;
    let failure: unknown;
    try {
      await note();
      if (record.attempts > retryMs.length + 1) throw new Error('the service was killed while working on it');
      await work(record.job, own.signal);
    } catch (error) {
      failure = error;
    }
    own.close();
    Object.assign(entry, { running: undefined, placed: false });

    if (entry.again) place(entry);
    else if (!failure) Object.assign(record, { due: false, attempts: 0 });
    else if (life.signal.aborted) record.attempts--;
    else {
      const waitMs = retryMs[record.attempts - 1];
      log(failureLine(record.key, failure, waitMs));
      if (waitMs === undefined) Object.assign(record, { due: false, seen: [] });
      else entry.retry = setTimeout(place, waitMs, entry).unref();
    }
    await note();
  }

  for (const entry of entries.values()) if (entry.record.due) place(entry);

  return {
    async add({ id, key, job, head }) {
      const entry = entries.get(key) ?? {
        record: { key, job, seen: [], addedAt: 0, due: false, attempts: 0 },
      };
      entries.set(key, entry);
      const { record } = entry;
      const mark = digest(id, 16);
      const isNew = !record.seen.includes(mark);
      if (isNew) {
        if (head && head !== record.head) entry.running?.abort(REPLACED);
        lastAddedAt = Date.now();
        const seen = [...record.seen, mark].slice(-REMEMBERED_IDS);
        Object.assign(record, { job, head: head ?? record.head, seen, addedAt: lastAddedAt, due: true, attempts: 0 });
        entry.again = true;
        place(entry);
      }
      // A repeat waits too, since the first write may be under way, or have failed.
      await save();
      return isNew;
    },
    due: async () => [...entries.values()].filter(({ record }) => record.due).length,
    lastAddedAt: async () => lastAddedAt,
    async close() {
      workers.clear();
      life.abort(STOPPED);
      await workers.onIdle();
      await writing;
      await once(lock.close(), 'close');
    },
  };
}
