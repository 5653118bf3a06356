import { expect, test } from 'vitest';
import { review } from '../../support/cli.ts';
import { github } from './github-server.ts';
import { gitlab } from './gitlab-server.ts';
import { ADDED, finding, jsonServer, post, resultOf } from './support.ts';

const result = resultOf([finding('a.go', 2)]);

test.each([
  [409, {}],
  [200, null],
])('an answer of %i %j is not taken for an empty list of comments', async (status, body) => {
  const hub = await github(({ route }) => route.endsWith('/pulls/7/comments') && [status, body]);
  expect((await post('github', result, hub.env)).code).toBe(1);
  expect(hub.writes()).toEqual([]);
});

test.each([
  ['github', github],
  ['gitlab', gitlab],
] as const)('%s: no link or redirect leads the token elsewhere', async (name, start) => {
  const elsewhere = await jsonServer(() => [200, []]);
  const linking = await start(({ route }, serve) => {
    if (!route.startsWith('GET')) return undefined;
    const [status, body] = serve();
    return [status, body, { link: `<${elsewhere.origin}/?page=2>; rel="next"` }];
  });
  const moved = await start(() => [307, {}, { location: elsewhere.origin }]);
  expect((await post(name, result, linking.env)).code).toBe(0);
  expect((await post(name, result, moved.env)).code).toBe(1);
  expect(elsewhere.requests).toEqual([]);
});

test('GitLab gets a path with & whole, and once, though it answers 502 after storing it', async () => {
  const path = 'R&D/a=b.go';
  const lab = await gitlab(({ route, query, body }) => {
    if (route.endsWith('/diffs') && !query.has('page')) return [200, [{ old_path: path, new_path: path, diff: ADDED }]];
    return body.position && lab.notes.push({ ...body, id: 0, author: { id: 1 } }) && [502, {}];
  });
  expect((await post('gitlab', resultOf([finding(path, 2)]), lab.env)).code).toBe(0);
  expect(lab.notes.map(({ position }) => position?.new_path)).toEqual([path, undefined]);
});

test.each([
  ['github', github],
  ['gitlab', gitlab],
] as const)('%s: the built command posts stdin through a proxy', async (name, start) => {
  const [forge, proxy] = [await start(), await start()];
  const env = { ...forge.env, HTTP_PROXY: proxy.origin };
  const { code, stderr } = await review(['post', name, '--input', '-'], { stdin: JSON.stringify(result), env });
  expect([code, stderr, forge.requests.length, proxy.writes().length]).toEqual([0, '', 0, 2]);
});
