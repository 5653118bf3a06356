import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { modelServer } from '../../support/model-server.ts';
import { fairVerdict, hit, hits, importedRun } from './imported.ts';

const SCORE = 'score --run-id r --format json';
const REPORT = 'report --run-id r --format json';

test('imported results score as arithmetic says, and each distinct candidate pair is paid for once', async () => {
  const lab = await importedRun(2);
  const server = await modelServer((request) => ({ calls: [fairVerdict(request)], delay: 50 }));
  const mixed = (pr: number) => [
    ...[hit(pr, 0), hit(pr, 0)],
    { ...hit(pr, 1), start_line: 12, end_line: 12 },
    { ...hit(pr, 2), start_line: 23, end_line: 23 },
    { ...hit(pr, 2), side: 'left' },
    { ...hit(pr, 3), start_line: 0, end_line: 0 },
    { ...hit(pr, 3), content: 'faultless' },
  ];
  await lab.add('mixed', mixed);
  await lab.add('half', (pr) => (pr === 0 ? hits(0, 1) : undefined));
  await lab.run(`${SCORE} --dry-run`, server.env('judge'));
  expect(server.requests).toEqual([]);
  expect((await lab.run(`${SCORE} --judge-concurrency 3`, server.env('judge'))).code).toBe(0);
  expect(server.requests).toHaveLength(6);
  expect(server.load.peak).toBeLessThanOrEqual(3);
  expect(server.requests[0].body.temperature).toBe(0);

  const report = await lab.run(REPORT);
  expect(report.code).toBe(3);
  expect(report.json.reviewers).toMatchObject({
    mixed: { micro: { matched: 4, generated: 14, references: 8, recall: 0.5, f1: expect.closeTo(8 / 22, 3) } },
    half: { jobs: { failed: 1 }, micro: { recall: 0.125 }, completed_only: { recall: 0.25 }, macro: { f1: 0.2 } },
  });

  rmSync(join(lab.home, '.cache'), { recursive: true, force: true });
  await lab.prepare('other');
  await lab.add('again', mixed, 'other');
  expect((await lab.run('score --run-id other --format json', server.env('judge'))).json.matches).toBe(4);
  expect(server.requests).toHaveLength(6);
  await lab.run('score --run-id other --judge-model another', server.env('judge'));
  expect(server.requests).toHaveLength(12);
});

test('a failed judge call is never a clean result, and only it is asked again', async () => {
  const lab = await importedRun(1);
  let broken = true;
  const server = await modelServer((request) =>
    broken && request.text.includes('fault0x1') ? { status: 400 } : fairVerdict(request),
  );
  await lab.add('a', (pr) => hits(pr, 4));
  expect(await lab.run(SCORE, server.env('judge'))).toMatchObject({ code: 3, json: { undecided: 1 } });
  const incomplete = { code: 3, json: { complete: false, reviewers: { a: { undecided: 1, micro: { matched: 3 } } } } };
  expect(await lab.run(REPORT)).toMatchObject(incomplete);

  broken = false;
  expect(await lab.run(SCORE, server.env('judge'))).toMatchObject({ code: 0, json: { usage: { requests: 1 } } });
  expect(await lab.run(REPORT)).toMatchObject({
    code: 0,
    json: { score_id: 'score-2', reviewers: { a: { micro: { f1: 1 } } } },
  });
  expect(await lab.run(`${REPORT} --score-id score-1`)).toMatchObject(incomplete);
});

test('a missing judge or a bad key stops scoring, and leaves no score', async () => {
  const lab = await importedRun(5);
  const server = await modelServer(() => ({ status: 401 }));
  await lab.add('a', (pr) => hits(pr, 4));
  expect(await lab.run(SCORE, server.env('reviewer'))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('CODE_REVIEW_JUDGE'),
  });
  expect(await lab.run(`${SCORE} --judge-concurrency 2`, server.env('judge'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('401'),
  });
  expect(server.requests.length).toBeLessThanOrEqual(2);
  expect(await lab.run(REPORT)).toMatchObject({ code: 2, stderr: expect.stringContaining('has not been scored') });
});

test('a refused temperature is recorded as not used, also when the verdicts come from the cache', async () => {
  const lab = await importedRun(1);
  const refusal = { status: 400, body: { error: { message: 'temperature is not supported' } } };
  const server = await modelServer((request) => ('temperature' in request.body ? refusal : fairVerdict(request)));
  await lab.add('a', (pr) => hits(pr, 1));
  for (const requests of [1, 0]) {
    const { json } = await lab.run(SCORE, server.env('judge'));
    expect(json).toMatchObject({ matches: 1, judge: { refused: { temperature: 0 } }, usage: { requests } });
    expect(json.judge).not.toHaveProperty('temperature');
  }
});

test.each(['SIGKILL', 'SIGINT'] as const)('%s loses no verdict that had arrived', async (signal) => {
  const lab = await importedRun(2);
  const server = await modelServer((request) => (request.index === 5 ? { fault: 'stall' } : fairVerdict(request)));
  await lab.add('a', (pr) => hits(pr, 4));
  const { child, finished } = lab.begin(`${SCORE} --judge-concurrency 1`, server.env('judge'));
  await vi.waitUntil(() => server.requests.length === 6, { timeout: 120_000 });
  child.kill(signal);
  expect((await finished).code).toBe(signal === 'SIGINT' ? 130 : null);
  const resumed = await lab.run(SCORE, server.env('judge'));
  expect(resumed.json).toMatchObject({ score_id: 'score-1', matches: 8 });
  expect(server.requests).toHaveLength(9);
  // The score's cost includes the stopped try. Only a kill hides the request that was under way.
  expect(resumed.json.usage.requests).toBe(signal === 'SIGINT' ? 9 : 8);
});

test('a score stays as it was made, and does not pass as current once the run has moved on', async () => {
  const lab = await importedRun(2);
  const named = `${SCORE} --judge lexical --score-id first`;
  await lab.add('a', (pr) => (pr === 0 ? hits(pr, 4) : undefined));
  expect((await lab.run(named)).code).toBe(0);
  expect((await lab.run(named)).code).toBe(0);
  expect((await lab.run(`${named} --k 2`)).code).toBe(2);
  await lab.add('a', (pr) => hits(pr, 4));
  const stale = await lab.run(REPORT);
  expect(stale).toMatchObject({ code: 3, json: { reviewers: { a: { jobs: { failed: 1 }, micro: { matched: 4 } } } } });
  expect(stale.stdout).toContain('newer results of 1 job');
  expect((await lab.run(named)).code).toBe(2);

  await lab.run(`${SCORE} --judge lexical`);
  const current = await lab.run(REPORT);
  expect(current).toMatchObject({ code: 0, json: { complete: true, reviewers: { a: { micro: { matched: 8 } } } } });
  expect(current.stdout).toContain('no semantic score');
  await lab.add('b', (pr) => hits(pr, 1));
  expect(await lab.run(REPORT)).toMatchObject({ code: 3, stdout: expect.stringContaining('the results of b') });
});
