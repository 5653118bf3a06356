import { expect, onTestFinished, test } from 'vitest';
import { burst } from '../../perf/serve.ts';
import { pushed } from '../delivery/serve/senders.ts';
import { service, testQueue, until, untilAborted } from '../delivery/serve/support.ts';
import { scratch } from '../support/cli.ts';
import { QUEUE_PASSWORD, startValkey } from '../support/valkey.ts';

async function valkey(options = {}) {
  const server = await startValkey(scratch(), options);
  onTestFinished(server.kill);
  return server;
}

testQueue(async () => ({ queueUrl: (await valkey()).url }));

test('two machines share the work, and never have the same request at once', async () => {
  const { url: queueUrl } = await valkey();
  const [busy, overlaps, last] = [new Set(), [], new Map()];
  let clock = 0;
  async function follow({ pr }) {
    if (busy.has(pr)) overlaps.push(pr);
    busy.add(pr);
    last.set(pr, ++clock);
    await new Promise((resolve) => setTimeout(resolve, 20));
    busy.delete(pr);
  }
  const machines = [await service({ queueUrl, follow }), await service({ queueUrl, follow })];
  const sent = new Map();
  for (let index = 0; index < 200; index++) {
    sent.set(index % 7, ++clock);
    const { status } = await machines[index % 2].send(pushed((index % 7) + 1, { sha: `${index}` }));
    expect(status).toBe('queued');
  }
  await machines[0].idle();
  expect(overlaps).toEqual([]);
  for (const [index, at] of sent) expect(last.get(index + 1)).toBeGreaterThan(at);
  for (const { calls } of machines) expect(calls.length).toBeGreaterThan(0);
});

test('a push that reaches one machine aborts the review on another', async () => {
  const { url: queueUrl } = await valkey();
  const first = await service({ queueUrl, follow: (asked, count) => (count === 1 ? untilAborted(asked) : undefined) });
  const hook = pushed(7);
  await first.send(hook);
  await first.began(1);
  const second = await service({ queueUrl });
  expect((await second.send(hook)).status).toBe('repeated');
  await second.send(pushed(7, { sha: 'b' }));
  await second.idle();
  expect(first.calls[0].signal.reason.message).toBe('a newer push replaced it');
  expect(first.calls.length + second.calls.length).toBeGreaterThan(1);
});

test('while the server is down nothing is acknowledged and the work stops, to go on when it is back', async () => {
  const server = await valkey();
  const follow = (asked, count) => (count === 1 ? untilAborted(asked) : undefined);
  const { send, began, idle, calls, lines, url } = await service({ queueUrl: server.url, follow });
  await send(pushed(7));
  await began(1);
  await server.kill();
  const hook = pushed(8);
  const [answer, health] = await Promise.all([send(hook), fetch(`${url}/health`)]);
  expect([answer.code, health.status]).toEqual([503, 503]);
  await until(() => expect(calls[0].signal.aborted).toBe(true));
  await server.boot();
  await until(async () => expect((await send(hook)).code).toBe(200));
  await idle();
  expect(new Set(calls.slice(1).map(({ pr }) => pr))).toEqual(new Set([7, 8]));
  expect(lines.join()).toContain('Lost the connection');
  expect(lines.join()).not.toContain(QUEUE_PASSWORD);
});

test('a server that keeps nothing on disk is told of', async () => {
  const { lines } = await service({ queueUrl: (await valkey({ persistent: false })).url });
  expect(lines[0]).toContain('appendonly yes');
});

test('kills of the built service lose nothing and repeat nothing', async () => {
  expect(await burst({ requests: 6, senders: 3, queue: 'valkey' })).toMatchObject({ lost: 0, twice: 0 });
});
