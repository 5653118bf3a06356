import { expect, test } from 'vitest';
import { splitOf } from '../../../dataset/select.ts';
import { refuseEdit } from '../../../pipeline/optimize/guards.ts';
import { ticketsOf } from '../../../pipeline/optimize/search.ts';
import { batchOf, splitPrs } from '../../../pipeline/optimize/split.ts';

const names = Array.from({ length: 60 }, (_, n) => `team/app${n}`);
const prsOf = (side, repos, each) =>
  names
    .filter((repo) => splitOf(repo) === side)
    .slice(0, repos)
    .flatMap((repo) => Array.from({ length: each }, (_, n) => ({ repo, pr_url: `${repo}#${n}` })));
const reposIn = (urls) => new Set(urls.map((url) => url.split('#')[0]));
const all = [...prsOf('dev', 9, 3), ...prsOf('test', 4, 3)];

test('the test split is held out where a selection has both sides, and is never learnt from', () => {
  const { held_out, held_out_by } = splitPrs(all, all, { seed: 1 });
  expect([held_out_by, held_out]).toEqual([
    'test split',
    prsOf('test', 4, 3)
      .map(({ pr_url }) => pr_url)
      .sort(),
  ]);
  expect(() => splitPrs(prsOf('test', 4, 3), all, { seed: 1 })).toThrow('must not see');
});

test('otherwise a seeded share is, by repository where there are enough', () => {
  const dev = prsOf('dev', 9, 3);
  const shares = [1, 2, 3, 4, 5].map((seed) => {
    const split = splitPrs(dev, all, { seed });
    const { training, validation, held_out } = split;
    expect(splitPrs(dev.toReversed(), all, { seed })).toEqual(split);
    expect([...training, ...validation, ...held_out].sort()).toEqual(dev.map(({ pr_url }) => pr_url).sort());
    expect([held_out.length, reposIn(held_out).size, reposIn([...training, ...validation]).size]).toEqual([9, 3, 6]);
    return held_out.join();
  });
  expect(new Set(shares).size).toBeGreaterThan(1);
  expect(splitPrs(prsOf('test', 1, 30), all, { seed: 1 })).toMatchObject({
    held_out_by: 'pull request',
    held_out: { length: 10 },
  });
  expect(() => splitPrs(prsOf('dev', 1, 2), all, { seed: 1 })).toThrow('Too few pull requests');
});

test('every pull request is in a batch before any is in a second', () => {
  const batches = [1, 2, 3].map((round) => batchOf([...'abcdefg'], 3, round, 42));
  expect(batches.map((batch) => batch.length)).toEqual([3, 3, 3]);
  expect(new Set(batches.flat().slice(0, 7)).size).toBe(7);
});

test('a parent is drawn from those that are best somewhere, unless another is best there too and more', () => {
  const scores = { original: [0.5, 0.2, 0.1], broad: [0.5, 0.6, 0.1], narrow: [0, 0, 0.3], middling: [0.4, 0.5, 0.2] };
  expect(ticketsOf(new Map(Object.entries(scores)))).toEqual(['broad', 'broad', 'narrow']);
});

const parent = { system: 'Review it. {{aim}} Call task_done at the end.' };
const references = [
  'In JavaScript, e.g. here, it is not in the list, so `page_size` is null and rows.Close() or task_done is skipped.',
  '这里的连接在发生错误的时候没有被正确关闭',
].map((content) => ({ path: 'store/query.go', content }));
const refusal = (edits) => refuseEdit(edits, { parent, original: parent, references });

test.each([
  ['Watch PAGE_SIZE.', 'identifier "page_size"'],
  ['Expect rows.Close after a query.', 'identifier "rows.Close"'],
  ['Read a/b/query.go twice.', 'path "query.go"'],
  ['注意连接在发生错误的时候没有被正确关闭的情况', 'the phrase'],
  ['{{secret}}', 'adds {{secret}}'],
  ['{{aim}}', 'repeats one'],
  ['{{language', 'leaves one open'],
  ['Look. '.repeat(1100), 'characters longer'],
])('edit %# is refused', (added, reason) => {
  expect(refusal({ system: `${parent.system} ${added}` })).toContain(reason);
});

test('plain words that a reference also has are no copy, and a name must be that of a prompt', () => {
  const plain = 'In JavaScript too, check null values and close rows, e.g. when it is not in the store.';
  expect(refusal({ system: `${parent.system} ${plain}` })).toBeUndefined();
  expect(refusal({ '../system': 'Hello.' })).toContain('no prompt');
  expect(refusal({ system: '' })).toContain('empty');
});
