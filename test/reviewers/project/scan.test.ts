import { expect, test } from 'vitest';
import { call } from '../../support/model-server.ts';
import { finding, report, setUp, shownFiles } from './support.ts';

const project = [{ 'api/a.py': 'run(a)\n', 'api/b.go': 'run(b)\n', 'web/c.py': 'run(c)\n' }];
const review = (request) => report(finding('run(', { path: shownFiles(request)[0] }));
const merge = () => call('merge_duplicates', { duplicates: [['c-1', 'c-2']] });

test.each([
  ['by-language', ['api/a.py', 'web/c.py', 'api/b.go'], 'Also at web/c.py:1.'],
  ['by-directory', ['api/a.py', 'api/b.go', 'web/c.py'], 'Also at api/b.go:1.'],
])('scans %s in order, with a plan a file, merging within a batch', async (strategy, order, note) => {
  const { run, seen } = await setUp({ review, merge }, project);
  const { code, json } = await run(['--mode', 'scan', '--batch-strategy', strategy, '--max-concurrency', '1']);
  expect(code).toBe(0);
  expect(seen('review').flatMap(shownFiles)).toEqual(order);
  expect(json.comments).toMatchObject([{ path: 'api/a.py', start_line: 1, note }, {}]);
  expect(json.summary).toContain('The project is small.');
  expect(['plan', 'merge', 'reflection', 'summary'].map((stage) => seen(stage).length)).toEqual([3, 1, 0, 1]);
});

test('plan, de-duplication and summary can be turned off', async () => {
  const { run, server } = await setUp({ review, merge }, project);
  const { json } = await run(['--mode', 'scan', '--no-plan', '--no-dedup', '--no-summary']);
  expect([json.comments.length, server.requests.length]).toEqual([3, 3]);
});

test('when they fail, the originals stay and the result says so', async () => {
  const fail = () => ({ status: 400 });
  const { run } = await setUp({ review, merge: fail, plan: fail, summary: fail }, project);
  const { json } = await run(['--mode', 'scan']);
  expect([json.status, json.comments.length]).toEqual(['complete', 3]);
  expect(json.warnings.join()).toMatch(/without a plan.*not merged.*no project summary/s);
});

test('a resumed scan pays only for what was not finished', async () => {
  let broken = true;
  const flaky = (request) => (broken && shownFiles(request)[0] === 'api/b.go' ? { status: 400 } : review(request));
  const { run, seen, server } = await setUp({ review: flaky, merge }, project);
  const first = await run(['--mode', 'scan', '--no-cache']);
  expect(first.code).toBe(3);
  broken = false;
  server.requests.length = 0;
  const { json } = await run(['session', 'resume', first.json.session_id]);
  expect([json.status, json.comments.length]).toEqual(['complete', 2]);
  expect([seen('review').flatMap(shownFiles), seen('merge').length]).toEqual([['api/b.go'], 0]);
});
