import { expect, test } from 'vitest';
import { finding, jsonServer, resultOf } from '../post/support.ts';
import { chatMessage, ENCRYPT_KEY, fromFeishu, pushed, SECRET } from './senders.ts';
import { service, until, untilAborted } from './support.ts';

const RESULT = resultOf([finding('a.go', 2, { content: 'Tell <at user_id="all">all</at>.' })]);
const CHALLENGE = { type: 'url_verification', challenge: 'abc', token: 'dummy-verification' };

async function bot({ env = {}, trouble, ...more } = {}) {
  const replies = new Map();
  const api = await jsonServer(({ route, headers, body }) => {
    if (route === 'POST /open-apis/auth/v3/tenant_access_token/internal')
      return [200, body.app_secret === 'dummy-app-secret' ? { code: 0, tenant_access_token: 't-1' } : { code: 10014 }];
    if (!/^POST \/open-apis\/im\/v1\/messages\/om_[\w-]+\/reply$/.test(route) || headers.authorization !== 'Bearer t-1')
      return [400, { code: 99991663 }];
    replies.set(body.uuid, JSON.parse(body.content).text);
    return [200, { code: 0 }];
  }, trouble);
  const app = { FEISHU_APP_ID: 'cli_1', FEISHU_APP_SECRET: 'dummy-app-secret', FEISHU_API_URL: api.origin };
  async function latestResult({ pr }) {
    if (pr === 404) throw new Error('GitHub answered HTTP 404 at an inner address');
    return pr === 1234 ? RESULT : undefined;
  }
  const served = await service({
    ...{ chats: ['oc_team'], latestResult, ...more },
    env: { FEISHU_ENCRYPT_KEY: ENCRYPT_KEY, ...app, ...env },
  });
  async function ask(text, chat?) {
    replies.clear();
    await served.send(fromFeishu(chatMessage(text, chat)));
    await until(() => expect(replies.size).toBe(1));
    return [...replies.values()][0];
  }
  return { ...served, feishu: api, replies, ask };
}

test('only a genuine challenge is echoed, and every other unsigned event gets the same refusal', async () => {
  const { send, feishu } = await bot();
  expect(await send(fromFeishu(CHALLENGE, { signed: false }))).toEqual({ code: 200, challenge: 'abc' });
  const question = chatMessage('/review pr-1234');
  const refused = [
    fromFeishu(CHALLENGE, { signed: false, key: 'another' }),
    fromFeishu(question, { signed: false }),
    fromFeishu(question, { key: 'another' }),
    fromFeishu(question, { timestamp: Math.floor(Date.now() / 1000) - 9 * 3600 }),
    { ...fromFeishu(question), body: fromFeishu(question).body },
    ...[JSON.stringify(CHALLENGE), JSON.stringify(question), '{"encrypt":"AA"}', 'null', '{'].map((body) => ({
      path: '/feishu',
      body,
    })),
  ];
  const answers = await Promise.all(refused.map(send));
  expect(answers).toEqual(refused.map(() => ({ code: 401, error: answers[0].error })));
  expect(feishu.requests).toEqual([]);
});

test('a verification token is checked if one is set', async () => {
  const { send } = await bot({ env: { FEISHU_VERIFICATION_TOKEN: 'dummy-verification' } });
  expect((await send(fromFeishu(CHALLENGE))).challenge).toBe('abc');
  expect((await send(fromFeishu({ ...CHALLENGE, token: 'another' }))).code).toBe(401);
  expect((await send(fromFeishu(chatMessage('/review 1')))).status).toBe('queued');
});

test('/review pr-1234 gets the latest result, while every worker is busy', async () => {
  const { ask, send, api, began } = await bot({ follow: untilAborted, concurrency: 1 });
  await send(pushed(7));
  await began(1);
  const text = await ask('@_user_1 /review pr-1234');
  expect(text).toMatch(/^acme\/shop#1234 at aaaaaaaa\nCode review/);
  expect(text).toContain(`${api.origin}/acme/shop/pull/1234`);
  expect(text).toContain('a.go:2');
  expect(text).not.toContain('<at');
  for (const words of [
    '1234',
    'PR 1234',
    '#1234',
    'shop#1234',
    'acme/shop pr-1234',
    'pr-1234 shop',
    '　mr-1234 @_user_1',
  ])
    expect(await ask(`/review ${words}`), words).toBe(text);
  expect(await ask('/review pr-5')).toBe('acme/shop#5 has not been reviewed yet.');
  expect(await ask('/review pr-404')).toBe('Cannot read acme/shop#404. Check the number, or ask again later.');
  expect(await ask('/review')).toBe('Ask with /review pr-1234 for a request of acme/shop.');
  expect((await send(fromFeishu(chatMessage('Please /review pr-1234')))).status).toBe('ignored');
});

test('a chat sees only its own repositories, and is asked which one it means', async () => {
  const { ask } = await bot({
    env: { GITLAB_WEBHOOK_SECRET: SECRET },
    projects: ['github:acme/shop', 'github:acme/vault', 'gitlab:acme/shop'],
    chats: ['oc_team', 'oc_shop=gitlab:acme/shop'],
  });
  const choice =
    'Ask with /review REPOSITORY pr-5, where REPOSITORY is one of: github:acme/shop, acme/vault, gitlab:acme/shop';
  expect([await ask('/review pr-5'), await ask('/review shop pr-5')]).toEqual([choice, choice]);
  expect(await ask('/review vault pr-5')).toContain('acme/vault#5');
  expect(await ask('/review github:acme/shop#5')).toContain('acme/shop#5');
  expect(await ask('/review pr-1234', 'oc_shop')).toContain('/acme/shop/-/merge_requests/1234');
  expect(await ask('/review vault pr-1234', 'oc_shop')).toBe('Ask with /review pr-1234 for a request of acme/shop.');
  expect(await ask('/review vault pr-1234', 'oc_other')).toBe(
    'This chat may not read reviews. To allow it, start review serve with --chat oc_other',
  );
});

test('a message is answered once, though it is replayed and the answer to our reply is lost', async () => {
  let tries = 0;
  const trouble = ({ route }, serve) => route.endsWith('/reply') && ++tries === 1 && serve() && [502, {}];
  const { send, idle, replies } = await bot({ trouble });
  const again = () => send(fromFeishu(chatMessage('/review pr-1234', 'oc_team', 'om_1')));
  expect((await again()).status).toBe('queued');
  await idle();
  expect((await again()).status).toBe('repeated');
  expect([tries, replies.size]).toEqual([2, 1]);
});

test('a refusal inside an HTTP 200 is a failure', async () => {
  const { send, idle, lines } = await bot({ env: { FEISHU_APP_SECRET: 'another-secret' } });
  await send(fromFeishu(chatMessage('/review pr-1234')));
  await idle();
  expect(lines.at(-1)).toContain('Giving up, after: Feishu refused with code 10014');
});
