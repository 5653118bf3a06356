import { constants, existsSync, rmSync } from 'node:fs';
import { copyFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { quotedString } from '@duckdb/node-api';
import { groupBy } from '../../common/collections.ts';
import { messageOf } from '../../common/errors.ts';
import { packagePath } from '../../common/package.ts';
import { outcomesOf } from '../../judge/analysis/outcomes.ts';
import { casesOf } from '../../judge/cases.ts';
import type { Database, Select, Waiting } from './database.ts';
import { appendRows, explain, inTurn, openDatabase, selectOn } from './database.ts';
import { openScoredRun } from './scores.ts';
import { checkVersion, databaseOf, listRuns, schemaSql } from './store.ts';

/** A copy of runs, under the views of views.sql. No stored file stays open, so none can be altered. */
export interface Study extends Database {
  /** Must come before a query is given to `connection`. */
  prepareFor(sql: string): Promise<void>;
  /** Does that first. */
  select: Select;
  /** Runs `work` in little memory, with the rest on disk, and once more without that limit if it does not fit. */
  sparingly(work: () => Promise<unknown>): Promise<void>;
}

/** These are read from a copy of each run's file, as far as a query needs them. The others are copied into memory. */
const LARGE = ['refs', 'diffs', 'files', 'comments', 'verdicts', 'matches', 'issues', 'issue_comments'];

const LITTLE_MEMORY = '192MB';

/** A query can reach a view only by its name, or through a function that takes SQL. */
const READS_OUTCOMES = /^(?!\s*describe\s).*(outcomes|query|execute)/is;

/** Makes the empty tables that hold all runs, and gives their names. */
async function createTables(connection: DuckDBConnection): Promise<string[]> {
  await connection.run(`${await schemaSql()}; DROP TABLE meta; CREATE SCHEMA stored`);
  const tables = (await selectOn(connection)<{ name: string }>('SHOW TABLES')).map(({ name }) => name);
  for (const table of tables) {
    await connection.run(
      `CREATE TABLE stored.${table} AS SELECT ${columnsOf(table, '')} FROM ${table}; DROP TABLE ${table}`,
    );
  }
  return tables;
}

function columnsOf(table: string, runId: string): string {
  return `${quotedString(runId)} AS run_id, ${table === 'runs' ? '* EXCLUDE (run_id)' : '*'}`;
}

/** Copies the file to `copy` and its small tables to memory, in one state. Gives the names of its large tables. */
async function copyRun(
  connection: DuckDBConnection,
  tables: string[],
  runId: string,
  path: string,
  copy: string,
): Promise<string[]> {
  await connection.run(`ATTACH ${quotedString(path)} AS run (TYPE duckdb, READ_ONLY)`);
  try {
    await checkVersion(connection, 'run', path);
    // A file of an older version lacks the later tables.
    const names = await selectOn(connection)<{ name: string }>('SHOW TABLES FROM run');
    const present = tables.filter((table) => names.some(({ name }) => name === table));
    for (const table of present.filter((table) => !LARGE.includes(table))) {
      await connection.run(`INSERT INTO stored.${table} SELECT ${columnsOf(table, runId)} FROM run.${table}`);
    }
    // The file comes last, since to close it is to give up this process's lock on it.
    if (existsSync(`${path}.wal`)) await copyFile(`${path}.wal`, `${copy}.wal`);
    await copyFile(path, copy, constants.COPYFILE_FICLONE).catch((error) => {
      throw explain(error, copy);
    });
    return present.filter((table) => LARGE.includes(table));
  } finally {
    await connection.run('DETACH run');
  }
}

async function addRuns(
  connection: DuckDBConnection,
  paths: Map<string, string>,
  folder: string,
  waiting: Waiting,
): Promise<void> {
  const tables = await createTables(connection);
  const sources: { table: string; sql: string }[] = [];
  for (const [index, [runId, path]] of [...paths].entries()) {
    const [name, copy] = [`copy${index}`, join(folder, `${index}.duckdb`)];
    const large = await inTurn(path, 'read', waiting, () => copyRun(connection, tables, runId, path, copy));
    await connection.run(`ATTACH ${quotedString(copy)} AS ${name} (TYPE duckdb, READ_ONLY)`);
    // Where an open file can be removed, not even a kill then leaves the copy behind. Elsewhere it goes with its folder.
    for (const file of [copy, `${copy}.wal`]) await rm(file).catch(() => {});
    sources.push(...large.map((table) => ({ table, sql: `SELECT ${columnsOf(table, runId)} FROM ${name}.${table}` })));
  }
  for (const [table, own] of groupBy(sources, (source) => source.table)) {
    const all = own.map(({ sql }) => sql).join(' UNION ALL ');
    await connection.run(`DROP TABLE stored.${table}; CREATE VIEW stored.${table} AS ${all}`);
  }
}

/** Works out the outcomes of every score with the report's own code. A score never changes, so the copy still fits. */
async function addOutcomes(connection: DuckDBConnection, workDir: string, waiting: Waiting): Promise<void> {
  const scores = await selectOn(connection)<{ run_id: string; score_id: string }>(
    'SELECT run_id, score_id FROM scores',
  );
  for (const ids of scores) {
    const run = await openScoredRun(workDir, ids.run_id, { scoreId: ids.score_id, withoutAudit: true }, waiting);
    for await (const part of run.bareParts()) {
      for (const [table, rows] of Object.entries(outcomesOf(part, casesOf(part, part.score.protocol)))) {
        await appendRows(connection, { [`stored.${table}`]: rows.map((row: object) => Object.assign(row, ids)) });
      }
    }
  }
}

async function sparingly(connection: DuckDBConnection, work: () => Promise<unknown>): Promise<void> {
  const [usual] = await selectOn(connection)<{ memory: string }>("SELECT current_setting('memory_limit') AS memory");
  // RESET would change the setting and leave the limit in force.
  const limit = (memory = usual?.memory): Promise<unknown> => connection.run(`SET memory_limit = '${memory}'`);
  try {
    // Each thread needs a share of its own.
    await connection.run('SET threads = 1');
    await limit(LITTLE_MEMORY);
    await work();
  } catch (error) {
    if (!messageOf(error).includes('Out of Memory Error')) throw error;
    await limit();
    await work();
  }
  await limit();
}

export async function openStudy(workDir: string, runIds = listRuns(workDir), waiting: Waiting = {}): Promise<Study> {
  const folder = await mkdtemp(join(tmpdir(), 'reviewlab-study-'));
  const database = await openDatabase(':memory:', { temp_directory: join(folder, 'spill') });
  const { connection } = database;
  let outcomes: Promise<void> | undefined;
  const study: Study = {
    connection,
    async prepareFor(sql) {
      if (READS_OUTCOMES.test(sql)) outcomes ??= addOutcomes(connection, workDir, waiting);
      await outcomes;
    },
    async select(sql, parameters) {
      await study.prepareFor(sql);
      return selectOn(connection)(sql, parameters);
    },
    sparingly: (work) => sparingly(connection, work),
    close() {
      database.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  try {
    await addRuns(connection, new Map(runIds.map((id) => [id, databaseOf(workDir, id)])), folder, waiting);
    for (const file of ['views.sql', 'view-comments.sql'])
      await connection.run(await readFile(packagePath('pipeline', 'store', file), 'utf8'));
    return study;
  } catch (error) {
    study.close();
    throw error;
  }
}
