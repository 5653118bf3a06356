import { setTimeout as sleep } from 'node:timers/promises';
import type {
  DuckDBAppender,
  DuckDBConnection,
  DuckDBResult,
  DuckDBValue,
  DuckDBValueConverter,
  Json,
} from '@duckdb/node-api';
import {
  DuckDBDecimalValue,
  DuckDBInstance,
  DuckDBTimestampValue,
  JsonDuckDBValueConverter,
  ResultReturnType,
} from '@duckdb/node-api';
import PQueue from 'p-queue';
import { messageOf } from '../../common/errors.ts';
import { wellFormed } from '../../common/text.ts';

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
export async function inTurn<T>(
  path: string,
  mode: 'read' | 'write',
  waiting: Waiting,
  use: () => Promise<T>,
): Promise<T> {
  let start: number | undefined;
  for (let told = false; ; await sleep(10 + Math.random() * 40)) {
    try {
      // The turn is given up between tries, so that a file that is held stalls no other run.
      return await turns.add(use);
    } catch (error) {
      const holder = holderOf(error);
      if (!holder) throw explain(error, path);
      start ??= Date.now();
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
}

/** Runs one query. Integers come back as numbers, timestamps as ISO text and JSON columns parsed. */
export type Select = <Row>(sql: string, parameters?: DuckDBValue[] | Record<string, DuckDBValue>) => Promise<Row[]>;

const plain: DuckDBValueConverter<Json> = (value, type) => {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof DuckDBDecimalValue) return value.toDouble();
  if (value instanceof DuckDBTimestampValue && value.isFinite)
    return new Date(Number(value.micros / 1000n)).toISOString();
  return JsonDuckDBValueConverter(value, type, plain);
};

type Rows = Record<string, unknown>[];

async function* batchesOf(result: DuckDBResult): AsyncIterable<Rows> {
  const names = result.deduplicatedColumnNames();
  const blank = Object.fromEntries(names.map((name) => [name, null]));
  for await (const chunk of result) {
    const rows = Array.from({ length: chunk.rowCount }, (): Record<string, unknown> => ({ ...blank }));
    names.forEach((name, column) => {
      const [vector, type] = [chunk.getColumnVector(column), result.columnType(column)];
      const json = type.alias === 'JSON';
      rows.forEach((row, index) => {
        const value = vector.getItem(index);
        if (value !== null) row[name] = json ? JSON.parse(value as string) : plain(value, type, plain);
      });
    });
    yield rows;
  }
}

export async function rowsOf(result: DuckDBResult): Promise<Rows> {
  const rows: Rows = [];
  for await (const batch of batchesOf(result)) rows.push(...batch);
  return rows;
}

export interface RowStream {
  /** False for a statement that gives no rows. */
  isQuery: boolean;
  columns: string[];
  /** None is empty. Read to the end, or use the connection no more. */
  batches: AsyncIterable<Rows>;
}

/**
 * Runs one query, whose rows are made as they are read. The driver ends a stream that fails as if it were whole, so it
 * runs in a transaction, which such a failure spoils.
 */
export async function streamRows(connection: DuckDBConnection, sql: string, signal: AbortSignal): Promise<RowStream> {
  await connection.run('BEGIN');
  const result = await connection.stream(sql).catch(async (error) => {
    await connection.run('ROLLBACK');
    throw error;
  });
  async function* batches(): AsyncIterable<Rows> {
    for await (const batch of batchesOf(result)) {
      signal.throwIfAborted();
      yield batch;
    }
    const whole = await connection.run('SELECT 1').then(Boolean, () => false);
    await connection.run('ROLLBACK');
    if (whole) return;
    signal.throwIfAborted();
    // Only this tells the cause.
    await connection.run(sql);
    throw new Error('The query failed after some of its rows.');
  }
  const isQuery = result.returnType === ResultReturnType.QUERY_RESULT;
  return { isQuery, columns: result.deduplicatedColumnNames(), batches: batches() };
}

export function selectOn(connection: DuckDBConnection): Select {
  return async <Row>(...query: Parameters<Select>) => (await rowsOf(await connection.run(...query))) as Row[];
}

/**
 * For many rows that hold no timestamp. The driver wraps every text in a buffer of its own, which costs more time and
 * memory than to pass each row as one JSON text.
 */
export async function selectPlain<Row>(select: Select, ...[sql, parameters]: Parameters<Select>): Promise<Row[]> {
  const rows = await select<{ whole: Row }>(`SELECT to_json(whole) AS whole FROM (${sql}) whole`, parameters);
  return rows.map(({ whole }) => whole);
}

function appendValue(appender: DuckDBAppender, value: unknown): void {
  if (value === null || value === undefined) appender.appendNull();
  else if (typeof value === 'string') appender.appendVarchar(value);
  else if (typeof value === 'number') appender.appendDouble(value);
  else if (typeof value === 'boolean') appender.appendBoolean(value);
  else appender.appendVarchar(JSON.stringify(value, (_, part) => (typeof part === 'string' ? wellFormed(part) : part)));
}

/** Adds rows to tables, each named TABLE or SCHEMA.TABLE, in one transaction. Properties that are no column are ignored. */
export async function appendRows(
  connection: DuckDBConnection,
  tables: Record<string, Iterable<object> | undefined>,
): Promise<void> {
  await connection.run('BEGIN');
  for (const [table, rows = []] of Object.entries(tables)) {
    const columns = (await connection.run(`FROM ${table} LIMIT 0`)).columnNames();
    const appender = await connection.createAppender(
      ...(table.split('.').reverse() as [table: string, schema?: string]),
    );
    try {
      for (const row of rows) {
        for (const column of columns) appendValue(appender, (row as Record<string, unknown>)[column]);
        appender.endRow();
      }
      appender.flushSync();
    } catch (error) {
      appender.clear();
      throw error;
    } finally {
      // An open appender would keep the file locked after its database is closed.
      appender.closeSync();
    }
  }
  await connection.run('COMMIT');
}
