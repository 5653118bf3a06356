import { createRequire } from 'node:module';
import { Ajv } from 'ajv';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { formatDiff } from '../../../reviewers/daily/formats/diff.ts';
import { formatGithub } from '../../../reviewers/daily/formats/github.ts';
import { formatMarkdown } from '../../../reviewers/daily/formats/markdown.ts';
import { formatRdjson } from '../../../reviewers/daily/formats/rdjson.ts';
import { formatSarif } from '../../../reviewers/daily/formats/sarif.ts';
import { painter } from '../../../reviewers/daily/formats/terminal.ts';
import { formatText } from '../../../reviewers/daily/formats/text.ts';
import { notStarted, type PrintedResult, readResult } from '../../../reviewers/daily/printed.ts';

// The schema is written in draft 4, which differs from Ajv's draft 7 here only in these two keys.
const {
  $schema: _,
  id: __,
  ...sarifSchema
} = createRequire(import.meta.url)('@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json');
const isSarif = new Ajv({ strict: false, validateFormats: false, unicodeRegExp: false }).compile(sarifSchema);

const result = await readResult(new URL('fixtures/result-v1.json', import.meta.url).pathname);
const [placed, removed, unplaced] = result.comments;
const hunks = [{ oldStart: 1, newStart: 1, lines: [' open()', '-check()', '+write(name)', ' close()'] }];
const files = [{ path: placed.path, oldPath: placed.path, change: 'modified' as const, hunks, rules: [] }];

const FORMATS = Object.entries<(result: PrintedResult) => string>({
  text: (shown) => formatText(shown, painter()),
  diff: (shown) => formatDiff(shown, painter(), files),
  markdown: formatMarkdown,
  sarif: formatSarif,
  rdjson: formatRdjson,
  github: formatGithub,
});

const partial: PrintedResult = {
  ...result,
  status: 'partial',
  comments: [],
  files: [{ path: 'big.py', status: 'failed', reason: 'timed out' }],
};

afterEach(() => vi.unstubAllEnvs());

describe.each(FORMATS)('%s', (_name, format) => {
  test('shows every finding', () => {
    for (const { content } of result.comments) expect(format(result)).toContain(content);
  });

  test('does not let an incomplete review look clean', () => {
    expect(format(partial)).toContain('The review is incomplete');
    expect(format(partial)).toContain('big.py: timed out');
    expect(format(notStarted('failed', 'no model'))).toContain('The review failed: no model');
    expect(format(result)).not.toContain('The review');
  });

  test('passes on no control character and no workflow command', () => {
    const text = 'x\x1b[2J\x1b]0;title\x07\x9b\r\u202e\n::add-mask::x\n  ::stop-commands::x';
    const comment = { ...placed, path: text, content: text, existing_code: text, suggestion_code: text, rule: text };
    const output = format({
      ...partial,
      comments: [{ ...comment, note: text }],
      files: [{ path: text, status: 'failed', reason: text }],
      summary: `${text}\n\n${text}`,
      warnings: [text],
    });
    expect(output).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    if (format !== formatMarkdown) expect(output).not.toMatch(/^\s*::(add-mask|stop-commands)/m);
  });
});

test('SARIF meets the 2.1.0 schema, and names lines only in the new file', () => {
  for (const shown of [result, partial, { ...result, comments: [] }, notStarted('failed', 'no model')]) {
    isSarif(JSON.parse(formatSarif(shown)));
    expect(isSarif.errors).toBeNull();
  }
  const [run] = JSON.parse(formatSarif(result)).runs;
  expect(run.results.map(({ locations }) => locations[0].physicalLocation)).toEqual([
    { artifactLocation: { uri: 'src/save%20%23.py' }, region: { startLine: 2, endLine: 2 } },
    { artifactLocation: { uri: 'src/save%20%23.py' } },
    { artifactLocation: { uri: 'src/save%20%23.py' } },
  ]);
  expect(JSON.parse(formatSarif(notStarted('failed', 'no model'))).runs[0]).not.toHaveProperty('results');
});

test('the diff pins a finding under its line on either side, and lists the unplaced after it', () => {
  const lines = formatDiff(result, painter(), files).split('\n');
  const at = (text: string) => lines.findIndex((line) => line.includes(text));
  expect(at(removed.id)).toBe(at('-check()') + 1);
  expect(at(placed.id)).toBe(at('+write(name)') + 1);
  expect(at(unplaced.id)).toBeGreaterThan(at(' close()'));
});

test('annotations and diagnostics carry place, level and only fixes that apply', () => {
  expect(formatGithub({ ...result, comments: [{ ...placed, path: 'a,b:c', content: '5%\nmore' }] })).toMatch(
    /^::error file=a%2Cb%3Ac,line=2,endLine=2,title=.*::5%25%0Amore\n/,
  );
  const { diagnostics } = JSON.parse(formatRdjson(result));
  expect(diagnostics[0]).toMatchObject({ severity: 'ERROR', suggestions: [{ text: placed.suggestion_code }] });
  expect(diagnostics[1].suggestions).toBeUndefined();
});

test.each([
  [true, {}, true],
  [false, {}, false],
  [true, { NO_COLOR: '1' }, false],
  [true, { TERM: 'dumb' }, false],
  [false, { FORCE_COLOR: '1' }, true],
])('colour on a terminal: %s, with %j', (isTTY, variables, coloured) => {
  for (const [name, value] of Object.entries({ NO_COLOR: '', FORCE_COLOR: '', TERM: 'xterm', ...variables })) {
    vi.stubEnv(name, value);
  }
  expect(formatDiff(result, painter({ isTTY }), files).includes('\x1b[32m+write')).toBe(coloured);
});
