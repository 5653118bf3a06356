import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { dotPlot } from '../../reports/charts.ts';
import { oneLine, table, text } from '../../reports/document.ts';
import { renderBlock } from '../../reports/html/page.ts';
import { renderMarkdown } from '../../reports/markdown.ts';
import { renderSvg } from '../../reports/svg.ts';
import { MARKUP } from './support.ts';

const PIECES = [...'\\`*_[]()<>|~&$@#+-=!.: \n\t1aé', '&amp;', 'https://a.example', 'www.a.example', '<b>', '\x1b'];
const outside = fc.string({ unit: fc.constantFrom(...PIECES), minLength: 1 }).filter((value) => value.trim() !== '');

test('any text renders as itself in every place of a Markdown report', () => {
  const markdown = new MarkdownIt({ html: true, linkify: true });
  fc.assert(
    fc.property(outside, (value) => {
      const blocks = [text(value), table([value], { [value]: (row) => row })];
      const report = {
        title: value,
        gaps: [],
        summary: value,
        lead: [text(value)],
        caveats: [value],
        sections: [{ title: value, blocks }],
      };
      const inlines = markdown.parse(renderMarkdown(report), {}).filter((token) => token.type === 'inline');
      const read = inlines.map(({ children }) => children.map(({ type, content }) => [type, content]));
      expect(read).toEqual(Array(8).fill([['text', oneLine(value)]]));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('markup stays text in HTML and in a chart, which holds no control character', async () => {
  const frame = { name: 'x', title: MARKUP, reviewers: ['a', 'constructor'] };
  const chart = dotPlot(frame, 'F1', [
    { reviewer: 'constructor', group: `\x1b<b>${MARKUP}`, value: 0.5, detail: MARKUP },
  ]);
  const svg = await renderSvg(chart.spec);
  expect(svg).toContain('&lt;b&gt;');
  for (const output of [svg, ...[chart, text(MARKUP), table([MARKUP], { [MARKUP]: String })].map(renderBlock)]) {
    expect(output).not.toMatch(/<(img|b|\/script)\b/);
    expect(output).not.toContain('\x1b');
  }
});

test('a table leaves out a column that nobody knows, and never shows an unknown as zero', () => {
  const { columns, rows } = table([1, 2], {}, { Cost: () => undefined, Tokens: (row) => (row > 1 ? '5' : undefined) });
  expect(columns.map((column) => column.title)).toEqual(['Tokens']);
  expect(rows).toEqual([['–'], ['5']]);
});
