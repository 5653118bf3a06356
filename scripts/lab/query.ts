// The commands that read the stored runs: runs, sql and export.

import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { quotedString } from '@duckdb/node-api';
import { EXIT, messageOf, UsageError } from '../../common/errors.ts';
import { writeAtomic } from '../../common/files.ts';
import { plural } from '../../common/text.ts';
import type { JobCounts } from '../../judge/run.ts';
import { countJobs } from '../../judge/run.ts';
import { exportFindings, type FindingsFolder } from '../../pipeline/findings.ts';
import { workFolders } from '../../pipeline/folders.ts';
import { readState } from '../../pipeline/state.ts';
import { type RowStream, selectOn, streamRows } from '../../pipeline/store/database.ts';
import { selectScores } from '../../pipeline/store/scores.ts';
import type { RunStore } from '../../pipeline/store/store.ts';
import { listRuns, openRun } from '../../pipeline/store/store.ts';
import { openStudy } from '../../pipeline/store/study.ts';
import { type CommandLab, printer } from './command.ts';
import { STREAMED, tableOf } from './tables.ts';

interface RunSummary {
  run_id: string;
  created_at: string;
  dataset: string;
  prs: number;
  reviewers: string[];
  jobs: JobCounts;
  scores: string[];
}

async function summarise(store: RunStore): Promise<RunSummary> {
  const { run, prs, reviewers, jobs } = await readState(store);
  const scores = await store.read(selectScores);
  return {
    run_id: store.runId,
    created_at: run.created_at,
    dataset: run.plan.dataset.name,
    prs: prs.length,
    reviewers: reviewers.map(({ reviewer }) => reviewer),
    jobs: countJobs(jobs),
    scores: scores.map(({ score_id }) => score_id),
  };
}

/** Lists the runs, oldest first. One that cannot be read is named, and does not hide the others. */
export async function showRuns(lab: CommandLab<{ workDir: string }>): Promise<number> {
  const ids = listRuns(lab.options.workDir);
  const runs: RunSummary[] = [];
  for (const id of ids) {
    try {
      runs.push(await summarise(openRun(lab.options.workDir, id, lab)));
    } catch (error) {
      lab.signal.throwIfAborted();
      lab.log(messageOf(error));
    }
  }
  runs.sort((a, b) => a.created_at.localeCompare(b.created_at));
  const rows = runs.map((run) => ({
    run: run.run_id,
    'created (UTC)': run.created_at.slice(0, 16).replace('T', ' '),
    dataset: run.dataset,
    PRs: run.prs,
    reviewers: run.reviewers.join(', '),
    completed: `${run.jobs.completed}/${run.jobs.planned}`,
    'latest score': run.scores.at(-1),
  }));
  lab.print(rows[0] ? tableOf(rows) : 'No runs.', runs);
  return runs.length === ids.length ? EXIT.ok : EXIT.partial;
}

/** Of several statements, DuckDB would give the result of one and drop the rest in silence. */
async function runOne(connection: DuckDBConnection, sql: string, signal: AbortSignal): Promise<RowStream> {
  if (!sql.trim()) throw new UsageError('The query is empty.');
  const { count } = await connection.extractStatements(sql);
  if (count > 1) throw new UsageError(`Give one query, not ${count}.`);
  return streamRows(connection, sql, signal);
}

export async function query(
  lab: CommandLab<{ workDir: string; runId?: string[]; format: string }>,
  sql: string,
): Promise<number> {
  const { workDir, runId, format } = lab.options;
  const { connection, prepareFor, close } = await openStudy(workDir, runId, lab);
  const interrupt = (): void => connection.interrupt();
  lab.signal.addEventListener('abort', interrupt);
  try {
    await prepareFor(sql);
    // The study is a copy, but COPY and ATTACH could still reach the files.
    await connection.run('SET enable_external_access = false; SET lock_configuration = true');
    lab.signal.throwIfAborted();
    const refuse = (error: unknown): never => {
      lab.signal.throwIfAborted();
      throw new UsageError(`${messageOf(error)}\nQueries only read, and reach no file. "SHOW TABLES" lists the views.`);
    };
    const result = await runOne(connection, sql, lab.signal).catch(refuse);
    if (!result.isQuery) throw new UsageError('sql only reads: give it a query. Nothing was changed.');
    const print = printer('text');
    try {
      for await (const piece of STREAMED[format === 'json' || format === 'csv' ? format : 'table'](result))
        print(piece, null);
    } catch (error) {
      refuse(error);
    }
    return EXIT.ok;
  } finally {
    lab.signal.removeEventListener('abort', interrupt);
    close();
  }
}

interface ExportOptions {
  workDir: string;
  runId?: string[];
  format: 'parquet' | 'csv' | 'reviewbench';
  output?: string;
}

/** Of the runs that were named, which must all be on ReviewBench, or else of all that are. */
async function exportForReviewBench(lab: CommandLab<ExportOptions>, ids: string[], folder: string): Promise<number> {
  const stores: RunStore[] = [];
  for (const store of [...new Set(ids)].map((id) => openRun(lab.options.workDir, id, lab))) {
    const { dataset } = (await readState(store)).run.plan;
    if (dataset.format === 'reviewbench') stores.push(store);
    else if (lab.options.runId)
      throw new UsageError(`The run "${store.runId}" is on ${dataset.name}, not reviewbench.`);
  }
  const folders: FindingsFolder[] = [];
  for (const store of stores) folders.push(...(await exportFindings(store, folder, lab.signal)));
  if (folders.length === 0) throw new UsageError('No run on reviewbench has a reviewer. Run reviewlab review first.');
  const lacking = folders.filter(({ unfinished }) => unfinished > 0);
  for (const { folder, unfinished } of lacking) {
    lab.log(
      `${folder} lacks ${plural(unfinished, 'unfinished job')}, which ReviewBench's judge would pass over. Review again.`,
    );
  }
  lab.print(folders.flatMap(({ folder, written }) => (written > 0 ? folder : [])).join('\n'), folders);
  return lacking.length > 0 ? EXIT.partial : EXIT.ok;
}

/** Writes one file for each view, or the findings for ReviewBench's judge. */
export async function exportViews(lab: CommandLab<ExportOptions>, dir?: string): Promise<number> {
  const { workDir, runId = listRuns(workDir), format, output } = lab.options;
  if (runId.length === 0) throw new UsageError(`There is no run to export in ${resolve(workDir)}`);
  if (dir && output && resolve(dir) !== resolve(output))
    throw new UsageError('Give the folder once: [dir] or --output.');
  // No run id starts with an underscore, so this is no run's report folder.
  const folder = resolve(dir ?? output ?? join(workFolders(workDir).reports, '_export'));
  if (format === 'reviewbench') return exportForReviewBench(lab, runId, folder);
  const { connection, prepareFor, sparingly, close } = await openStudy(workDir, runId, lab);
  async function write(name: string, file: string): Promise<unknown> {
    if (format === 'csv')
      return writeAtomic(file, STREAMED.csv(await streamRows(connection, `FROM ${name}`, lab.signal)));
    // A group of rows is held in memory, where DuckDB's limit does not count all of it.
    return connection.run(`COPY ${name} TO ${quotedString(file)} (FORMAT parquet, ROW_GROUP_SIZE 16384)`);
  }
  try {
    await mkdir(folder, { recursive: true });
    const files: string[] = [];
    // To work out the outcomes leaves a large heap behind, so they come last.
    const views = "FROM (SHOW TABLES) ORDER BY name LIKE '%outcomes', name";
    for (const { name } of await selectOn(connection)<{ name: string }>(views)) {
      lab.signal.throwIfAborted();
      const file = join(folder, `${name}.${format}`);
      await prepareFor(name);
      await sparingly(() => write(name, file));
      files.push(file);
    }
    lab.print(files.sort().join('\n'), files);
    return EXIT.ok;
  } finally {
    close();
  }
}
