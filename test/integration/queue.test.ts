import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../common/package.ts';
import { reviewlab, scratch, start } from '../support/cli.ts';
import { fromConda } from '../support/install.ts';
import { modelServer, TEST_KEY } from '../support/model-server.ts';
import { repository, writeFiles } from '../support/repository.ts';
import { answerStudy, scoresOf } from '../support/scripted-study.ts';
import { freePort, QUEUE_PASSWORD as PASSWORD, startValkey } from '../support/valkey.ts';

const JOBS = 5;
const RUN = ['all', '--run-id', 'q', '--dataset', 'sample', '--limit', `${JOBS}`, '--format', 'json'];
// In `rounds` a job of the sample has several checkpoints, so there is something to resume from.
const PROJECT = [...RUN, '--reviewer', 'project', '--strategy', 'rounds', '--effort', 'low', '--max-concurrency', '1'];
const until = (check) => vi.waitUntil(check, { timeout: 120_000, interval: 50 });

beforeAll(() => void fromConda('valkey-server'));

async function valkey(options = {}) {
  const folder = scratch();
  const server = await startValkey(folder, options);
  onTestFinished(server.kill);
  /** Every write that the server has ever taken. */
  const written = () =>
    readdirSync(join(folder, 'appendonlydir'))
      .map((name) => readFileSync(join(folder, 'appendonlydir', name), 'utf8'))
      .join('');
  return { ...server, written };
}

/** A queue, a model and a coordinator's folder. `before` sees each review request, and may hold or answer it. */
async function cluster(before = (_request) => undefined, options = {}) {
  const server = await valkey(options);
  const model = await modelServer(async (request) => (await before(request)) ?? answerStudy(request));
  const judge = await modelServer(answerStudy);
  const [home, env] = [scratch(), { ...model.env(), ...judge.env('judge') }];
  return {
    ...{ server, model, home, env },
    coordinator: (args = PROJECT) => start('reviewlab', [...args, '--queue', server.url], { home, env }),
    /** Each has a home of its own, as on another machine. */
    async worker(args = [], variables = {}) {
      const flags = ['worker', '--queue', server.url, '--job-concurrency', '1', ...args];
      const started = start('reviewlab', flags, { env: { ...model.env(), ...variables } });
      await until(() => started.output.stderr.includes('waiting for jobs'));
      return started;
    },
    async attempts() {
      const query = 'SELECT job_id, status, reason, requests::INT AS requests FROM attempts';
      return (await reviewlab(['sql', query, '--format', 'json'], { home })).json;
    },
  };
}

let undisturbed: Awaited<ReturnType<typeof local>>;
async function local() {
  const model = await modelServer(answerStudy);
  const judge = await modelServer(answerStudy);
  const { json } = await reviewlab(PROJECT, { env: { ...model.env(), ...judge.env('judge') } });
  return { scores: scoresOf(json), requests: model.requests.length };
}

/** The run ends as a local one does, and holds one attempt for each job. */
async function expectWhole({ attempts }, { finished }) {
  const result = await finished;
  undisturbed ??= await local();
  expect(result.code, result.stderr).toBe(0);
  expect(scoresOf(result.json)).toEqual(undisturbed.scores);
  expect(undisturbed.scores.reviewers.project.micro.matched).toBeGreaterThan(0);
  const stored = await attempts();
  expect(stored.map(({ status }) => status)).toEqual(Array(JOBS).fill('completed'));
  expect(new Set(stored.map(({ job_id }) => job_id)).size).toBe(JOBS);
  return { ...result, requests: stored.reduce((sum, { requests }) => sum + requests, 0) };
}

/** Holds the first request that `matches` until it is released. */
function trap(matches) {
  const state = { sprung: false, release: () => {} };
  const held = new Promise((resolve) => {
    state.release = resolve;
  });
  const before = (request) => {
    if (state.sprung || !matches(request)) return undefined;
    state.sprung = true;
    return held;
  };
  return Object.assign(state, { before });
}

test('workers give the scores of a local run, and no key, reference or password leaves its place', async () => {
  const run = await cluster();
  const coordinator = run.coordinator();
  await until(() => coordinator.output.stderr.includes('No worker is connected'));
  const workers = await Promise.all([run.worker(), run.worker()]);
  const { stderr, requests } = await expectWhole(run, coordinator);
  expect([requests, run.model.requests.length]).toEqual([undisturbed.requests, undisturbed.requests]);

  const samples = JSON.parse(readFileSync(packagePath('dataset', 'sample', 'positive_samples.json'), 'utf8'));
  const references = samples.flatMap(({ comments }) => comments.map(({ note }) => JSON.stringify(note).slice(1, 40)));
  const written = run.server.written();
  expect(written).toContain('target_commit');
  expect([TEST_KEY, ...references].filter((secret) => written.includes(secret))).toEqual([]);
  for (const { child } of workers) child.kill('SIGINT');
  const ended = await Promise.all(workers.map(({ finished }) => finished));
  expect(ended.map(({ code }) => code)).toEqual([130, 130]);
  expect([stderr, ...ended.map((worker) => worker.stderr)].join()).not.toContain(PASSWORD);
});

describe('each job is stored exactly once', () => {
  test.each(['SIGKILL', 'SIGINT'])('when a worker gets %s, and no finished file is paid for again', async (signal) => {
    undisturbed ??= await local();
    // The first request for the second file of a job.
    const jobs = new Set();
    const stop = trap(
      ({ tools, messages }) =>
        tools.includes('code_comment') && jobs.size === jobs.add(messages[0].text.split('<rules')[0]).size,
    );
    const run = await cluster(stop.before);
    const first = await run.worker();
    const coordinator = run.coordinator();
    await until(() => stop.sprung);
    first.child.kill(signal);
    await first.finished;
    await run.worker();
    const { requests } = await expectWhole(run, coordinator);
    expect(run.model.requests.length).toBe(undisturbed.requests + 1);
    expect(requests).toBeGreaterThanOrEqual(undisturbed.requests);
  });

  test('when the coordinator is killed, while the workers go on', async () => {
    const stop = trap(({ index }) => index === 5);
    const run = await cluster(stop.before);
    const worker = await run.worker();
    const first = run.coordinator();
    await until(() => stop.sprung);
    first.child.kill('SIGKILL');
    await first.finished;
    stop.release();
    await until(() => worker.output.stderr.match(/: completed/g)?.length === JOBS);
    await expectWhole(run, run.coordinator());
    expect(run.model.requests.length).toBe(undisturbed.requests);
  });

  test('when the coordinator is interrupted, which stops its jobs', async () => {
    const stop = trap(({ index }) => index === 5);
    const run = await cluster(stop.before);
    await run.worker();
    const first = run.coordinator();
    await until(() => stop.sprung);
    first.child.kill('SIGINT');
    expect((await first.finished).code).toBe(130);
    await until(() => run.model.load.now === 0);
    expect(run.model.requests.length).toBe(6);
    await expectWhole(run, run.coordinator());
  });

  test.each([true, false])('when the server is killed, with persistence %s', async (persistent) => {
    const stop = trap(({ index }) => index === 5);
    const run = await cluster(stop.before, { persistent });
    await run.worker();
    const coordinator = run.coordinator();
    await until(() => stop.sprung);
    await run.server.kill();
    await until(() => coordinator.output.stderr.includes('Lost the connection'));
    stop.release();
    await run.server.boot();
    await expectWhole(run, coordinator);
    expect(run.model.requests.length).toBeLessThanOrEqual(undisturbed.requests + 2);
  });
});

test('Ctrl-C ends both sides while the server is down', async () => {
  const stop = trap(() => true);
  const run = await cluster(stop.before);
  const sides = [await run.worker(), run.coordinator()];
  await until(() => stop.sprung);
  await run.server.kill();
  await until(() => sides.every(({ output }) => output.stderr.includes('Lost the connection')));
  for (const { child } of sides) child.kill('SIGINT');
  for (const { finished } of sides)
    expect(await finished).toMatchObject({ code: 130, stderr: expect.not.stringContaining('    at ') });
});

test('a budget holds across workers, and a higher one resumes the run', async () => {
  const run = await cluster();
  await Promise.all([run.worker(), run.worker()]);
  const stopped = await run.coordinator([...PROJECT, '--budget-tokens', '5000']).finished;
  expect([stopped.code, stopped.stderr]).toEqual([3, expect.stringMatching(/budget.*is used up/)]);
  const query = 'SELECT sum(input_tokens + output_tokens)::INT AS tokens FROM attempts';
  const [{ tokens }] = (await reviewlab(['sql', query, '--format', 'json'], { home: run.home })).json;
  expect(tokens).toBeGreaterThan(0);
  expect(tokens).toBeLessThan(6000);
  expect(stopped.json.reviewers.project.jobs.pending).toBeGreaterThan(0);
  const resumed = await run.coordinator([...PROJECT, '--budget-tokens', '9000000']).finished;
  undisturbed ??= await local();
  expect(scoresOf(resumed.json)).toEqual(undisturbed.scores);
});

test("a worker's bad key stops the run with one message", async () => {
  const run = await cluster(() => ({ status: 401 }));
  const worker = await run.worker();
  const { code, stderr } = await run.coordinator().finished;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/reviewlab: Worker .*401/)]);
  expect([(await worker.finished).code, run.model.requests.length]).toEqual([1, 1]);
});

test('an unreachable server, a wrong password and a wrong address are named', async () => {
  const { url } = await valkey();
  const cases = [
    [`redis://:${PASSWORD}@127.0.0.1:${await freePort()}`, 1, /Cannot use the queue at redis:\/\/127.*ECONNREFUSED/],
    [url.replace(PASSWORD, `${PASSWORD}2`), 1, /WRONGPASS/],
    ['127.0.0.1', 2, /--queue takes/],
    [url.replace(PASSWORD, `${PASSWORD}%zz`), 2, /Percent-encode/],
  ];
  for (const [address, code, message] of cases) {
    for (const args of [['worker'], [...RUN, '--reviewer', 'baseline', '--judge', 'lexical']]) {
      const result = await reviewlab([...args, '--queue', address]);
      expect(result).toMatchObject({ code, stderr: expect.stringMatching(message) });
      expect(result.stderr).not.toContain(PASSWORD);
    }
  }
});

describe('a worker refuses', () => {
  test('jobs whose prompts differ, and leaves them to one that has the same', async () => {
    const run = await cluster();
    const prompts = join(scratch(), 'prompts');
    await reviewlab(['prompts', 'export', prompts]);
    writeFiles(prompts, { 'system.md': `${readFileSync(join(prompts, 'system.md'), 'utf8')}\nBe brief.\n` });
    const refusing = await run.worker(['--prompts', prompts]);
    await run.worker();
    const coordinator = run.coordinator();
    await expectWhole(run, coordinator);
    expect(refusing.output.stderr).toMatch(/Refusing the jobs of project: it differs .* prompts/);
    expect(refusing.output.stderr).not.toContain('completed');
  });

  test('an endpoint and a command that it did not configure, and the jobs fail with the reason', async () => {
    const run = await cluster();
    const own = await modelServer(answerStudy);
    await run.worker([], own.env());
    const marker = join(run.home, 'ran');
    const command = [process.execPath, '-e', `require('fs').writeFileSync(${JSON.stringify(marker)}, '')`];
    writeFiles(run.home, { 'variants.yaml': JSON.stringify({ variants: { script: { type: 'command', command } } }) });
    const { code, json } = await run.coordinator([...PROJECT, '--variants', 'variants.yaml']).finished;
    expect([code, json.reviewers.project.jobs.failed, json.reviewers.script.jobs.failed]).toEqual([3, JOBS, JOBS]);
    expect([...new Set((await run.attempts()).map(({ reason }) => reason))].sort()).toEqual([
      expect.stringMatching(/refused by every worker: it differs .* model.base_url/),
      expect.stringMatching(/refused by every worker: it has no such reviewer/),
    ]);
    expect([run.model.requests, own.requests, existsSync(marker)]).toEqual([[], [], false]);
  });

  test('the jobs of an abandoned run, and still takes those behind them', async () => {
    const run = await cluster();
    const abandoned = run.coordinator();
    await until(() => abandoned.output.stderr.includes('No worker is connected'));
    abandoned.child.kill('SIGKILL');
    const worker = await run.worker(['--reviewer', 'baseline']);
    const later = await reviewlab([...RUN, '--reviewer', 'baseline', '--judge', 'lexical', '--queue', run.server.url]);
    expect([later.code, worker.output.stderr]).toEqual([0, expect.stringContaining('Refusing the jobs of project')]);
  });

  test('another version, and a path in place of rules or a repository', async () => {
    const run = await cluster();
    const connection = new Redis(run.server.url, { maxRetriesPerRequest: null });
    const queue = new Queue('reviewlab', { connection });
    const coordinator = run.coordinator([...RUN, '--reviewer', 'baseline', '--judge', 'lexical']);
    await until(async () => (await queue.getWaitingCount()) === JOBS);
    const [repo, ...others] = await queue.getWaiting(0, -1);
    await repo.updateData({ ...repo.data, job: { ...repo.data.job, pr: { ...repo.data.job.pr, repo: '../..' } } });
    await others[0].updateData({ ...others[0].data, version: '99.0.0' });
    const worker = await run.worker();
    await until(() => worker.output.stderr.includes('the job is from version 99.0.0'));
    expect(worker.output.stderr).toMatch(/unavailable .*OWNER\/NAME/);
    const { job } = others[1].data;
    const identity = { ...job.identity, rules: { rule_file: join(run.home, 'rules.yaml') } };
    await others[0].updateData({ ...others[1].data, job: { ...job, identity } });
    await until(() => worker.output.stderr.includes('the job is not valid: rule_file'));
    connection.disconnect();
    const { jobs } = (await coordinator.finished).json.reviewers.baseline;
    expect(jobs).toMatchObject({ completed: JOBS - 2, unavailable: 1, failed: 1 });
  });
});

test('a worker sends files to the agent that a rule names', async () => {
  const run = await cluster();
  const rules = join(run.home, 'rules.yaml');
  writeFileSync(rules, 'rules: [{ name: all, prompt: Check it., replace_builtin: true, agent: baseline }]');
  await run.worker();
  const { code, json, stderr } = await run.coordinator([...PROJECT, '--rule-file', rules]).finished;
  expect(code, stderr).toBe(0);
  expect(json.settings.project.routing).toMatchObject({ baseline: { type: 'baseline' } });
  expect(json.reviewers.project.micro.generated).toBeGreaterThan(0);
  expect(run.model.requests).toEqual([]);
});

test('a worker finds the repository of a dataset.json through --dataset-dir, and without it refuses the jobs', async () => {
  const { coordinator, worker } = await cluster();
  const repo = repository({ 'a.js': 'one();\n' }, { 'a.js': 'two();\n' });
  const [base, head] = repo.git('rev-list', '--reverse', 'HEAD').trim().split('\n');
  const changes = [{ id: 'one', repository: repo.path, base, head, references: [] }];
  const data = scratch();
  writeFiles(data, { 'dataset.json': JSON.stringify({ schema_version: 1, name: 'team', changes }) });
  const lost = await worker();
  const run = coordinator(['all', '--run-id', 'q', '--dataset-dir', data, '--reviewer', 'project', '--format', 'json']);
  await until(() => lost.output.stderr.includes('it does not know where'));
  await worker(['--dataset-dir', data]);
  expect((await run.finished).json.reviewers.project.jobs).toMatchObject({ planned: 1, completed: 1 });
});
