import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { build, CART, dateOf, project } from './support.ts';

const POINT = 'This reads one item past the end.';

/** Serves lists by path, in pages. */
async function forge(routes: Record<string, unknown[]>) {
  const seen: { url: URL; headers: object }[] = [];
  const server = createServer(({ url: path = '', headers }, response) => {
    const url = new URL(path, 'http://127.0.0.1');
    seen.push({ url, headers });
    const [size, page] = [Number(url.searchParams.get('per_page') ?? 20), Number(url.searchParams.get('page') ?? 1)];
    const list = routes[url.pathname]?.slice((page - 1) * size, page * size);
    response.writeHead(list ? 200 : 404).end(JSON.stringify(list ?? { message: 'Not Found' }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}

/** A request of three pushes that was squashed, so that a clone has none of them, and a request that nobody had to fix. */
function history() {
  const origin = project();
  const base = origin.commit({ 'old.js': 'lock();\nrun();\n' });
  const squash = (branch: string) => {
    origin.git('checkout', '-q', 'main');
    origin.git('merge', '--squash', branch);
    origin.commit({});
  };
  origin.git('checkout', '-qb', 'cart');
  const seen = origin.commit({ 'cart.js': CART, 'old.js': 'run();\n' });
  const shifted = origin.commit({ 'cart.js': `// Sums.\n// In cents.\n${CART}` });
  origin.write({ 'old.js': 'lock();\nrun();\n' });
  const head = origin.edit('cart.js', '<=', '<');
  squash('cart');
  origin.git('checkout', '-qb', 'rank', base);
  const quiet = origin.commit({ 'rank.js': 'export const rank = (a, b) => Math.max(a.score * 2, b.score + 1, 0);\n' });
  squash('rank');
  origin.wait(100);
  const clone = scratch();
  origin.git('clone', '-q', '--single-branch', `file://${origin.path}`, clone);
  return { origin, clone, base, seen, shifted, head, quiet };
}

test('from GitHub, only the points of reviewers that led to a change count, at the commit that they saw', async () => {
  const { origin, clone, base, seen, head, quiet } = history();
  let id = 0;
  const comment = (more: object) => ({
    ...{ id: ++id, html_url: `https://forge.test/c/${id}`, user: { login: 'reviewer', type: 'User' }, body: POINT },
    ...{ path: 'cart.js', side: 'RIGHT', original_line: 3, original_commit_id: seen, ...more },
  });
  const comments = [
    comment({ original_start_line: 2, body: `> quoted\n${POINT} Try ghp_${'a1B2c3D4e5F6'.repeat(3)}` }),
    comment({
      path: 'old.js',
      side: 'LEFT',
      original_line: 1,
      diff_hunk: '@@ -1,2 +1 @@\n-lock();',
      body: 'We still need the lock.',
    }),
    comment({ body: 'Count down instead.' }),
    comment({ in_reply_to_id: 3, user: { login: 'author' }, body: 'That is intentional.' }),
    comment({ user: { login: 'author' } }),
    comment({ user: { login: 'Scanner' } }),
    comment({ body: `${POINT}\n<!-- reviewlab:finding v1 high a b c d -->` }),
    comment({ body: 'Nice, thanks!' }),
    comment({ original_line: 6 }),
    comment({ original_commit_id: head }),
    comment({ original_commit_id: 'f'.repeat(40) }),
    comment({ diff_hunk: '@@ -0,0 +1,3 @@\n+other code' }),
  ];
  const bots = Array.from({ length: 100 }, () => comment({ user: { login: 'helper', type: 'Bot' } }));
  const pull = (number: number, sha: string, merged_at: string | null) => ({
    ...{ number, merged_at, html_url: `https://forge.test/shop/cart/pull/${number}` },
    ...{ user: { login: 'author' }, head: { sha }, base: { sha: base } },
  });
  const server = await forge({
    '/repos/shop/cart/pulls': [pull(3, seen, null), pull(2, quiet, dateOf(8)), pull(1, head, dateOf(6))],
    '/repos/shop/cart/pulls/1/comments': [...bots, ...comments],
    '/repos/shop/cart/pulls/2/comments': [],
  });
  const options = { from: 'comments', apiUrl: server.url, project: 'shop/cart', ignoreAuthor: ['scanner'] };
  const { changes, left_out, text } = await build(clone, options, { GITHUB_TOKEN: 'dummy-token' });
  expect(changes).toMatchObject([
    {
      ...{ id: 'https://forge.test/shop/cart/pull/1', repository: `file://${origin.path}`, base, head: seen },
      references: [
        { path: 'cart.js', start_line: 2, end_line: 3, source: 'https://forge.test/c/1' },
        {
          path: 'old.js',
          side: 'left',
          start_line: 1,
          text: 'We still need the lock.\n\nThe code in question:\nlock();',
        },
      ],
    },
    { head: quiet, references: [] },
  ]);
  expect(text).toContain(`"${POINT} Try [MASKED]`);
  expect(left_out).toEqual({
    comments: {
      "it is the author's, a bot's or our reviewer's": 103,
      'it names no problem': 1,
      'it was declined or taken back': 1,
      'its lines did not change before the merge': 2,
      'its lines are not in the change as the reviewer saw it': 1,
    },
    'rounds of review': { 'the forge no longer has the commit': 1 },
  });
  expect(server.seen[0].headers).toMatchObject({ authorization: 'Bearer dummy-token' });
  expect(() => origin.git('-C', clone, 'cat-file', '-e', seen)).toThrow();
  await expect(build(clone, { ...options, project: 'shop/none' })).rejects.toThrow(/Cannot list.*GITHUB_TOKEN/);
});

test('from GitLab, a note that was moved on to a later push goes back to the one that its writer saw', async () => {
  const { clone, base, seen, shifted, head } = history();
  const position = { base_sha: base, head_sha: shifted, new_path: 'cart.js', new_line: 5, old_line: null };
  const note = (id: number, username: string, more = {}) => ({
    id,
    body: POINT,
    author: { username },
    created_at: dateOf(3.5),
    position,
    ...more,
  });
  const path = '/api/v4/projects/shop%2Fweb%2Fcart/merge_requests';
  const url = 'https://forge.test/shop/web/cart/-/merge_requests/1';
  const server = await forge({
    [path]: [
      { iid: 1, web_url: url, author: { username: 'author' }, merged_at: dateOf(6), updated_at: dateOf(6), sha: head },
    ],
    [`${path}/1/versions`]: [head, shifted, seen].map((head_commit_sha, index) => ({
      head_commit_sha,
      base_commit_sha: base,
      created_at: dateOf(5 - index),
    })),
    [`${path}/1/discussions`]: [
      { notes: [note(1, 'reviewer'), note(2, 'other'), note(3, 'author', { system: true })] },
      { notes: [note(4, 'project_7_bot_abc')] },
      { notes: [note(5, 'reviewer', { position: null })] },
    ],
  });
  const { changes } = await build(clone, {
    from: 'comments',
    apiUrl: `${server.url}/api/v4`,
    project: 'shop/web/cart',
  });
  expect(changes).toMatchObject([
    { id: url, base, head: seen, references: [{ start_line: 3, source: `${url}#note_1` }] },
  ]);
  expect(server.seen[0].url.searchParams.get('state')).toBe('merged');
});

test('an edit that a rebase brought in is no answer to a comment', async () => {
  const origin = project();
  const base = origin.commit({ 'cart.js': CART });
  const push = (branch: string) => {
    origin.git('checkout', '-qb', branch);
    const commit = origin.edit('cart.js', 'return sum', 'return Math.round(sum)');
    origin.git('checkout', '-q', 'main');
    return commit;
  };
  const seen = push('first');
  const later = origin.edit('cart.js', '.price', '.cost');
  const head = push('rebased');
  origin.git('remote', 'add', 'origin', origin.path);
  const user = { login: 'author' };
  const server = await forge({
    '/repos/a/b/pulls': [
      { number: 1, html_url: 'u', user, merged_at: dateOf(6), head: { sha: head }, base: { sha: later } },
    ],
    '/repos/a/b/pulls/1/comments': [
      { id: 1, html_url: 'c', body: POINT, path: 'cart.js', original_line: 4, original_commit_id: seen },
    ],
  });
  expect(origin.git('merge-base', seen, later).trim()).toBe(base);
  await expect(build(origin.path, { from: 'comments', apiUrl: server.url, project: 'a/b' })).rejects.toThrow(
    'did not change before the merge',
  );
});
