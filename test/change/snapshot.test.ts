import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { exportRepository } from '../../change/export.ts';
import { clearAbandoned, makeScratch } from '../../change/git/store.ts';
import { MASK } from '../../change/secrets.ts';
import { scratch } from '../support/cli.ts';
import { repository, writeFiles } from '../support/repository.ts';
import { HEAD, numbered, patchInput, search, taskOf } from '../support/task.ts';
import { TOKEN } from './made-up-secrets.ts';

describe('a snapshot', () => {
  it.each(['workspace', 'scan'] as const)('of the %s does not follow later edits', async (mode) => {
    const repo = repository({ same: 'first\n', edited: 'old\n' });
    repo.write({ edited: 'first\n' });
    const task = await taskOf(repo.path, { mode });
    repo.commit({ same: 'later\n', edited: null, added: 'later\n' });
    expect(await task.snapshot.list()).toEqual(['edited', 'same']);
    expect(await Promise.all(['edited', './same'].map((path) => task.snapshot.read(path)))).toEqual([
      'first\n',
      'first\n',
    ]);
    expect((await search(task, 'later')).matches).toEqual([]);
  });

  it('reads nothing but the files of the repository', async () => {
    const repo = repository({ 'dir/a': 'a\n', blob: 'a\0' });
    symlinkSync(join(repo.path, '.git/config'), join(repo.path, 'link'));
    repo.commit({});
    const { snapshot } = await taskOf(repo.path);
    for (const path of [
      'link',
      'dir',
      '',
      '../a',
      join(repo.path, 'dir/a'),
      '.git/config',
      'HEAD:dir/a',
      'dir/a\ndir/a',
    ]) {
      expect(await snapshot.read(path), path).toBeUndefined();
    }
    await expect(snapshot.read('blob')).rejects.toThrow('binary');
  });

  it('gives the true bytes of a changed credential file, and follows no rename for them', async () => {
    const repo = repository({ old: numbered(9) }, { old: null, moved: numbered(9), '.env': 'A=1\n' });
    const { snapshot } = await taskOf(repo.path);
    expect([String(await snapshot.readBytes('.env')), await snapshot.readBytes('moved', 'left')]).toEqual([
      'A=1\n',
      undefined,
    ]);
  });

  it('answers overlapping reads of any size, each with its own file', async () => {
    const files = Object.fromEntries([0, 1, 9000, 2, 30_000, 3].map((lines) => [`f${lines}`, numbered(lines)]));
    const { snapshot } = await taskOf(repository(files).path);
    expect(await Promise.all(Object.keys(files).map((path) => snapshot.read(path)))).toEqual(Object.values(files));
  });

  it('that a killed process left behind is removed, and one in use is not', async () => {
    const parent = scratch();
    const own = makeScratch(parent);
    const { pid } = spawnSync('git', ['--version']);
    writeFiles(own.replace(`-${process.pid}-`, `-${pid}-`), { unmasked: TOKEN });
    writeFiles(parent, { other: '' });
    await clearAbandoned(parent);
    expect(readdirSync(parent).sort()).toEqual(['other', basename(own)]);
  });

  it("of another sandbox's process, whose id says nothing here, is removed only after a day", async () => {
    const parent = scratch();
    const { pid } = spawnSync('git', ['--version']);
    const foreign = makeScratch(parent).replace(/\d+-\d+-\w+$/, `${pid}-1-abcdef`);
    writeFiles(foreign, { unmasked: TOKEN });
    await clearAbandoned(parent);
    expect(readdirSync(parent)).toContain(basename(foreign));
    utimesSync(foreign, 0, 0);
    await clearAbandoned(parent);
    expect(readdirSync(parent)).not.toContain(basename(foreign));
  });
});

describe('an export', () => {
  async function exported(task, repo = repository()) {
    const folder = join(scratch(), 'checkout');
    const revisions = await exportRepository(task, folder);
    return { folder, ...revisions, git: (...args: string[]) => repo.git('-C', folder, ...args) };
  }

  it('holds two commits, its own objects, and nothing that a model may not see', async () => {
    const repo = repository({ a: 'earlier text\n' });
    repo.commit({
      a: `old ${TOKEN}\n`,
      'dir/same': `${TOKEN}\r\n`,
      '.env': 'from-env-file\n',
      blob: `\0${TOKEN}`,
      '.gitattributes': '* ident\n',
    });
    const links = {
      'dir/inside': '../a',
      here: '.',
      up: '../x',
      absolute: repo.path,
      around: 'here/..',
      git: '.git/config',
    };
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(repo.path, path));
    repo.commit({});
    const target = repo.commit({ a: 'new $Id$\n', '.gitattributes': '* ident -diff\n' }, 'The reason');
    repo.commit({ a: 'later text\n' });
    const { folder, base, head, note, git } = await exported(
      await taskOf(repo.path, { mode: 'commit', commit: target }),
    );
    rmSync(join(repo.path, '.git'), { recursive: true });

    expect([git('log', '--all', '--format=%H %s'), note]).toEqual([
      `${head} The reason\n${base} Before the change\n`,
      undefined,
    ]);
    expect(git('ls-files').trim().split('\n')).toEqual(['.gitattributes', 'a', 'dir/inside', 'dir/same', 'here']);
    expect(git('diff', base, head)).toContain(`-old ${MASK}\n+new $Id$\n`);
    expect([readFileSync(join(folder, 'a'), 'utf8'), readFileSync(join(folder, 'dir/same'), 'utf8')]).toEqual([
      'new $Id$\n',
      `${MASK}\r\n`,
    ]);
    expect([git('status', '-s'), git('fsck')]).toEqual(['', '']);
    expect(git('cat-file', '--batch', '--batch-all-objects')).not.toMatch(
      new RegExp(`${TOKEN}|from-env-file|earlier text|later text`),
    );
  });

  it('shows the change of every input mode', async () => {
    const repo = repository({ a: 'one\n' });
    const diffOf = async (input) => {
      const { base, head, git } = await exported(await taskOf(repo.path, input), repo);
      expect(git('fsck')).toBe('');
      return git('diff', base, head).match(/^[+-]\w+/gm);
    };
    expect(await diffOf(HEAD)).toEqual(['+one']);
    repo.write({ a: 'two\n' });
    expect(await diffOf({ mode: 'workspace' })).toEqual(['-one', '+two']);
    expect(await diffOf(patchInput(repo.git('diff')))).toEqual(['-one', '+two']);
    expect(await diffOf({ mode: 'scan' })).toEqual(['+two']);
  });

  it('puts bare hunks on their lines, and says what is missing', async () => {
    const { folder, note } = await exported(
      await taskOf(scratch(), patchInput('--- a/a\n+++ b/a\n@@ -3,2 +3,2 @@\n x\n-y\n+z\n')),
    );
    expect([readFileSync(join(folder, 'a'), 'utf8'), note]).toEqual([
      '\n\nx\nz\n',
      expect.stringContaining('Only the hunks'),
    ]);
  });

  it('writes nothing that a patch aims at the .git folder', async () => {
    const add = (path: string) => `--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+text\n`;
    const { folder } = await exported(await taskOf(scratch(), patchInput(add('.git/planted') + add('a'))));
    expect([readdirSync(folder).sort(), existsSync(join(folder, '.git/planted'))]).toEqual([['.git', 'a'], false]);
  });
});
