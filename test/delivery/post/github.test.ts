import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { writeFiles } from '../../support/repository.ts';
import { github, UNRESOLVED } from './github-server.ts';
import { BASE, finding, findings, HEAD, jsonServer, post, resultOf, TOKEN } from './support.ts';

const isReview = ({ route }) => route.endsWith('/reviews');

test('findings in the diff go inline, clamped to one hunk, and the rest in the summary', async () => {
  const hub = await github();
  const comments = [
    finding('a.go', 2, { end_line: 3, suggestion_code: 'fixed ```', fixable: true }),
    finding('a.go', 4, { end_line: 42, suggestion_code: 'wide', fixable: true }),
    finding('a.go', 42, { suggestion_code: 'masked', fixable: false }),
    finding('a.go', 2, { side: 'left', existing_code: 'gone', suggestion_code: 'back' }),
    finding('a.go', 20),
    finding('a.go', 0),
    finding('large7.go', 9),
  ];
  const { code, stdout } = await post('github', resultOf(comments), hub.env);
  expect([code, stdout]).toEqual([0, 'Posted 4 findings inline and 3 in the summary; 0 already there.\n']);
  expect(hub.reviews).toMatchObject([{ commit_id: HEAD }]);
  expect(hub.inline.map((c) => [c.side, c.start_line, c.line, c.body.includes('```suggestion')])).toEqual([
    ['RIGHT', 2, 3, true],
    ['RIGHT', 4, 5, false],
    ['RIGHT', undefined, 42, false],
    ['LEFT', undefined, 2, false],
  ]);
  expect(hub.inline[0].body).toContain('````suggestion\nfixed ```\n````');
  expect(hub.notes[0].body.match(/Problem at \d+/g)).toEqual(['Problem at 20', 'Problem at 0', 'Problem at 9']);
});

test('a rerun and a new push with other wording repeat nothing, on any page', async () => {
  const hub = await github();
  for (const list of [hub.inline, hub.notes]) {
    list.push(...Array.from({ length: 120 }, (_, id) => ({ id, body: 'Nice.', user: { login: 'dev', type: 'User' } })));
  }
  const first = resultOf([finding('a.go', 2), finding('a.go', 20)]);
  await post('github', first, hub.env);
  await post('github', first, hub.env);
  expect(hub.writes()).toHaveLength(2);

  hub.head = 'd'.repeat(40);
  const next = [finding('a.go', 2, { end_line: 3, id: 'other', content: 'Reworded.' }), finding('a.go', 42)];
  await post('github', resultOf(next, { input: { mode: 'range', base: BASE, head: hub.head } }), hub.env);
  expect(hub.inline.slice(120).map(({ line }) => line)).toEqual([2, 42]);
  expect(hub.notes.slice(120)).toMatchObject([{ body: expect.not.stringContaining('Problem at 20') }]);
});

test('findings of one kind on one line make one comment, and a milder one hides no later blocker', async () => {
  const hub = await github();
  const worded = (content: string, severity = 'medium') => finding('a.go', 2, { content, severity });
  await post('github', resultOf([worded('One.'), worded('One.'), worded('Two.')]), hub.env);
  await post('github', resultOf([worded('Grave.', 'blocker')]), hub.env);
  expect(hub.inline.map(({ body }) => body.match(/One|Two|Grave/g))).toEqual([['One', 'Two']]);
  expect(hub.notes[0].body).toContain('Grave.');
});

test('low findings are folded until they are asked for, and no later post repeats or loses them', async () => {
  const hub = await github();
  const comments = [1, 2, 0].map((line) => finding('a.go', line, { severity: 'low' }));
  const result = resultOf([...comments, finding('a.go', 3)]);
  const state = async (...flags: string[]) => {
    await post('github', result, hub.env, ...flags);
    const [before, folded] = hub.notes[0].body.split('<details>');
    return [hub.notes.length, hub.inline.map(({ line }) => line), before.includes('Problem'), folded.match(/id\d/g)];
  };
  expect(await state()).toEqual([1, [3], false, ['id1', 'id2', 'id0']]);
  expect(await state()).toEqual([1, [3], false, ['id1', 'id2', 'id0']]);
  expect(await state('--inline-low')).toEqual([1, [3, 1, 2], false, ['id0']]);
  expect(await state()).toEqual([1, [3, 1, 2], false, ['id0']]);
});

test('a finding at the gate is shown in full, wherever it is and however low', async () => {
  const hub = await github();
  const comments = [finding('a.go', 2), finding('a.go', 0), finding('unchanged.go', 7)];
  const gate = { fail_on: 'low', reached: comments.map(({ id }) => id) };
  await post(
    'github',
    resultOf(
      comments.map((one) => ({ ...one, severity: 'low' })),
      { gate },
    ),
    hub.env,
  );
  expect(hub.inline).toMatchObject([{ line: 2 }]);
  expect(hub.notes[0].body).toMatch(/3 findings reached the gate.*### `a.go \(unplaced\)`.*### `unchanged.go:7`/s);
});

test('a flag of another service is refused', async () => {
  expect((await post('feishu', resultOf([]), {}, '--dry-run', '--inline-low')).code).toBe(2);
  expect((await post('github', resultOf([]), {}, '--dry-run', '--link', 'x')).code).toBe(2);
});

test("another account's copy of our markers hides nothing and is not overwritten", async () => {
  const hub = await github();
  const result = resultOf([finding('a.go', 2)]);
  await post('github', result, hub.env);
  for (const comment of [...hub.inline, ...hub.notes]) comment.user = { login: 'author', type: 'User' };
  await post('github', result, hub.env);
  expect([hub.inline.length, hub.notes.length]).toEqual([2, 2]);
});

test.each([
  [11, [6], [10]],
  [6, [2, 5], [2, 2]],
  [6, [1, 2], [1, 3]],
  [3, [1, 2, 3], []],
])('of %i comments, those but the refused %j go inline in few reviews', async (count, refused, reviews) => {
  const hub = await github(
    (request) => isReview(request) && request.body.comments.some(({ line }) => refused.includes(line)) && UNRESOLVED,
  );
  expect((await post('github', resultOf(findings(count)), hub.env)).code).toBe(0);
  expect(hub.reviews.map(({ comments }) => comments.length)).toEqual(reviews);
  expect(hub.notes[0].body.match(/(?<=Problem at )\d+/g).map(Number)).toEqual(refused);
});

test('a server that will not name the account still gets no copies, at the address that its name implies', async () => {
  const hub = await github(({ route }) => route.endsWith('/user') && [404, {}]);
  const env = { ...hub.env, GITHUB_API_URL: '', GITHUB_SERVER_URL: hub.origin };
  await post('github', resultOf([finding('a.go', 2)]), env);
  for (const comment of [...hub.inline, ...hub.notes]) comment.user = { login: 'me', type: 'User' };
  await post('github', resultOf([finding('a.go', 2)]), env);
  expect([hub.inline.length, hub.notes.length]).toEqual([1, 1]);
});

test('a 422 that is not about a line is not hunted down, and the summary has the findings', async () => {
  const hub = await github((request) => isReview(request) && [422, { message: 'Flagged as spam' }]);
  expect(await post('github', resultOf(findings(3)), hub.env)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('spam'),
  });
  expect(hub.requests.filter(isReview)).toHaveLength(1);
  expect(hub.notes[0].body).toContain('Inline: 0. Below: 3.');
});

test('a server error after a write was stored doubles nothing, and one before it loses nothing', async () => {
  const hub = await github(({ route }, serve) => {
    if (!route.startsWith('POST /api/v3')) return undefined;
    if (hub.writes().length > 1) serve();
    return [502, { message: 'Server Error' }];
  });
  expect((await post('github', resultOf(findings(71)), hub.env)).code).toBe(0);
  expect(hub.reviews.map(({ comments }) => comments.length)).toEqual([30, 30, 11]);
  expect(hub.notes).toMatchObject([{ body: expect.stringContaining('Inline: 71. Below: 0.') }]);
});

test('the secondary rate limit is waited out', async () => {
  const hub = await github(
    (request) => isReview(request) && hub.writes().length === 2 && [403, {}, { 'retry-after': '1' }],
  );
  expect(await post('github', resultOf(findings(65)), hub.env)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('waiting 1 s'),
  });
  expect(hub.inline).toHaveLength(65);
});

test('an overlong summary keeps the most severe findings and says how many it left out', async () => {
  const hub = await github();
  const many = Array.from({ length: 100 }, (_, index) =>
    finding('a.go', 0, { content: `N${index} ${'<'.repeat(900)}` }),
  );
  const huge = finding('a.go', 2, { content: '<'.repeat(70_000), suggestion_code: 'x'.repeat(70_000) });
  const comments = [...many, finding('a.go', 0, { content: 'Grave.', severity: 'blocker' }), huge];
  expect((await post('github', resultOf(comments), hub.env)).code).toBe(0);
  const [{ body }] = hub.notes;
  expect(body).toContain('Grave.');
  expect(body).toContain(`${100 - body.match(/^N\d+/gm).length} more findings left out`);
});

test.each([
  ['complete', 'reviewed', /^0 findings. 1 file reviewed/m],
  ['failed', 'failed', /\*\*The review failed.*a\.go: HTTP 404/s],
  ['partial', 'failed', /\*\*The review is incomplete/],
  ['interrupted', 'failed', /\*\*The review was interrupted/],
])('a %s review with no findings says what it is, and never approves', async (status, outcome, words) => {
  const hub = await github();
  await post(
    'github',
    resultOf([], { status, files: [{ path: 'a.go', status: outcome, reason: 'HTTP 404' }] }),
    hub.env,
  );
  expect(hub.notes[0].body).toMatch(words);
  expect(hub.reviews).toEqual([]);
});

test.each([
  ['an older commit', HEAD, HEAD, true],
  ["the job's merge commit", 'c'.repeat(40), 'd'.repeat(40), false],
  ['a patch', null, 'd'.repeat(40), false],
])('after a review of %s, only lines that still hold their quote get a comment', async (_, head, commit, stale) => {
  const hub = await github();
  hub.head = 'd'.repeat(40);
  const comments = [finding('a.go', 2), finding('a.go', 3, { existing_code: 'moved away' })];
  await post('github', resultOf(comments, { input: { mode: 'range', base: BASE, head } }), hub.env);
  expect(hub.reviews).toMatchObject([{ commit_id: commit, comments: [{ line: 2 }] }]);
  expect(hub.notes[0].body.includes('is not covered')).toBe(stale);
});

test('a dry run shows everything and writes nothing, with a token or without', async () => {
  const hub = await github();
  for (const GITHUB_TOKEN of [TOKEN, '']) {
    const { code, stdout } = await post(
      'github',
      resultOf([finding('a.go', 2)]),
      { ...hub.env, GITHUB_TOKEN },
      '--dry-run',
    );
    expect([code, stdout]).toEqual([0, expect.stringContaining('Problem at 2.')]);
  }
  expect(hub.writes()).toEqual([]);
});

test('the request is named by the event file or by flags, and never guessed', async () => {
  const [hub, folder] = [await github(), scratch()];
  writeFiles(folder, { 'event.json': '{"pull_request": {"number": 7}}' });
  const env = { ...hub.env, GITHUB_REF: 'refs/heads/main' };
  expect(await post('github', resultOf([]), env)).toMatchObject({ code: 2, stderr: expect.stringContaining('--pr') });
  expect((await post('github', resultOf([]), { ...env, GITHUB_EVENT_PATH: join(folder, 'event.json') })).code).toBe(0);
  const flags = ['--api-url', env.GITHUB_API_URL, '--project', 'acme/shop', '--pr', '7'];
  expect((await post('github', resultOf([]), { GH_TOKEN: TOKEN }, ...flags)).code).toBe(0);
});

test('a token is never printed, and never follows a redirect', async () => {
  const elsewhere = await jsonServer(() => [200, {}]);
  const [hub, moved] = [await github(), await github(() => [301, {}, { location: elsewhere.origin }])];
  for (const [env, GITHUB_TOKEN, code] of [
    [hub.env, 'wrong-secret', 1],
    [hub.env, 'broken\nsecret', 2],
    [moved.env, 'a-secret', 1],
  ] as const) {
    const run = await post('github', resultOf([]), { ...env, GITHUB_TOKEN });
    expect([run.code, run.stdout + run.stderr]).toEqual([code, expect.not.stringContaining('secret')]);
  }
  expect(elsewhere.requests).toEqual([]);
});
