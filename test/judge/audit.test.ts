import fc from 'fast-check';
import { expect, test } from 'vitest';
import { auditPools, poolsOf } from '../../judge/audit/pool.ts';
import { openJournal } from '../../judge/cache.ts';
import { judgePrompt } from '../../judge/model-judge.ts';
import { createBudget } from '../../models/budget.ts';
import { createModel } from '../../models/client.ts';
import { roleSchema } from '../../models/settings.ts';
import { scratch } from '../support/cli.ts';
import { call, modelServer, type Script } from '../support/model-server.ts';
import { repository } from '../support/repository.ts';
import { numbered, taskOf } from '../support/task.ts';
import { auditor, shownIn } from './auditor.ts';
import { at, range, scored } from './support.ts';

async function bench(files: Record<string, string>, script: Script, settings = {}) {
  const repo = repository({ 'README.md': 'A project.\n' });
  repo.commit(files, 'Add files');
  const task = await taskOf(repo.path);
  const server = await modelServer(script);
  const model = createModel(roleSchema.parse({ ...server.settings(), ...settings }));
  async function audit(comments: object[], seed = 1) {
    const reviews = await scored([{ jobs: [{ comments }] }]);
    const journal = openJournal(scratch(), { type: 'model' });
    const { issues } = await auditPools(await poolsOf(reviews, 'direct', journal), {
      ...{ model, system: judgePrompt('audit'), journal, seed, concurrency: 1, signal: new AbortController().signal },
      budget: createBudget({ name: 'none' }),
      open: async () => ({ ...task, snapshot: { ...task.snapshot, close: async () => {} } }),
    });
    const finals = reviews.comments.filter((comment) => !comment.dropped_by);
    expect(issues.flatMap((issue) => issue.comment_ids).sort()).toEqual(finals.map((one) => one.comment_id).sort());
    return issues;
  }
  return { server, audit };
}

test('hundreds of comments on a change beyond the window give each issue once, in requests that fit', async () => {
  const paths = range(6).map((index) => `f${index}.go`);
  const tooLong = {
    status: 400,
    body: { error: { code: 'context_length_exceeded', message: 'maximum context length' } },
  };
  const { server, audit } = await bench(
    Object.fromEntries(paths.map((path) => [path, numbered(3000)])),
    (request) => (request.text.length > 30_000 ? tooLong : auditor(request)),
    { context_tokens: 64_000 },
  );
  const comments = paths.flatMap((path) =>
    range(51).map((index) => at(2900 + (index % 17), `defect:${path}${index % 17} wording ${index}`, { path })),
  );
  const issues = await audit(comments);
  expect(issues).toHaveLength(6 * 17);
  expect(issues.every(({ label, comment_ids }) => label === 'defect' && comment_ids.length === 3)).toBe(true);
  expect(server.requests.length).toBeLessThan(15);
  expect(server.requests.at(-1).text).toMatch(/<file path="f5.go"[^<]*line 2910\n/);
});

test('the seed alone decides the order, equal comments are shown once, and dropped ones never', async () => {
  const { server, audit } = await bench({ 'a.go': numbered(20) }, auditor);
  const comments = range(12).map((index) => at(index + 1, `nit:t${index}`));
  await audit(comments);
  await audit([...comments.toReversed(), ...comments, at(1, 'nit:gone', { dropped_by: 'reflection' })]);
  await audit(comments, 2);
  const [first, same, other] = server.requests.map((request) => shownIn(request, 'comments').map((row) => row.comment));
  expect(same).toEqual(first);
  expect(other).not.toEqual(first);
  expect(first).not.toEqual(comments.map(({ content }) => content));
});

test('a faulty answer is sent back, and what a second one leaves out is asked apart', async () => {
  const { server, audit } = await bench({ 'a.go': numbered(20) }, (request) => {
    const { issues } = auditor(request).args;
    return call('submit_audit', { issues: issues.slice(0, 2) });
  });
  const issues = await audit(range(3).map((index) => at(1, `worth:t${index}`)));
  expect(issues.map(({ label }) => label)).toEqual(['worth', 'worth', 'worth']);
  expect(server.requests.map(({ turn }) => turn)).toEqual([1, 2, 1]);
  expect(server.requests[1].results[0]).toContain('3: in no issue');
});

test('every comment is in exactly one issue, and gets no label that it was not given, whatever the answer', async () => {
  let issues = [];
  const { audit } = await bench({ 'a.go': numbered(20) }, () => call('submit_audit', { issues }));
  const entry = fc.record(
    {
      ids: fc.array(fc.integer({ min: -1, max: 6 }), { maxLength: 4 }),
      label: fc.constantFrom('nit', 'nit', 'nit', 'bad'),
      same_as: fc.constantFrom(null, null, 'k1', 'k9'),
    },
    { requiredKeys: ['ids'] },
  );
  const property = fc.asyncProperty(fc.array(entry, { maxLength: 4 }), async (answer) => {
    issues = answer;
    for (const { label, reason } of await audit(range(4).map((index) => at(1, `t${index}`)))) {
      if (label) expect(answer.map((one) => one.label)).toContain(label);
      else expect(reason).toBeTruthy();
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
