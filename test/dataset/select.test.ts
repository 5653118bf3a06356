import { expect, test } from 'vitest';
import { selectPrs, splitOf } from '../../dataset/select.ts';

const prs = Array.from({ length: 60 }, (_, index) => {
  const [repo, number] = [`acme/r${Math.floor(index / 3)}`, (index % 3) + 1];
  return {
    repo,
    number,
    pr_url: `https://github.com/${repo}/pull/${number}`,
    language: 'C',
    source_commit: '',
    target_commit: '',
  };
});
const select = (selection) => selectPrs(prs, { seed: 42, ...selection });
const repos = (selection) => [...new Set(select(selection).map((pr) => pr.repo))];

test('a draw follows its seed, and a larger one holds the smaller', () => {
  expect(repos({ repo_count: 4 })).toHaveLength(4);
  expect(repos({ repo_count: 8 })).toEqual(expect.arrayContaining(repos({ repo_count: 4 })));
  expect(repos({ repo_count: 4, seed: 7 })).not.toEqual(repos({ repo_count: 4 }));
  expect(select({ repo_count: 99 })).toEqual(prs);
});

test('the limit spreads over the repositories', () => {
  expect(
    select({ repo_count: 4, limit: 5 })
      .map((pr) => pr.number)
      .sort(),
  ).toEqual([1, 1, 1, 1, 2]);
});

test('named pull requests and repositories add up, and an unknown name is refused', () => {
  expect(select({ repo: ['ACME/r1'], pr: [`${prs[0].pr_url}/files`, prs[3].pr_url] })).toEqual([
    prs[0],
    ...prs.slice(3, 6),
  ]);
  expect(() => select({ repo: ['acme/nope'] })).toThrow('--repo acme/nope is not in the dataset');
});

test('the split is a partition by repository that no seed moves', () => {
  const [dev, held] = [repos({ split: 'dev' }), repos({ split: 'test', seed: 1 })];
  expect([...dev, ...held].sort()).toEqual(repos({}).sort());
  expect(() => select({ split: 'test', repo: [dev[0]] })).toThrow('not in the test split');
  expect(['gofr-dev/gofr', 'sample/shortlink', 'nodejs/node'].map(splitOf)).toMatchInlineSnapshot(`
    [
      "dev",
      "test",
      "test",
    ]
  `);
});
