import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../../common/errors.ts';
import { parsePrUrl, prKey } from '../../dataset/dataset.ts';
import { readDataset } from '../../dataset/formats.ts';
import { scratch } from '../support/cli.ts';
import { writeFiles } from '../support/repository.ts';

const comment = {
  note: 'Leaks the handle.',
  path: 'a.c',
  side: 'right',
  from_line: 3,
  to_line: 4,
  is_ai_comment: true,
};
const entry = (number: number, changes = {}) => ({
  githubPrUrl: `https://github.com/acme/tool/pull/${number}`,
  project_main_language: 'C',
  source_commit: 'a'.repeat(40),
  target_commit: 'b'.repeat(40),
  comments: [comment],
  ...changes,
});

function load(positives: unknown, negatives?: unknown) {
  const folder = scratch();
  writeFiles(folder, {
    'positive_samples.json': typeof positives === 'string' ? positives : JSON.stringify(positives),
    ...(negatives !== undefined && { 'negative_samples.json': JSON.stringify(negatives) }),
  });
  return readDataset(folder, 'aacr');
}

test('keeps negatives, mends a reversed range, and takes a pull request that has only negatives', async () => {
  const { prs, references } = await load(
    [entry(1, { comments: [{ ...comment, from_line: 9, to_line: 2 }] })],
    [entry(2)],
  );
  expect(prs.map((pr) => [pr.repo, pr.number])).toEqual([
    ['acme/tool', 1],
    ['acme/tool', 2],
  ]);
  expect(references.find((ref) => ref.positive)).toMatchObject({ start_line: 2, end_line: 9, origin: 'model' });
  expect(references.find((ref) => !ref.positive)?.pr_url).toMatch(/\/2$/);
});

test('order, added fields and a byte order mark change neither ids nor the hash, and twins keep their own ids', async () => {
  const other = { ...comment, note: 'Reads past the end.' };
  const first = await load([entry(1, { comments: [comment, comment, other] }), entry(2)]);
  const second = await load(
    `\ufeff${JSON.stringify([entry(2, { merged_at: 'today' }), entry(1, { comments: [other, comment, comment] })])}`,
  );
  expect(second).toEqual(first);
  expect(new Set(first.references.map((ref) => ref.ref_id)).size).toBe(4);
  expect((await load([entry(1, { comments: [comment, other] }), entry(2)])).hash).not.toBe(first.hash);
});

test.each([
  [
    'a commit that is a git option',
    [entry(1, { target_commit: '--upload-pack=x' })],
    /0.target_commit: must be a full/,
  ],
  ['a name that leaves its folder', [entry(1, { githubPrUrl: 'https://github.com/acme/../pull/1' })], /githubPrUrl/],
  ['an owner that is an option', [entry(1, { githubPrUrl: 'https://github.com/-o/x/pull/1' })], /githubPrUrl/],
  ['a comment without lines', [entry(1, { comments: [{ ...comment, from_line: null }] })], /0.comments.0.from_line/],
  ['a repeated pull request', [entry(1), entry(1)], /pull\/1 twice/],
  ['no pull request', [], /holds no pull request/],
  ['a cut file', '[\n{"a": 1\n', /not valid JSON/],
  ['a comma after the last item', '[\n{"a": true},\n{"b": [1,\n]}\n]\n', /not valid JSON at line 4$/],
  ['endless nesting', `${'['.repeat(5000)}${']'.repeat(5000)}`, /nests deeper/],
])('refuses %s', async (_, positives, message) => {
  const error = await load(positives).catch((error) => error);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(message);
});

test('refuses two files that disagree about a commit', async () => {
  await expect(load([entry(1)], [entry(1, { target_commit: 'c'.repeat(40) })])).rejects.toThrow(/different commits/);
});

test('an address is read however it was copied, and never yields an unsafe name', () => {
  expect(prKey(' https://GitHub.com/Acme/Tool/pull/7/files#r1 ')).toBe('https://github.com/acme/tool/pull/7');
  const part = fc.string({ unit: fc.constantFrom(...'a.-_/\\ '), maxLength: 4 });
  fc.assert(
    fc.property(part, part, (owner, name) => {
      const repo = parsePrUrl(`https://github.com/${owner}/${name}/pull/1`)?.repo;
      return repo === undefined || (repo === `${owner}/${name}` && !/^[-.]|\/\.+$|[\\ ]|\/.*\//.test(repo));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
