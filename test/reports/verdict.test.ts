import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { analyse } from '../../judge/analysis/analyse.ts';
import { buildReport } from '../../reports/report.ts';
import { renderTerminal } from '../../reports/terminal.ts';
import { findings, range, scored } from '../judge/support.ts';
import { hits, importedRun } from '../scripts/lab/imported.ts';

test('every format leads with the tests that compare makes, corrected for their number', async () => {
  const lab = await importedRun(8);
  await lab.add('first', (pr) => hits(pr, 2));
  await lab.add('strong', (pr) => hits(pr, 3 + (pr % 2)));
  await lab.add('weak', (pr) => hits(pr, pr % 2));
  await lab.add('alike', (pr) => hits(pr, 1 + (pr % 3)));
  await lab.run('score --run-id r --judge lexical');
  const { stdout } = await lab.run('report --run-id r');
  const read = (file) => readFileSync(join(lab.home, 'reports/benchmarks/r', file), 'utf8');
  const headline =
    'Against the F1 of r/first, it is higher for r/strong; it is lower for r/weak; there is no detectable difference for r/alike.';
  for (const output of [stdout, read('report.md'), read('report.html').split('<body')[1]]) {
    const places = [headline, '+26.7', 'Holm-corrected for 3', 'Precision'].map((words) => output.indexOf(words));
    expect(places[0]).toBeGreaterThan(0);
    expect(places).toEqual(places.toSorted((a, b) => a - b));
    expect(output).not.toContain('reviewlab compare');
  }
  expect(stdout).toMatch(/^strong +better +93\.3% vs 66\.7% +\+26\.7 +\+\S+ to \+\S+ +0\.0234 +unknown$/m);

  const named = (await lab.run('compare r/first r/strong r/weak r/alike --format json')).json;
  for (const side of ['r', 'r@score-1', '--run-id r']) {
    expect(await lab.run(`compare ${side} --format json`)).toMatchObject({ code: 0, json: named });
  }
  expect((await lab.run('compare r')).stdout.trim().split('\n').at(-1)).toBe(headline);
  const { comparisons, schema_version } = JSON.parse(read('report.json'));
  expect(comparisons).toEqual(named.comparisons.map(({ gained: _, lost: __, ...figures }) => figures));
  expect(comparisons.map(({ verdict }) => verdict)).toEqual(['better', 'worse', 'no_difference']);
  expect([comparisons[0].f1.p_value, schema_version]).toEqual([3 * (2 / 256), 1]);

  const chosen = await lab.run('report --run-id r --reviewer strong --reviewer first --format json');
  expect(chosen.json.comparisons).toMatchObject([
    { first: { reviewer: 'strong' }, verdict: 'worse', f1: { p_value: 2 / 256 } },
  ]);
});

test('a run of one reviewer has no comparison, and compare says what to do', async () => {
  const lab = await importedRun(1);
  await lab.add('only', (pr) => hits(pr, 1));
  await lab.run('score --run-id r --judge lexical');
  expect((await lab.run('report --run-id r --format json')).json.comparisons).toEqual([]);
  expect(await lab.run('compare r')).toMatchObject({ code: 2, stderr: expect.stringContaining('has only only') });
  await lab.add('later', (pr) => hits(pr, 2));
  expect((await lab.run('compare r')).stderr).toContain('lacks the results of later. Run: reviewlab score');
  for (const line of ['compare', 'compare only --run-id r'])
    expect((await lab.run(line)).stderr).toContain('Name a run');
});

/** `jobs` gives each reviewer's job on a PR with four references. */
function runOf(prs: number, jobs: Record<string, (pr: number) => object>) {
  return scored(
    range(prs).map((pr) => ({
      repo: `o/r${pr}`,
      references: findings(4),
      jobs: Object.entries(jobs).map(([reviewer, job]) => ({ reviewer, ...job(pr) })),
    })),
  );
}

function leadOf(run) {
  const [sentence, table, legend] = buildReport(run, analyse(run)).lead;
  return { sentence: sentence.text, rows: table?.rows, legend: legend?.text };
}

const usage = (input_tokens, cost_usd?) => ({
  requests: 1,
  input_tokens,
  cached_input_tokens: 0,
  output_tokens: 0,
  cost_usd,
});

test('cost stands beside the verdict, in dollars only where both sides have a price', async () => {
  const run = await runOf(3, {
    a: () => ({ comments: findings(1), usage: usage(1000, 0.02) }),
    priced: (pr) => ({ comments: findings(2 + pr), usage: usage(500, 0.05) }),
    unpriced: () => ({ comments: findings(1), usage: usage(3000) }),
    imported: () => ({ status: 'pending' }),
  });
  const { sentence, rows } = leadOf(run);
  expect(sentence).toMatch(
    /^On incomplete results, .* the sample is too small to show any difference for run\/priced,/,
  );
  expect(rows.map((row) => [row[1], row[6]])).toEqual([
    ['too small a sample to tell', '$0.0500 vs $0.0200 (2.50×)'],
    ['too small a sample to tell', '3,000 vs 1,000 tokens (3.00×)'],
    ['too small a sample to tell', 'unknown vs 1,000 tokens'],
  ]);
});

test('a win in F1 that loses real defects says both', async () => {
  const run = await runOf(8, {
    a: () => ({ comments: [...findings(1), { ...findings(1)[0], start_line: 99, end_line: 99, content: 'bug' }] }),
    b: (pr) => ({ comments: findings(3 + (pr % 2)) }),
  });
  const issues = run.comments.map(({ comment_id, job_id, content }) => ({
    ...{ issue_id: comment_id, comment_ids: [comment_id], label: content === 'bug' ? 'defect' : 'nit' },
    pr_url: run.jobs.find((job) => job.job_id === job_id).pr_url,
  }));
  const audit = { audit_id: 'audit-1', judge: { type: 'model', model: 'm' }, usage: usage(9), issues, stale_jobs: [] };
  const { sentence, rows, legend } = leadOf({ ...run, audit });
  expect(sentence).toMatch(/points higher than .* By the audit, run\/b found fewer real defects than run\/a\.$/);
  expect([rows[0].at(-1), legend]).toEqual(['0 vs 8 (fewer, p = 0.0078)', expect.stringContaining('model-labelled')]);
  const analysis = analyse({ ...run, audit });
  const wide = buildReport(run, analysis);
  wide.lead[1].rows[0][0] = 'a-name-so-long-that-the-table-would-wrap';
  expect(renderTerminal(wide, run, analysis)).toMatch(/^a-name\S+ +0 vs 8 \(fewer/m);
  expect(leadOf({ ...run, audit: { ...audit, stale_jobs: ['b:0:1'] } }).rows[0].at(-1)).toBe('audit out of date');
});

test('a reviewer that shares no available pull request with the first is named, and stops no report', async () => {
  const [present, gone] = [() => ({ comments: findings(1) }), () => ({ status: 'unavailable' })];
  const words = 'run/a and run/gone share no PR that was available.';
  expect(leadOf(await runOf(2, { a: present, gone })).sentence).toBe(words);
  const { rows, legend } = leadOf(await runOf(2, { a: present, gone, b: present }));
  expect([rows.length, legend]).toEqual([1, expect.stringContaining(words)]);
});

test('a difference that only the correction makes insignificant keeps an interval, which holds zero', async () => {
  const same = () => ({ comments: findings(2) });
  const better = (pr) => ({ comments: findings(pr < 3 ? 1 : 3 + (pr % 2)) });
  const [{ f1 }] = analyse(await runOf(12, { a: same, better, c: same, d: same, e: same })).comparisons;
  expect([f1.p_uncorrected < 0.05, f1.p_value >= 0.05, f1.low < 0, f1.high > f1.difference]).toEqual(
    Array(4).fill(true),
  );
});
