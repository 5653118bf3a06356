import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../../common/package.ts';
import { openDatabase } from '../../../pipeline/store/database.ts';
import { openRun } from '../../../pipeline/store/store.ts';
import { openStudy } from '../../../pipeline/store/study.ts';
import { reviewlab, scratch } from '../../support/cli.ts';
import { writeFiles } from '../../support/repository.ts';

const job = (job_id: string) => ({ job_id, reviewer: 'r', pr_url: 'p', repetition: 1 });
const jobIds = async (store) => (await store.read((select) => select('FROM jobs'))).map((row) => row.job_id);

async function created(waiting = {}) {
  const work = scratch();
  const store = openRun(work, 'run', waiting);
  await store.create({ jobs: [job('first')] });
  return { work, store, path: store.folders.database };
}

/** Node's arguments for another program that opens the file and then does `rest`. */
const opener = (path: string, rest: string) => [
  '-e',
  `require('@duckdb/node-api').DuckDBInstance.create(${JSON.stringify(path)}).then((db) => { globalThis.db = db; ${rest} })`,
];

test('values come back as they went in', async () => {
  const { store } = await created();
  const attempt = {
    job_id: "a\0'\n界",
    attempt: 1,
    status: 'failed',
    started_at: '2025-01-02T03:04:05.678Z',
    input_tokens: 2 ** 40,
    cost_usd: 0.1,
  };
  await store.append({ attempts: [{ ...attempt, warnings: ['cut \ud83d'] }] });
  expect(await store.read((select) => select('FROM attempts'))).toMatchObject([
    { ...attempt, reason: null, warnings: ['cut \ufffd'] },
  ]);
});

test('a failed write adds nothing, and neither it nor a read keeps the file locked', async () => {
  const { store, path } = await created();
  await expect(store.append({ jobs: [job('second')], matches: [{ score_id: 'no other column' }] })).rejects.toThrow(
    'NOT NULL',
  );
  expect(await store.read((select) => select('SELECT job_id FROM jobs WHERE repetition = $1', [1]))).toEqual([
    { job_id: 'first' },
  ]);
  expect(execFileSync(process.execPath, opener(path, "console.log('open')"), { encoding: 'utf8' })).toBe('open\n');
});

test('writes and reads at once in one process lose no row', async () => {
  const { work, store } = await created();
  await Promise.all(
    Array.from({ length: 6 }, async (_, index) => {
      await openRun(work, 'run').append({ jobs: [job(`job${index}`)] });
      (await openStudy(work)).close();
    }),
  );
  expect(await jobIds(store)).toHaveLength(7);
});

test('a writer waits for a program that holds the file, says so once, and drops nothing', async () => {
  const log = vi.fn();
  const { store, path } = await created({ log });
  await jobIds(store);
  const holder = spawn(process.execPath, opener(path, "console.log('open'); process.stdin.resume()"));
  onTestFinished(() => void holder.kill());
  await once(holder.stdout, 'data');
  const writing = store.append({ jobs: [job('second')] });
  await vi.waitFor(() => expect(log).toHaveBeenCalled(), { timeout: 60_000 });
  holder.kill();
  await writing;
  expect(log.mock.calls).toEqual([[expect.stringContaining(`held open by process ${holder.pid}`)]]);
  expect(await jobIds(store)).toEqual(['first', 'second']);
});

test('a newer version is refused untouched', async () => {
  const { work, path } = await created();
  const database = await openDatabase(path);
  await database.connection.run('UPDATE meta SET schema_version = 99');
  database.close();
  const before = readFileSync(path);
  await expect(openRun(work, 'run').append({ jobs: [job('second')] })).rejects.toThrow('schema version 99, newer');
  await expect(openStudy(work)).rejects.toThrow('schema version 99, newer');
  expect(readFileSync(path).equals(before)).toBe(true);
});

test.each([
  ['emptied', (path) => truncateSync(path, 0)],
  ['cut short', (path) => truncateSync(path, 20_000)],
  ['overwritten', (path) => writeFileSync(path, 'not a database'.repeat(2000))],
  ['scrambled', (path) => writeFileSync(path, readFileSync(path).fill(7, 13_000))],
])('a database that was %s is named as damaged and left as it is', async (_, damage) => {
  const { work, path } = await created();
  damage(path);
  const before = readFileSync(path);
  await expect(openRun(work, 'run').append({ jobs: [job('second')] })).rejects.toThrow(`${path} is damaged`);
  await expect(openStudy(work)).rejects.toThrow(`${path} is damaged`);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a database of version 1 still gives its report, and takes a new score', async () => {
  const home = scratch();
  const fixture = readFileSync(packagePath('test/pipeline/store/fixtures/version-1.duckdb.gz'));
  writeFiles(home, { '.state/runs/fixture/run.duckdb': gunzipSync(fixture) });
  const run = (...args: string[]) => reviewlab([...args, '--run-id', 'fixture', '--format', 'json'], { home });
  expect((await run('report')).json.reviewers).toMatchObject({
    peer: { jobs: { completed: 1, failed: 1 }, micro: { matched: 2, generated: 2, references: 8 } },
    baseline: { jobs: { completed: 2 }, micro: { matched: 1, generated: 1, references: 8 } },
  });
  await run('score', '--judge', 'lexical');
  expect((await run('sql', "SELECT score_id, f1 FROM metrics WHERE reviewer = 'peer' ORDER BY 1")).json).toEqual([
    { score_id: 'score-1', f1: 0.4 },
    { score_id: 'score-2', f1: 0.4 },
  ]);
});
