import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { linesOf } from '../../../common/text.ts';
import { buildFix } from '../../../reviewers/daily/fix/patch.ts';
import { openTask } from '../../../reviewers/task/open.ts';
import { scratch } from '../../support/cli.ts';
import { repository } from '../../support/repository.ts';

type Change = [start: number, end: number, suggest: string | ((quote: string) => string), more?: object];

const SECRET = `token = "ghp_${'a1B2c3'.repeat(6)}"`;

/** File contents are latin1 strings, one character a byte. The patch is applied by git. */
async function fix(files: Record<string, [content: string, ...Change[]]>) {
  const entries = Object.entries(files);
  const repo = repository(
    Object.fromEntries(entries.map(([path, [content]]) => [path, Buffer.from(content, 'latin1')])),
  );
  const { snapshot } = (await openTask({ repo: repo.path, mode: 'commit', commit: 'HEAD' })).task;
  onTestFinished(snapshot.close);
  const comments = [];
  for (const [path, [, ...changes]] of entries) {
    const lines = linesOf((await snapshot.read(path)) as string);
    for (const [start_line, end_line, suggest, more] of changes) {
      const existing_code = lines.slice(start_line - 1, end_line).join('\n');
      const suggestion_code = typeof suggest === 'string' ? suggest : suggest(existing_code);
      const place = { id: `id${comments.length}`, path, side: 'right', start_line, end_line };
      comments.push({ ...place, severity: 'low', existing_code, suggestion_code, ...more });
    }
  }
  const { patch, skipped } = await buildFix(comments, snapshot);
  expect(patch.toString()).not.toContain(SECRET);
  const saved = join(scratch(), 'fix.patch');
  writeFileSync(saved, patch);
  if (patch.length > 0) repo.git('apply', saved);
  const after = entries.map(([path]) => readFileSync(join(repo.path, path), 'latin1'));
  return { after, skipped: skipped.map(({ reason }) => reason) };
}

const GBK = '\xd6\xd0\xce\xc4';
const bump = (quote: string) => quote.replace('1', '2');

test.each<[string, string, Change, string]>([
  ['CRLF', 'a\r\nb\r\nc\r\n', [2, 2, 'x\ny'], 'a\r\nx\r\ny\r\nc\r\n'],
  ['mixed line ends', 'a\r\nb\nc\r\n', [1, 3, 'a\nx\nc'], 'a\r\nx\nc\r\n'],
  ['no final newline', 'a\r\nb', [2, 2, 'b\nc'], 'a\r\nb\r\nc'],
  ['a final newline in the suggestion', 'a\nb\n', [1, 1, 'x\n'], 'x\nb\n'],
  ['a byte order mark', '\xef\xbb\xbfa\nb\n', [1, 1, 'x'], '\xef\xbb\xbfx\nb\n'],
  ['a byte order mark on a removed line', '\xef\xbb\xbfa\nb\n', [1, 1, ''], '\xef\xbb\xbfb\n'],
  ['UTF-8', 'a\n', [1, 1, 'é'], '\xc3\xa9\n'],
  ['GBK nearby and in the line', `// ${GBK}\nn = 1 // ${GBK}\n`, [1, 2, bump], `// ${GBK}\nn = 2 // ${GBK}\n`],
  ['Latin-1 in the line', 'n = 1 # caf\xe9\n', [1, 1, bump], 'n = 2 # caf\xe9\n'],
  ['a secret on either side', `${SECRET}\na\nb\n${SECRET}\nc\n`, [2, 2, 'a\nb'], `${SECRET}\na\nb\nb\n${SECRET}\nc\n`],
  ['a secret before the last line', `a\n${SECRET}\nb\n`, [3, 3, ''], `a\n${SECRET}\n`],
  ['every line removed', 'a\n', [1, 1, ''], ''],
  ['lines like headers', '-- a\n', [1, 1, '++ $& b'], '++ $& b\n'],
])('keeps the bytes with %s', async (_, before, change, after) => {
  expect(await fix({ 'a.txt': [before, change] })).toEqual({ after: [after], skipped: [] });
});

test('quotes odd file names as git does', async () => {
  const names = ['with space.txt', '目录/文件.txt', 'q"uo\\te.txt', 'tab\there.txt', 'new\nline.txt', '-dash.txt'];
  const { after } = await fix(Object.fromEntries(names.map((name) => [name, ['a\n', [1, 1, 'b']]])));
  expect(after).toEqual(names.map(() => 'b\n'));
});

test.each<[string, string, Change]>([
  ['does not match', 'a\n', [1, 1, 'b', { existing_code: '  a' }]],
  ['not placed', 'a\n', [0, 0, 'b']],
  ['removed code', 'a\n', [1, 1, 'b', { side: 'left' }]],
  ['masked', `${SECRET} # 1\n`, [1, 1, bump]],
  ['secret on the next line', `a\n${SECRET}\n`, [1, 1, 'b']],
  ['encoding', `a // ${GBK}\n`, [1, 1, 'a // 新']],
  ['control characters', 'a\n', [1, 1, '\x1b[2J']],
])('skips a suggestion and says: %s', async (reason, before, change) => {
  expect(await fix({ 'a.txt': [before, change] })).toEqual({
    after: [before],
    skipped: [expect.stringContaining(reason)],
  });
});

test('of overlapping suggestions takes the most severe', async () => {
  const { after, skipped } = await fix({
    a: ['a\nb\nc\n', [1, 2, 'x'], [2, 2, 'y', { severity: 'high' }], [3, 3, 'z']],
  });
  expect([after, skipped]).toEqual([['a\ny\nz\n'], ['it overlaps id1']]);
});

test('hunks that a secret splits all apply', async () => {
  const { after } = await fix({ a: [`a\nb\n${SECRET}\nc\nd\n`, [1, 1, 'x\ny'], [4, 4, 'z\nc']] });
  expect(after).toEqual([`x\ny\nb\n${SECRET}\nz\nc\nd\n`]);
});

test('any replacement gives a patch that git applies to the same lines', async () => {
  const lines = (minLength: number) =>
    fc.array(fc.constantFrom('a', 'b', ' c', '\\ d', '@@ e'), { minLength, maxLength: 12 });
  const cases = fc
    .sample(fc.tuple(lines(1), lines(1), lines(0), lines(1), fc.constantFrom('\n', '\r\n'), fc.boolean()), {
      seed: 1,
      numRuns: 100,
    })
    .map(([head, old, tail, wanted, end, closed]) => {
      const text = (middle: string[]) => [...head, ...middle, ...tail].join(end) + (closed ? end : '');
      return { file: [text(old), [head.length + 1, head.length + old.length, wanted.join('\n')]], after: text(wanted) };
    });
  const { after } = await fix(Object.fromEntries(cases.map(({ file }, index) => [`f${index}`, file])));
  expect(after).toEqual(cases.map((one) => one.after));
});
