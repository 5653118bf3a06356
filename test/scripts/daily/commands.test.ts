import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { review, scratch } from '../../support/cli.ts';
import { call, type Seen } from '../../support/model-server.ts';
import { repository } from '../../support/repository.ts';
import { AFTER, BEFORE, HEAD, INJECTION, JSON_FORMAT, reporting, scene } from './scene.ts';

const DECISIONS = '.review-decisions.json';
const GATE = ['--fail-on', 'high', ...JSON_FORMAT];

test('a dismissal survives a rebase and new wording', async () => {
  const comments = [INJECTION];
  const { run, repo } = await scene(reporting(comments), [{ 'app.js': BEFORE }]);
  repo.git('checkout', '-qb', 'topic');
  repo.commit({ 'app.js': AFTER });
  const args = ['--from', 'main', ...GATE];
  const [{ id }] = (await run(args)).json.comments;
  expect((await run(['dismiss', id, '--reason', 'Names are checked.'])).code).toBe(0);
  repo.commit({});
  repo.git('checkout', '-q', 'main');
  repo.commit({ 'app.js': `// Moved down.\n\n${BEFORE}` });
  repo.git('rebase', '-q', 'main', 'topic');

  comments[0] = { ...INJECTION, content: 'SQL injection.' };
  const quiet = await run(args);
  expect(quiet.json).toMatchObject({ comments: [], dismissed: [{ id, reason: 'Names are checked.' }] });
  expect([quiet.code, quiet.json.summary]).toEqual([0, expect.stringMatching(/^0 findings.* 1 dismissed\./)]);
});

test('in CI a change cannot dismiss its own finding unless the job trusts it', async () => {
  const { run, repo, home } = await scene();
  const saved = join(home, 'result.json');
  await run([...HEAD, ...GATE, '--output', saved]);
  const [{ id }] = JSON.parse(readFileSync(saved, 'utf8')).comments;
  await review(['dismiss', id, '--reason', 'Fine.', '--input', saved], { cwd: repo.path });
  repo.commit({});
  const [range, env] = [['--from', 'HEAD~2', ...GATE], { CI: 'true' }];
  expect((await run(range, { env })).code).toBe(4);
  expect((await run(['-', ...GATE], { env, stdin: repo.git('diff', 'HEAD~2') })).code).toBe(4);
  expect((await run([...range, '--trust-decisions'], { env })).code).toBe(0);
  repo.commit({ 'app.js': `${AFTER}one();\n` });
  expect((await run([...HEAD, ...GATE], { env })).json.dismissed).toHaveLength(1);
});

test.each([
  ['.env', (token) => `TOKEN=${token}\n`],
  ['store.p12', (token) => `\0${token}`],
  ['app.js', (token) => `const token = '${token}';\n`],
])('a dismissed secret in %s stays quiet on every machine, until another replaces it', async (path, holding) => {
  const [first, second] = ['a1B2c3D4e5F6', 'f6E5d4C3b2A1'].map((part) => holding(`ghp_${part.repeat(3)}`));
  const repo = repository({}, { [path]: first });
  const [here, elsewhere] = [scratch(), scratch()].map((home) => ({ cwd: repo.path, home }));
  const args = ['--from', repo.git('rev-parse', 'HEAD~1').trim(), '--reviewer', 'baseline', ...GATE];
  const codes = async () => [(await review(args, here)).code, (await review(args, elsewhere)).code];
  const [{ id }] = (await review(args, here)).json.comments;
  await review(['dismiss', id, '--reason', 'Revoked.'], here);
  repo.commit({});
  expect(await codes()).toEqual([0, 0]);
  repo.commit({ [path]: second });
  expect(await codes()).toEqual([4, 4]);
});

test('decisions made at once are all kept, and a bad request or a newer file changes nothing', async () => {
  const comments = ['security', 'performance', 'style'].map((category, index) => ({
    ...INJECTION,
    category,
    content: ['Injection.', 'No index.', 'Long line.'][index],
  }));
  const { run, repo, server } = await scene(reporting(comments));
  const ids = (await run([...HEAD, ...JSON_FORMAT])).json.comments.map(({ id }) => id);
  const read = () => readFileSync(join(repo.path, DECISIONS), 'utf8');
  await Promise.all(ids.map((id) => run(['dismiss', id, '--reason', 'No.'])));
  await run(['accept', ids[0]]);
  expect((await run(['accept', ids[1], 'unknown'])).code).toBe(2);
  expect((await run(['dismiss', ids[0]])).code).toBe(2);
  expect(
    JSON.parse(read())
      .decisions.map(({ decision }) => decision)
      .sort(),
  ).toEqual(['accepted', 'dismissed', 'dismissed']);

  repo.write({ [DECISIONS]: '{"schema_version": 3}' });
  server.requests.length = 0;
  for (const args of [
    ['accept', ids[0]],
    [...HEAD, '--no-cache'],
  ]) {
    expect(await run(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('newer') });
  }
  expect([read(), server.requests.length]).toEqual(['{"schema_version": 3}', 0]);
});

test('--fix prints only a patch, which applies, and edits nothing itself', async () => {
  const { run, repo, home } = await scene();
  const { stdout, stderr } = await run([...HEAD, '--fix']);
  expect(stderr).toContain(INJECTION.content);
  expect(repo.git('status', '--porcelain')).toBe('');
  await run([...HEAD, '--fix', '--output', join(home, 'fix.patch')]);
  expect(readFileSync(join(home, 'fix.patch'), 'utf8')).toBe(stdout);
  repo.git('apply', join(home, 'fix.patch'));
  expect(readFileSync(join(repo.path, 'app.js'), 'utf8')).toContain(INJECTION.suggestion_code);
});

test('init writes a policy that works, once', async () => {
  const { run } = await scene();
  expect((await run(['init'])).code).toBe(0);
  expect((await run(['--preview'])).code).toBe(0);
  expect(await run(['init'])).toMatchObject({ code: 2, stderr: expect.stringContaining('already exists') });
});

test('rules explain says why a rule applies, and rules stats lists the quiet ones with their owners', async () => {
  const rules = [
    { name: 'sql', files: '*.js', prompt: 'Bind parameters.' },
    { name: 'logs', files: '*.js', prompt: 'Log no names.', owner: 'platform' },
    { name: 'python', files: '*.py', prompt: 'Use types.' },
  ];
  const commits = [{ '.review.yaml': JSON.stringify({ rules }) }, { 'app.js': AFTER }];
  const { run } = await scene(reporting([{ ...INJECTION, rule: 'sql' } as typeof INJECTION]), commits);
  const explained = (await run(['rules', 'explain', 'app.js'])).stdout;
  expect(explained).toMatch(/sql \(repository\) applies[\s\S]*python \(repository\) does not apply/);
  await run(HEAD);
  await run(['accept', (await run([...HEAD, ...JSON_FORMAT])).json.comments[0].id]);
  expect((await run(['rules', 'stats', ...JSON_FORMAT])).json.rules).toMatchObject([
    { name: 'sql', runs: 2, findings: 1, acceptance: 1, rare: false },
    { name: 'logs', runs: 2, findings: 0, acceptance: null, rare: true },
    { name: 'python', runs: 0, rare: true },
  ]);
  expect((await run(['rules', 'stats'])).stdout).toMatch(/under 5%.*\n +logs +0 of 2 +platform\n/);
});

test('doctor makes a tool round trip with each model, and says what is wrong', async () => {
  const script = ({ model, turn, tools }: Seen) => (model === 'mute' || turn > 1 ? 'Done.' : call(tools[0]));
  const { run, server } = await scene(script);
  expect(await run(['doctor'])).toMatchObject({ code: 0, stdout: expect.stringContaining('tool round trip') });
  expect(server.requests.at(-1)?.results).toHaveLength(1);
  expect(await run(['doctor', '--reflection-model', 'mute'])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FAILED +reflection .*tool/),
  });
  expect(await review(['doctor'])).toMatchObject({ code: 2, stdout: expect.stringContaining('--model') });
});

test.each([
  ['--batch-size 3', /--batch-size needs --mode scan/],
  ['--mode scan --strategy sweep', /--strategy does not apply to a scan/],
  ['--preview --fail-on high', /--fail-on needs a review/],
  ['--fail-on high session list', /--fail-on does not apply to "list"/],
])('review %s is refused, as the flag would do nothing', async (flags, message) => {
  const { run } = await scene();
  expect(await run(flags.split(' '))).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
