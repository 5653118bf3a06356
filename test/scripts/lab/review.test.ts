import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { packagePath } from '../../../common/package.ts';
import { reviewlab } from '../../support/cli.ts';
import { call, modelServer, TEST_KEY } from '../../support/model-server.ts';
import { benchmark, finder, LATER, REFERENCE } from './benchmark.ts';

const PROJECT = '--reviewer project --effort low';
const refusal = (cause: string) => ({ code: 2, stderr: expect.stringContaining(cause) });

test('all can be run twice, and stdout holds only the report', async () => {
  const { run, source } = benchmark(1);
  const line = `--format json --run-id all all ${source} --reviewer baseline --judge lexical`;
  const [first, second] = [await run(line), await run(line)];
  expect([first.code, second.code]).toEqual([0, 0]);
  expect(second.json.reviewers.baseline.micro).toEqual(first.json.reviewers.baseline.micro);
  expect(second.stderr).toContain('0 jobs to run');
  expect(first.stderr).not.toContain('\x1b');
});

test('no reference and no later commit reaches a reviewer, however it looks', async () => {
  const { run, source } = benchmark();
  const server = await modelServer((request) => {
    if (!request.tools.includes('code_comment') || request.turn > 1)
      return finder({ ...request, turn: request.turn === 2 ? 1 : 3 });
    return [
      call('code_search', { search_text: 'fixedAfter|divisor', use_perl_regexp: true }),
      call('file_find', { query_name: 'samples' }),
      ...['part1.js', 'part2.js', '../../../../dataset/positive_samples.json'].map((file_path) =>
        call('file_read', { file_path }),
      ),
    ];
  });
  const { code, json } = await run(`all --run-id r ${source} ${PROJECT} --judge lexical --format json`, server.env());
  expect(code).toBe(0);
  expect(json.reviewers.project.micro).toMatchObject({ matched: 2, generated: 2, references: 2 });
  expect(server.requests.flatMap((request) => request.results).join()).toContain('total / count');
  const sent = JSON.stringify(server.requests.map((request) => request.body));
  expect(sent).not.toContain(LATER);
  expect(sent).not.toContain(REFERENCE);
});

test('a failed job is no clean result, and a rerun retries it alone and keeps the attempt', async () => {
  const { run, sql, source } = benchmark();
  let broken = true;
  const server = await modelServer((request) =>
    broken && request.text.includes('part2.js') ? { status: 400 } : finder(request),
  );
  const all = () => run(`all --run-id r ${source} ${PROJECT} --judge lexical --format json`, server.env());
  const first = await all();
  expect(first.code).toBe(3);
  expect(first.json).toMatchObject({
    complete: false,
    reviewers: { project: { jobs: { completed: 1, failed: 1 }, micro: { recall: 0.5 } } },
  });

  broken = false;
  const before = server.requests.length;
  expect(await all()).toMatchObject({ code: 0 });
  expect(server.requests.slice(before).filter((request) => request.text.includes('part1.js'))).toEqual([]);
  expect((await sql('FROM attempts ORDER BY pr_url, attempt')).map((row) => row.status)).toEqual([
    'completed',
    'failed',
    'completed',
  ]);
});

test('a missing commit makes its job unavailable, or is left out on request', async () => {
  const { run, entries, saveDataset, source } = benchmark();
  entries[1].target_commit = 'f'.repeat(40);
  saveDataset();
  const flags = `${source} --reviewer baseline --judge lexical --format json`;
  const [kept, skipped] = [
    await run(`all --run-id a ${flags}`),
    await run(`all --run-id b ${flags} --skip-unavailable`),
  ];
  expect([kept.code, skipped.code]).toEqual([3, 0]);
  expect(kept.json.reviewers.baseline).toMatchObject({
    jobs: { completed: 1, unavailable: 1 },
    micro: { references: 2 },
  });
  expect(skipped.json.reviewers.baseline).toMatchObject({ jobs: { planned: 1 }, micro: { references: 1 } });
});

test('later stages need nothing that prepare was given', async () => {
  const { run, sql, source, home } = benchmark();
  await run(`prepare --run-id r ${source} --reviewer baseline --repetitions 2 --language zh`);
  rmSync(join(home, 'dataset'), { recursive: true });
  expect(await run('review --run-id r')).toMatchObject({ code: 0, stdout: 'baseline: 4 of 4 jobs completed\n' });
  expect(await sql('FROM reviewers')).toMatchObject([{ identity: { language: 'zh' } }]);
});

test('a change of settings under one run id is refused by name, but a new key or pace is no change', async () => {
  const { run, prepare, write, entries, saveDataset, source } = benchmark(1);
  const server = await modelServer(finder);
  const review = (flags: string, env = {}) => run(`review --run-id r ${PROJECT} ${flags}`, { ...server.env(), ...env });
  await prepare();
  expect((await review('--repetitions 1')).code).toBe(0);
  const requests = server.requests.length;
  write({ 'rules.yaml': 'rules: [{name: money, prompt: No floats.}]', 'prompts/system.md': 'Review.' });
  entries[0].comments[0].note = 'Another remark.';
  saveDataset();
  for (const [flags, name] of [
    ['--reviewer-temperature 1', 'temperature'],
    ['--prompts prompts', 'prompts.system'],
    ['--rule-file rules.yaml', 'rules.rule_file'],
    ['--language zh', 'language'],
    ['--diff-base direct', '--diff-base'],
    [source, "dataset's content"],
  ]) {
    expect(await review(flags)).toMatchObject(refusal(name));
  }
  expect((await review('--job-concurrency 1 --max-concurrency 1', { CODE_REVIEW_REVIEWER_API_KEY: 'new' })).code).toBe(
    0,
  );
  expect(server.requests).toHaveLength(requests);
});

test('all finds a missing judge or Claude Code before it spends a token or saves the run', async () => {
  const { run, source, database } = benchmark(1);
  const server = await modelServer(finder);
  const env = { ...server.env('reviewer', 'anthropic'), CODE_REVIEW_CLAUDE_COMMAND: './absent' };
  expect(await run(`all --run-id r ${source} ${PROJECT}`, env)).toMatchObject(refusal('CODE_REVIEW_JUDGE_MODEL'));
  expect(await run(`all --run-id r ${source} --judge lexical`, env)).toMatchObject(refusal('--reviewer project'));
  expect(server.requests).toEqual([]);
  expect(existsSync(database('r'))).toBe(false);
});

test('an active run refuses a second process, answers queries, and is free the moment it is killed', async () => {
  const { run, begin, source, home } = benchmark();
  let stalled = true;
  const server = await modelServer((request) =>
    stalled && request.text.includes('part2.js') ? { fault: 'stall' } : finder(request),
  );
  const line = `all --run-id r ${source} ${PROJECT} --judge lexical`;
  const first = begin(line, server.env());
  await vi.waitFor(() => expect(first.output.stderr).toContain('review 1/2'), { timeout: 120_000 });
  expect(await run(line, server.env())).toMatchObject(refusal(`already active in process ${first.child.pid}`));
  const queried = await reviewlab(['sql', 'SELECT status FROM jobs ORDER BY pr_url', '--format', 'json'], { home });
  expect(queried.json).toEqual([{ status: 'completed' }, { status: 'pending' }]);
  first.child.kill('SIGKILL');
  await first.finished;
  stalled = false;
  expect((await run(line, server.env())).code).toBe(0);
});

test('variants run side by side, store no key, and resume without their file being named', async () => {
  const { run, prepare, sql, database } = benchmark(1);
  const server = await modelServer(finder);
  await prepare();
  expect(
    (await run(`review --run-id r --variants ${packagePath('examples/two-prompts.yaml')}`, server.env())).code,
  ).toBe(0);
  expect(server.requests.some((request) => request.system.includes('faults that its users would meet'))).toBe(true);
  const [edited, original] = await sql('FROM reviewers ORDER BY reviewer');
  expect(edited.identity.prompts.system).not.toBe(original.identity.prompts.system);
  expect(readFileSync(database('r')).includes(TEST_KEY)).toBe(false);
  expect((await run('review --run-id r', server.env())).stdout).toBe(
    'original: 1 of 1 jobs completed\nedited: 1 of 1 jobs completed\n',
  );
});

test('a large run needs consent, and a dry run estimates from earlier ones', async () => {
  const { run, source, database } = benchmark(1);
  const server = await modelServer((request) => ({
    calls: [finder(request)].flat(),
    usage: { input: 999, cached: 0, output: 1 },
  }));
  const all = (flags: string) => run(`all ${source} ${PROJECT} --judge lexical ${flags}`, server.env());
  expect(await all('--run-id large --repetitions 2500')).toMatchObject(refusal('--yes'));
  expect(server.requests).toEqual([]);
  await all('--run-id small');
  const spent = server.requests.length * 1000;
  const dry = await all(
    '--run-id large --repetitions 2500 --dry-run --format json --reviewer-input-price 5 --reviewer-output-price 5',
  );
  expect(dry.json).toMatchObject({ jobs: 2500, tokens: 2500 * spent, cost_usd: expect.closeTo(spent / 80) });
  expect(server.requests.length * 1000).toBe(spent);
  expect(existsSync(database('large'))).toBe(false);
});

test.each([
  ['--budget-tokens', 150_000, 9_000_000],
  ['--budget-usd', 0.15, 9],
])('%s stops a run, holds across commands, and resumes when raised', async (flag, low, high) => {
  const { run, prepare, sql } = benchmark(3);
  const server = await modelServer((request) => ({
    calls: [finder(request)].flat(),
    usage: { input: 100_000, cached: 0, output: 1 },
  }));
  const prices = '--reviewer-input-price 1 --reviewer-output-price 1';
  const review = (limit) =>
    run(`review --run-id r ${PROJECT} ${prices} --job-concurrency 1 ${flag} ${limit}`, server.env());
  await prepare();
  expect(await review(low)).toMatchObject({ code: 3, stderr: expect.stringContaining('budget is used up') });
  expect((await review(low)).code).toBe(3);
  expect(server.requests).toHaveLength(2);
  expect((await review(high)).code).toBe(0);
  expect(await sql('SELECT sum(input_tokens) AS spent FROM jobs')).toEqual([
    { spent: server.requests.length * 100_000 },
  ]);
});
