import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { openTask } from '../../change/open.ts';
import { inexactNote } from '../../change/suggestion.ts';
import { linesOf } from '../../common/text.ts';
import { buildFix, markFixable } from '../../delivery/fix/patch.ts';
import { scratch } from '../support/cli.ts';
import { repository } from '../support/repository.ts';

type Change = [start: number, end: number, suggest: string | ((quote: string) => string), more?: object];

const SECRET = `token = "ghp_${'a1B2c3'.repeat(6)}"`;

/** File contents are latin1 strings, one character a byte. The patch is applied by git. */
async function attempt(files: Record<string, [content: string, ...Change[]]>) {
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
  const fixable = (await markFixable({ comments }, snapshot)).comments.map((comment) => comment.fixable);
  return { after, skipped: skipped.map(({ reason }) => reason), fixable };
}

async function fix(files: Parameters<typeof attempt>[0]) {
  const { after, skipped } = await attempt(files);
  return { after, skipped };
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
  ['a secret on either side', `${SECRET}\na\nb\n${SECRET}\nc\n`, [2, 2, 'a\nx'], `${SECRET}\na\nx\nb\n${SECRET}\nc\n`],
  ['a secret before the last line', `a\n${SECRET}\nb\n`, [3, 3, ''], `a\n${SECRET}\n`],
  ['every line removed', 'a\n', [1, 1, ''], ''],
  ['lines like headers', '-- a\n++ b\n', [1, 2, '++ $& b'], '++ $& b\n'],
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
    fc.array(fc.constantFrom('a', 'b', 'c ', '\\ d', '@@ e'), { minLength, maxLength: 12 });
  const cases = fc
    .sample(fc.tuple(lines(1), lines(1), lines(0), lines(1), fc.constantFrom('\n', '\r\n'), fc.boolean()), {
      seed: 1,
      numRuns: 100,
    })
    .map(([head, old, tail, wanted, end, closed]) => {
      // A suggestion that repeats its neighbours would be skipped.
      head.push('above');
      if (tail.length > 0) tail.unshift('below');
      const text = (middle: string[]) => [...head, ...middle, ...tail].join(end) + (closed ? end : '');
      return { file: [text(old), [head.length + 1, head.length + old.length, wanted.join('\n')]], after: text(wanted) };
    });
  const { after } = await fix(Object.fromEntries(cases.map(({ file }, index) => [`f${index}`, file])));
  expect(after).toEqual(cases.map((one) => one.after));
});

const LOOP = 'def f(xs):\n    for x in xs:\n        use(x)\n        log(x)\n    return 1\n';
const IMAGE = `a = "data:image/png;base64,${'aB3d'.repeat(30)}" # 1\n`;
const NOTEBOOK = JSON.stringify({ cells: [{ cell_type: 'code', source: ['n = 1'] }], nbformat: 4 }, null, 1);
const swap = (quote: string) => quote.replace(/(".*?")(.*)(".*?")/s, '$3$2$1');

/** The last column is the reason to skip, or absent for a suggestion that is right. */
const RULES: [name: string, before: string, Change, reason?: string][] = [
  ['lost.py', LOOP, [4, 4, 'log(x, 1)'], 'indentation'],
  ['changed.py', LOOP, [4, 4, '    log(x, 1)'], 'indentation'],
  ['later.yaml', 'a:\n  b: 1\n  c: 2\n', [2, 3, '  b: 2\nc: 3'], 'indentation'],
  ['spaces.mk', 'a:\n\tb\n', [2, 2, '\tb\n    c'], 'indentation'],
  ['tabs.rb', 'def a\n  b\nend\n', [1, 1, 'def a\n\tc'], 'indentation'],
  ['moved.py', LOOP, [4, 4, '    log(x)']],
  ['tabbed.mk', 'a:\n    b\n', [2, 2, '\tb']],
  ['appended.go', 'package a\nfunc f() {\n}\n', [3, 3, '\tg()\n}']],
  ['numbered.py', 'a = 1\nb\n', [2, 2, '2|+c'], 'line numbers'],
  ['half-numbered.txt', 'a\n', [1, 1, 'b\n2| c'], 'line numbers'],
  ['marked.py', 'a()\n', [1, 1, '+b()'], 'diff marks'],
  ['removal.txt', 'a\nb\n', [1, 2, '-a\nb'], 'diff marks'],
  ['fenced.sh', 'a\n', [1, 1, 'b\n```'], 'fence'],
  ['list.md', '+ a\n- b\n', [1, 2, '+ c\n- d']],
  ['brace.ts', 'if (a) {\n  b();\n}\n', [2, 2, '  if (c) {'], 'syntax error'],
  ['semicolon.java', 'class A {\n  int a = 1;\n}\n', [2, 2, '  int a = 2'], 'syntax error'],
  ['broken.c', 'int @ a;\nint b;\n', [2, 2, 'long b;']],
  ['more-broken.c', 'int f() {\n  g(@ 1);\n}\n', [2, 2, '  g((@ 1);'], 'syntax error'],
  ['mended.js', 'f(;\n', [1, 1, 'f();']],
  ['no-block.py', LOOP, [4, 4, '        if x:\n        log(x)'], 'syntax error'],
  ['stray-block.py', LOOP, [4, 4, '        a()\n            b()'], 'syntax error'],
  ['no-level.py', LOOP, [4, 4, '        a()\n      b()'], 'syntax error'],
  ['emptied.py', LOOP, [3, 4, '        # nothing'], 'syntax error'],
  ['no-loop.py', LOOP, [5, 5, '    continue'], 'syntax error'],
  ['no-handler.py', LOOP, [5, 5, '    try:\n        a()'], 'syntax error'],
  ['continued.py', LOOP, [5, 5, '    a = (1 +\n       2)  # so:\n    return """\n b:\n """ + \\\n   "#"']],
  ['swapped.txt', 'f("caf\xe9", "\xfcber")\n', [1, 1, swap], 'encoding'],
  ['alike.txt', 'a\n"\xe9"\nb\n"\xfc"\n', [1, 4, 'b\n"\ufffd"\na\n"\ufffd"'], 'encoding'],
  ['one-of-two.txt', '"\xe9"\n"\xfc"\n', [1, 2, '"\ufffd"'], 'encoding'],
  ['shift-jis.txt', '"\x95\\"\n', [1, 1, '"\ufffd\\\\"'], 'encoding'],
  ['image.py', IMAGE, [1, 1, bump], 'embedded data'],
  ['a.ipynb', NOTEBOOK, [6, 6, 'n = 2'], 'notebook'],
];

test('a patch and a one-click suggestion follow the same rules', async () => {
  const got = await attempt(Object.fromEntries(RULES.map(([name, before, change]) => [name, [before, change]])));
  const named = (values) => Object.fromEntries(RULES.map(([name], at) => [name, values[at]]));
  const expected = RULES.map(([, before, [start, end, text], reason]) => {
    const lines = before.split('\n');
    return reason ? before : [...lines.slice(0, start - 1), text, ...lines.slice(end)].join('\n');
  });
  expect(named(got.after)).toEqual(named(expected));
  expect(named(got.fixable)).toEqual(named(RULES.map(([, , , reason]) => !reason)));
  expect(got.skipped).toEqual(RULES.flatMap(([, , , reason]) => (reason ? [expect.stringContaining(reason)] : [])));
});

test('of fixes that break the syntax only together takes the most severe', async () => {
  expect(await attempt({ 'a.py': [LOOP, [3, 3, '        # a'], [4, 4, '        # b', { severity: 'high' }]] })).toEqual(
    {
      after: [LOOP.replace('log(x)', '# b')],
      skipped: [expect.stringMatching(/together.*syntax error/)],
      fixable: [false, true],
    },
  );
});

test('says why a suggestion that became a note is not in the patch', async () => {
  const { skipped } = await fix({ a: ['a\n', [1, 1, 'b', { suggestion_code: undefined, note: inexactNote('b') }]] });
  expect(skipped).toEqual([expect.stringContaining('not an exact replacement')]);
});

test.each<[string, string, Change[2], string | undefined, boolean]>([
  ['text', 'caf\xe9 1\n', bump, 'caf\xe9 2\n', false],
  ['encoding=latin1', 'f("caf\xe9", "\xfcber")\n', swap, 'f("\xfcber", "caf\xe9")\n', false],
  ['encoding=latin1', 'a\n', 'é', undefined, false],
  ['encoding=latin1', '1\n', bump, '2\n', true],
  ['working-tree-encoding=ISO-8859-1', 'caf\xe9\n', 'été', '\xe9t\xe9\n', true],
  ['working-tree-encoding=ISO-8859-1', 'caf\xe9\n', '中', undefined, false],
  ['working-tree-encoding=UTF-16LE', 'a\0\n\0', '中', '\x2d\x4e\n\0', true],
])('writes the encoding of a file with %s, or nothing: %j', async (attribute, before, suggest, after, fixable) => {
  const got = await attempt({ 'sub/a.txt': [before, [1, 1, suggest]], '.gitattributes': [`*.txt ${attribute}\n`] });
  const skipped = after ? [] : [expect.stringContaining('encoding')];
  expect([got.after[0], got.skipped, got.fixable]).toEqual([after ?? before, skipped, [fixable]]);
});

const JSON_FILE = '{\n "a": 1,\n "b": 2\n}';
const FUNCTION = 'def f():\n    x = 1\n    return x\n';

test.each<[string, string, Change, string]>([
  ['a.py', 'x = 1\nsend(x)\nprint(x)\n', [1, 1, 'x = 2\nsend(x)'], 'repeats'],
  ['a.py', 'open()\n\nx = 1\n', [3, 3, 'open()\nx = 2'], 'repeats'],
  ['a.py', FUNCTION, [2, 2, '    def f():\n        x = 2\n        return x'], 'repeats'],
  ['a.json', JSON_FILE, [2, 2, ' "a": 3'], 'syntax error'],
  ['a.json', `\xef\xbb\xbf${JSON_FILE}`, [3, 3, ' "b": 3,'], 'syntax error'],
  ['tsconfig.json', `// note\n${JSON_FILE}`, [3, 3, ' "a": 3'], 'syntax error'],
  ['a.yml', 'a: 1\n---\nb: 2\n', [3, 3, 'b: c: d'], 'syntax error'],
  ['a.yaml', 'a: &x 1\nb: *x\n', [1, 1, 'a: 2'], 'syntax error'],
  ['a.yaml', 'a:\n  b: 1\n  c: 2\n', [3, 3, '  b: 2'], 'syntax error'],
  ['a.js', 'a();\nb();\n', [1, 2, 'c();\n// ... existing code ...'], 'placeholder'],
  ['a.js', 'a();\nb();\n', [1, 2, 'c();\n/* rest of the function */'], 'placeholder'],
  ['a.py', 'a()\nb()\n', [1, 2, 'c()\n# ... rest unchanged'], 'placeholder'],
  ['a.py', 'a()\nb()\n', [1, 2, 'c()\n...'], 'placeholder'],
])('skips a suggestion that would damage %s: %j, %j', async (path, before, change, reason) => {
  expect(await fix({ [path]: [before, change] })).toEqual({
    after: [before],
    skipped: [expect.stringContaining(reason)],
  });
});

test.each<[string, string, Change]>([
  ['a.js', 'if (a) {\n  b();\n}\n', [2, 2, '  if (b) {\n    b();\n  }']],
  ['a.js', 'f(a);\n', [1, 1, '// The rest are optional.\nf(...a);']],
  ['a.json', JSON_FILE, [2, 2, ' "a": 3,']],
  ['a.yaml', 'a: !Ref b\n', [1, 1, 'a: !Ref c']],
])('applies a sound look-alike in %s: %j, %j', async (path, before, change) => {
  expect(await fix({ [path]: [before, change] })).toEqual({ after: [expect.stringContaining(change[2])], skipped: [] });
});
