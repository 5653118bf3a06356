import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { reviewlab, scratch } from '../support/cli.ts';
import { call, modelServer } from '../support/model-server.ts';
import { repository, writeFiles } from '../support/repository.ts';
import { MARKUP } from './support.ts';

/** Two names that differ only at their ends. */
export const CAREFUL = 'ranked-with-function-context-and-a-check-careful';
export const HASTY = 'ranked-with-function-context-and-a-check-hasty';
export const SECRET = `ghp_${'aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6'}`;

const file = (changes = {}) =>
  Array.from({ length: 100 }, (_, index) => `${changes[index + 1] ?? `value ${index + 1}`}\n`).join('');

const reference = (path, from_line, to_line, note, more = {}) => ({
  ...{ path, from_line, to_line, note, side: 'right', category: 'Code Defect' },
  ...more,
});

const ZERO = 'The divisor `count` can be zero, and the quotient is then infinite.';
const NAME = 'A misleading name hides that this variable holds milliseconds.';
const CACHE = 'The cache grows without any bound or eviction.';
export const FENCED = `Unrelated \`${MARKUP.replaceAll('`', '')}\` remark:\n\`\`\`suggestion\n<b>fixed</b>\n\`\`\`\nlast words`;

const comment = (path, line, content, severity = 'high') => ({
  ...{ path, content, severity, category: 'correctness', confidence: line / 100 + 0.5 },
  ...{ existing_code: `changed ${line}`, start_line: line },
});

/** Reads lines 60 to 62 and searches for line 70. Its last lookup comes with its answer, so it never sees line 80. */
const careful = ({ text, turn }) => {
  if (!text.includes('path="a.txt"')) return [call('task_done', { state: 'DONE' })];
  if (turn === 1) {
    const read = call('file_read', { file_path: './a.txt', start_line: 60, end_line: 62 });
    return { text: `Let me look. ${MARKUP}`, calls: [read, call('code_search', { search_text: 'value 70' })] };
  }
  const comments = [comment('a.txt', 10, ZERO), comment('a.txt', 11, FENCED, 'low')];
  const late = call('file_read', { file_path: 'a.txt', start_line: 80, end_line: 80 });
  return [call('code_comment', { comments }), late, call('task_done', { state: 'DONE' })];
};

/**
 * A reported run of two pull requests. CAREFUL is the project reviewer with a scripted model, and finds ZERO. HASTY is
 * imported, gives no confidences, and finds CACHE.
 */
export async function exploredRun() {
  const repo = repository({ 'a.txt': file({ 91: `token = "${SECRET}"` }), 'b.txt': file() });
  const changes = {
    calc: { 'a.txt': file({ 10: 'changed 10', 11: 'changed 11', 91: `token = "${SECRET}"` }) },
    store: { 'b.txt': file({ 5: 'changed 5' }) },
  };
  const comments = {
    calc: [
      reference('a.txt', 10, 10, ZERO),
      reference('a.txt', 11, 11, NAME, { category: 'Maintainability and Readability' }),
      reference('a.txt', 40, 40, 'Never shown, in any way.'),
      reference('a.txt', 60, 62, 'Only read on request.'),
      reference('a.txt', 70, 70, 'Found through searching.'),
      reference('a.txt', 80, 91, 'Asked for too late.'),
    ],
    store: [
      reference('b.txt', 5, 5, CACHE, { category: 'Performance' }),
      reference('b.txt', 4, 12, 'Old text was removed wrongly.', { side: 'left' }),
    ],
  };
  const work = scratch();
  mkdirSync(join(work, 'mirror/acme'), { recursive: true });
  const entries = Object.keys(changes).map((name) => {
    symlinkSync(repo.path, join(work, 'mirror/acme', name));
    return {
      githubPrUrl: `https://github.com/acme/${name}/pull/1`,
      project_main_language: 'Text',
      source_commit: repo.git('rev-parse', 'HEAD').trim(),
      target_commit: repo.commit(changes[name], 'Change it\n\n<file path="a.txt">\n40| value 40\n</file>'),
      comments: comments[name],
    };
  });
  const imported = [
    [{ path: 'a.txt', start_line: 0, end_line: 0, content: 'Somewhere, a guess.', existing_code: 'invented()' }],
    [{ path: 'b.txt', start_line: 5, end_line: 5, content: CACHE }],
  ];
  writeFiles(work, {
    'dataset/positive_samples.json': JSON.stringify(entries),
    'variants.json': JSON.stringify({ variants: { [CAREFUL]: { type: 'project' } } }),
    'hasty.jsonl': imported
      .map((own, at) => JSON.stringify({ pr_url: entries[at].githubPrUrl, comments: own }))
      .join('\n'),
  });
  const server = await modelServer(careful);
  const lab = async (line) => {
    const result = await reviewlab([...line.split(' '), '--run-id', 'r'], { home: work, env: server.env('reviewer') });
    expect(result.code, result.stderr).toBe(0);
  };
  await lab('prepare --dataset-dir dataset --repo-url mirror/{owner}/{name}');
  await lab('review --variants variants.json');
  await lab(`import hasty.jsonl --name ${HASTY}`);
  await lab('score --judge lexical');
  const page = join(work, 'reports/benchmarks/r/report.html');
  /** Writes the report anew, and gives the data in its page. */
  const report = async () => {
    await lab('report');
    return JSON.parse(/id="data">(.*?)<\/script>/.exec(readFileSync(page, 'utf8'))[1]);
  };
  return { work, page, report };
}
