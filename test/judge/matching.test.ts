import fc from 'fast-check';
import { expect, test } from 'vitest';
import { analyse } from '../../judge/analysis/analyse.ts';
import { distanceOf } from '../../judge/cases.ts';
import { at, findings, range, scored } from './support.ts';

const reference = { path: 'a.go', side: 'right', start_line: 10, end_line: 12 } as const;

test.each([
  ['overlapping', { start_line: 12, end_line: 20 }, 0],
  ['enclosing', { start_line: 1, end_line: 99 }, 0],
  ['on the next line', { start_line: 13, end_line: 13 }, 1],
  ['two lines before', { start_line: 5, end_line: 8 }, 2],
  ['on the other side', { side: 'left' as const }, Infinity],
  ['in another file', { path: 'A.go' }, Infinity],
  ['unplaced', { start_line: 0, end_line: 0 }, Infinity],
])('the distance of a comment that is %s', (_, place, distance) => {
  expect(distanceOf({ ...reference, ...place }, reference, 'one-to-one')).toBe(distance);
});

const item = fc.record({
  line: fc.integer({ min: 0, max: 6 }),
  topics: fc.subarray(['a', 'b', 'c', 'd'], { minLength: 1 }),
});
const items = fc.array(item, { maxLength: 7, size: 'max' });
type Items = { line: number; topics: string[] }[];

const rowsOf = (list: Items, prefix: string, offset: number) =>
  list.map(({ line, topics }, index) => at(line + offset, [...topics, `${prefix}${index}`].join(' ')));

function bruteForce([comment, ...rest]: Items, references: Items, k: number): number {
  if (!comment) return 0;
  const fits = ({ line, topics }: Items[number]) =>
    comment.line > 0 &&
    Math.abs(line + 1 - comment.line) <= k &&
    topics.some((topic) => comment.topics.includes(topic));
  const taking = references.filter(fits).map((taken) => {
    const left = references.filter((other) => other !== taken);
    return 1 + bruteForce(rest, left, k);
  });
  return Math.max(bruteForce(rest, references, k), ...taking);
}

test('the matching is one-to-one and as large as brute force finds', async () => {
  const property = fc.asyncProperty(items, items, fc.nat(3), async (comments, references, k) => {
    const sketch = { references: rowsOf(references, 'r', 1), jobs: [{ comments: rowsOf(comments, 'c', 0) }] };
    const { matches, verdicts } = await scored([sketch], { k });
    expect(matches).toHaveLength(bruteForce(comments, references, k));
    expect(new Set(matches.map((match) => match.comment_id)).size).toBe(matches.length);
    expect(new Set(matches.map((match) => match.ref_id)).size).toBe(matches.length);
    for (const match of matches) expect(verdicts).toContainEqual({ ...match, same_issue: true, reason: 'why' });
  });
  await fc.assert(property, { seed: 1, numRuns: 400 });
});

test('order changes neither the count nor which pairs are chosen', async () => {
  const shuffled = <T>(list: T[]) => fc.shuffledSubarray(list, { minLength: list.length });
  const orders = fc.tuple(items, items).chain(([a, b]) => {
    const [comments, references] = [rowsOf(a, 'c', 0), rowsOf(b, 'r', 1)];
    const order = fc.record({ comments: shuffled(comments), references: shuffled(references) });
    return fc.tuple(order, order);
  });
  const property = fc.asyncProperty(orders, async (both) => {
    const chosen = both.map(async ({ comments, references }) => {
      const run = await scored([{ references, jobs: [{ comments }] }], { k: 2 });
      const textOf = (id: string) => run.comments.find((comment) => comment.comment_id === id)?.content;
      return run.matches.map((match) => `${textOf(match.comment_id)} = ${match.ref_id}`).sort();
    });
    expect(await chosen[0]).toEqual(await chosen[1]);
  });
  await fc.assert(property, { seed: 2, numRuns: 200 });
});

test('a flood of duplicates matches each reference once', async () => {
  const comments = range(2000).map(() => at(1, 't0 t1 t2', { end_line: 99 }));
  expect((await scored([{ references: findings(5), jobs: [{ comments }] }])).matches).toHaveLength(3);
});

test('file coverage ignores lines, lets a comment cover several, and credits only what is new', async () => {
  const references = [...findings(3), at(1, 't3', { path: 'b.go' })];
  const comments = [at(0, 't0 t1'), at(500, 't1'), at(1, 't3'), at(1, 'x'), at(7, 't1 t2', { side: 'left' })];
  const { reviewers, sensitivity, caveats } = analyse(
    await scored([{ references, jobs: [{ comments }] }], { protocol: 'file-coverage' }),
  );
  expect(reviewers[0].micro).toMatchObject({ matched: 3, credited: 2, precision: 2 / 5, recall: 3 / 4 });
  expect(reviewers[0].micro.f1).toBeCloseTo((2 * 0.4 * 0.75) / (0.4 + 0.75), 12);
  expect(sensitivity).toEqual([]);
  expect(caveats.join()).toContain('Never set its figures beside one-to-one');
});
