import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readDataset } from '../../../dataset/formats.ts';
import { scratch } from '../../support/cli.ts';
import { call, modelServer } from '../../support/model-server.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { importResults, runHere } from './set-up.ts';

const urlOf = (number: number) => `https://github.com/acme/calc/pull/${number}`;
const finding = (message: string, tp_fp: string, more = {}) => ({
  ...{ file: 'a.js', start_line: 40, end_line: 41, message, tp_fp, severity: 'low', category: 'correctness' },
  ...{ context_required: 'diff-only', tp_fp_justification: 'Checked.', producer: 'llm_review:some-model' },
  ...{ source: { type: 'llm_review' }, ...more },
});
const FINDINGS = [
  finding('overflow', 'tp', { severity: 'high', producer: 'human_review', source: { url: `${urlOf(1)}#r1` } }),
  finding('naming', 'fp', { start_line: 1, producer: 'deterministic_tool:lint' }),
  finding('leak', 'tp'),
  finding('race', 'tp', { file: 'b.js' }),
];
const say = (content: string, more = {}) => ({ path: 'a.js', start_line: 2, content, ...more });

/** A clone with two pull requests, of invented data. */
function bench() {
  const repo = repository({ 'a.js': 'one();\ntwo();\nthree();\n' });
  const base = repo.git('rev-parse', 'HEAD').trim();
  const head = repo.commit({ 'a.js': 'zero();\nnil();\none();\nthree();\n' }, 'Count from zero');
  const prOf = (pr_number: number) => ({ repo: 'https://github.com/acme/calc', pr_number, base, head });
  const keyOf = (number: number) => `acme_calc_${number}-${head.slice(0, 8)}.json`;
  const home = scratch();
  const golden = (number: number, findings = FINDINGS) => JSON.stringify({ pr: prOf(number), findings });
  writeFiles(home, {
    ...Object.fromEntries([1, 2].map((number) => [`clone/golden/${keyOf(number)}`, golden(number)])),
    'clone/corpus/manifest.json': JSON.stringify([{ ...prOf(1), title: 'Count', language: 'JavaScript' }]),
  });
  const run = (line: string, env?) => runHere(line.split(' '), home, env);
  const sql = async (query: string) => (await runHere(['sql', query, '--format', 'json'], home)).json;
  const source = `--dataset reviewbench --dataset-dir clone --repo-url ${repo.path}`;
  const add = (name: string, ...results) =>
    importResults(
      home,
      'r',
      name,
      results.map((comments, at) => JSON.stringify({ pr_url: urlOf(at + 1), comments })).join('\n'),
    );
  return { home, run, sql, source, add, prOf, keyOf, golden };
}

test('a clone is read with its labels, in the order of its findings', async () => {
  const { home, golden, keyOf } = bench();
  const load = () => readDataset(join(home, 'clone'));
  const { name, prs, references } = await load();
  expect([name, prs.map((pr) => [pr.pr_url, pr.repo, pr.language])]).toEqual([
    'reviewbench',
    [
      [urlOf(1), 'acme/calc', 'JavaScript'],
      [urlOf(2), 'acme/calc', 'unknown'],
    ],
  ]);
  const first = references.filter((ref) => ref.pr_url === urlOf(1)).sort((a, b) => (a.ref_id < b.ref_id ? -1 : 1));
  expect(first).toMatchObject([
    {
      content: 'overflow',
      source: `${urlOf(1)}#r1`,
      positive: true,
      origin: 'human',
      severity: 'high',
      context: 'diff-only',
      end_line: 41,
    },
    { content: 'naming', positive: false, origin: 'tool' },
    { content: 'leak', origin: 'model', source: 'llm_review:some-model' },
    { content: 'race', path: 'b.js' },
  ]);
  writeFiles(home, { 'clone/golden/copy.json': golden(1) });
  await expect(load()).rejects.toThrow(`twice: ${keyOf(1)} and copy.json`);
  writeFiles(home, { 'clone/golden/copy.json': golden(3, [finding('leak', 'maybe')]) });
  await expect(load()).rejects.toThrow(/copy\.json: findings\.0\.tp_fp/);
});

test('it is scored by grounded rates, which share no report, view or comparison with another protocol', async () => {
  const { home, run, sql, source, add } = bench();
  expect((await run('prepare --run-id r --dataset reviewbench')).stderr).toContain('needs --dataset-dir');
  await run(`prepare --run-id r ${source}`);
  await add('x', [say('overflow'), say('overflow'), say('naming'), say('race'), say('other')], [say('leak')]);
  const server = await modelServer(({ messages }) => {
    const texts = [...messages[0].text.matchAll(/>\n(\w+)\n</g)].map(([, text]) => text);
    const covered = texts.slice(0, -1).flatMap((text, at) => (text === texts.at(-1) ? at + 1 : []));
    return call('submit_coverage', { covered, reason: 'Compared.' });
  });
  await run('score --run-id r --judge-model openai/judge', server.env('judge'));
  const { json } = await run('report --run-id r --format json');
  expect(json).toMatchObject({ protocol: 'grounded', complete: true, dataset: { name: 'reviewbench' } });
  expect(json.reviewers.x.micro).toMatchObject({ precision: 0.6667, recall: 0.3333 });

  expect(json.reviewers.x).toMatchObject({ comments: 6, macro_by_pr: { precision: 0.75, recall: 0.3333 } });
  expect(json.breakdowns).toContainEqual(
    expect.objectContaining({ dimension: 'severity', value: 'high', recall: 0.5 }),
  );

  await run('score --run-id r --judge lexical --k 50');
  await run('report --run-id r');
  const report = readFileSync(join(home, 'reports/benchmarks/r/report.md'), 'utf8');
  expect(report).toMatch(/Run r: grounded rates[\s\S]*Grounded precision.*Claims.*All comments/);
  expect(report).not.toMatch(/\| (Precision|Recall|F1) +\| (Recall|F1|Matched) /);
  expect(await sql('SELECT score_id FROM metrics UNION SELECT score_id FROM job_scores')).toEqual([
    { score_id: 'score-2' },
  ]);
  expect(await sql('FROM grounded_metrics')).toMatchObject([
    {
      score_id: 'score-1',
      generated: 6,
      labelled: 3,
      grounded_precision: 2 / 3,
      grounded_recall: 1 / 3,
      macro_grounded_precision: 0.75,
    },
  ]);
  expect(await run('compare r@score-1/x r@score-2/x')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('protocol'),
  });
});

test("findings are exported as its judge takes them, and an unfinished job's are not", async () => {
  const { home, run, sql, source, add, prOf, keyOf } = bench();
  await run(`prepare --run-id r ${source}`);
  await add('x', [say('leak', { end_line: 3 }), say('unplaced', { start_line: 0 }), say('removed', { side: 'left' })]);
  const { code, stdout, stderr } = await run('export out --format reviewbench');
  expect([code, stderr]).toEqual([3, expect.stringContaining('lacks 1 unfinished job')]);
  const folder = stdout.trim();
  expect([folder.endsWith(join('out/r/x/1')), readdirSync(folder)]).toEqual([true, [keyOf(1)]]);
  const at = (start_line, end_line, message) => ({ file: 'a.js', start_line, end_line, message, producer: 'x' });
  expect(JSON.parse(readFileSync(join(folder, keyOf(1)), 'utf8'))).toEqual({
    pr: prOf(1),
    agent: 'x',
    findings: [at(2, 3, 'leak'), at(1, 1, 'unplaced'), at(4, 4, 'removed')],
  });

  await runHere(['import', '--run-id', 'r', '--name', 'again', folder], home);
  expect(await sql("SELECT list(content ORDER BY start_line) AS all FROM comments WHERE reviewer = 'again'")).toEqual([
    { all: ['unplaced', 'leak', 'removed'] },
  ]);
  await run('prepare --run-id s --dataset sample');
  expect((await run('export --run-id s --format reviewbench')).stderr).toContain('is on sample, not reviewbench');
});
