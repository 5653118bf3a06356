import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finderOf, prName } from '../../dataset/dataset.ts';
import { readDataset } from '../../dataset/formats.ts';
import { REPO_NAME } from '../../dataset/location.ts';
import { selectPrs } from '../../dataset/select.ts';
import { scratch } from '../support/cli.ts';
import { writeFiles } from '../support/repository.ts';

const commit = (number: number) => number.toString(16).padStart(40, '0');
const reference = { path: 'a.go', start_line: 3, text: 'The lock is never released.' };
const change = (number: number, more = {}) => ({
  id: `change-${number}`,
  repository: 'https://git.example/team/app.git',
  base: commit(0),
  head: commit(number),
  references: [reference],
  ...more,
});
const json = (changes, more = {}) => JSON.stringify({ schema_version: 1, name: 'team', changes, ...more }, null, 2);
const many = (count: number) => Array.from({ length: count }, (_, index) => change(index + 1));

function folder(files) {
  const path = realpathSync(scratch());
  writeFiles(path, files);
  return path;
}
const load = (changes, more = {}) => readDataset(folder({ 'dataset.json': json(changes, more) }));

test('a change and its references are read with their defaults', async () => {
  const full = { path: './src\\b.go', side: 'left', start_line: 9, end_line: 7, text: 'Wrong.', correct: false };
  const id = 'https://gitlab.example/team/web/app/-/merge_requests/12';
  const dataset = await load([
    change(1, {
      id,
      language: 'Go',
      split: 'test',
      references: [{ ...reference, category: 'bug', source: commit(9) }],
    }),
    change(2, { references: [full] }),
    change(3, { references: [] }),
  ]);
  expect(dataset).toMatchObject({ name: 'team', format: 'own' });
  expect(dataset.prs).toMatchObject([
    { pr_url: 'change-2', number: 0, language: 'unknown', clean: true },
    { pr_url: 'change-3', clean: true },
    { pr_url: id, repo: 'team/app', number: 12, language: 'Go', split: 'test', clean: false },
  ]);
  expect(dataset.references.toSorted((a, b) => a.start_line - b.start_line)).toMatchObject([
    { pr_url: id, positive: true, side: 'right', start_line: 3, end_line: 3, category: 'bug', source: commit(9) },
    { path: 'src/b.go', positive: false, side: 'left', start_line: 7, end_line: 9, category: 'unknown' },
  ]);
});

test('each repository gets one safe name of its own, however it is spelt, and no login is kept', async () => {
  const named = {
    'https://bot:secret@git.example/team/web/app.git': 'team/web/app',
    'git@git.example:team/web/app': 'team/web/app',
    'ssh://git:secret@git.example:2222/team/web/app.git/': 'team/web/app',
    'https://one.example/acme/tool': 'one.example/acme/tool',
    'https://two.example/acme/tool': 'two.example/acme/tool',
    'https://git.example/-x/../~me/my%20lib': '_x/_/_me/my_20lib',
    '../项目 one/.git': '项目_one',
    'a/lib': expect.stringMatching(/^lib-\w{6}$/),
    'b/lib': expect.stringMatching(/^lib-\w{6}$/),
  };
  const { prs, repositories } = await load(Object.keys(named).map((repository, at) => change(at + 1, { repository })));
  const names = prs.toSorted((a, b) => a.target_commit.localeCompare(b.target_commit)).map((pr) => pr.repo);
  expect(names).toEqual(Object.values(named));
  expect(names.filter((name) => !REPO_NAME.test(name))).toEqual([]);
  expect(Object.keys(repositories)).toHaveLength(7);
  expect(JSON.stringify(repositories)).not.toContain('secret');
});

test('the hash follows the content, and not its order, its place or how it was saved', async () => {
  const changes = many(3).map((one) => ({ ...one, repository: '..' }));
  const saved = `\ufeff${json(changes.toReversed()).replaceAll('\n', '\r\n')}`;
  const home = folder({ 'app/bench/dataset.json': json(changes), 'clone/data/old-dataset.json': saved });
  const [first, second] = [
    await readDataset(join(home, 'app/bench')),
    await readDataset(join(home, 'clone/data/old-dataset.json')),
  ];
  expect(first.repositories).toEqual({ app: join(home, 'app') });
  expect(second.hash).toBe(first.hash);
  const loose = { ...reference, path: ' ./a.go ', end_line: null, category: null, severity: null, source: null };
  const exported = changes.map((one) => ({ ...one, language: null, split: null, references: [loose] }));
  expect((await load(exported)).hash).toBe(first.hash);
  expect((await load([{ ...changes[0], references: [] }, ...changes.slice(1)])).hash).not.toBe(first.hash);
});

test('one repository splits by change, and a change keeps its side as the dataset grows', async () => {
  const side = async (count: number, split) =>
    selectPrs((await load(many(count))).prs, { split, seed: 42 }).map((pr) => pr.pr_url);
  const [dev, held] = [await side(60, 'dev'), await side(60, 'test')];
  expect(new Set([...dev, ...held]).size).toBe(60);
  expect(Math.min(dev.length, held.length)).toBeGreaterThan(20);
  expect(dev).toEqual(expect.arrayContaining(await side(20, 'dev')));
});

test.for(['dev', 'test'])('changes that are joined by their fixes follow the one that is in %s', async (split) => {
  const fixedBy = (number: number) => ({ ...reference, source: commit(100 + number) });
  const chain = many(12).map((one, at) => ({ ...one, references: [fixedBy(at), fixedBy(at + 1)] }));
  const { prs } = await load(chain.with(7, { ...chain[7], split }));
  expect(new Set(prs.map((pr) => pr.split))).toEqual(new Set([split]));
});

test('a change is found by its id or by a tab of its pull request, and never as another change of that one', async () => {
  const [request, pull] = ['https://gitlab.example/a/b/c/-/merge_requests/4', 'https://github.com/a/b/pull/7'];
  const ids = [request, `${pull}/commits/${commit(2)}`, 'Fix-1'];
  const { prs } = await load(ids.map((id, at) => change(at + 1, { id })));
  const found = (id: string) => finderOf(prs)(id).map(prName);
  expect([`${request}/diffs?x=1`, pull, `${pull}/commits/${commit(5)}`, 'Fix-1', `${request}4`].map(found)).toEqual([
    ['team/app#4'],
    ['team/app@0000000000'],
    [],
    ['Fix-1'],
    [],
  ]);
});

test.for([
  ['changes.0.head: must be a full commit id', [change(1, { head: 'main' })]],
  ['unknown key "changes.0.references.0.corect"', [change(1, { references: [{ ...reference, corect: false }] })]],
  ['changes.0.references: ', [change(1, { references: undefined })]],
  ['not name a remote helper', [change(1, { repository: 'helper::address' })]],
  ['without a slash', [change(1, { references: [{ ...reference, path: '/home/app/a.go' }] })]],
  ['lists change-1 twice', [change(1), change(1)]],
  ['change-0 has one commit as both base and head', [change(0)]],
  ['at least one change', []],
  ['schema_version: must be 1', [change(1)], { schema_version: 2 }],
])('bad input is refused: %s', async ([message, changes, more]) => {
  await expect(load(changes, more)).rejects.toThrow(message);
});

test("a folder is known by its files, and other data never takes a known dataset's name", async () => {
  const entry = { githubPrUrl: 'https://github.com/a/b/pull/1', source_commit: commit(1), target_commit: commit(2) };
  const samples = JSON.stringify([{ ...entry, comments: [] }]);
  const home = folder({
    'payments/positive_samples.json': samples,
    'aacr/positive_samples.json': samples,
    'own/dataset.json': json(many(1), { name: 'sample' }),
    'own/golden/picture.json': '{}',
    'both/dataset.json': json(many(1)),
    'both/positive_samples.json': samples,
  });
  const nameOf = (path: string, named?) =>
    readDataset(join(home, path), named).then(
      ({ name }) => name,
      (error) => error.message,
    );
  expect(await nameOf('payments')).toBe('payments');
  expect(await nameOf('payments', 'aacr')).toBe('aacr');
  expect(await nameOf('aacr')).toBe('aacr-local');
  expect(await nameOf('own')).toBe('sample-local');
  expect(await nameOf('both/dataset.json')).toBe('team');
  expect(await nameOf('both/positive_samples.json')).toContain('Give the folder');
  expect(await nameOf('both')).toContain('holds both');
  expect(await nameOf('own', 'aacr')).toContain('leave out --dataset');
  expect(await nameOf('.')).toContain('holds no dataset');
  expect(await nameOf('gone')).toContain('no such file or folder');
});
