import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createModel } from '../../models/client.ts';
import { lackedKey, resolvePreset } from '../../models/presets.ts';
import { providerOf } from '../../models/provider.ts';
import { anthropicAddress, roleSchema } from '../../models/settings.ts';
import { type Answer, modelServer, PROTOCOLS } from '../support/model-server.ts';
import { connect, NO_WAIT, never, request } from './support.ts';

const times = (count: number) => Array.from({ length: count }, (_, index) => String(index));

test('one bound holds over every model of a provider', async () => {
  const server = await modelServer(() => ({ text: 'Hi', delay: 20 }));
  const models = PROTOCOLS.map((protocol) => createModel({ ...server.settings(protocol), max_concurrency: 3 }));
  await Promise.all(models.flatMap((model) => times(6).map(() => model.complete(request(), never))));
  expect(server.requests).toHaveLength(18);
  expect(server.load.peak).toBeLessThanOrEqual(3);
});

test('after a 429 nobody sends until its wait is over, and then fewer at once', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const provider = providerOf(roleSchema.parse({ base_url: 'http://paused.invalid', model: 'm' }));
  const finish: (() => void)[] = [];
  const start = (count: number) =>
    times(count).map(() => provider.run(() => new Promise<void>((done) => finish.push(done)), never));
  start(8);
  provider.slowDown(5000);
  provider.slowDown(1000);
  for (const done of finish.splice(0)) done();
  start(8);
  await vi.advanceTimersByTimeAsync(4900);
  expect(finish).toHaveLength(0);
  await vi.advanceTimersByTimeAsync(200);
  expect(finish).toHaveLength(4);
  provider.speedUp();
  expect(finish).toHaveLength(5);
});

test('a burst settles down to what a provider allows', async () => {
  const { server, ask } = await connect(() =>
    server.load.now > 3 ? { status: 429, headers: { 'retry-after-ms': '40' } } : { text: 'Hi', delay: 15 },
  );
  const replies = await Promise.all(times(40).map(ask));
  expect(replies.map(({ message }) => message.text)).toEqual(times(40).fill('Hi'));
});

test('with a fifth of requests failing, every call gets its own answer, over every protocol', async () => {
  const faults: Answer[] = [
    ...[429, 500, 529].map((status) => ({ status, headers: NO_WAIT })),
    ...(['reset', 'stall', 'cut', 'overloaded'] as const).map((fault) => ({ fault, text: 'lost' })),
  ];
  await Promise.all(
    PROTOCOLS.map(async (protocol) => {
      const { ask } = await connect(
        ({ index, messages }) => (index % 5 === 0 && faults[(index / 5) % faults.length]) || `Re: ${messages[0]?.text}`,
        protocol,
        { timeout_seconds: 2 },
      );
      const replies = await Promise.all(times(50).map(ask));
      expect(
        replies.map(({ message }) => message.text),
        protocol,
      ).toEqual(times(50).map((text) => `Re: ${text}`));
    }),
  );
});

test('the proxy variables are obeyed', async () => {
  const { server, ask } = await connect(() => 'Hi');
  const proxied: unknown[] = [];
  const proxy = createServer((incoming, outgoing) => {
    proxied.push(incoming.url);
    const relay = forward(`${server.origin}/v1/chat/completions`, { method: 'POST' }, (answer) =>
      answer.pipe(outgoing.writeHead(200, answer.headers)),
    );
    incoming.pipe(relay);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    vi.unstubAllEnvs();
    proxy.close().closeAllConnections();
  });
  vi.stubEnv('http_proxy', `127.0.0.1:${(proxy.address() as AddressInfo).port}`);
  vi.stubEnv('no_proxy', 'example.invalid');
  expect((await ask()).message.text).toBe('Hi');
  vi.stubEnv('no_proxy', '127.0.0.1');
  expect((await ask()).message.text).toBe('Hi');
  expect(proxied).toEqual([`${server.origin}/v1/chat/completions`]);
});

test('a preset keeps the slashes of a model name, and an unknown one lists the known', () => {
  expect(resolvePreset('openrouter/qwen/coder')).toMatchObject({
    settings: { model: 'qwen/coder' },
    keyVariable: 'OPENROUTER_API_KEY',
  });
  for (const name of ['gpt', 'constructor/x', 'openai/']) expect(() => resolvePreset(name)).toThrow('deepseek');
});

test.each([
  ['https://api.deepseek.com/v1', 'openai', 'https://api.deepseek.com/anthropic'],
  ['https://gateway.invalid/claude/v1/', 'anthropic', 'https://gateway.invalid/claude'],
  ['https://api.deepseek.com.invalid/v1', 'openai', undefined],
  ['https://api.openai.com/v1', 'openai', undefined],
] as const)('the Anthropic-format address for %s (%s) is %s', (base_url, protocol, address) => {
  expect(anthropicAddress({ base_url, protocol })).toBe(address);
});

test("only a provider's own address, with no key and no headers, lacks its key", () => {
  const { settings } = resolvePreset('deepseek/deepseek-flash');
  const others = [{}, { api_key: 'k' }, { headers: { 'x-key': 'k' } }, { base_url: 'http://127.0.0.1:1/v1' }];
  expect(others.map((more) => lackedKey({ ...settings, ...more }))).toEqual(['DEEPSEEK_API_KEY', ...Array(3)]);
  expect(lackedKey(resolvePreset('ollama/coder').settings)).toBeUndefined();
});
