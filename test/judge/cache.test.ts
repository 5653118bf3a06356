import { appendFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { keyOf, openVerdictCache } from '../../judge/cache.ts';
import { scratch } from '../support/cli.ts';

const judge = { type: 'model', model: 'fixture', temperature: 0, prompt: 'hash' } as const;
const keys = ['The lock is never released.', 'Rename this.'].map((comment) =>
  keyOf({ comment, references: ['Missing unlock.'] }),
);

function fromFixture() {
  const folder = scratch();
  cpSync(new URL('fixtures/verdicts-v1', import.meta.url), folder, { recursive: true });
  return { folder, cache: openVerdictCache(folder, judge), file: join(folder, readdirSync(folder)[0]) };
}

test('version 1 opens, for its own judge alone', async () => {
  const { folder, cache } = fromFixture();
  expect([...(await cache.find(new Set(keys))).values()]).toMatchObject([
    { same: [true], reason: 'Both are about the lock.' },
    { same: [false], refused: ['temperature'] },
  ]);
  expect((await openVerdictCache(folder, { ...judge, prompt: 'edited' }).find(new Set(keys))).size).toBe(0);
});

test('a newer version is refused untouched', async () => {
  const { cache, file } = fromFixture();
  appendFileSync(file, '\n{"version":2}');
  const before = readFileSync(file);
  await expect(cache.find(new Set(keys))).rejects.toThrow(/newer/);
  expect(readFileSync(file)).toEqual(before);
});

test('a file cut anywhere, with any junk after it, loses no whole verdict and invents none', async () => {
  const { cache, file } = fromFixture();
  const whole = readFileSync(file, 'utf8');
  const property = fc.asyncProperty(
    fc.nat(whole.length),
    fc.oneof(fc.string(), fc.json()),
    fc.string({ unit: 'binary' }),
    async (cut, junk, reason) => {
      writeFileSync(file, `${whole.slice(0, cut)}\n${junk}`);
      cache.keep('undecided', { same: null, reason });
      cache.keep('later', { same: [false], reason });
      const found = await cache.find(new Set([...keys, 'later', 'undecided']));
      expect([...found.keys()]).toEqual([...keys.slice(0, whole.slice(0, cut).split('}').length - 1), 'later']);
      expect(found.get('later')?.reason).toBe(reason);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 200, examples: [[0, '', 'a\u2028b\u2029c\u0085']] });
});

test('a folder that cannot hold verdicts is named before any is paid for', async () => {
  const { file } = fromFixture();
  await expect(openVerdictCache(file, judge).find(new Set())).rejects.toThrow(`Cannot save verdicts in ${file}`);
});
