// Where an optimisation meets the other protocols and the commands that read its runs.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reviewlab } from '../../support/cli.ts';
import { call, modelServer } from '../../support/model-server.ts';
import { models, study } from './support.ts';

/** A comment covers the references that start with its first word. */
function covering(script) {
  return (request) => {
    if (!request.tools.includes('submit_coverage')) return script(request);
    const issue = /<candidate-\w+>\n(\w+)/.exec(request.text)[1];
    const references = [...request.text.matchAll(/<reference-(\d+)-\w+>\n(\w+)/g)];
    const covered = references.filter(([, , word]) => word === issue).map(([, number]) => Number(number));
    return call('submit_coverage', { covered, reason: 'Same word.' });
  };
}

test('under the grounded protocol, where they cost no precision, further comments are still padding', async () => {
  const server = await modelServer(covering(models(['LEAKS WORDY'])));
  const { optimize, sql } = study(server.settings().base_url);
  const { json, stderr } = await optimize('--rounds', '1', '--protocol', 'grounded');
  expect(json?.rounds, stderr).toMatchObject([
    { outcome: 'refused', reason: expect.stringContaining('padding: 3 more comments') },
  ]);
  expect(json.protocol).toBe('grounded');
  expect([await sql('FROM optimization'), await sql('FROM grounded_optimization')].map((rows) => rows.length)).toEqual([
    0, 2,
  ]);
});

test('the pull requests that a candidate was written and chosen on give it no verdict', async () => {
  const server = await modelServer(models(['LEAKS']));
  const { optimize, work } = study(server.settings().base_url, 14, 6);
  expect((await optimize('--rounds', '1')).json.outcome).toBe('gain');
  const ask = async (...args) => (await reviewlab([...args, '--work-dir', work, '--format', 'json'])).json;

  const report = await ask('report', '--run-id', 'opt');
  for (const comparison of [report.comparisons[0], await ask('compare', 'opt/project+1', 'opt/project')]) {
    expect(comparison).toMatchObject({ verdict: 'tuned', prs: { compared: 7 }, f1: { p_value: null, low: null } });
    expect(Math.abs(comparison.f1.difference)).toBeCloseTo(2 / 3 - 2 / 5);
    expect(comparison.audit.found_share.p_value).toBeNull();
    expect(comparison.sentence).toContain('opt-test');
  }
  expect((await ask('compare', 'opt-test')).comparisons).toMatchObject([{ verdict: 'better' }]);
});

test('a dataset without references is refused before anything is paid for', async () => {
  const server = await modelServer(models(['LEAKS']));
  const { args, optimize } = study(server.settings().base_url);
  const file = join(args()[args().indexOf('--dataset-dir') + 1], 'positive_samples.json');
  const entries = JSON.parse(readFileSync(file, 'utf8'));
  writeFileSync(file, JSON.stringify(entries.map((entry, index) => (index ? { ...entry, comments: [] } : entry))));
  const { code, stderr } = await optimize();
  expect([code, server.requests.length], stderr).toEqual([2, 0]);
  expect(stderr).toContain('have no correct reference');
});
