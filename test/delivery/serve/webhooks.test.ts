import { createVerify, generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LIMITS } from '../../../common/limits.ts';
import { scratch } from '../../support/cli.ts';
import { jsonServer, TOKEN } from '../post/support.ts';
import { fromFeishu, fromGithub, fromGitlab, mergeEvent, pullEvent, pushed, SECRET, SIGNING_TOKEN } from './senders.ts';
import { service } from './support.ts';

const onGitlab = (secret = SECRET) => ({ env: { GITHUB_WEBHOOK_SECRET: '', GITLAB_WEBHOOK_SECRET: secret } });
const repository = { full_name: 'acme/shop' };
const comment = (body, issue = { number: 7, pull_request: { url: '' } }, action = 'created') =>
  fromGithub('issue_comment', { action, issue, comment: { body }, repository });
const note = (text, more = { merge_request: { iid: 7 } }) =>
  fromGitlab({ ...mergeEvent(7), object_kind: 'note', object_attributes: { note: text }, ...more });

test('these events make a request due, and no others', async () => {
  const projects = ['github:acme/shop', 'gitlab:acme/shop'];
  const { send, idle, calls } = await service({ env: { GITLAB_WEBHOOK_SECRET: SECRET }, projects });
  const due = [
    ...['opened', 'synchronize', 'reopened', 'edited', 'closed', 'ready_for_review'].map((action) =>
      pushed(7, { action }),
    ),
    fromGithub('pull_request', `${new URLSearchParams({ payload: JSON.stringify(pullEvent(7)) })}`),
    comment('/review'),
    comment(' /review dismiss 12ab 误报\r\n'),
    fromGithub('pull_request_review_comment', { ...pullEvent(7, { action: 'created' }), comment: { body: '/review' } }),
    ...['open', 'update', 'reopen', 'close', 'merge'].map((action) => fromGitlab(mergeEvent(7, { action }))),
    note('/review'),
  ];
  for (const hook of due) {
    expect(await send(hook), hook.body).toEqual({ code: 200, status: 'queued' });
    await idle();
    expect(calls.splice(0)).toMatchObject([{ forge: hook.path.slice(1), project: 'acme/shop', pr: 7 }]);
  }
  const others = [
    fromGithub('ping', { zen: 'Keep it simple.' }),
    pushed(7, { action: 'labeled' }),
    ...['/reviewer', 'Please /review', null].map((body) => comment(body)),
    comment('/review', { number: 7 }),
    comment('/review', undefined, 'deleted'),
    fromGitlab(mergeEvent(7, { action: 'approved' })),
    fromGitlab({ object_kind: 'push' }),
    note('Thanks'),
    note('/review', { issue: { iid: 7 } }),
    pushed(7, { project: 'acme/shop2' }),
    fromGitlab(mergeEvent(7, {}, 'acme/shop/inner')),
  ];
  for (const hook of others) expect(await send(hook), hook.body).toMatchObject({ code: 200, status: 'ignored' });
  expect(calls).toEqual([]);
});

test('the address, the token and the name come from the settings, never from a payload', async () => {
  const elsewhere = await jsonServer(() => [200, {}]);
  const { send, idle, calls, api } = await service();
  const links = { url: elsewhere.origin, clone_url: elsewhere.origin, html_url: elsewhere.origin };
  await send(fromGithub('pull_request', { ...pullEvent(7), repository: { full_name: 'ACME/Shop', ...links } }));
  await idle();
  const { signal: _, onEvent: __, ...asked } = calls[0];
  expect(asked).toEqual({ forge: 'github', apiUrl: `${api.origin}/api/v3`, project: 'acme/shop', pr: 7, token: TOKEN });
  expect(elsewhere.requests).toEqual([]);
});

test('what is unsigned, altered, malformed or too large is refused, and a route without its secret is off', async () => {
  const { send, calls, url } = await service();
  const good = pushed(7);
  const { 'x-hub-signature-256': _, ...unsigned } = good.headers;
  const hooks = [
    [401, { ...good, headers: unsigned }],
    [401, { ...good, body: `${good.body} ` }],
    [401, fromGithub('pull_request', pullEvent(7), 'another')],
    [400, fromGithub('pull_request', '{')],
    [400, fromGithub('pull_request', pullEvent('../1'))],
    [404, fromGitlab(mergeEvent(7), '')],
    [404, fromFeishu({})],
    [413, fromGithub('pull_request', ' '.repeat(LIMITS.webhookBytes + 1))],
  ];
  for (const [code, hook] of hooks) expect((await send(hook)).code).toBe(code);
  const body = new Blob([' '.repeat(LIMITS.webhookBytes + 1)]).stream();
  expect((await fetch(`${url}/github`, { method: 'POST', body, duplex: 'half' })).status).toBe(413);
  expect(calls).toEqual([]);
  expect((await send(good)).status).toBe('queued');
});

test.each([SECRET, SIGNING_TOKEN])('GitLab is known by %s', async (secret) => {
  const { send } = await service(onGitlab(secret));
  const hook = fromGitlab(mergeEvent(7), secret);
  expect((await send({ ...hook, headers: {} })).code).toBe(401);
  expect((await send(fromGitlab(mergeEvent(7), `${secret.slice(0, 8)}AAAA`))).code).toBe(401);
  expect([(await send(hook)).status, (await send(hook)).status]).toEqual(['queued', 'repeated']);
});

test("GitLab's signature covers the body and the time", async () => {
  const { send } = await service(onGitlab(SIGNING_TOKEN));
  const hook = fromGitlab(mergeEvent(7), SIGNING_TOKEN);
  expect((await send({ ...hook, body: JSON.stringify(mergeEvent(8)) })).code).toBe(401);
  expect((await send(fromGitlab(mergeEvent(7), SIGNING_TOKEN, Math.floor(Date.now() / 1000) - 600))).code).toBe(401);
});

test("an App's key, in any of its usual forms, buys a token for that one repository", async () => {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = privateKey.export({ type: 'pkcs1', format: 'pem' });
  const file = join(scratch(), 'app.pem');
  writeFileSync(file, `\uFEFF${pem.replaceAll('\n', '\r\n')}`);
  const api = await jsonServer(({ route, headers, body }) => {
    const [head, claims, signature] = headers.authorization.slice('Bearer '.length).split('.');
    const isSigned = createVerify('RSA-SHA256').update(`${head}.${claims}`).verify(publicKey, signature, 'base64url');
    if (!isSigned || JSON.parse(Buffer.from(claims, 'base64url')).iss !== 12) return [401, {}];
    if (route === 'GET /repos/acme/shop/installation') return [200, { id: 34 }];
    return route === 'POST /app/installations/34/access_tokens'
      ? [201, { token: `ghs_${body.repositories}` }]
      : [404, {}];
  });
  for (const key of [pem, pem.replaceAll('\n', '\\n'), file]) {
    const env = { GITHUB_TOKEN: '', GITHUB_APP_ID: '12', GITHUB_APP_PRIVATE_KEY: key, GITHUB_API_URL: api.origin };
    const { send, idle, calls, lines } = await service({ env, projects: ['acme/shop', 'acme/other'], retryMs: [] });
    await send(fromGithub('pull_request', { ...pullEvent(7), installation: { id: 99 } }));
    await send(pushed(7, { project: 'acme/other' }));
    await idle();
    expect(calls).toMatchObject([{ token: 'ghs_shop' }]);
    expect(lines.join()).toContain('The GitHub App is not installed on acme/other.');
  }
});
