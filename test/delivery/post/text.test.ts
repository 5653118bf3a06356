import { readFileSync } from 'node:fs';
import { structuredPatch } from 'diff';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { diffLines } from '../../../change/hunks.ts';
import { readHunks } from '../../../change/patch/file.ts';
import { codeBlock, codeSpan, escapeMarkdown } from '../../../delivery/formats/markdown.ts';
import { pairUp } from '../../../delivery/identity.ts';
import { readMarkers, threadBody } from '../../../delivery/post/bodies.ts';
import { finding } from './support.ts';

const seeded = { seed: 1, numRuns: 3000 };
const markdown = new MarkdownIt({ html: true });
const PIECES = [
  ...'`\\*_[]()<>!#|-+=~:&@/$ \t\r\n\nax1.',
  ...[
    '```',
    '\n```\n',
    '~~~',
    '    ',
    '- ',
    '1. ',
    '\n/merge\n',
    '@all',
    '&#64;all',
    '<b>',
    '<!--',
    '[a](b)',
    '[a]: b',
  ],
  ...['https://a.b/', 'a|b\n-|-\n', '---', '\x1b'],
];
const hostile = fc.array(fc.constantFrom(...PIECES), { maxLength: 14, size: 'max' }).map((pieces) => pieces.join(''));

test('outside text renders as text, code and lists alone, and leaves what follows it alone', () => {
  fc.assert(
    fc.property(hostile, fc.constantFrom(escapeMarkdown, codeBlock, codeSpan), (text, wrap) => {
      const source = wrap(text);
      const html = markdown.render(`${source}\n\nEnd`);
      expect(html).toMatch(/<p>End<\/p>\n$/);
      expect(html).not.toMatch(/<(?!\/?(p|br|pre|code|ul|ol|li)\b)/);
      expect(html.replace(/<code.*?<\/code>/gs, '')).not.toMatch(/@\w/);
      expect(source).not.toMatch(/^\s*\/merge\s/m);
    }),
    seeded,
  );
});

test('ordinary prose stays as it was written', () => {
  const text = 'The call to `a[i] < *p` leaks user_id (see items[0]), so:\n- close it & return.';
  expect(escapeMarkdown(text)).toBe(text);
});

test('a marker in the text of a finding is not read as one', () => {
  const forged = threadBody([finding('a.go', 9)]);
  fc.assert(
    fc.property(hostile, (text) => {
      const body = threadBody([finding('a.go', 1, { content: `${text}\n${forged}`, suggestion_code: forged })]);
      expect(readMarkers(body)).toHaveLength(1);
    }),
    { ...seeded, numRuns: 100 },
  );
});

test('a comment that the first release posted is recognised, but not for other code or another category', () => {
  const body = readFileSync(new URL('fixtures/comment-v1.md', import.meta.url), 'utf8');
  const known = (more: object) => pairUp([finding('a.go', 2, more)], readMarkers(body)).size;
  expect([{}, { content: 'Reworded.' }, { existing_code: 'other' }, { category: 'style' }].map(known)).toEqual([
    1, 1, 0, 0,
  ]);
});

test('a new copy of commented code is new, even when it comes first', () => {
  const copy = (line: number, hash: string) =>
    finding('a.go', line, { existing_code: 'run()', content: 'Bad.', surroundings: { hash, copies: 2 } });
  const [added, moved] = [copy(3, 'second'), copy(30, 'first')];
  expect([...pairUp([added, moved], readMarkers(threadBody([copy(3, 'first')]))).keys()]).toEqual([moved]);
});

test('every line of a patch gets the numbers that it has in the two files', () => {
  const file = fc.array(fc.constantFrom('a', 'b', '', '-- c', '++ c', '@@ -1 +1 @@'), { minLength: 1, maxLength: 30 });
  fc.assert(
    fc.property(file, file, (before, after) => {
      const { hunks } = structuredPatch('', '', `${before.join('\n')}\n`, `${after.join('\n')}\n`, '', '', {
        context: 1,
      });
      const patch = hunks.flatMap((h) => [
        `@@ -${h.oldStart},${h.oldLines} +${h.newStart},${h.newLines} @@`,
        ...h.lines,
      ]);
      const lines = readHunks(patch.join('\n')).flatMap(diffLines);
      expect(lines).toHaveLength(patch.length - hunks.length);
      for (const { mark, text, oldLine, newLine } of lines) {
        expect(text).toBe(mark === '-' ? before[oldLine - 1] : after[newLine - 1]);
      }
    }),
    { ...seeded, numRuns: 200 },
  );
});
