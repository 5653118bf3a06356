import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { applyDecisions, decide, formatDecisions, parseDecisions } from '../../delivery/decisions/store.ts';
import { pairUp, withSurroundings } from '../../delivery/identity.ts';
import { readMarkers, threadBody } from '../../delivery/post/bodies.ts';
import { readResult, toPrinted } from '../../delivery/printed.ts';
import { buildResult } from '../../reviewers/result.ts';

type Said = [line: number | [number, number], content: string, severity?: string, side?: string];

/** A review of a file whose lines are the words of `code`. */
async function reviewOf(code: string, ...said: Said[]) {
  const lines = code.split(' ');
  const task = { files: [], leftOut: [], warnings: [], snapshot: { read: async () => lines.join('\n') } };
  const findings = said.map(([at, content, severity = 'medium', side = 'right']) => {
    const [start_line, end_line = start_line] = [at].flat();
    const existing_code = lines.slice(start_line - 1, end_line).join('\n');
    return { path: 'a', side, start_line, end_line, category: 'correctness', existing_code, content, severity };
  });
  const reviewer = withSurroundings({ identity: {}, review: async () => buildResult(task, { files: [], findings }) });
  return toPrinted(await reviewer.review(task, {}), { session_id: null, input: null });
}

const holds = async () => true;
const COPIES = 'a b c X d e f g h i X j k l';
const [LEAK, RACE] = ['The handle leaks on error', 'Two writers race here'];

test.each<[string, [string, ...Said[]], [string, ...Said[]], string[]]>([
  ['moved, with new neighbours and words', ['a X b', [2, LEAK]], ['c d X e', [3, 'Never closed']], []],
  ['less severe', ['X', [1, LEAK]], ['X', [1, LEAK, 'low']], []],
  ['more severe', ['X', [1, LEAK]], ['X', [1, LEAK, 'high']], [LEAK]],
  ['its code is being removed', ['X', [1, LEAK]], ['X', [1, RACE, 'low', 'left']], [RACE]],
  ['its code changed', ['X', [1, LEAK]], ['Y', [1, LEAK]], [LEAK]],
  ['a new finding takes its ordinal', ['X', [1, RACE]], ['X', [1, LEAK], [1, RACE]], [LEAK]],
  ['a blocker takes its ordinal', ['X', [1, LEAK]], ['X', [1, RACE, 'blocker'], [1, 'Never closed']], [RACE]],
  ['only its twin is left', ['X', [1, LEAK], [1, RACE]], ['X', [1, 'Writers race']], ['Writers race']],
  ['only it is left', ['X', [1, RACE], [1, LEAK]], ['X', [1, 'Writers race']], []],
  ['both copies are found', [COPIES, [11, 'second'], [4, 'first']], [COPIES, [4, 'one'], [11, 'two']], ['one']],
  ['only the other copy is found', [COPIES, [4, LEAK]], [COPIES, [11, LEAK]], [LEAK]],
  ['its copy was removed', [COPIES, [4, LEAK]], [COPIES.replace('X', 'Y'), [11, LEAK]], [LEAK]],
  ['the other copy was removed', [COPIES, [11, LEAK]], [COPIES.replace('X', 'Y'), [11, LEAK]], []],
  ['a copy is added above', ['g h i X j k l', [4, LEAK]], [COPIES, [4, `${LEAK}.`], [11, 'old']], [`${LEAK}.`]],
  ['copies have equal neighbours', ['X X X X X X X X X', [4, LEAK]], ['X X X X X X X X X', [5, LEAK]], [LEAK]],
])('after the first finding is dismissed: %s', async (_, first, second, shown) => {
  const { comments } = await reviewOf(...first);
  const chosen = comments.find(({ content }) => content === first[1][1]);
  const saved = formatDecisions(decide([], chosen, comments, { decision: 'dismissed', reason: 'No.' }));
  const after = await applyDecisions(await reviewOf(...second), parseDecisions(Buffer.from(saved)), holds);
  expect(after.comments.map(({ content }) => content)).toEqual(shown);
});

test('opens a version 1 file', async () => {
  const fixture = (name: string) => new URL(`fixtures/${name}-v1.json`, import.meta.url).pathname;
  const decisions = parseDecisions(readFileSync(fixture('decisions')));
  expect((await applyDecisions(await readResult(fixture('result')), decisions, holds)).dismissed).toMatchObject([
    { id: '1a2b3c4d5e6f' },
  ]);
});

test('a merge conflict in the file is an error, never an empty list', () => {
  const conflict = '{"schema_version": 1, "decisions": [\n<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> topic\n]}';
  expect(() => parseDecisions(Buffer.from(conflict))).toThrow('.review-decisions.json');
});

test.each<[string, string, [number, number], string, [number, number], string, boolean, boolean]>([
  ['a line more', 'a b X Y c', [3, 3], 'a b X Y c', [3, 4], RACE, true, true],
  ['a line less', 'a b X Y c', [2, 4], 'q a b X Y c', [4, 5], RACE, true, true],
  ['much more, in like words', 'a b X Y c', [3, 3], 'a b X Y c', [1, 5], `${LEAK}s`, true, true],
  ['much more, in other words', 'a b X Y c', [3, 3], 'a b X Y c', [1, 5], RACE, false, false],
  ['the next line alone', 'a b X Y c', [3, 3], 'a b X Y c', [4, 4], LEAK, false, false],
  ['a line that is new', 'a b X c', [3, 3], 'a b X N c', [3, 4], RACE, false, false],
  ['what is left after an edit', 'a b X Y c', [3, 4], 'a b X N c', [3, 3], LEAK, true, false],
  ['a line more of another copy', 'a X Y b c d e X Y f', [2, 2], 'a X Y b c d e X Y f', [8, 9], RACE, false, false],
])('a finding that quotes %s', async (_, before, first, after, second, words, isPosted, isDismissed) => {
  const [was] = (await reviewOf(before, [first, LEAK])).comments;
  const now = await reviewOf(after, [second, words]);
  const saved = formatDecisions(decide([], was, [was], { decision: 'dismissed', reason: 'No.' }));
  const { dismissed } = await applyDecisions(now, parseDecisions(Buffer.from(saved)), holds);
  expect([pairUp(now.comments, readMarkers(threadBody([was]))).size, dismissed.length]).toEqual([
    +isPosted,
    +isDismissed,
  ]);
});
