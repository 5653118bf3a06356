import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diffLines, numberOn } from '../../change/hunks.ts';
import { counterpart } from '../../reports/html/lines.ts';
import { linesInPrompt, linesInResult } from '../../reports/html/shown.ts';
import { addTranscript } from '../../reports/html/transcript.ts';
import { CAREFUL, exploredRun, HASTY, SECRET } from './explored.ts';

const jobsOf = ({ jobs }, name) => jobs.filter(({ reviewer }) => reviewer === name);
const sights = ({ fates }) => fates.map(({ sight }) => sight && [sight.lines, sight.inPrompt, sight.lookedUp]);

test('a miss tells which of its lines the model got, and code outside the diff is shown masked', async () => {
  const { work, page, report } = await exploredRun();
  const data = await report();
  const [calc, store] = jobsOf(data, CAREFUL);
  // The commit message quotes line 40, and line 80 was asked for in the turn that ended the review.
  expect(sights(calc)).toEqual([undefined, [1, 1, 0], [1, 0, 0], [3, 0, 3], [1, 0, 1], [12, 0, 0]]);
  expect(sights(store)).toEqual([
    [9, 5, 0],
    [1, 1, 0],
  ]);
  expect(calc.transcript.doubt).toBeUndefined();
  const [{ steps, lookups, more }] = calc.transcript.conversations;
  expect([steps.map(({ tool, kind }) => tool ?? kind).join(' '), lookups, more]).toEqual([
    'said file_read code_search code_comment file_read task_done',
    3,
    0,
  ]);
  expect(steps[1].result).toContain('61|value 61');
  expect(jobsOf(data, HASTY).map((job) => job.transcript)).toEqual([undefined, undefined]);
  expect(data.prs[0].outside[0].lines).toContainEqual({ mark: ' ', text: 'value 40', oldLine: 40, newLine: 40 });
  expect(data.prs[0].outside[0].lines.find(({ newLine }) => newLine === 91).text).toContain('[MASKED]');
  expect(readFileSync(page, 'utf8')).not.toContain(SECRET);

  const log = join(work, calc.transcript.log);
  addTranscript(data.prs[0], calc, log, work, 500);
  expect(calc.transcript.conversations).toMatchObject([{ lookups: 3, more: 3 }]);
  expect(JSON.stringify(calc.transcript.conversations).length).toBeLessThan(1000);

  // The log of Claude Code does not show all that it saw.
  const asClaude = join(work, 'claude.jsonl');
  writeFileSync(asClaude, readFileSync(log, 'utf8').replaceAll('"stage":"review"', '"stage":"claude"'));
  addTranscript(data.prs[0], calc, asClaude, work, 5000);
  expect([sights(calc)[1], calc.transcript.doubt]).toEqual([[1, 1, 0], expect.stringContaining('Claude Code')]);

  // A resumed job's work lies in the sessions before it, and one of those may be on another machine.
  const [start] = readFileSync(log, 'utf8').split('\n');
  const resumed = join(dirname(log), '20990101-000000-000abcd.jsonl');
  writeFileSync(resumed, `${JSON.stringify({ ...JSON.parse(start), resumed_from: calc.session_id })}\n`);
  addTranscript(data.prs[0], calc, resumed, work, 5000);
  expect([sights(calc)[3], calc.transcript.doubt]).toEqual([[3, 0, 3], undefined]);
  rmSync(log);
  addTranscript(data.prs[0], calc, resumed, work, 5000);
  expect(calc.transcript.doubt).toBe('a session log of this job is not in this work folder');

  writeFileSync(join(work, store.transcript.log), 'damaged\n');
  for (const folder of ['.cache', 'mirror']) rmSync(join(work, folder), { recursive: true });
  const later = await report();
  expect(jobsOf(later, CAREFUL).map((job) => job.transcript?.doubt)).toEqual([
    undefined,
    'a session log of this job cannot be read',
  ]);
  expect(later.prs.map((pr) => pr.outside)).toEqual([undefined, undefined]);
});

const brief = (lines) => lines.map(({ path, side, line }) => `${path} ${side} ${line}`);

test.each([
  ['file_read', '1|-not removed\n(lines 2 to 30 are in the change above)\n31|x', ['f right 1', 'f right 31']],
  ['file_read', '(The change removes this path. This is its old text.)\n1|x', ['f left 1']],
  ['file_read_diff', '== ./a b\n1|-x\n1|+y\n== c\n7| z', ['a b left 1', 'a b right 1', 'c right 7']],
  ['code_search', 'a:1|x\n2|b:9|y\n...\n\nc:5|z', ['a right 1', 'a right 2', 'c right 5']],
  ['Read', '     3→x\n4\ty', ['f right 3', 'f right 4']],
  ['Bash', '1|x', []],
])('the lines in a result of %s are read back', (name, text, lines) => {
  expect(brief(linesInResult({ name }, 'f', text))).toEqual(lines);
});

test('the lines in a prompt are read back, with callers and those sent to an agent', () => {
  const prompt = '<file path="a \\"b\\"" change="modified">\n1|-x\n...\n9| </file>\n</file>\n\n';
  const callers = '<some_callers_and_definitions>\n== "c"\n4|-1\n</some_callers_and_definitions>';
  expect(brief(linesInPrompt(prompt + callers))).toEqual(['a "b" left 1', 'a "b" right 9', 'c right 4']);
  const slices = [{ file: 'd', change: 'modified', lines: [{ type: 'added', line_number: 2, text: '' }] }];
  expect(brief(linesInPrompt(JSON.stringify({ slices })))).toEqual(['d right 2']);
});

test('a line outside the hunks has the number that a diff of the whole file gives it', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(' ', ' ', '+', '-')), fc.constantFrom('left', 'right'), (lines, side) => {
      const whole = diffLines({ oldStart: 1, newStart: 1, lines });
      const changes = whole.filter(({ mark }) => mark !== ' ');
      for (const row of whole.filter((one) => numberOn(one, side))) {
        expect(counterpart(changes, side, numberOn(row, side))).toBe(numberOn(row, side === 'left' ? 'right' : 'left'));
      }
    }),
    { seed: 1 },
  );
});
