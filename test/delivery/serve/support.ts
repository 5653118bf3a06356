import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { feishuApp } from '../../../delivery/serve/feishu.ts';
import { servedForges } from '../../../delivery/serve/forges.ts';
import { startService } from '../../../delivery/serve/service.ts';
import { scratch } from '../../support/cli.ts';
import { jsonServer, resultOf, TOKEN } from '../post/support.ts';
import { deliver, dueAt, fromGithub, pullEvent, pushed, SECRET } from './senders.ts';

export const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

/** The service in this process. `follow` stands for the library's, and `open` is what the forge lists as open. */
export async function service({ env = {}, projects = ['acme/shop'], chats = [], follow, open = [], ...more } = {}) {
  const api = await jsonServer(() => [200, open]);
  const variables = {
    ...{ GITHUB_WEBHOOK_SECRET: SECRET, GITHUB_TOKEN: TOKEN, GITLAB_TOKEN: TOKEN },
    ...{ GITHUB_API_URL: `${api.origin}/api/v3`, CI_API_V4_URL: `${api.origin}/api/v4` },
    ...env,
  };
  const forges = await servedForges(projects, variables);
  const served = forges.flatMap(({ name, projects }) => projects.map((project) => ({ forge: name, project })));
  const [calls, lines] = [[], []];
  const { url, close } = await startService({
    ...{ host: '127.0.0.1', port: 0, concurrency: 2, folder: scratch(), retryMs: [10, 10], forges },
    feishu: feishuApp(chats, served, variables),
    signal: new AbortController().signal,
    log: (line) => lines.push(line),
    async follow(asked) {
      const count = calls.push(asked);
      return (await follow?.(asked, count)) ?? { outcome: 'reviewed' };
    },
    latestResult: async () => undefined,
    ...more,
  });
  onTestFinished(close);
  const idle = () => until(async () => expect(await dueAt(url)).toBe(0));
  const began = (count) => until(() => expect(calls).toHaveLength(count));
  return { url, close, api, calls, lines, idle, began, send: (hook) => deliver(url, hook) };
}

export async function untilAborted({ signal }) {
  if (!signal.aborted) await once(signal, 'abort');
  throw signal.reason;
}

function gate() {
  let open: () => void;
  const passed = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, passed };
}

/** What holds with either queue. `place` gives the options that name one, for the current test. */
export function testQueue(place: () => Promise<object>) {
  test('a repeated delivery does nothing, also after a restart', async () => {
    const [where, hook] = [await place(), pushed(7)];
    const first = await service(where);
    expect(await first.send(hook)).toEqual({ code: 200, status: 'queued' });
    await first.idle();
    expect(await first.send(hook)).toEqual({ code: 200, status: 'repeated' });
    await first.close();
    const second = await service(where);
    expect((await second.send(hook)).status).toBe('repeated');
    await second.idle();
    expect([first.calls.length, second.calls.length]).toEqual([1, 0]);
  });

  test('deliveries during a review lead to one more look, after it', async () => {
    const { open, passed } = gate();
    const { send, began, idle, calls } = await service({ ...(await place()), follow: () => passed });
    await send(pushed(7));
    await began(1);
    const edits = Array.from({ length: 20 }, () => pushed(7, { action: 'edited' }));
    await Promise.all([...edits, pushed(7), pushed(8)].map(send));
    await began(2);
    expect(calls.map(({ pr, signal }) => [pr, signal.aborted])).toEqual([
      [7, false],
      [8, false],
    ]);
    open();
    await idle();
    expect(calls.map(({ pr }) => pr)).toEqual([7, 8, 7]);
  });

  test.each([{ sha: 'b' }, { action: 'closed' }])('%o aborts the review, and waits for it to end', async (event) => {
    const { open, passed } = gate();
    const follow = (asked, count) => (count === 1 ? untilAborted(asked).finally(() => passed) : undefined);
    const { send, began, idle, calls, lines } = await service({ ...(await place()), follow });
    await send(pushed(7));
    await began(1);
    await send(pushed(7, event));
    await until(() => expect(calls[0].signal.aborted).toBe(true));
    await send(pushed(8));
    await began(2);
    expect(calls[1].pr).toBe(8);
    open();
    await idle();
    expect(calls[2].pr).toBe(7);
    expect(lines.join()).not.toContain('again');
  });

  test('failures are retried with a bound, and then a redelivery counts', async () => {
    const follow = async (_, count) => {
      if (count === 1) return { outcome: 'reviewed', result: resultOf([], { status: 'failed', error: 'no model' }) };
      if (count <= 3) throw new Error('the forge is down');
    };
    const { send, idle, calls, lines } = await service({ ...(await place()), follow });
    const hook = fromGithub('pull_request', pullEvent(7));
    await send(hook);
    await until(() => expect(lines).toHaveLength(3));
    await idle();
    expect(lines).toEqual([
      'github:acme/shop#7: Trying again in 1 s, after: no model',
      'github:acme/shop#7: Trying again in 1 s, after: the forge is down',
      'github:acme/shop#7: Giving up, after: the forge is down',
    ]);
    expect((await send(hook)).status).toBe('queued');
    await idle();
    expect(calls).toHaveLength(4);
  });

  test('a push does not wait for the retry of a failure', async () => {
    const follow = (_, count) => (count === 1 ? Promise.reject(new Error('down')) : undefined);
    const { send, idle, calls, lines } = await service({ ...(await place()), follow, retryMs: [3_600_000] });
    await send(pushed(7));
    await until(() => expect(lines).toHaveLength(1));
    await send(pushed(7, { sha: 'b' }));
    await idle();
    expect(calls).toHaveLength(2);
  });

  test('a restart takes up what was running, what waited, and what changed meanwhile', async () => {
    const where = await place();
    const open = [
      { number: 9, updated_at: new Date().toISOString() },
      { number: 10, updated_at: '2020-01-01T00:00:00Z' },
    ];
    const first = await service({ ...where, open, follow: untilAborted, concurrency: 1, retryMs: [] });
    for (const pr of [7, 8]) await first.send(pushed(pr));
    await first.began(1);
    await first.close();
    expect(first.api.requests).toEqual([]);
    const second = await service({ ...where, open, retryMs: [] });
    await second.began(3);
    await second.idle();
    expect(second.calls.map(({ pr }) => pr).sort()).toEqual([7, 8, 9]);
  });

  test('a queued job for a repository that is no longer named is not done', async () => {
    const where = await place();
    const first = await service({ ...where, follow: untilAborted });
    await first.send(pushed(7));
    await first.close();
    const second = await service({ ...where, projects: ['acme/other'] });
    await second.idle();
    expect(second.calls).toEqual([]);
    expect(second.lines.join()).toContain('github:acme/shop is not served here');
  });
}
