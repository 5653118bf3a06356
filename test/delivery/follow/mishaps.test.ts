import { expect, test } from 'vitest';
import { call } from '../../support/model-server.ts';
import { filler, followed, honest } from './scene.ts';

const LEAKY = `${filler('a')}badLeak(file);\n${filler('b')}`;
const secret = (value: string) => `const password = "${value}";\n${filler('s')}`;
const [SECRET, OTHER_SECRET] = [secret('Tr0ub4dor-and-3-horses'), secret('An0ther-real-0ne-9911')];
const silent = (seen) => (seen.tools.includes('code_comment') ? call('task_done') : honest(seen));

test('a thread whose run died before the summary still gates, until it is fixed', async () => {
  const { forge, push, follow, model, status, threads } = await followed('github');
  push({ 'app.js': LEAKY, 'job.js': 'badRace(1);\n' });
  forge.denied.push(/POST \/issues/);
  expect((await follow()).code).toBe(1);
  forge.denied.length = 0;
  model.script = silent;
  push({ 'app.js': `// Moved.\n${LEAKY}`, 'job.js': 'start(1);\n' });
  const { code, result } = await follow();
  expect([code, status(), result.comments]).toMatchObject([4, 'failure', [{ path: 'app.js', start_line: 62 }]]);
  expect(threads().map(({ resolved }) => resolved)).toEqual([undefined, true]);
});

test('what another run posts in the meantime counts too', async () => {
  const { push, follow, model, status, remarks, threads } = await followed('github');
  push({ 'app.js': LEAKY });
  await follow();
  const late = remarks().splice(0);
  model.script = (seen) => {
    remarks().push(...late.splice(0));
    return silent(seen);
  };
  push({ 'other.js': filler('o') });
  expect([(await follow()).states, status(), threads().length]).toEqual([['Leak open'], 'failure', 1]);
});

test("an open finding takes its rule's new severity", async () => {
  const policy = (severity: string) => ({
    '.review.yaml': `min_severity: high\nrules: [{ name: sql, files: db.js, prompt: Careful., severity: ${severity} }]\n`,
  });
  const { repo, push, follow, model } = await followed('github', policy('medium'));
  push({ 'db.js': 'badSql(1);\n' });
  expect((await follow()).code).toBe(0);
  model.script = silent;
  repo.git('checkout', '-q', 'main');
  repo.commit(policy('blocker'));
  expect(await follow()).toMatchObject({ code: 4, result: { comments: [{ severity: 'blocker' }] } });
});

test('dismissals outlast a rename and an edit of other lines', async () => {
  const { forge, push, follow, threads } = await followed('github');
  push({ 'app.js': LEAKY, 'login.js': SECRET });
  for (const { id } of (await follow()).result.comments) forge.comment(7, 'dev', `/review dismiss ${id} A test.`);
  await follow();
  push({ 'app.js': null, 'moved.js': LEAKY, 'login.js': `${SECRET}more();\n` });
  expect((await follow()).code).toBe(0);
  push({ 'login.js': null, 'enter.js': `${SECRET}more();\n` });
  expect([(await follow('--full')).code, threads().length]).toEqual([0, 2]);
});

test('a secret that replaces a dismissed one stays open at later pushes, until it is dismissed too', async () => {
  const { forge, push, follow } = await followed('github');
  const dismiss = ({ result }) => forge.comment(7, 'dev', `/review dismiss ${result.comments[0].id} A test.`);
  push({ 'login.js': SECRET });
  dismiss(await follow());
  await follow();
  push({ 'login.js': OTHER_SECRET });
  expect((await follow()).code).toBe(4);
  push({ 'login.js': `${OTHER_SECRET}more();\n` });
  const open = await follow();
  dismiss(open);
  expect([open.code, (await follow()).code]).toEqual([4, 0]);
});

test('a secret in a renamed file is not called fixed', async () => {
  const { push, follow, threads } = await followed('github');
  push({ 'login.js': SECRET });
  await follow();
  push({ 'login.js': null, 'enter.js': SECRET });
  const { result } = await follow();
  expect([result.fixed, result.comments, threads().length]).toMatchObject([[], [{ path: 'enter.js' }], 1]);
});

test('a dismissal that a push has overtaken is answered', async () => {
  const { forge, push, follow, thread, remarks } = await followed('gitlab');
  push({ 'job.js': 'badRace(1);\n' });
  await follow();
  forge.comment(7, 'dev', '/review dismiss One worker.', { thread: thread('Race').id });
  push({ 'job.js': 'badRace(2);\n' });
  expect([(await follow()).code, remarks().at(-1).body]).toEqual([4, expect.stringContaining('has changed since')]);
});

test('a renamed file is reviewed whole once it has become a copy', async () => {
  const { push, follow } = await followed('github', { 'app.js': LEAKY });
  push({ 'app.js': null, 'copy.js': `${LEAKY}more();\n` });
  expect((await follow()).code).toBe(0);
  push({ 'app.js': LEAKY });
  expect((await follow()).states).toEqual(['Leak new']);
});

test('a job that is the gate does not pass on a closed request', async () => {
  const { push, command } = await followed('gitlab');
  push({ 'app.js': LEAKY }, { state: 'merged' });
  expect((await command(['follow'])).code).toBe(3);
});

test('a passing status is taken back while a new target branch is reviewed', async () => {
  const { repo, push, follow, model, status } = await followed('github');
  repo.commit({ 'app.js': LEAKY });
  repo.git('branch', 'stack');
  push({ 'job.js': 'start(1);\n' }, { target: 'stack' });
  await follow();
  const meanwhile = new Set();
  model.script = (seen) => meanwhile.add(status()) && honest(seen);
  push(undefined, { target: 'main' });
  expect([(await follow()).code, [...meanwhile]]).toEqual([4, ['pending']]);
});

test('a line that a push takes back is named, though the target branch dropped one like it', async () => {
  const app = (first: string, second: string) => `${first}${filler('a')}${second}${filler('b')}save();\n`;
  const guard = 'check(user);\n';
  const { repo, push, follow } = await followed('github', { 'app.js': app(guard, '') });
  push({ 'app.js': `${app(guard, guard)}more();\n` });
  await follow();
  repo.git('checkout', '-q', 'main');
  repo.commit({ 'app.js': app('', '') });
  repo.git('checkout', '-q', '-B', 'topic');
  push({ 'app.js': `${app('', '')}more();\n` });
  expect((await follow()).shown).toContain('61|check(user);');
});

test('a finding is open again when the guard that fixed it is reverted', async () => {
  const { push, follow, model, threads } = await followed('github');
  const guarded = (more = '') => LEAKY.replace('export const a50', `${more}guard(file);\n$&`);
  const verdict = (text: string) => ({ id: 'c-1', verdict: text.includes('guard(') ? 'fixed' : 'open', reason: 'So.' });
  push({ 'app.js': LEAKY });
  await follow();
  model.script = (seen) =>
    seen.tools.includes('submit_recheck') ? call('submit_recheck', { verdicts: [verdict(seen.text)] }) : honest(seen);
  push({ 'app.js': guarded() });
  const { fixed } = (await follow()).result;
  push({ 'app.js': guarded('log();\n') });
  expect(await follow()).toMatchObject({ code: 0, result: { fixed } });
  push({ 'app.js': LEAKY });
  expect(await follow()).toMatchObject({ code: 4, states: ['Leak new'], result: { fixed: [] } });
  expect(threads().map(({ resolved }) => resolved)).toEqual([true, undefined]);
});
