import { setTimeout as sleep } from 'node:timers/promises';
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import PQueue from 'p-queue';
import { messageOf } from '../../common/errors.ts';

/** How to behave while another program holds a file. */
export interface Waiting {
  /** Ends a long wait. A short one goes on, so that results still reach the disk after Ctrl-C. */
  signal?: AbortSignal;
  /** Told once why the wait is long. */
  log?(message: string): void;
}

const SHORT_WAIT_MS = 2000;
const READER_WAIT_MS = 30_000;

/** DuckDB would otherwise download an extension for a query or a file that seems to need one. */
const OFFLINE = { autoinstall_known_extensions: 'false', autoload_known_extensions: 'false' };

// File locks belong to the process, so two openings of one file here would not see each other and would lose rows.
const turns = new PQueue({ concurrency: 1 });

export interface Database {
  connection: DuckDBConnection;
  close(): void;
}

export async function openDatabase(path: string, settings: Record<string, string> = {}): Promise<Database> {
  const instance = await DuckDBInstance.create(path, { ...OFFLINE, ...settings });
  const connection = await instance.connect();
  return {
    connection,
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

/** Who holds the file, if that is why it could not be opened. */
export function holderOf(error: unknown): string | undefined {
  const message = messageOf(error);
  if (!/Could not set lock on file|used by another process|File is already open/.test(message)) return undefined;
  const pid = /\(PID (\d+)\)/.exec(message)?.[1];
  return pid ? `process ${pid}` : 'another process';
}

/** One line that names the cause of a failure with a stored file. Other errors pass unchanged. */
export function explain(error: unknown, path: string): unknown {
  const cause = messageOf(error).split('\n')[0] as string;
  const say = (message: string): Error => new Error(message, { cause: error });
  if (/No space left|ENOSPC|quota exceeded|EDQUOT|File too large|EFBIG/i.test(cause)) {
    return say(`Cannot write ${path}: the disk is full. Earlier results are whole; free some space and run again.`);
  }
  if (/Permission denied|EACCES|EPERM|Read-only file system|EROFS|ENOTDIR|Not a directory/i.test(cause)) {
    return say(`Cannot use ${path}: it or its folder is not writable (${cause})`);
  }
  if (/version number|newer version/i.test(cause)) {
    return say(`${path} was written by a newer DuckDB. Upgrade reviewlab to open it.`);
  }
  if (/not a valid DuckDB|Corrupt|checksum|Could not read|Serialization Error|replaying WAL/i.test(cause)) {
    return say(`${path} is damaged. Restore it from a copy or use another run id. (${cause})`);
  }
  return error;
}

/**
 * Runs `use`, which opens the file and closes it again, alone in this process and again for as long as another
 * process holds the file. A writer never gives up by itself, since it has results to save.
 */
export function inTurn<T>(path: string, mode: 'read' | 'write', waiting: Waiting, use: () => Promise<T>): Promise<T> {
  return turns.add(async () => {
    const start = Date.now();
    for (let told = false; ; await sleep(10 + Math.random() * 40)) {
      try {
        return await use();
      } catch (error) {
        const holder = holderOf(error);
        if (!holder) throw explain(error, path);
        if (Date.now() - start < SHORT_WAIT_MS) continue;
        waiting.signal?.throwIfAborted();
        const cause = `${path} is held open by ${holder}, such as a notebook or a DuckDB shell`;
        if (mode === 'read' && Date.now() - start > READER_WAIT_MS) {
          throw new Error(told && waiting.log ? 'Gave up waiting.' : `${cause}. Close it there and try again.`);
        }
        if (!told) waiting.log?.(`${cause}. Waiting until it is closed there.`);
        told = true;
      }
    }
  });
}
