import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { needlesOf } from '../../change/search.ts';
import { MASK } from '../../change/secrets.ts';
import { repository } from '../support/repository.ts';
import { numbered, search, taskOf } from '../support/task.ts';
import { noise, TOKEN } from './made-up-secrets.ts';

describe('a search', () => {
  it('gives the same results whatever a secret is', async () => {
    const tokens = [TOKEN, `ghp_${noise(40, 'other')}`];
    const tasks = await Promise.all(tokens.map((token) => taskOf(repository({ a: `key = "${token}"\n` }).path)));
    const guess = TOKEN.slice(0, 8);
    for (const text of [guess, `key = "(?!${guess})`, '".{40}"', `${guess}|ASK`, `${guess}|"\\[`]) {
      const [first, second] = await Promise.all(tasks.map((task) => search(task, text, { regexp: true })));
      expect(first).toEqual(second);
    }
    expect((await search(tasks[0], guess)).matches).toEqual([]);
    for (const text of ['key', MASK]) {
      expect((await search(tasks[0], text)).matches).toEqual([{ path: 'a', line: 1, text: `key = "${MASK}"` }]);
    }
  });

  it('finds lines in a file that is not UTF-8, and after many that only look likely', async () => {
    const files = { a: numbered(25_000), b: Buffer.from('// \xd6\xd0\nline x // \xce\xc4\n', 'latin1') };
    const task = await taskOf(repository(files, {}).path);
    expect((await search(task, 'LINE X')).matches).toMatchObject([{ path: 'b', line: 2 }]);
    expect((await search(task, 'line \\D', { regexp: true })).matches).toMatchObject([{ path: 'b', line: 2 }]);
  });

  it('searches by text or pattern, in the files and up to the limit given', async () => {
    const task = await taskOf(repository({ 'a.go': 'f(x)\r\nF(y)\r\n', 'b/c.ts': '-f(z) Äpfel\n', blob: 'f(\0' }).path);
    const found = async (text, query = {}) =>
      (await search(task, text, query)).matches.map(({ path, line }) => `${path}:${line}`);
    expect(await found('f(')).toEqual(['a.go:1', 'a.go:2', 'b/c.ts:1']);
    expect(await found('F(', { caseSensitive: true })).toEqual(['a.go:2']);
    expect(await found('(?i)F\\(x', { caseSensitive: true, regexp: true })).toEqual(['a.go:1']);
    expect(await found('Äpfel', { caseSensitive: true })).toEqual(['b/c.ts:1']);
    expect(await found('f(', { patterns: ['*.{ts,js}'] })).toEqual(['b/c.ts:1']);
    expect(await found('f(', { patterns: ['*.rs'] })).toEqual([]);
    expect(await found('-f')).toEqual(['b/c.ts:1']);
    expect(await found('äpfel')).toEqual(['b/c.ts:1']);
    expect(await found('\\(\\w\\)$', { regexp: true })).toEqual(['a.go:1', 'a.go:2']);
    expect(await search(task, 'f(', { limit: 1 })).toEqual({
      matches: [{ path: 'a.go', line: 1, text: 'f(x)' }],
      truncated: true,
    });
    expect((await search(task, 'f(', { limit: 3 })).truncated).toBe(false);
  });

  it('ends a search whose pattern is invalid or explodes, and goes on working', async () => {
    const task = await taskOf(repository({ ['a'.repeat(200)]: `${'a'.repeat(80)}!\n` }).path);
    await expect(search(task, '(', { regexp: true })).rejects.toThrow('invalid');
    await expect(search(task, 'a\nb')).rejects.toThrow('one line');
    await expect(search(task, '^(a|aa)+$', { regexp: true })).rejects.toThrow(/too (costly|long)/);
    await expect(search(task, 'a', { patterns: [`${'*a'.repeat(20)}b`] })).rejects.toThrow('too long');
    const query = { text: 'a', patterns: [], caseSensitive: true, regexp: false, limit: 1 };
    await expect(task.snapshot.search(query, AbortSignal.abort(new Error('stopped')))).rejects.toThrow('stopped');
    expect((await search(task, 'a!')).matches).toHaveLength(1);
  });
});

describe('the plain texts that narrow a search', () => {
  it.each([
    ['func\\s+Handle\\(', ['Handle(']],
    ['(?i)\\b(open|close)d?\\b', ['open', 'close']],
    ['(optional)?name[a-z]+', ['name']],
    ['(?!returning)item|other', ['item', 'other']],
    ['name|\\w+', []],
    ['\\x41bc', []],
  ])('of %s are %j', (text, needles) => {
    expect(needlesOf({ text, regexp: true })).toEqual(needles);
  });

  it('are in every line that matches', () => {
    const piece = fc.constantFrom(
      ...'b c bc | ( ) (?: (?! (?<= ? * + {0,2} {2} . [bc] [^b] \\. \\w ^ $ { }'.split(' '),
    );
    const lines = fc.sample(fc.string({ unit: fc.constantFrom(...'bc.{}'), maxLength: 5 }), { seed: 3, numRuns: 150 });
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 8 }), (pieces) => {
        const text = pieces.join('');
        const needles = needlesOf({ text, regexp: true });
        let pattern: RegExp;
        try {
          pattern = new RegExp(text);
        } catch {
          return;
        }
        const missed = lines.filter((line) => pattern.test(line) && !needles.some((needle) => line.includes(needle)));
        if (needles.length > 0) expect(missed, text).toEqual([]);
      }),
      { seed: 3, numRuns: 5000 },
    );
  });
});
