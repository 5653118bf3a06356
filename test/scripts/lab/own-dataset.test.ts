import { readdirSync, readFileSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { exportRepository } from '../../../change/export.ts';
import { openView } from '../../../pipeline/tasks.ts';
import { scratch } from '../../support/cli.ts';
import { call, modelServer } from '../../support/model-server.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { finder, LATER, REFERENCE } from './benchmark.ts';
import { importResults, runHere } from './set-up.ts';

const code = (body: string) => `export function mean(total, count) {\n  ${body}\n}\n`;
const REQUEST = 'https://gitlab.example/team/web/calc/-/merge_requests/1';
const json = (changes, name = 'team') => JSON.stringify({ schema_version: 1, name, changes });

/** A team that commits its dataset as it grows, so each change's tree holds a copy, and one change edits it. */
function team() {
  const repo = repository({ 'README.md': 'A calculator.\n' });
  const changes = [];
  for (const [index, id] of [REQUEST, 'second', 'third'].entries()) {
    const path = `part${index + 1}.js`;
    const base = repo.git('rev-parse', 'HEAD').trim();
    const saved = index === 1 ? { 'bench/dataset.json': json(changes) } : {};
    const head = repo.commit({ [path]: code('return total / count;'), ...saved }, 'Add a mean');
    const references = [{ path, start_line: 2, text: REFERENCE, source: `${REQUEST}#note_${index}` }];
    changes.push({ id, repository: '..', base, head, split: index ? 'test' : 'dev', references });
  }
  repo.commit({ 'part1.js': code(`return ${LATER}();`), 'bench/dataset.json': json(changes) }, LATER);
  const home = scratch();
  const run = (line: string, env?) => runHere(line.split(' '), home, env);
  const sql = async (query: string) => (await runHere(['sql', query, '--format', 'json'], home)).json;
  return { repo, home, changes, run, sql, source: `--dataset-dir ${join(repo.path, 'bench')}` };
}

test('a dataset that lies in its own repository runs under its name, and no reviewer sees it or a later commit', async () => {
  const { repo, home, run, sql, source } = team();
  const server = await modelServer((request) => {
    if (!request.tools.includes('code_comment') || request.turn > 1)
      return finder({ ...request, turn: request.turn === 2 ? 1 : 3 });
    return [
      call('code_search', { search_text: 'fixedAfter|divisor|total', use_perl_regexp: true }),
      call('file_find', { query_name: 'json' }),
      call('file_read_diff', { path_array: ['bench/dataset.json'] }),
      ...['part1.js', 'bench/dataset.json'].map((file_path) => call('file_read', { file_path })),
    ];
  });
  const line = `all --run-id r ${source} --reviewer project --effort low --judge lexical --format json`;
  const { code, json } = await run(line, server.env());
  expect(code).toBe(0);
  expect(json.dataset).toMatchObject({ name: 'team', format: 'own' });
  expect(json.reviewers.project.micro).toMatchObject({ matched: 3, references: 3, cluster_by: 'pr', clusters: 3 });
  expect(server.requests.flatMap((request) => request.results).join()).toContain('total / count');
  const sent = JSON.stringify(server.requests.map((request) => request.body));
  expect(sent).not.toContain(LATER);
  expect(sent).not.toContain(REFERENCE);

  expect(readFileSync(join(home, 'reports/benchmarks/r/report.md'), 'utf8')).toContain('dataset team');
  expect(
    await sql('SELECT dataset, repo, split, source FROM runs, prs JOIN refs USING (pr_url, repo) WHERE number = 1'),
  ).toEqual([{ dataset: 'team', repo: basename(repo.path), split: 'dev', source: `${REQUEST}#note_0` }]);
  expect(await sql("SELECT pr_url, status FROM files WHERE path LIKE '%.json'")).toEqual([
    { pr_url: 'second', status: 'skipped' },
  ]);
});

test('the checkout for a reviewer that reads files itself lacks the dataset too', async () => {
  const { repo, changes } = team();
  const [{ task }, folder] = [await openView({ path: repo.path, ...changes[2], whole: true }), scratch()];
  await exportRepository(task, folder).finally(task.snapshot.close);
  expect(readdirSync(folder).sort()).toEqual(['.git', 'README.md', 'part1.js', 'part2.js', 'part3.js']);
});

test('later stages find the repository without the dataset, or by --repo-url once it has moved', async () => {
  const { repo, home, run, source } = team();
  expect((await run(`prepare --run-id r ${source} --split test --format json`)).json).toMatchObject({
    dataset: 'team',
    prs: 2,
  });
  await run(`prepare --run-id moved ${source} --pr ${REQUEST}/diffs`);
  expect((await run('review --run-id r --reviewer baseline')).code).toBe(0);
  renameSync(join(repo.path, '.git'), join(home, 'calc.git'));
  expect((await run('review --run-id moved --reviewer baseline')).stderr).toContain('there is no git repository at');
  expect((await run('review --run-id moved --reviewer baseline --repo-url calc.git')).code).toBe(0);
});

test('results are imported by id, and compare names two datasets that differ', async () => {
  const { home, changes, run, source } = team();
  writeFiles(home, { 'other/dataset.json': json(changes.slice(1), 'other') });
  const comments = [{ path: 'part2.js', start_line: 2, content: REFERENCE }];
  for (const [id, flags] of [
    ['a', source],
    ['b', '--dataset-dir other'],
  ]) {
    await run(`prepare --run-id ${id} ${flags}`);
    await importResults(home, id, 'x', JSON.stringify({ pr_url: 'second', comments }));
    expect((await run(`score --run-id ${id} --judge lexical --format json`)).json.matches).toBe(1);
  }
  expect(await run('compare a/x b/x')).toMatchObject({ code: 2, stderr: expect.stringContaining('(team and other)') });
});

test('changes that nobody had to fix give false alarms and leave recall alone, and a failed review is not a quiet one', async () => {
  const { home, changes, run, sql } = team();
  const clean = [1, 2, 3, 4].map((number) => ({ ...changes[0], id: `clean-${number}`, references: [] }));
  writeFiles(home, { 'with/dataset.json': json([...changes, ...clean]), 'without/dataset.json': json(changes) });
  const say = (severity: string) => ({ path: 'part1.js', start_line: 2, content: REFERENCE, severity });
  const found = { [REQUEST]: [say('high')], second: [], third: [] };
  const noisy = { ...found, 'clean-1': [say('low'), say('low')], 'clean-2': [say('high')], 'clean-3': [] };
  const quiet = { ...found, ...Object.fromEntries(clean.map(({ id }) => [id, []])) };
  const reports = [];
  for (const id of ['with', 'without']) {
    await run(`prepare --run-id ${id} --dataset-dir ${id}`);
    for (const [name, results] of Object.entries({ quiet, noisy })) {
      const lines = Object.entries(results).map(([pr_url, comments]) => JSON.stringify({ pr_url, comments }));
      await importResults(home, id, name, lines.join('\n'));
    }
    await run(`score --run-id ${id} --judge lexical`);
    reports.push((await run(`report --run-id ${id} --format json --dry-run`)).json.reviewers);
  }
  const recallOf = ({ noisy: { micro, macro } }) => [micro.recall, micro.intervals.recall, macro.recall];
  expect(recallOf(reports[0])).toEqual(recallOf(reports[1]));
  expect(reports[1].noisy.false_alarms).toBeNull();
  const figures = { planned: 4, completed: 3, flagged: 2, comments: 3, comments_per_review: 1 };
  expect(reports[0].noisy.false_alarms).toMatchObject({
    ...figures,
    flagged_share: 0.6667,
    flagged_medium_share: 0.3333,
  });
  expect(reports[0].quiet.false_alarms).toMatchObject({ flagged_share: 0, interval: { low: 0, high: 0.6024 } });
  expect(await sql("FROM false_alarms WHERE reviewer = 'noisy'")).toMatchObject([{ run_id: 'with', ...figures }]);
  for (const command of ['report --run-id with --dry-run', 'compare with'])
    expect((await run(command)).stdout).toMatch(/False alarms.*\n.*\n.*\n.*quiet +0.0%.*\n.*noisy +66.7%/);

  await run(`prepare --run-id clean --dataset-dir with ${clean.map(({ id }) => `--pr ${id}`).join(' ')}`);
  for (const [name, comments] of Object.entries({ some: [say('low')], more: [say('low'), say('high')] }))
    await importResults(
      home,
      'clean',
      name,
      clean.map(({ id }) => JSON.stringify({ pr_url: id, comments })).join('\n'),
    );
  await run('score --run-id clean --judge lexical');
  expect((await run('compare clean --format json')).json.comparisons).toMatchObject([{ verdict: 'no_references' }]);
});
