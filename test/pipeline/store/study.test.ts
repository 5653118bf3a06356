import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { analyse } from '../../../judge/analysis/analyse.ts';
import { syntheticRun } from '../../../perf/synthetic-run.ts';
import { openDatabase } from '../../../pipeline/store/database.ts';
import { loadScoredRun } from '../../../pipeline/store/scores.ts';
import { openRun } from '../../../pipeline/store/store.ts';
import { openStudy } from '../../../pipeline/store/study.ts';
import { runHere } from '../../scripts/lab/set-up.ts';
import { scratch } from '../../support/cli.ts';

const sorted = (rows: object[]) => rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort();

test("the views of outcomes hold the report's rows, for each score and its cut", async () => {
  const home = scratch();
  const rows = syntheticRun('s', 2);
  Object.assign(rows.attempts[0], { status: 'failed', reason: 'no answer' });
  for (const file of rows.files.slice(0, 4)) file.status = 'failed';
  for (const file of rows.files.slice(4, 8)) Object.assign(file, { status: 'skipped', reason: 'generated' });
  rows.comments = rows.comments.slice(26);
  await openRun(home, 's').create(rows);
  await openRun(home, 'unscored').create(syntheticRun('unscored', 1));
  for (const flags of [[], ['--min-severity', 'medium', '--k', '3'], ['--protocol', 'file-coverage']]) {
    await runHere(['score', '--run-id', 's', '--judge', 'lexical', ...flags], home);
  }
  const study = await openStudy(home);
  onTestFinished(study.close);
  const seen = new Set();
  for (const scoreId of ['score-1', 'score-2', 'score-3']) {
    const analysis = analyse(await loadScoredRun(home, 's', { scoreId }));
    for (const subject of ['reference', 'comment']) {
      const own = `FROM ${subject}_outcomes WHERE score_id = $1`;
      const found = await study.select(`SELECT reviewer, job_id, ref_id, comment_id, outcome, reason ${own}`, [
        scoreId,
      ]);
      expect(sorted(found)).toEqual(sorted(analysis[`${subject}_outcomes`]));
      const counts = `SELECT reviewer, '${subject}' AS subject, outcome, count(*) AS count ${own} GROUP BY ALL`;
      expect(sorted(await study.select(counts, [scoreId]))).toEqual(
        sorted(analysis.outcomes.filter((row) => row.subject === subject)),
      );
      for (const { outcome } of found) seen.add(outcome);
    }
  }
  expect([...seen]).toEqual(
    expect.arrayContaining(['job_unfinished', 'file_filtered', 'dropped', 'lost_to_matching', 'known_incorrect']),
  );

  const indirect = "SELECT count(*) AS n FROM query_table('reference_out' || 'comes') WHERE latest";
  expect((await runHere(['sql', indirect, '--format', 'json'], home)).json).toEqual([{ n: 2 * 8 * 12 }]);
  await runHere(['export', 'out', '--format', 'csv'], home);
  expect(readFileSync(join(home, 'out/reference_outcomes.csv'), 'utf8').split('\n')).toHaveLength(3 * 2 * 8 * 12 + 2);
});

test('a study stays as it was opened while its run is written to', async () => {
  const home = scratch();
  const { comments, ...rows } = syntheticRun('s', 1);
  const store = openRun(home, 's');
  await store.create({ ...rows, comments: comments.slice(0, 2) });
  const study = await openStudy(home);
  onTestFinished(study.close);
  await store.append({ comments: comments.slice(2) });
  expect(await study.select('FROM comments')).toHaveLength(2);
});

test("a study has the rows that a killed writer left in the file's log", async () => {
  const home = scratch();
  const store = openRun(home, 's');
  await store.create({});
  const path = store.folders.database;
  const { connection, close } = await openDatabase(path);
  await connection.run("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO matches VALUES ('score', 'comment', 'ref')");
  close();
  expect(existsSync(`${path}.wal`)).toBe(true);
  const study = await openStudy(home);
  onTestFinished(study.close);
  expect(await study.select('SELECT ref_id FROM stored.matches')).toEqual([{ ref_id: 'ref' }]);
});

test('work that does not fit in little memory is done again with more', async () => {
  const study = await openStudy(scratch());
  onTestFinished(study.close);
  const results = [];
  await study.sparingly(async () => {
    results.push('tried');
    results.push(...(await study.select('SELECT len(list(range)) AS n FROM range(26_000_000)')));
  });
  expect(results).toEqual(['tried', 'tried', { n: 26_000_000 }]);
});

test('rows that come in several batches make one result, and a late failure is no success', async () => {
  const [home, TMPDIR] = [scratch(), scratch()];
  const sql = (query: string, format: string) => runHere(['sql', query, '--format', format], home, { TMPDIR });
  const rows = Array.from({ length: 5000 }, (_, range) => ({ range }));
  expect((await sql('FROM range(5000)', 'json')).stdout).toBe(`${JSON.stringify(rows, null, 2)}\n`);
  expect((await sql('FROM range(5000)', 'csv')).stdout).toBe(`range\n${rows.map(({ range }) => range).join('\n')}\n`);
  expect((await sql('FROM range(0)', 'json')).stdout).toBe('[]\n');

  const late =
    "SELECT if(range < 30000, repeat('x', 100), error('too far')) AS a, range, range, range, range, range, range FROM range(40000)";
  const failed = await sql(late, 'csv');
  expect([failed.code, failed.stdout.length > 0]).toEqual([2, true]);
  expect(failed.stderr).toContain('too far');
  expect(readdirSync(TMPDIR)).toEqual([]);
});
