import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { review } from '../../support/cli.ts';
import { call, modelServer } from '../../support/model-server.ts';
import { benchmark, finder } from './benchmark.ts';
import { fairVerdict, hits, importedRun } from './imported.ts';

const PRICES = '--judge-input-price 1 --judge-output-price 1';
const USAGE = { input: 900, cached: 0, output: 100 };
const metered = (request) => ({ calls: [fairVerdict(request)], usage: USAGE });

test('a run gains repetitions without repeating a job, and its first score stays as it was', async () => {
  const lab = benchmark(1);
  const server = await modelServer(finder);
  const all = (n) =>
    lab.run(
      `all --run-id r ${lab.source} --reviewer project --judge lexical --format json --repetitions ${n}`,
      server.env(),
    );
  await all(1);
  const once = server.requests.length;
  expect((await lab.run('score --run-id r --judge lexical --repetitions 3')).stderr).toContain('was 1 and is now 3');
  expect((await all(3)).json.reviewers.project.jobs).toMatchObject({ planned: 3, completed: 3 });
  expect(server.requests).toHaveLength(3 * once);
  expect((await all(2)).stderr).toContain('--repetitions was 3 and is now 2');
  const first = await lab.run('report --run-id r --score-id score-1 --format json');
  expect(first.json.reviewers.project.jobs.planned).toBe(1);
  const added = await lab.run('review --run-id r --reviewer baseline --format json');
  expect(added.json.reviewers.baseline.jobs.completed).toBe(3);

  const [{ session_id }] = await lab.sql("SELECT session_id FROM jobs WHERE reviewer = 'project'");
  const show = (options, ...flags) => review(['session', 'show', session_id, '--format', 'json', ...flags], options);
  expect((await show({ cwd: lab.home })).json).toMatchObject({ session_id, comments: [{ path: 'part1.js' }] });
  expect((await show({}, '--work-dir', lab.home)).code).toBe(0);
  expect(await show({})).toMatchObject({ code: 2, stdout: expect.stringContaining('--work-dir') });
});

test('a dry run counts the questions that the judge has not answered, and the score reports their cost', async () => {
  const lab = await importedRun(2);
  const server = await modelServer(metered);
  const score = (flags = '--format json') => lab.run(`score --run-id r ${PRICES} ${flags}`, server.env('judge'));
  const dry = async () => (await score('--dry-run --format json')).json.judge;
  await lab.add('a', (pr) => hits(pr, 3));
  const expected = await dry();
  expect([expected.requests, server.requests.length]).toEqual([6, 0]);
  expect(expected.cost_usd).toBeCloseTo(expected.tokens / 1e6);
  expect((await score('--format text')).stdout).toContain('6 judge requests (6,000 tokens and $0.006');
  expect((await lab.run('report --run-id r --format json')).json.judge_usage).toMatchObject({ cost_usd: 0.006 });
  await lab.add('b', (pr) => hits(pr, 4));
  expect((await dry()).requests).toBe(2);
});

test.each([
  [5, 1, true],
  [6, 1, false],
  [6, 2, true],
])('with %i repositories and %i more reviewers, a dry run warns: %s', async (prs, more, warns) => {
  const lab = await importedRun(prs);
  for (let n = 0; n < more; n++) await lab.add(`other${n}`, () => []);
  const dry = (judge) => lab.run(`review --run-id r --reviewer baseline --dry-run --judge ${judge}`);
  const { stdout } = await dry('model');
  expect(stdout.includes('too small to detect')).toBe(warns);
  expect(stdout).toMatch(/The judge: about .*\nIn all: about/);
  expect((await dry('lexical')).stdout).not.toContain('The judge');
});

test('one budget holds reviews and judge together, and leaves the judge enough to score what was reviewed', async () => {
  const lab = benchmark(4);
  const server = await modelServer((request) =>
    request.tools.includes('submit_verdict')
      ? { calls: [call('submit_verdict', { same_issue: true })], usage: USAGE }
      : { calls: [finder(request)].flat(), usage: { input: 9_000, cached: 0, output: 1000 } },
  );
  const env = { ...server.env(), ...server.env('judge') };
  const all = `all --run-id r ${lab.source} --reviewer project --job-concurrency 1 --format json`;
  const { json, stderr } = await lab.run(`${all} --budget-tokens 32500`, env);
  expect(stderr).toContain('kept for the judge');
  expect(json.reviewers.project).toMatchObject({ jobs: { completed: 3 }, undecided: 0, micro: { matched: 3 } });

  // The reviews have spent more than this, so a new question does not fit.
  const asked = server.requests.length;
  expect((await lab.run('score --run-id r --judge-temperature 1 --budget-tokens 30000', env)).code).toBe(3);
  expect(server.requests).toHaveLength(asked);
});

test('what a stopped scoring spent counts in the budget and in the next score', async () => {
  const lab = await importedRun(1);
  let broken = true;
  const server = await modelServer((request) => (broken && request.index >= 2 ? { status: 401 } : metered(request)));
  const score = (flags = '') =>
    lab.run(`score --run-id r --judge-concurrency 1 --format json${flags}`, server.env('judge'));
  await lab.add('a', (pr) => hits(pr, 4));
  expect((await score()).code).not.toBe(0);
  broken = false;
  expect((await score(' --budget-tokens 2100')).json).toMatchObject({ undecided: 2, usage: { input_tokens: 1800 } });
  expect((await score(' --budget-tokens 2100')).json).toMatchObject({ undecided: 2, usage: { input_tokens: 0 } });
  expect((await score()).json).toMatchObject({ undecided: 0, usage: { input_tokens: 1800 } });
});

test("the judge's exported prompts keep their verdicts until one is edited", async () => {
  const lab = await importedRun(1);
  const server = await modelServer(fairVerdict);
  const score = (flags = '') => lab.run(`score --run-id r --format json${flags}`, server.env('judge'));
  await lab.add('a', (pr) => hits(pr, 1));
  const { judge } = (await score()).json;
  await lab.run('prompts export mine --judge');
  expect(readdirSync(join(lab.home, 'mine'))).toContain('audit.md');
  expect((await score(' --judge-prompts mine')).json).toMatchObject({ judge, usage: { requests: 0 } });

  appendFileSync(join(lab.home, 'mine/criteria.md'), 'Be exacting.\r\n');
  const edited = (await score(' --judge-prompts mine')).json;
  expect(edited).toMatchObject({ judge: { edited_prompts: true }, usage: { requests: 1 } });
  expect(edited.judge.prompt).not.toBe(judge.prompt);
  expect(server.requests.at(-1).system).toContain('Be exacting.');
  expect((await lab.run('compare r@score-1/a r@score-3/a')).code).toBe(2);
  expect((await score(' --judge lexical --judge-prompts mine')).code).toBe(2);
});
