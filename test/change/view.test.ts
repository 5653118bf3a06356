import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { exportRepository } from '../../change/export.ts';
import { EMBEDDED, withoutEmbedded } from '../../change/masked.ts';
import { MASK } from '../../change/secrets.ts';
import { scratch } from '../support/cli.ts';
import { repository, writeFiles } from '../support/repository.ts';
import { changesOf, HEAD, leftOutOf, patchInput, search, taskOf } from '../support/task.ts';
import { TOKEN } from './made-up-secrets.ts';

const WORKSPACE = { mode: 'workspace' } as const;
const SCAN = { mode: 'scan' } as const;
const base64 = (seed: string, length: number) =>
  createHash('shake256', { outputLength: length }).update(seed).digest('base64');

async function exported(task) {
  const folder = join(scratch(), 'checkout');
  await exportRepository(task, folder);
  return folder;
}

describe('a file under an encrypting filter', () => {
  const CIPHER = '\0GITCRYPT\0abc';

  it.each(['git-crypt', 'crypt', 'git-crypt-ops', 'sops'])('such as %s is hidden everywhere', async (filter) => {
    const attributes = `*.js filter=${filter} diff=${filter}\n`;
    const repo = repository({ '.gitattributes': attributes, 'edited.js': CIPHER, 'kept.js': 'plain words\n' });
    repo.git('config', `filter.${filter}.clean`, 'touch ran');
    repo.write({ 'edited.js': 'plain words\n', 'new.js': `plain words ${TOKEN}\n` });
    for (const input of [WORKSPACE, SCAN]) {
      const task = await taskOf(repo.path, input);
      expect(leftOutOf(task)).toMatchObject({ 'edited.js': 'skipped: encrypted', 'new.js': 'skipped: encrypted' });
      expect([task.findings, (await search(task, 'plain')).matches]).toEqual([[], []]);
      for (const path of ['edited.js', 'new.js', 'kept.js']) expect(await task.snapshot.read(path)).toBeUndefined();
      expect(readdirSync(await exported(task)).sort()).toEqual(['.git', '.gitattributes']);
    }
    expect(existsSync(join(repo.path, 'ran'))).toBe(false);
  });

  it('is skipped when it is only touched, or is committed with its attribute', async () => {
    const repo = repository({ a: '' }, { '.gitattributes': 'b.js filter=git-crypt\n', 'b.js': CIPHER });
    expect(leftOutOf(await taskOf(repo.path))).toEqual({ 'b.js': 'skipped: encrypted' });
    repo.write({ 'b.js': 'plain\n' });
    utimesSync(join(repo.path, 'b.js'), 1, 1);
    expect(leftOutOf(await taskOf(repo.path, WORKSPACE))).toEqual({ 'b.js': 'skipped: encrypted' });
  });

  it('does not pass on the word of the change alone', async () => {
    const repo = repository({ a: '' });
    repo.write({ '.gitattributes': '*.js filter=git-crypt\n', 'b.js': 'run();\n' });
    expect(leftOutOf(await taskOf(repo.path, WORKSPACE))['b.js']).toMatch(/^failed: hidden/);
    repo.commit({});
    expect(changesOf(await taskOf(repo.path))['b.js']).toEqual(['+1 run();']);
  });
});

describe('an encoding', () => {
  const sjis = (text: string) => Buffer.from(text.replace('表', '\x95\x5c'), 'latin1');
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');
  const [OLD, NEW] = [`${'a\n'.repeat(5000)}log("表")\n`, `${'a\n'.repeat(5000)}log("表" + x)\n`];

  it.each([
    ['encoding=Shift_JIS', sjis],
    ['working-tree-encoding=CP932', sjis],
    ['encoding=UTF-16', utf16],
    ['working-tree-encoding=UTF-16LE-BOM', utf16],
  ])('declared as %s is obeyed', async (attribute, encode) => {
    const files = { '.gitattributes': `*.js ${attribute}\n`, 'a.js': encode(OLD), 'b.js': encode(NEW) };
    const repo = repository(files);
    repo.write({ 'a.js': encode(NEW) });
    const tasks = [await taskOf(repo.path, WORKSPACE)];
    repo.commit({});
    tasks.push(await taskOf(repo.path));
    for (const task of tasks) {
      expect([changesOf(task), task.warnings]).toEqual([{ 'a.js': ['-5001 log("表")', '+5001 log("表" + x)'] }, []]);
      expect((await search(task, '"表" +')).matches.map(({ path }) => path)).toEqual(['a.js', 'b.js']);
      expect(String(await task.snapshot.readBytes('a.js'))).toBe(repo.git('cat-file', 'blob', 'HEAD:a.js'));
    }
    const folder = scratch();
    writeFiles(folder, files);
    expect(await (await taskOf(folder, SCAN)).snapshot.read('b.js')).toBe(NEW);
  });

  it('that is not declared is told to user and model', async () => {
    const task = await taskOf(repository({ 'a.js': sjis('log("表")\n') }).path);
    expect([task.warnings.join(), task.files[0].note]).toEqual(Array(2).fill(expect.stringContaining('not UTF-8')));
  });

  it('that the change brings cannot garble its code', async () => {
    const repo = repository({ a: '' }, { '.gitattributes': '*.js encoding=UTF-16\n', 'a.js': 'run();\n' });
    expect(changesOf(await taskOf(repo.path))['a.js']).toEqual(['+1 run();']);
  });
});

describe('a notebook', () => {
  const cell = (source: string[] | string, ...outputs: object[]) => ({ cell_type: 'code', outputs, source });
  const plot = (seed: string) => ({ data: { 'image/png': base64(seed, 3000), source: ['no source'] } });
  const notebook = (...cells: object[]) => `${JSON.stringify({ cells, nbformat: 4 }, null, 1)}\n`;
  const lineOf = (text: string, part: string) => text.split('\n').findIndex((line) => line.includes(part)) + 1;
  const OLD = notebook(cell(['import a\n', 'draw()'], plot('1')), cell(['b = "old"\n', 'show(b)'], plot('2')));
  const NEW = notebook(cell(['import a\n', 'draw()'], plot('3'), plot('4')), cell(['b = "new"\n', 'show(b)']));

  it('is its cells’ source, on the lines of the file', async () => {
    const repo = repository({ 'a.ipynb': OLD }, { 'a.ipynb': NEW });
    const line = lineOf(NEW, 'b = ');
    for (const input of [HEAD, patchInput(repo.git('diff', 'HEAD~'))]) {
      const task = await taskOf(repo.path, input);
      expect(changesOf(task)['a.ipynb']).toEqual([`-${lineOf(OLD, 'b = ')} b = "old"`, `+${line} b = "new"`]);
      expect((await search(task, '= "new"')).matches).toEqual([{ path: 'a.ipynb', line, text: 'b = "new"' }]);
      expect(task.files[0].note).toContain('outputs are left out');
    }
    const task = await taskOf(repo.path, SCAN);
    expect((await task.snapshot.read('a.ipynb'))?.replace(/\n+/g, '|')).toBe(
      '|# %% [code]|import a|draw()|# %% [code]|b = "new"|show(b)|',
    );
    expect(String(await task.snapshot.readBytes('a.ipynb'))).toBe(NEW);
    const copy = readFileSync(join(await exported(task), 'a.ipynb'), 'utf8');
    expect([lineOf(copy, 'b = '), JSON.parse(copy).cells[1].source]).toEqual([line, ['b = "new"\n', 'show(b)\n']]);
  });

  it('is skipped when only its outputs change, which are still searched for secrets', async () => {
    const printed = notebook(cell(['a'], { text: [`${TOKEN}\n`], mean: 7.5 })).replace('7.5', 'NaN');
    const task = await taskOf(repository({ 'a.ipynb': notebook(cell(['a'])) }, { 'a.ipynb': printed }).path);
    expect(leftOutOf(task)).toEqual({ 'a.ipynb': "skipped: no cell's source changed" });
    expect(task.findings).toMatchObject([{ start_line: lineOf(printed, TOKEN) }]);
  });

  it('has the secrets of its shell commands masked', async () => {
    const cells = [
      cell(['%env API_KEY=Xq8vLw2Kp5\n', '!export DB_PASSWORD=Zq8vLw2Kp5']),
      cell('%%bash\nTOKEN=Yq8vLw2Kp5'),
    ];
    const task = await taskOf(repository({ 'a.ipynb': notebook(...cells) }).path);
    expect([JSON.stringify(task.files).includes('q8vLw2Kp5'), task.findings.length]).toEqual([false, 3]);
  });

  it('has its secrets masked, also when it is compact or broken', async () => {
    const value = createHash('md5').update('a').digest('hex');
    const whole = notebook(cell(['# Set up\n', `api_key = "${value}"\n`], plot('1')));
    const compact = JSON.stringify({ cells: [cell(`# Set up\napi_key = "${value}"`)] });
    for (const text of [whole, compact, `<<<<<<< HEAD\n${whole}`]) {
      const task = await taskOf(repository({ 'a.ipynb': text }).path);
      const shown = changesOf(task)['a.ipynb'].join('\n');
      expect([shown.includes(`api_key = "${MASK}"`), shown.length < 1000]).toEqual([true, true]);
      expect(task.findings).toMatchObject([{ start_line: lineOf(text, value) }]);
    }
  });
});

describe('embedded data', () => {
  const data = base64('a', 900);
  it.each([
    [`url(data:image/png;base64,${data});run()`, `url(data:image/png;base64,${EMBEDDED});run()`],
    [`a = "${data}"; run()`, `a = "${EMBEDDED}"; run()`],
    [`"data:image/svg+xml,${'%3Cg/%3E'.repeat(40)}"`, `"data:image/svg+xml,${EMBEDDED}"`],
    [`a\n${data.replace(/.{60}/g, '$&\n')}b\n`, `a\n${EMBEDDED}${'\n'.repeat(20)}b\n`],
    ['"data:text/javascript,run()"', '"data:text/javascript,run()"'],
    [
      `data:text/javascript;base64,${btoa('send(document.cookie);\npassword = "Tr0ub4dor-and-3-horses"')}`,
      `data:text/javascript;base64,${EMBEDDED}, which decodes to "send(document.cookie);\\npassword = \\"[MASKED]\\""`,
    ],
    [`sha = "${data.slice(0, 88)}"`, `sha = "${data.slice(0, 88)}"`],
  ])('is left out, and the code beside it is not (%#)', (text, expected) => {
    expect(withoutEmbedded(text)).toBe(expected);
  });

  it('is in no diff, and the model is told', async () => {
    const { files } = await taskOf(repository({ 'a.js': `a = "${data}"\n` }).path);
    expect(files).toMatchObject([
      { hunks: [{ lines: [`+a = "${EMBEDDED}"`] }], note: expect.stringContaining(EMBEDDED) },
    ]);
  });
});

it('says that a path lies in a submodule', async () => {
  const repo = repository({ a: '1\n' });
  repo.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},libs/core`);
  repo.git('commit', '-qm', 'Add');
  const { snapshot } = await taskOf(repo.path);
  expect(await snapshot.submodules()).toEqual(['libs/core']);
  for (const path of ['libs/core', 'libs/core/a.js'])
    await expect(snapshot.read(path)).rejects.toThrow('lies in the submodule libs/core');
  expect(await snapshot.read('libs/core2/a.js')).toBeUndefined();
});
