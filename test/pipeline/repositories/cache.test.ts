import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { FatalError, Interrupted } from '../../../common/errors.ts';
import { withoutCredentials } from '../../../common/http.ts';
import { createRepositories } from '../../../pipeline/repositories/cache.ts';
import { scratch } from '../../support/cli.ts';
import { gitServer } from '../../support/git-server.ts';
import { repository } from '../../support/repository.ts';

const ABSENT = 'a'.repeat(40);
const pr = (source_commit, target_commit) => ({ repo: 'acme/shop', source_commit, target_commit });
const open = (urls, folder = scratch(), signal = new AbortController().signal) =>
  createRepositories({ folder, urls, concurrency: 2, signal });
const gitIn = (path, ...args) => execFileSync('git', ['--git-dir', path, ...args], { encoding: 'utf8' }).trim();
const has = (path, object) => spawnSync('git', ['--git-dir', path, 'cat-file', '-e', object]).status === 0;

/** Commit n has the parents `graph[n]`, and one file of its own. */
function history(graph: number[][]) {
  const repo = repository();
  const commands = graph.map((parents, n) => {
    const links = parents.map((parent, index) => `${index ? 'merge' : 'from'} :${parent + 1}\n`).join('');
    const who = `committer Test <test@example.invalid> ${1_700_000_000 + n} +0000`;
    return `commit refs/pull/${n}\nmark :${n + 1}\n${who}\ndata 0\n${links}M 644 inline f${n}\ndata 0\n\nget-mark :${n + 1}\n`;
  });
  const ids = execFileSync('git', ['fast-import', '--quiet'], { cwd: repo.path, input: commands.join('') });
  return { ...repo, ids: String(ids).trim().split('\n') };
}
const line = (length) => Array.from({ length }, (_, n) => (n ? [n - 1] : []));

beforeEach(() => {
  vi.stubEnv('HOME', scratch());
  vi.stubEnv('no_proxy', '127.0.0.1');
});

describe.each([
  ['a local path', async (repo) => repo.path],
  ['a host', async (repo) => (await gitServer(repo.path)).template],
  ['a host without filters', async (repo) => (await gitServer(repo.path, { filter: false })).template],
])('from %s', (_, serve) => {
  test('a view has the merge base and the target, and no later or needless commit', async () => {
    // Main is 0 to 59. The pull request, 60 and 61, leaves it at 20. 62 is a later fix.
    const repo = history([...line(60), [20], [60], [61]]);
    const { ids } = repo;
    const repositories = open(await serve(repo));
    const view = await repositories.open(pr(ids[59], ids[61]), 'merge-base');
    expect(view).toMatchObject({ base: ids[20], head: ids[61], whole: true });
    expect(gitIn(view.path, 'rev-list', '--all').split('\n')).toEqual([ids[61], ids[60], ids[20]]);
    expect(gitIn(view.path, 'diff', '--name-only', view.base, view.head)).toBe('f60\nf61');
    expect([ids[62], ids[59], ids[19]].filter((id) => has(view.path, id))).toEqual([]);

    const direct = await repositories.open(pr(ids[59], ids[61]), 'direct');
    expect(direct.base).toBe(ids[59]);
    expect(gitIn(direct.path, 'rev-list', 'base..target').split('\n')).toEqual([ids[61], ids[60]]);
    await repositories.open(pr(ids[59], ids[62]), 'merge-base');
    expect(gitIn(view.path, 'rev-list', '--all', '--count')).toBe('3');
  });

  test('a short cut to an old ancestor does not pass for the merge base', async () => {
    // Both tips merge commit 2, so a shallow fetch meets it long before their true base.
    const repo = history([...line(80), [79, 2], [40], [81, 2]]);
    const view = await open(await serve(repo)).open(pr(repo.ids[80], repo.ids[82]), 'merge-base');
    expect(view.base).toBe(repo.ids[40]);
  });

  test('a missing commit spoils no other pull request', async () => {
    const repo = history(line(2));
    const repositories = open(await serve(repo));
    const causes = await Promise.all(
      [ABSENT, repo.ids[1], repo.ids[0]].map((target) =>
        repositories.unavailable(pr(repo.ids[0], target), 'merge-base'),
      ),
    );
    expect(causes).toEqual([expect.stringContaining(ABSENT), undefined, expect.stringContaining('already contains')]);
  });
});

test('base and commits equal those of a full clone, on random histories', async () => {
  const commit = fc.record({ back: fc.integer({ min: 1, max: 3 }), merge: fc.option(fc.nat(), { freq: 2 }) });
  const property = fc.asyncProperty(
    fc.array(commit, { minLength: 150, maxLength: 150 }),
    fc.nat(100),
    async (steps, fork) => {
      const graph = steps.map(({ back, merge }, n) =>
        n ? [...new Set([Math.max(0, n - back), ...(merge === null || n % 5 ? [] : [merge % n])])] : [],
      );
      const repo = history([...graph, [fork], [150, fork + 30], [151]]);
      const [source, target] = [repo.ids[149], repo.ids[152]];
      const view = await open((await gitServer(repo.path)).template).open(pr(source, target), 'merge-base');
      expect(view.base).toBe(repo.git('merge-base', source, target).trim());
      expect(gitIn(view.path, 'rev-list', 'base..target')).toBe(repo.git('rev-list', `${view.base}..${target}`).trim());
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true });
});

test('unrelated commits and a shallow mirror have no merge base, but can be compared directly', async () => {
  const repo = history([...line(10), [2], []]);
  const { ids } = repo;
  expect(await open(repo.path).unavailable(pr(ids[9], ids[11]), 'merge-base')).toMatch(/have no merge base/);
  expect(await open(repo.path).unavailable(pr(ids[9], ids[11]), 'direct')).toBeUndefined();
  writeFileSync(join(repo.path, '.git', 'shallow'), `${ids[6]}\n`);
  expect(await open(repo.path).unavailable(pr(ids[9], ids[10]), 'merge-base')).toMatch(/shallow clone/);
  expect(await open(repo.path).unavailable(pr(ids[9], ids[10]), 'direct')).toBeUndefined();
});

test('a mirror may lack a large file, which a later source supplies', async () => {
  const repo = repository({ 'big.bin': 'big', 'a.go': '1' }, { 'a.go': '2' });
  const [base, head, blob] = repo.git('rev-parse', 'HEAD~', 'HEAD', 'HEAD:big.bin').split('\n');
  const object = join(repo.path, '.git', 'objects', blob.slice(0, 2), blob.slice(2));
  renameSync(object, `${object}.away`);
  const folder = scratch();
  const view = await open(`file://${repo.path}`, folder).open(pr(base, head), 'merge-base');
  expect([view.whole, gitIn(view.path, 'show', 'target:a.go')]).toEqual([false, '2']);
  expect(await open(join(folder, 'gone'), folder).open(pr(base, head), 'merge-base')).toEqual(view);
  renameSync(`${object}.away`, object);
  expect(await open(repo.path, folder).open(pr(base, head), 'merge-base')).toEqual({ ...view, whole: true });
});

test('what is cached is not fetched again, for the same pull request or the next', async () => {
  const repo = repository({ 'big.bin': randomBytes(200_000) }, { a: '1' }, { a: '2' }, { a: '3' });
  const [d, c, b, a] = repo.git('rev-list', 'HEAD').split('\n');
  const { template, traffic } = await gitServer(repo.path);
  const folder = scratch();
  const repositories = open(template, folder);
  await Promise.all([pr(a, b), pr(a, b), pr(c, d)].map((one) => repositories.open(one, 'merge-base')));
  expect(traffic.bytes).toBeLessThan(300_000);
  const { requests } = traffic;
  expect((await open(template, folder).open(pr(c, d), 'merge-base')).whole).toBe(true);
  expect(traffic.requests).toBe(requests);
});

test('several users of one cache need no lock, and leftovers or damage need no hand', async () => {
  const repo = history(line(3));
  const change = pr(repo.ids[0], repo.ids[2]);
  const folder = scratch();
  const cache = join(folder, 'acme__shop');
  const views = await Promise.all([1, 2, 3].map(() => open(repo.path, folder).open(change, 'merge-base')));
  expect(new Set(views.map((view) => view.path)).size).toBe(1);
  for (const part of ['objects', `${views[0].path.slice(cache.length)}/refs`, '']) {
    rmSync(join(cache, part), { recursive: true });
    const view = await open(repo.path, folder).open(change, 'merge-base');
    expect(gitIn(view.path, 'diff', '--name-only', 'base', 'target')).toBe('f1\nf2');
  }
  expect(readdirSync(join(cache, 'tmp'))).toEqual([]);
});

test('a network fault is tried again, and never proves a commit unavailable', async () => {
  const repo = history(line(2));
  let failures = 3;
  const { template } = await gitServer(repo.path, {
    fault: (_, response) => failures-- > 0 && response.writeHead(503).end(),
  });
  const repositories = open(template);
  await expect(repositories.unavailable(pr(...repo.ids), 'merge-base')).rejects.toThrow(/cannot fetch from .*503/);
  expect(await repositories.unavailable(pr(...repo.ids), 'merge-base')).toBeUndefined();
});

test('an unwritable cache stops the run', async () => {
  const repo = history(line(2));
  const folder = scratch();
  writeFileSync(join(folder, 'acme__shop'), '');
  const failure = await open(repo.path, folder)
    .open(pr(...repo.ids), 'merge-base')
    .catch((error) => error);
  expect(failure).toBeInstanceOf(FatalError);
  expect(failure.message).toContain('Cannot write the repository cache');
});

test('an interruption ends a stalled fetch and its helpers', async () => {
  const controller = new AbortController();
  let closed: Promise<void>;
  const { template } = await gitServer(scratch(), {
    fault(request) {
      closed = new Promise((resolve) => request.socket.on('close', resolve));
      controller.abort(new Interrupted());
      return true;
    },
  });
  await expect(open(template, scratch(), controller.signal).open(pr(ABSENT, ABSENT), 'direct')).rejects.toThrow(
    Interrupted,
  );
  await closed;
});

test('a login is never asked for, and one in the URL is neither stored nor printed', async () => {
  const repo = history(line(2));
  const login = `Basic ${btoa('bot:dummy-token')}`;
  const { template } = await gitServer(repo.path, {
    fault: (request, response) =>
      request.headers.authorization !== login && response.writeHead(401, { 'www-authenticate': 'Basic' }).end(),
  });
  const home = process.env.HOME;
  writeFileSync(join(home, '.gitconfig'), `[credential]\nhelper = store\n[core]\naskPass = ${home}/ask\n`);
  writeFileSync(join(home, 'ask'), `#!/bin/sh\ntouch ${home}/asked\n`, { mode: 0o755 });
  expect(await open(template).unavailable(pr(...repo.ids), 'merge-base')).toMatch(/could not read Username/);

  const folder = join(home, 'cache');
  mkdirSync(folder);
  const repositories = open(template.replace('//', '//bot:dummy-token@'), folder);
  expect(await repositories.unavailable(pr(...repo.ids), 'merge-base')).toBeUndefined();
  expect(await repositories.unavailable(pr(repo.ids[0], ABSENT), 'merge-base')).toMatch(
    /^cannot fetch from http:\/\/127/,
  );
  const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.map((file) => file.name)).not.toContain('asked');
  expect(files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes('dummy-token'))).toEqual([]);
});

test.each([
  ['https://bot:p@ss/w@git.example/a.git', 'https://git.example/a.git'],
  ["access 'https://token@git.example/a.git?key=1': 500", "access 'https://git.example/a.git': 500"],
  ['git@git.example:a/b.git', 'git@git.example:a/b.git'],
])('%s is shown as %s', (text, shown) => {
  expect(withoutCredentials(text)).toBe(shown);
});

test.each(['../up', 'a/..', '-x/y', 'a/../c', 'a@b/c', 'a b/c', 'ext::sh/c'])(
  '%s is no repository name',
  async (repo) => {
    const folder = scratch();
    const cause = await open(join(folder, '{owner}/{name}'), folder).unavailable(
      { ...pr(ABSENT, ABSENT), repo },
      'direct',
    );
    expect([cause, readdirSync(folder)]).toEqual([expect.stringContaining('OWNER/NAME'), []]);
  },
);
