import { join } from 'node:path';
import { setImmediate as tick } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { beforeEach, expect, test, vi } from 'vitest';
import { FatalError, Interrupted, LimitError } from '../../../common/errors.ts';
import { createBudget } from '../../../models/budget.ts';
import { addUsage, NO_USAGE } from '../../../models/usage.ts';
import { jobKey } from '../../../pipeline/job.ts';
import { localQueue } from '../../../pipeline/queue/local.ts';
import { createRepositories } from '../../../pipeline/repositories/cache.ts';
import { buildResult } from '../../../reviewers/result.ts';
import { readSession } from '../../../reviewers/session/store.ts';
import { scratch } from '../../support/cli.ts';
import { repository } from '../../support/repository.ts';

const CALL = { requests: 1, input_tokens: 90, cached_input_tokens: 0, output_tokens: 10 };
const aborted = (signal) =>
  new Promise((_, reject) =>
    signal.aborted ? reject(signal.reason) : signal.addEventListener('abort', () => reject(signal.reason)),
  );

/** Makes one model call a file, and reuses what it is given. `before` may hold up or end the review of a file. */
function reviewerThat(before = async (_path, _control) => {}, identity = {}) {
  const paidFor = [];
  async function review(task, control) {
    const items = [];
    let [usage, stoppedBy] = [NO_USAGE, undefined];
    try {
      for (const { path } of task.files) {
        let item = control.resumed?.find(({ file }) => file.path === path);
        if (!item) {
          await before(path, control);
          paidFor.push(path);
          usage = addUsage(usage, CALL);
          control.budget?.charge(CALL);
          const origin = { unit: path, stage: 'review', operation: path };
          const request = { system: '', tools: [], messages: [] };
          control.emit({ type: 'model_call', ...origin, request, usage: CALL, retries: 0, ms: 1 });
          const place = { path, side: 'right', start_line: 1, end_line: 1, existing_code: 'x' };
          const findings = [{ ...place, severity: 'low', category: 'style', content: path }];
          item = { type: 'review_item', unit: path, file: { path, status: 'reviewed' }, findings, dropped: [] };
        }
        items.push(item);
        control.emit(item);
      }
    } catch (error) {
      stoppedBy = error;
    }
    const [files, findings] = [items.map((item) => item.file), items.flatMap((item) => item.findings)];
    return buildResult(task, { files, findings, usage, stoppedBy });
  }
  return { identity, review, paidFor };
}

let run: (jobs, reviewer, options?) => Promise<{ outcomes; error }>;
let job: (id, changes?) => object;
let sessions: string;
beforeEach(() => {
  sessions = scratch();
  const repo = repository({ 'a.go': 'a\n' }, { 'a.go': 'x\n', 'b.go': 'x\n' });
  const [target_commit, source_commit] = repo.git('rev-list', 'HEAD').split('\n');
  const folder = scratch();
  job = (job_id, changes) => ({
    ...{ run_key: 'run', job_id, attempt: 1, diff_base: 'merge-base', language: 'en', timeout_seconds: 600 },
    pr: { pr_url: 'https://example.com/1', repo: 'acme/shop', source_commit, target_commit },
    ...changes,
  });
  run = async (
    jobs,
    reviewer,
    { concurrency = 1, signal = new AbortController().signal, onStart, ...control } = {},
  ) => {
    // Each run is another user's, as in a new container with the same work folder.
    vi.stubEnv('CODE_REVIEW_STATE_DIR', scratch());
    const repositories = createRepositories({ folder, urls: repo.path, concurrency: 1, signal });
    const variantOf = (started) => ({
      request: {},
      reviewerFor: async () => ({
        ...reviewer,
        review(task, given) {
          onStart?.(started);
          return reviewer.review(task, given);
        },
      }),
    });
    const queue = localQueue({ repositories, concurrency, sessions, variantOf });
    const outcomes = [];
    const onOutcome = async (_, outcome) => void outcomes.push(outcome);
    return { outcomes, error: await queue(jobs, { signal, onOutcome, ...control }).catch((error) => error) };
  };
});

test('an outcome holds the comments, the diff and the way to its session', async () => {
  const { outcomes } = await run([job('a')], reviewerThat());
  expect(outcomes).toMatchObject([{ status: 'completed', usage: { requests: 2 }, comments: [{}, {}] }]);
  expect(outcomes[0].diffs).toMatchObject([
    { path: 'a.go', changed_lines: 2, hunks: [{ lines: ['-a', '+x'] }] },
    { path: 'b.go', changed_lines: 1 },
  ]);
  const log = join(sessions, jobKey(job('a')), `${outcomes[0].session_id}.jsonl`);
  expect(readSession(log).end.result.comments).toEqual(outcomes[0].comments);
});

test('jobs start in order, and fill the slots without passing them', async () => {
  const [started, waiting] = [[], []];
  const reviewer = reviewerThat(async (path) => {
    if (path !== 'a.go') return;
    await new Promise((resolve) => waiting.push(resolve) % 3 === 0 && waiting.forEach((release) => void release()));
  });
  const ids = ['f', 'b', 'd', 'a', 'e', 'c'];
  const onStart = ({ job_id }) => started.push(job_id);
  const { outcomes } = await run(
    ids.map((id) => job(id)),
    reviewer,
    { concurrency: 3, onStart },
  );
  expect([started.slice(0, 3).sort(), started.slice(3).sort()]).toEqual([
    ['b', 'd', 'f'],
    ['a', 'c', 'e'],
  ]);
  expect(outcomes).toHaveLength(6);
});

test('a missing commit and a deadline end their own job only', async () => {
  const missing = job('missing', { pr: { ...job('').pr, target_commit: 'a'.repeat(40) } });
  const reviewer = reviewerThat(async (path, { signal }) => path === 'b.go' && aborted(signal));
  const { outcomes, error } = await run([missing, job('slow', { timeout_seconds: 0.05 })], reviewer);
  expect(error).toBeUndefined();
  expect(outcomes).toMatchObject([
    { status: 'unavailable', reason: expect.stringContaining('aaaa') },
    { status: 'partial', reason: expect.stringMatching(/^b.go: timed out/), comments: [{ path: 'a.go' }] },
  ]);
});

test('a retry pays only for unfinished files, and no other repetition, run or reviewer uses them', async () => {
  const failing = reviewerThat(async (path) => path === 'b.go' && Promise.reject(new LimitError('too much')));
  await run([job('a')], failing);
  const changed = reviewerThat(async () => Promise.reject(new Error('down')), { model: 'other' });
  expect((await run([job('a', { attempt: 2 })], changed)).outcomes).toMatchObject([{ status: 'failed', comments: [] }]);
  const { outcomes } = await run([job('a', { attempt: 3 }), job('b'), job('a', { run_key: 'other' })], reviewerThat());
  expect(outcomes.map(({ usage, comments }) => [usage.requests, comments.length])).toEqual([
    [1, 2],
    [2, 2],
    [2, 2],
  ]);
});

test('an interrupted job stays pending, and its next outcome counts what it spent', async () => {
  const controller = new AbortController();
  const reviewer = reviewerThat(async (path, { signal }) => {
    if (path === 'b.go') controller.abort(new Interrupted());
    signal.throwIfAborted();
  });
  const first = await run([job('a'), job('b')], reviewer, { signal: controller.signal });
  expect([first.outcomes, first.error, reviewer.paidFor]).toEqual([[], expect.any(Interrupted), ['a.go']]);
  const [again, budget] = [reviewerThat(), createBudget({ name: 'test' })];
  expect((await run([job('a')], again, { budget })).outcomes).toMatchObject([
    { status: 'completed', usage: { requests: 2 } },
  ]);
  expect([again.paidFor, budget.spent.requests]).toEqual([['b.go'], 2]);
});

test('a review that could not be stored is not run again', async () => {
  const onOutcome = () => Promise.reject(new Error('disk full'));
  expect((await run([job('a')], reviewerThat(), { onOutcome })).error.message).toBe('disk full');
  const review = vi.fn();
  const { outcomes } = await run([job('a')], { identity: {}, review });
  expect(outcomes).toMatchObject([{ status: 'completed', usage: { requests: 2 }, comments: [{}, {}] }]);
  expect(review).not.toHaveBeenCalled();
});

test('a fatal error stops the running jobs and starts no more', async () => {
  let [calls, ended] = [0, 0];
  const reviewer = reviewerThat(async (_, { signal }) => {
    if (++calls === 2) throw new FatalError('bad key');
    await aborted(signal).finally(() => tick().then(() => ended++));
  });
  const { outcomes, error } = await run([job('a'), job('b'), job('c')], reviewer, { concurrency: 2 });
  expect([error.message, calls, ended]).toEqual(['bad key', 2, 1]);
  expect(outcomes).toMatchObject([{ status: 'failed', reason: 'bad key' }]);
});

test('a spent budget leaves the remaining jobs pending', async () => {
  const budget = createBudget({ name: 'test', tokens: 400 });
  const { outcomes, error } = await run([job('a'), job('b'), job('c')], reviewerThat(), { budget });
  expect([outcomes.map(({ job_id }) => job_id), error]).toEqual([['a', 'b'], undefined]);
});

test('a temporary folder that cannot be written stops the run, and fails no job', async () => {
  const missing = join(scratch(), 'missing');
  const reviewer = reviewerThat();
  const running = run([job('a'), job('b')], reviewer);
  vi.stubEnv('TMPDIR', missing);
  const { outcomes, error } = await running.finally(vi.unstubAllEnvs);
  expect([outcomes, error.message, reviewer.paidFor]).toEqual([[], expect.stringContaining(missing), []]);
  expect(error).toBeInstanceOf(FatalError);
});

test('a stored outcome is let go while other jobs wait, so memory does not grow with the study', async () => {
  setFlagsFromString('--expose-gc');
  const [stored, kept] = [[], []];
  const onOutcome = async (_, outcome) => {
    if (stored.push(new WeakRef(outcome)) !== 6) return;
    runInNewContext('gc')();
    kept.push(...stored.slice(0, 4).map((reference) => reference.deref()));
  };
  await run(
    [...'abcdefghij'].map((id) => job(id)),
    reviewerThat(),
    { onOutcome },
  );
  expect(kept).toEqual(Array(4).fill(undefined));
});
