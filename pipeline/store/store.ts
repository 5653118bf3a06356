import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { UsageError } from '../../common/errors.ts';
import { packagePath } from '../../common/package.ts';
import type { RunFolders } from '../folders.ts';
import { NAME, runFolders, workFolders } from '../folders.ts';
import type { Select, Waiting } from './database.ts';
import { appendRows, inTurn, openDatabase, selectOn } from './database.ts';
import type { NewRows } from './rows.ts';

/** One run's database. The file is open only during a call, so other processes can use it in between. */
export interface RunStore {
  readonly runId: string;
  readonly folders: RunFolders;
  exists(): boolean;
  /** Makes the database with its first rows, whole or not at all. The caller holds the run's lock. */
  create(rows: NewRows): Promise<void>;
  /** Adds all the rows or none. Waits for as long as another process holds the file. */
  append(rows: NewRows): Promise<void>;
  /** Copies rows out of one consistent state. Writers wait meanwhile, so `use` only selects and calls no store. */
  read<T>(use: (select: Select) => Promise<T>): Promise<T>;
}

/** What each version added. */
const SCHEMAS = ['schema.sql', 'version-2.sql'];
const SCHEMA_VERSION = SCHEMAS.length;

/** Makes the tables that came after `version`: by default, all. */
export async function schemaSql(version = 0): Promise<string> {
  const read = (file: string): Promise<string> => readFile(packagePath('pipeline', 'store', file), 'utf8');
  return (await Promise.all(SCHEMAS.slice(version).map(read))).join('\n');
}

/** A writer adds the tables that an older file lacks. A reader leaves the file as it is, and sees them empty. */
async function upgrade(connection: DuckDBConnection, version: number, mode: 'read' | 'write'): Promise<void> {
  const tables = await schemaSql(version);
  await connection.run(
    mode === 'read'
      ? tables.replaceAll('CREATE TABLE', 'CREATE TEMP TABLE')
      : `BEGIN; ${tables} UPDATE meta SET schema_version = ${SCHEMA_VERSION}; COMMIT`,
  );
}

/** Gives a database's version, and refuses one that this release cannot read. `catalog` is the name that it is open under. */
export async function checkVersion(connection: DuckDBConnection, catalog: string, path: string): Promise<number> {
  const [meta] = await selectOn(connection)<{ schema_version: number }>(`FROM ${catalog}.meta`).catch((error) => {
    if (/^(Catalog|Binder) Error/.test(error.message)) return [];
    throw error;
  });
  if (!meta?.schema_version) throw new Error(`${path} is damaged or is not a reviewlab run: it has no schema version.`);
  if (meta.schema_version > SCHEMA_VERSION) {
    throw new UsageError(
      `${path} has schema version ${meta.schema_version}, newer than the ${SCHEMA_VERSION} that this release reads. Upgrade reviewlab.`,
    );
  }
  return meta.schema_version;
}

/** The ids of the runs in a work folder, sorted. */
export function listRuns(workDir: string): string[] {
  const { runs } = workFolders(workDir);
  return (existsSync(runs) ? readdirSync(runs) : [])
    .filter((id) => NAME.test(id) && existsSync(runFolders(workDir, id).database))
    .sort();
}

/** The database of a run that must exist. */
export function databaseOf(workDir: string, runId: string): string {
  const { database } = runFolders(workDir, runId);
  if (existsSync(database)) return database;
  throw new UsageError(
    `There is no run "${runId}" in ${resolve(workDir)}. Start it with: reviewlab prepare --run-id ${runId}`,
  );
}

export function openRun(workDir: string, runId: string, waiting: Waiting = {}): RunStore {
  const folders = runFolders(workDir, runId);
  const path = folders.database;
  let version = 0;

  async function open<T>(mode: 'read' | 'write', use: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
    databaseOf(workDir, runId);
    // Opening for writing can rewrite a file, and one of a newer version must stay untouched.
    if (mode === 'write' && !version) await open('read', async () => {});
    return inTurn(path, mode, waiting, async () => {
      const database = await openDatabase(path, { access_mode: mode === 'read' ? 'READ_ONLY' : 'READ_WRITE' });
      try {
        if (version < SCHEMA_VERSION) version = await checkVersion(database.connection, 'main', path);
        if (version < SCHEMA_VERSION) await upgrade(database.connection, version, mode);
        return await use(database.connection);
      } finally {
        database.close();
      }
    });
  }

  return {
    runId,
    folders,
    exists: () => existsSync(path),
    create: (rows) =>
      inTurn(path, 'write', waiting, async () => {
        const draft = `${path}.new`;
        await mkdir(folders.state, { recursive: true });
        for (const file of [draft, `${draft}.wal`, `${path}.wal`]) await rm(file, { force: true });
        const database = await openDatabase(draft);
        try {
          await database.connection.run(await schemaSql());
          await appendRows(database.connection, { meta: [{ schema_version: SCHEMA_VERSION }], ...rows });
          // Closing does this too, but in silence if it fails, and the log would not follow the rename.
          await database.connection.run('CHECKPOINT');
        } finally {
          database.close();
        }
        await rename(draft, path);
      }),
    append: (rows) => open('write', (connection) => appendRows(connection, rows)),
    read: (use) => open('read', (connection) => use(selectOn(connection))),
  };
}
