import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { parseData } from '../../common/data-file.ts';

const read = (text: string) => parseData(z.any(), Buffer.from(text), 'file');
const lines = (length: number, line: (index: number) => string) =>
  Array.from({ length }, (_, at) => line(at)).join('\n');

test.each([
  ['a: {b: 1, c: 2, "b": 3}', 'line 1, column 17: not valid JSON or YAML (duplicate key)'],
  ['- &k a: 1\n  *k : 2', 'line 2, column 3: not valid JSON or YAML (duplicate key)'],
  ['a: 1\n---\nb: 2', 'line 2, column 1: not valid JSON or YAML (multiple docs)'],
  ['a: 1\n]', 'line 2, column 1'],
  ['a: !other b', 'tag resolve failed'],
  ['%YAML 1.1\n---\n!!omap\n- a: 1', 'tag resolve failed'],
  ['a: *later\nb: &later 1', 'alias is unknown'],
  ['a: &a [*a]', 'alias is unknown or used too often'],
  [`a0: &a0 [x]\n${lines(30, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`)}`, 'used too often'],
  ['a: {<<: 1}', '<< must merge a mapping'],
  [`[${','.repeat(490_000)}]`, 'line 1, column 3: not valid JSON or YAML (unexpected token)'],
])('a faulty file is refused by its cause (%#)', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test('aliases and merges give what they give in the library, however often a small one is used', () => {
  const text = 'a: &x {p: 1, q: [&y 2]}\nb: &x {<<: {t: 5}, p: *y}\nc: {<<: [*x, {r: 3}], <<: {s: 4}}';
  expect(read(text)).toEqual(parse(text, { merge: true }));
  expect(read(`- &a [1]\n${lines(500, () => '- *a')}`)).toEqual(Array(501).fill([1]));
  const repeated = fc.jsonValue({ maxDepth: 3 }).map((value) => ({ one: value, more: [value, { value }] }));
  fc.assert(
    fc.property(repeated, (value) => void expect(read(stringify(value))).toEqual(parse(stringify(value)))),
    { seed: 1, numRuns: 100 },
  );
});
