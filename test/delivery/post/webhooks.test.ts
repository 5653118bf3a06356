import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { finding, HEAD, post, resultOf } from './support.ts';

const PATH = '/services/T0000/B0000/hook-secret';
const CI = { CI_PROJECT_URL: 'https://git.invalid/shop', CI_MERGE_REQUEST_IID: '7' };

/** Gives these answers in turn, as plain text. */
async function receiver(...answers: [status: number, text: string, headers?: Record<string, string>][]) {
  const got = [];
  const server = createServer(async (request, response) => {
    const raw = await buffer(request);
    const [status, text, headers] = answers[got.length];
    got.push({ raw, headers: request.headers, body: JSON.parse(String(raw)) });
    response.writeHead(status, headers).end(text);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${PATH}`;
  return { got, env: { ...CI, SLACK_WEBHOOK_URL: url, REVIEW_WEBHOOK_URL: url } };
}

test('Slack gets our links, and no mention, link or markup from a model', async () => {
  const { got, env } = await receiver([429, 'rate_limited', { 'retry-after': '0' }], [200, 'ok']);
  const content = 'https://evil.invalid <!channel> <@U1> @here <https://a.invalid|b> evil.com :tada: a && b > c &lt;';
  const sent = await post('slack', resultOf([finding('a.go', 2, { content })]), env);
  expect(sent).toMatchObject({ code: 0, stdout: 'Posted the digest to Slack.\n' });
  const { text, ...flags } = got[1].body;
  expect(flags).toEqual({ mrkdwn: false, unfurl_links: false, unfurl_media: false });
  expect(text.match(/https:\/\/\S+/g)).toEqual([
    'https://git.invalid/shop/-/merge_requests/7',
    `https://git.invalid/shop/-/blob/${HEAD}/a.go#L2`,
  ]);
  expect(text).not.toMatch(/[<>]|@here|evil\.com|:tada:/);
  expect(text).toContain('a &amp;&amp; b &gt; c &amp;lt;');
});

test.each([
  ['slack', 404, 'no_service', 'no_service'],
  ['slack', 200, '<html>Sign in</html>', 'not "ok"'],
  ['webhook', 500, `Cannot POST ${PATH}`, 'HTTP 500'],
  ['webhook', 302, '', 'Redirects are not followed'],
])('%s fails on %i %s, once, and hides its address', async (name, status, text, message) => {
  const { got, env } = await receiver([status, text]);
  const { code, stderr } = await post(name, resultOf([]), env);
  expect([code, got.length, stderr]).toEqual([1, 1, expect.stringContaining(message)]);
  expect(stderr).not.toContain('hook-secret');
});

test('a webhook gets the whole result as a dry run shows it, signed over its bytes if there is a secret', async () => {
  const { got, env } = await receiver([204, ''], [202, 'thanks']);
  const result = resultOf([finding('目录/a.go', 2, { content: '错误 😀 <b>' })], { status: 'partial' });
  expect((await post('webhook', result, { ...env, REVIEW_WEBHOOK_SECRET: 'signing' })).code).toBe(0);
  expect((await post('webhook', result, env)).code).toBe(0);
  expect(got[0].body).toMatchObject({
    ...result,
    text: expect.stringContaining('incomplete'),
    link: 'https://git.invalid/shop/-/merge_requests/7',
  });
  expect(got.map(({ headers }) => headers['x-hub-signature-256'])).toEqual([
    `sha256=${createHmac('sha256', 'signing').update(got[0].raw).digest('hex')}`,
    undefined,
  ]);
  expect((await post('webhook', result, CI, '--dry-run')).json).toEqual(got[0].body);
});

test.each([
  ['slack', 'SLACK_WEBHOOK_URL'],
  ['webhook', 'REVIEW_WEBHOOK_URL'],
])('%s without an address names the variable', async (name, variable) => {
  expect(await post(name, resultOf([]), {})).toMatchObject({ code: 2, stderr: expect.stringContaining(variable) });
});
