import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { Commit } from '../../../pipeline/mining/history.ts';
import { claimsFix, doubtAbout } from '../../../pipeline/mining/messages.ts';
import { reviewlab, scratch } from '../../support/cli.ts';
import { call, modelServer } from '../../support/model-server.ts';
import { build, CART, FIX, project } from './support.ts';

type Project = ReturnType<typeof project>;
const write = (repo: Project, path = 'cart.js') => repo.commit({ [path]: CART }, 'Add up a cart');
const mend = (repo: Project, path = 'cart.js', message = FIX) => repo.edit(path, 'i <= ', 'i < ', message);
const other = (name: string) =>
  `export function ${name}(a, b) {\n  return Math.max(a.${name} * 2, b.${name} + 1, 0);\n}\n`;

function mended() {
  const repo = project();
  return { ...repo, culprit: write(repo), fix: mend(repo) };
}

test('a fix is a reference at the lines as the culprit had them, through a rename and a new layout', async () => {
  const repo = project();
  const culprit = write(repo, 'für alle.js');
  repo.commit({ 'für alle.js': null, 'cart.js': CART });
  repo.commit({ 'cart.js': `// Sums.\n\n${CART.replaceAll('  ', '\t')}` });
  const fix = mend(
    repo,
    'cart.js',
    `fix(cart): stop reading past the last item (#7)\n\nIt threw.\nSigned-off-by: T\n\n## Test plan\nCI`,
  );
  const { changes, references } = await build(repo.path);
  expect(changes).toMatchObject([{ head: culprit, base: repo.git('rev-parse', `${culprit}^`).trim() }]);
  expect(references).toMatchObject([{ path: 'für alle.js', start_line: 3, end_line: 3, source: fix, origin: 'human' }]);
  expect(references[0].text).toMatch(/says: stop reading past the last item\. It threw\.\n\n.*i <= items.*i < items/s);
});

test('a check that was missing is placed between the lines that lacked it', async () => {
  const repo = project();
  write(repo);
  repo.edit('cart.js', '    sum +=', '    if (!items[i]) continue;\n    sum +=', 'Fix a crash on a cart with holes');
  expect((await build(repo.path)).references).toMatchObject([{ start_line: 3, end_line: 4 }]);
});

describe('no reference comes of', () => {
  const cases: [string, (repo: Project) => unknown, string][] = [
    ['a comment', (repo) => repo.edit('cart.js', 'sum = 0;', 'sum = 0; // cents', FIX), 'changes only tests'],
    ['a layout', (repo) => repo.edit('cart.js', 'sum += items', 'sum +=\n      items', FIX), 'changes only tests'],
    ['a test', (repo) => [write(repo, 'cart.test.js'), mend(repo, 'cart.test.js')], 'changes only tests'],
    [
      'a large fix',
      (repo) => repo.edit('cart.js', '  return', `${'  sum++;\n'.repeat(30)}  return`, FIX),
      'too large to tell',
    ],
    ['a new function', (repo) => repo.commit({ 'cart.js': CART + other('rank') }, FIX), 'only adds new functions'],
    [
      'a look',
      (repo) => [
        repo.commit({ 'Cart.jsx': 'const a = <Box mt={2} />;\n' }),
        repo.edit('Cart.jsx', '2', '4', 'Fix the cart title margin'),
      ],
      'how a page looks',
    ],
    ['a reverted fix', (repo) => repo.dated('revert', '--no-edit', mend(repo)), 'was reverted'],
    ['a late fix', (repo) => [repo.wait(200), mend(repo)], 'too old'],
    [
      'a fix that blames another',
      (repo) => mend(repo, 'cart.js', `${FIX}\n\nBroken by abc1234.`),
      'names another commit',
    ],
    ['a renamed variable', (repo) => [repo.edit('cart.js', 'items', 'rows'), mend(repo)], 'only moved or reworded'],
    [
      'lines of two commits',
      (repo) => {
        repo.edit('cart.js', '.price', '.cost');
        repo.commit({ 'cart.js': CART.replace('<=', '<') }, FIX);
      },
      'several commits',
    ],
    [
      'a line that later code made wrong',
      (repo) => {
        repo.edit('cart.js', '(items) {', '(items, count) {');
        repo.edit('cart.js', '<= items.length', '< count', FIX);
      },
      'code that came later',
    ],
    [
      'a huge change',
      (repo) => [repo.commit({ 'big.js': CART + 'run();\n'.repeat(1000) }), mend(repo, 'big.js')],
      'the change is too large',
    ],
    [
      'generated code',
      (repo) => [
        repo.commit({ '.gitattributes': 'api.js linguist-generated\n' }),
        write(repo, 'api.js'),
        mend(repo, 'api.js'),
      ],
      'reviews leave the file out',
    ],
  ];
  test.each(cases)('%s', async (_, act, cause) => {
    const repo = project();
    write(repo);
    act(repo);
    await expect(build(repo.path)).rejects.toThrow(cause);
  });

  test('the edge of a shallow clone', async () => {
    const [repo, clone] = [mended(), scratch()];
    repo.git('clone', '-q', '--depth=2', `file://${repo.path}`, clone);
    await expect(build(clone)).rejects.toThrow(/--unshallow.*edge of the clone/s);
  });

  test('a file that the clone lacks', async () => {
    const repo = mended();
    const blob = repo.git('rev-parse', `${repo.culprit}:cart.js`).trim();
    rmSync(join(repo.path, '.git/objects', blob.slice(0, 2), blob.slice(2)));
    await expect(build(repo.path)).rejects.toThrow('lacks some of the files');
  });
});

test.each([
  ['Prevent a deadlock when the queue closes', true],
  ['[2.x] Fix `build()` dropping the last row (#12)', true],
  ['修复空购物车导致的崩溃问题', true],
  ['fix: add missing nil check in Close', true],
  ['Add prefixes to order numbers', false],
  ['Fix typo in the cart total', false],
  ['fix: allow carts in other currencies', false],
  ['docs: fix the example of a cart total', false],
  ['Fix #123', false],
  ['fix some minor bugs', false],
])('"%s" tells of a fault: %s', (message, tells) => {
  const commit = { message, author: 'Test' } as Commit;
  expect(claimsFix(commit) && !doubtAbout(commit)).toBe(tells);
});

test('clean changes are old, untouched and unblamed, and dev is older than test', async () => {
  const repo = project();
  const first = write(repo, 'a.js');
  const early = repo.commit({ 'early.js': other('early') });
  repo.commit({ 'edited.js': other('edited') });
  repo.commit({ 'named.js': other('named') }, 'Rank offers (#41)');
  const second = write(repo, 'b.js');
  const late = repo.commit({ 'late.js': other('late') });
  repo.edit('edited.js', '* 2', '* 3', 'Tune');
  repo.commit({ 'README.md': 'Off\n' }, 'Fix the ranking that #41 broke');
  for (const path of ['a.js', 'b.js']) mend(repo, path);
  repo.wait(100);
  repo.commit({ 'young.js': other('young') });
  const { changes } = await build(repo.path, { clean: 10 });
  expect(changes.map(({ head, split, references }) => [head, split, references.length])).toEqual([
    [first, 'dev', 1],
    [early, 'dev', 0],
    [second, 'test', 1],
    [late, 'test', 0],
  ]);
});

test('the commits of one merge share a split, and a limit keeps the newest with all their fixes', async () => {
  const repo = project();
  const oldest = write(repo, 'a.js');
  repo.git('checkout', '-qb', 'side');
  const side = [write(repo, 'b.js'), write(repo, 'c.js')];
  repo.git('checkout', '-q', 'main');
  repo.dated('merge', '--no-ff', '-m', 'Merge', 'side');
  repo.edit('c.js', 'return sum', 'return sum / 100', 'Fix totals shown in cents');
  for (const path of ['a.js', 'b.js', 'c.js']) mend(repo, path);
  repo.wait(100);
  const splits = (await build(repo.path)).changes.map(({ head, split }) => [head, split]);
  expect(Object.fromEntries(splits)).toEqual({ [oldest]: 'dev', [side[0]]: 'test', [side[1]]: 'test' });
  expect((await build(repo.path, { limit: 1 })).changes).toMatchObject([{ head: side[1], references: [{}, {}] }]);
});

test('--vet words sound references, drops the others, sees no secret and pays once', async () => {
  const token = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`;
  const repo = mended();
  repo.commit({ 'pay.js': `connect('${token}', 80);\n` });
  repo.edit('pay.js', '80', '443', `Fix paying over a plain connection\n\nTried with ${token}.`);
  const plain = await build(repo.path);
  expect(plain.text).toContain("connect('[MASKED]', 443)");
  expect(plain.text).not.toContain(token);

  const asked: string[] = [];
  const server = await modelServer(({ text }) => {
    asked.push(text);
    return call('submit_reference', { sound: text.includes('cart.js'), text: 'The loop reads one item too many.' });
  });
  const options = { vet: true, workDir: scratch() };
  const vet = () => build(repo.path, options, server.env('judge'));
  const { changes, description, text } = await vet();
  expect(changes).toMatchObject([
    { references: [{ text: 'The loop reads one item too many.', origin: 'model', source: repo.fix }] },
  ]);
  expect(description).toContain('model-labelled');
  expect(asked.join()).toContain('+  for (let i = 0; i < items.length');
  expect(asked.join()).not.toContain(token);
  expect((await vet()).text).toBe(text);
  expect(asked).toHaveLength(2);
});

test('--vet writes nothing while a reference is undecided', async () => {
  const server = await modelServer(() => 'Hard to say.');
  await expect(build(mended().path, { vet: true }, server.env('judge'))).rejects.toThrow('1 reference undecided');
});

test('--vet without a judge names only flags that the command has', async () => {
  await expect(build(mended().path, { vet: true }, {})).rejects.toThrow(/pass --judge-model PROVIDER\/NAME\.$/);
});

test('the command builds a dataset that a benchmark runs on, and replaces none unasked', async () => {
  const [repo, cwd] = [mended(), scratch()];
  const run = (...args: string[]) => reviewlab(args, { cwd });
  const args = ['dataset', 'build', 'ours', '--repo', repo.path];
  expect(await run(...args, '--api-url', 'http://127.0.0.1:1')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--from comments'),
  });
  expect(existsSync(join(cwd, 'ours'))).toBe(false);
  expect((await run(...args, '--format', 'json')).json.splits[1]).toMatchObject({ changes: 1, references: 1 });
  expect(await run(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining('--force') });
  expect(readFileSync(join(cwd, 'ours/dataset.json'), 'utf8')).toContain(repo.culprit);
  const all = await run(
    'all',
    '--run-id',
    'r',
    '--dataset-dir',
    'ours',
    '--reviewer',
    'baseline',
    '--judge',
    'lexical',
  );
  expect(all).toMatchObject({ code: 0 });
});
