import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { call } from '../../support/model-server.ts';
import { filler, followed, honest } from './scene.ts';

const isRecheck = ({ tools }) => tools.includes('submit_recheck');
const LEAKY = `${filler('a')}badLeak(file);\n${filler('b')}`;
const MENDED = LEAKY.replace('badLeak', 'using');

test('a caller in another file is shown again when what it calls is altered, and a namesake is not', async () => {
  const { push, follow } = await followed('github');
  const lookup = (result: string) => `export function findUser(id) {\n  return ${result};\n}\n`;
  const caller = `${filler('a')}greet(findUser(1).name);\n${filler('b')}`;
  push({
    'users.js': lookup('all[id]'),
    'page.js': caller,
    'own.js': `${lookup('1')}findUser(2);\n`,
    'far.js': filler('f'),
  });
  await follow();
  push({ 'users.js': lookup('all[id] ?? null') });
  const { files, shown } = await follow();
  expect(files.sort()).toEqual(['page.js', 'users.js']);
  expect(shown).toMatch(/since: findUser in users\.js.*greet\(findUser/s);
  expect(shown).not.toContain("'a', 20");
});

test('a model that calls everything fixed is not asked about code that stayed as it was', async () => {
  const { push, follow, model } = await followed('github');
  push({ 'app.js': LEAKY });
  await follow();
  model.script = (seen) =>
    isRecheck(seen)
      ? call('submit_recheck', { verdicts: [{ id: 'c-1', verdict: 'fixed', reason: 'Sure.' }] })
      : call('task_done');
  push({ 'app.js': `${LEAKY}more();\n` });
  expect(await follow('--full')).toMatchObject({ code: 4, states: ['Leak open'] });
  push({ 'app.js': LEAKY.replace('badLeak', 'guard(file);\nbadLeak') });
  expect(await follow()).toMatchObject({ code: 0, result: { fixed: [{ reason: 'Sure.' }] } });
});

test('a fix that the model could not confirm still gates, and is asked about at the next run', async () => {
  const { push, follow, model, thread } = await followed('github');
  push({ 'app.js': LEAKY });
  await follow();
  model.script = (seen) => (isRecheck(seen) ? { status: 400, body: { error: { message: 'No.' } } } : honest(seen));
  push({ 'app.js': MENDED });
  expect(await follow()).toMatchObject({ code: 4, result: { failed_stages: [{ stage: 'recheck' }] } });
  model.script = honest;
  expect([(await follow()).code, thread('Leak').resolved]).toEqual([0, true]);
});

test('a file whose review failed is reviewed whole at the next push, and passes nothing until then', async () => {
  const { push, follow, model, status } = await followed('gitlab');
  model.script = () => ({ status: 400, body: { error: { message: 'No.' } } });
  push({ 'app.js': LEAKY });
  expect([(await follow()).code, status()]).toEqual([1, 'failure']);
  model.script = honest;
  push({ 'app.js': `${LEAKY}more();\n` });
  expect(await follow()).toMatchObject({ code: 4, states: ['Leak new'] });
});

test('a fault that comes back gets a new thread, and a renamed file keeps its own', async () => {
  const { push, follow, threads } = await followed('github');
  for (const text of [LEAKY, MENDED, LEAKY]) {
    push({ 'app.js': text });
    await follow();
  }
  push({ 'app.js': null, 'moved.js': LEAKY });
  const { code, result } = await follow();
  expect([code, result.fixed, result.comments]).toMatchObject([4, [], [{ path: 'moved.js', state: 'open' }]]);
  expect(threads().map(({ resolved }) => resolved)).toEqual([true, undefined]);
});

test('when the last reviewed commit is gone, all is reviewed, and findings are still followed', async () => {
  const { repo, push, follow, threads } = await followed('github');
  push({ 'app.js': LEAKY, 'job.js': 'badRace(1);\n' });
  await follow();
  repo.git('reset', '-q', '--soft', 'main');
  push({ 'app.js': MENDED });
  repo.git('reflog', 'expire', '--expire=now', '--all');
  repo.git('gc', '-q', '--prune=now');
  const { states, files, result } = await follow();
  expect([states, files.length, result.fixed.length, threads().length]).toEqual([['Race open'], 2, 1, 2]);
  expect(result.warnings[0]).toContain('Everything is reviewed again');
});

test('what a new target branch brings into the request is reviewed, though the head is the same', async () => {
  const { repo, push, follow } = await followed('github', { 'app.js': MENDED });
  repo.commit({ 'app.js': LEAKY, 'job.js': 'badRace(1);\n' });
  repo.git('branch', 'stack');
  push({ 'app.js': `${LEAKY}more();\n` }, { target: 'stack' });
  expect((await follow()).code).toBe(0);
  push(undefined, { target: 'main' });
  expect((await follow()).states).toEqual(['Leak new', 'Race new']);
});

test('a new rule on the target branch brings back only the files under it', async () => {
  const { repo, push, follow } = await followed('github');
  push({ 'db.js': filler('d'), 'app.js': filler('a') });
  await follow();
  repo.git('checkout', '-q', 'main');
  repo.commit({ '.review.yaml': 'rules: [{ name: sql, files: db.js, prompt: Careful. }]\n' });
  expect((await follow()).files).toEqual(['db.js']);
});

test('a dismissal ends with its code, and one of a secret with that secret', async () => {
  const { forge, push, follow } = await followed('github');
  const secret = (value: string) => `const password = "${value}";\n`;
  push({ 'job.js': 'badRace(1);\n', 'login.js': secret('Tr0ub4dor-and-3-horses') });
  for (const { id } of (await follow()).result.comments) forge.comment(7, 'dev', `/review dismiss ${id} A test.`);
  expect((await follow()).code).toBe(0);
  push({ 'other.js': filler('o') });
  expect((await follow()).code).toBe(0);
  push({ 'job.js': 'badRace(2);\n', 'login.js': secret('An0ther-real-0ne-9911') });
  expect((await follow()).result.comments.map(({ path }) => path)).toEqual(['job.js', 'login.js']);
  push({ 'login.js': 'const password = process.env.PASSWORD;\n' });
  expect((await follow()).result.fixed).toMatchObject([{ rule: 'secrets', reason: expect.stringContaining('revoke') }]);
});

test("another account's copy of a stored result counts for nothing, a bot's too", async () => {
  const { push, follow, summary } = await followed('github');
  push({ 'app.js': MENDED });
  await follow();
  summary().by = 'other-bot';
  expect((await follow()).files).toEqual(['app.js']);
});

test("each push of a fork's request waits for someone with write access", async () => {
  const { forge, push, follow, status, model } = await followed('github');
  push({ 'app.js': MENDED }, { isFork: true });
  forge.comment(7, 'visitor', '/review');
  expect([(await follow()).code, status(), model.seen.length]).toEqual([3, 'pending', 0]);
  forge.comment(7, 'dev', '/review');
  expect([(await follow()).code, status()]).toEqual([0, 'success']);
  push({ 'app.js': LEAKY });
  expect([(await follow()).code, status()]).toEqual([3, 'pending']);
  expect((await follow('--forks', 'always')).code).toBe(4);
});

test('a command that cannot be obeyed is answered once', async () => {
  const { forge, push, follow, thread, remarks } = await followed('gitlab');
  push({ 'app.js': LEAKY });
  await follow();
  for (const words of ['/review please', '/review dismiss 0123456789ab gone', '/reviewer @dev'])
    forge.comment(7, 'dev', words);
  forge.comment(7, 'dev', '/review dismiss', { thread: thread('Leak').id });
  for (const _ of [1, 2]) expect((await follow()).code).toBe(4);
  const replies = remarks().filter(({ body }) => body.startsWith('<!-- reviewlab:reply'));
  expect(replies.map(({ body }) => /commands are|no open finding|give a reason/.exec(body)[0])).toEqual([
    'commands are',
    'no open finding',
    'give a reason',
  ]);
});

test('a token that may only comment still says what is fixed', async () => {
  const { forge, push, follow, remarks } = await followed('github');
  forge.denied.push(/^mutation|statuses/);
  push({ 'app.js': LEAKY });
  await follow();
  push({ 'app.js': MENDED });
  const { code, stderr } = await follow();
  expect([code, remarks().at(-1).body]).toEqual([0, expect.stringContaining('Fixed as of')]);
  expect(stderr).toMatch(/Cannot set the commit's status.*contents: write/s);
});

test('review --pr and review post follow too, and a result that was overtaken is not posted', async () => {
  const { push, command, summary, thread } = await followed('github');
  const [first, second, plain] = ['1', '2', '3'].map((name) => join(scratch(), name));
  push({ 'app.js': LEAKY });
  await command(['--pr', '7', '--format', 'json', '--output', first]);
  await command(['post', 'github', '--input', first]);
  push({ 'app.js': MENDED });
  const { stdout } = await command(['--pr', '7', '--format', 'json']);
  writeFileSync(second, stdout);
  for (const _ of [1, 2]) expect((await command(['post', 'github', '--input', second])).stdout).toContain('Posted 0');
  expect((await command(['post', 'github', '--input', first])).stdout).toContain('a later review');
  expect(thread('Leak').resolved).toBe(true);

  const [, stored] = summary().body.split('\n');
  writeFileSync(plain, JSON.stringify({ ...JSON.parse(stdout), followed: undefined, summary: 'Plain.' }));
  await command(['post', 'github', '--input', plain]);
  expect(summary().body).toMatch(new RegExp(`${stored.slice(0, 40)}.*Plain`, 's'));
});

test('hundreds of findings are stored whole, in notes that are used again', async () => {
  const { push, follow, remarks } = await followed('github');
  const nits = Array.from({ length: 400 }, (_, at) => `badNit(${at});\nok(${at});\n`).join('');
  for (const more of ['', 'one();\n', 'two();\n', 'three();\n']) {
    push({ 'app.js': nits, 'job.js': `start();\n${more}` });
    const { result, files } = await follow();
    expect([result.comments.length, files.includes('app.js')]).toEqual([400, !more]);
  }
  expect(remarks()).toHaveLength(3);
});

test('only what a push did is marked, and what it took back is named', async () => {
  const { push, follow } = await followed('github', { 'app.js': 'open();\nlock();\nold();\nclose();\n' });
  push({ 'app.js': 'open();\nlock();\ncheck(user);\nsave();\nclose();\n' });
  await follow();
  push({ 'app.js': 'open();\nsave();\nlog();\nclose();\n' });
  const { shown } = await follow();
  expect(shown).toContain('2|check(user);">\n1| open();\n2|-lock();\n2| save();\n3|+log();\n4| close();\n</file>');
});

test('after any push, rebase or both, every line that the request newly adds or removes is marked', async () => {
  const edits = fc.array(fc.tuple(fc.nat(40), fc.nat(2), fc.nat(2)), { maxLength: 3 });
  let unique = 0;
  const edited = (lines: string[], steps: number[][]) =>
    steps.reduce(
      (now, [at, cut, add]) => now.toSpliced(at, cut, ...Array.from({ length: add }, () => `new${unique++}();`)),
      lines,
    );
  const { repo, forge, follow } = await followed('github');
  const cases = fc
    .sample(fc.tuple(edits, edits, edits), { seed: 1, numRuns: 40 })
    .map(([first, second, upstream], at) => {
      const base = Array.from({ length: 40 }, (_, line) => `old${at}_${line}();`);
      const one = edited([...base, `mark${at}();`], first);
      return {
        path: `f${at}.txt`,
        base,
        one,
        rebased: at % 2 ? base : edited(base, upstream),
        two: edited(one, second),
      };
    });
  const files = (key: string) => Object.fromEntries(cases.map((one) => [one.path, `${one[key].join('\n')}\n`]));
  let shown = '';
  for (const [base, head] of [
    ['base', 'one'],
    ['rebased', 'two'],
  ]) {
    repo.git('checkout', '-q', 'main');
    repo.commit(files(base));
    repo.git('checkout', '-q', '--detach');
    forge.push(7, repo.commit(files(head)));
    ({ shown } = await follow());
  }
  const only = (lines: string[], others: string[]) => lines.filter((line) => !others.includes(line));
  for (const { base, one, rebased, two } of cases) {
    for (const line of only(only(two, rebased), only(one, base)))
      expect(shown).toContain(`${two.indexOf(line) + 1}|+${line}`);
    for (const line of only(only(rebased, two), only(base, one)))
      expect(shown).toContain(`${rebased.indexOf(line) + 1}|-${line}`);
  }
});
