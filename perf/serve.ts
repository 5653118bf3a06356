// 50 senders at once deliver 200 webhooks for 50 pull requests to the built service while it reviews, with a model that
// takes 200 ms a call. It is killed after the 100th answer, and again when the forge has stored a comment but not yet
// said so. What the kill left unanswered is sent again, except in one row, where the service has to find it by asking
// the forge. The benchmark fails on a loss, a repeat, or an answer that takes a second. It installs Valkey with
// micromamba.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { count } from '../common/collections.ts';
import { dueAt, type Hook, pushed, SECRET } from '../test/delivery/serve/senders.ts';
import { defectsOf, reportDefects, startShop } from '../test/delivery/serve/shop.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { startValkey } from '../test/support/valkey.ts';
import { built, inScratch, median, printTable } from './measure.ts';

const DELIVERIES_EACH = 4;
const LATENCY_MS = 200;
const PATIENCE_MS = 600_000;

interface Burst {
  /** Each is opened, pushed to and edited, and its push is delivered twice. */
  requests: number;
  /** Deliveries under way at once. */
  senders: number;
  queue?: 'valkey';
  /** What got no answer is never sent again, as on GitHub, and has to be found by asking the forge. */
  noRedelivery?: boolean;
}

export interface BurstOutcome {
  /** How long each answer took. */
  answerMs: number[];
  /** Deliveries that a kill left without an answer. */
  cutOff: number;
  /** Requests that lack a finding of either push, the summary, or the last commit's status. */
  lost: number;
  /** Comments that are there more than once. */
  twice: number;
  seconds: number;
}

async function until(what: string, holds: () => unknown): Promise<void> {
  for (const end = Date.now() + PATIENCE_MS; !(await holds()); await sleep(20)) {
    if (Date.now() > end) throw new Error(`Gave up waiting until ${what}.`);
  }
}

interface Answer {
  /** 0 if none came. */
  code: number;
  ms: number;
}

// The forge waits for git on our own thread, which must not count as the service's time.
const SENDER = `const { parentPort } = require('node:worker_threads');
const { request } = require('node:http');
parentPort.on('message', ({ id, url, hook: { path, headers, body } }) => {
  const sent = performance.now();
  const end = (code) => parentPort.postMessage({ id, code, ms: performance.now() - sent });
  request(url + path, { method: 'POST', headers, agent: false }, (response) => end(response.resume().statusCode))
    .on('error', () => end(0))
    .end(body);
});`;

/** Sends each delivery over a new connection, as a forge does. */
function startSender(): { deliver(url: string, hook: Hook): Promise<Answer>; close(): Promise<unknown> } {
  const thread = new Worker(SENDER, { eval: true, execArgv: [] });
  const waiting: ((answer: Answer) => void)[] = [];
  thread.on('message', (answer) => waiting[answer.id]?.(answer));
  return {
    deliver: (url, hook) => new Promise((resolve) => thread.postMessage({ id: waiting.push(resolve) - 1, url, hook })),
    close: () => thread.terminate(),
  };
}

async function launch(home: string, env: object): Promise<{ child: ChildProcess; url: string }> {
  const [program = '', ...args] = built('review', 'serve', '--port', '0', '--project', 'acme/shop');
  const child = spawn(program, args, { cwd: home, env: { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...env } });
  let log = '';
  const url = await new Promise<string>((resolve, reject) => {
    child.on('exit', () => reject(new Error(`review serve ended:\n${log}`)));
    child.stderr.on('data', (text) => {
      log += text;
      const address = /Listening on (\S+)\n/.exec(log)?.[1];
      if (address) resolve(address);
    });
  });
  return { child, url };
}

/**
 * Sends a burst to the built service while it reviews, and kills it when half is answered. Once the burst is over, it
 * is killed again at the worst moment: the forge has stored a comment, and the service has not heard so.
 */
export function burst({ requests, senders, queue, noRedelivery }: Burst): Promise<BurstOutcome> {
  return inScratch(async (home) => {
    const model = await startModelServer((request) => ({ ...reportDefects(request), delay: LATENCY_MS }));
    // Unless it is the subject, the list of open requests is empty, or it would make up for what the queue lost.
    const shop = await startShop(join(home, 'shop'), requests, { lists: noRedelivery });
    const valkey = queue && (await startValkey(home));
    const env = { ...model.env(), ...shop.env, GITHUB_WEBHOOK_SECRET: SECRET, REVIEW_QUEUE_URL: valkey?.url };
    const outcome = { answerMs: [] as number[], cutOff: 0 };
    const sender = startSender();
    const started = performance.now();
    let service = await launch(home, env);
    let restarted: Promise<void> | undefined;

    async function killAndRestart(): Promise<void> {
      service.child.kill('SIGKILL');
      await once(service.child, 'exit');
      service = await launch(home, env);
      // The rest of the burst, too, is to meet a service that is busy.
      const asked = model.requests.length;
      await until('reviews run again', async () => model.requests.length > asked || (await dueAt(service.url)) === 0);
    }

    async function send(hook: Hook): Promise<void> {
      if (restarted && !noRedelivery) await restarted;
      const { url, child } = service;
      const { code, ms } = await sender.deliver(url, hook);
      if (code === 0 && child.killed) {
        outcome.cutOff++;
        return noRedelivery ? undefined : send(hook);
      }
      if (code !== 200) throw new Error(`A delivery was answered ${code}.`);
      if (outcome.answerMs.push(ms) === (requests * DELIVERIES_EACH) / 2) restarted = killAndRestart();
    }

    try {
      const sending = new PQueue({ concurrency: senders });
      const numbers = Array.from({ length: requests }, (_, index) => index + 1);
      const isBusy = until('a review runs', () => model.requests.length > 0);
      await Promise.all(
        numbers.map(async (pr) => {
          if (pr > 1) await isBusy;
          await sending.add(async () => {
            await send(pushed(pr, { action: 'opened', sha: shop.push(pr, 1) }));
            await isBusy;
            const push = pushed(pr, { sha: shop.push(pr, 2) });
            for (const hook of [push, pushed(pr, { action: 'edited' }), push]) await send(hook);
          });
        }),
      );
      await restarted;
      restarted = undefined;
      shop.onceStored(() => {
        restarted = killAndRestart();
      });
      await until('a comment is posted', () => restarted !== undefined);
      await restarted;
      await until('nothing is due', async () => (await dueAt(service.url)) === 0);

      const posted = numbers.map((pr) => {
        const { inline, summaries, status } = shop.postedOn(pr);
        return [
          Number(status === 'success'),
          summaries.length,
          ...defectsOf(pr).map((words) => count(inline, (body) => body.includes(words))),
        ];
      });
      return {
        ...outcome,
        lost: count(posted, (counts) => counts.includes(0)),
        twice: count(posted.flat(), (times) => times > 1),
        seconds: (performance.now() - started) / 1000,
      };
    } finally {
      if (service.child.kill()) await once(service.child, 'exit');
      await Promise.all([sender.close(), model.close(), shop.close(), valkey?.kill()]);
    }
  });
}

export async function serve(): Promise<void> {
  const cases: [string, Partial<Burst>][] = [
    ['Embedded', {}],
    ['Embedded, nothing sent again', { noRedelivery: true }],
    ['Valkey', { queue: 'valkey' }],
  ];
  const rows: (string | number)[][] = [];
  let isMet = true;
  for (const [name, settings] of cases) {
    const { answerMs, cutOff, lost, twice, seconds } = await burst({ requests: 50, senders: 50, ...settings });
    const times = [median(answerMs), Math.max(...answerMs)].map((ms) => `${Math.round(ms)} ms`);
    rows.push([name, answerMs.length, cutOff, ...times, lost, twice, `${Math.round(seconds)} s`]);
    isMet &&= lost + twice === 0 && answerMs.every((ms) => ms < 1000);
  }
  printTable(
    ['Queue', 'Answered', 'Cut off by the kill', 'Median', 'Slowest', 'Lost', 'Posted twice', 'All 50 reviewed in'],
    rows,
  );
  if (!isMet) throw new Error('A delivery was lost, posted twice, or not answered within a second.');
}
