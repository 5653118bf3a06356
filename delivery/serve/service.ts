// `review serve`: takes webhooks, answers each as soon as it is safely queued, and works the queue off.
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { messageOf, UsageError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { VERSION } from '../../common/package.ts';
import { unlessAborted } from '../../common/signals.ts';
import { cutToBytes } from '../../common/text.ts';
import { readEvent } from './feishu.ts';
import { servedAs } from './forges.ts';
import { runJob, toAnswer, toCatchUp, toFollow, type Workplace } from './jobs.ts';
import { type Delivery, openEmbeddedQueue, type Queue, type QueueOptions } from './queue.ts';
import type { Received, Webhook } from './webhooks.ts';

export interface ServiceOptions extends Workplace {
  host: string;
  port: number;
  /** Requests reviewed at once. */
  concurrency: number;
  /** Where the embedded queue is kept, unless `queueUrl` names a server. */
  folder: string;
  queueUrl?: string;
  retryMs?: number[];
  /** Ends the wait for the queue's server at the start. */
  signal: AbortSignal;
}

export interface RunningService {
  url: string;
  /** Answers the deliveries that have begun, and aborts the work, which stays queued. */
  close(): Promise<void>;
}

/** Half an hour in all. */
const RETRY_MS = [5, 15, 45, 135, 400, 1200].map((seconds) => seconds * 1000);
/** Feishu, the least patient sender, waits three seconds. */
const ANSWER_MS = 2500;
const REQUEST_MS = 10_000;
/** Allows for a forge's clock, and for deliveries that were on their way. */
const CATCH_UP_MARGIN_MS = 300_000;
const ERRANDS_AT_ONCE = 2;

/** Errands have their own queue, so that a question in a chat does not wait for reviews. */
interface Queues {
  reviews: Queue;
  errands: Queue;
}

function routes({ forges, feishu, log }: Workplace, { reviews, errands }: Queues): Hono {
  const app = new Hono();
  const inTime = <T>(work: Promise<T>): Promise<T> => unlessAborted(work, AbortSignal.timeout(ANSWER_MS));
  const limit = bodyLimit({
    maxSize: LIMITS.webhookBytes,
    onError: (c) => c.json({ error: `The body is larger than ${formatBytes(LIMITS.webhookBytes)}.` }, 413),
  });
  const received = async ({ req }: Context): Promise<Received> => ({
    header: (name) => req.header(name),
    body: Buffer.from(
      await req.arrayBuffer().catch((): ArrayBuffer => {
        // The sender has gone.
        throw new HTTPException(400);
      }),
    ),
  });
  const refuse = (c: Context): Response => c.json({ error: 'The signature or secret is wrong, or too old.' }, 401);
  const ignore = (c: Context, reason: string): Response => c.json({ status: 'ignored', reason });
  const accept = async (c: Context, queue: Queue, delivery: Delivery): Promise<Response> =>
    c.json({ status: (await inTime(queue.add(delivery))) ? 'queued' : 'repeated' });

  app.get('/health', async (c) => {
    const [due, alsoDue] = await inTime(Promise.all([reviews.due(), errands.due()]));
    return c.json({ status: 'ok', version: VERSION, due: due + alsoDue });
  });

  for (const forge of forges) {
    app.post(`/${forge.name}`, limit, async (c) => {
      const delivery = await received(c);
      if (!forge.webhook.isGenuine(delivery, forge.secret)) return refuse(c);
      let due: ReturnType<Webhook['read']>;
      try {
        due = forge.webhook.read(delivery);
      } catch {
        return c.json({ error: 'The body is not the JSON of this event.' }, 400);
      }
      // These are no errors, for which GitLab would turn off the hook of a whole group.
      if (!due) return ignore(c, 'This event needs no review.');
      const project = servedAs(forge, due.project);
      if (project) return accept(c, reviews, toFollow(due.id, { forge: forge.name, project, pr: due.pr }, due.head));
      log(`${forge.name}:${cutToBytes(due.project, 200)}: ignored, since no --project names it.`);
      return ignore(c, 'This repository is not served.');
    });
  }

  if (feishu) {
    app.post('/feishu', limit, async (c) => {
      const event = readEvent(await received(c), feishu);
      if (!event) return refuse(c);
      if (event.challenge !== undefined) return c.json({ challenge: event.challenge });
      return event.question ? accept(c, errands, toAnswer(event.question)) : ignore(c, 'This is no /review command.');
    });
  }

  return app.onError((error, c) => {
    if (error instanceof HTTPException) return error.getResponse();
    log(`warning: ${c.req.method} ${c.req.path} was answered 503: ${messageOf(error)}`);
    return c.json({ error: 'The queue cannot be used now. Send it again.' }, 503);
  });
}

export async function startService(options: ServiceOptions): Promise<RunningService> {
  const { host, port, forges, folder, queueUrl, signal, log, retryMs = RETRY_MS } = options;
  const opened: Queue[] = [];
  let server: Server | undefined;

  async function open(name: string, concurrency: number): Promise<Queue> {
    // Only errands mark requests as due, and their queue is opened second.
    const work: QueueOptions['work'] = (job, own) => runJob(job, own, options, (due) => (opened[0] as Queue).add(due));
    const settings = { name, concurrency, work, retryMs, log };
    const queue = queueUrl
      ? await (await import('./shared-queue.ts')).openSharedQueue(queueUrl, signal, settings)
      : await openEmbeddedQueue(folder, settings);
    opened.push(queue);
    return queue;
  }

  async function close(): Promise<void> {
    if (server?.listening) {
      const idle = setInterval(() => server?.closeIdleConnections(), 20);
      await unlessAborted(once(server.close(), 'close'), AbortSignal.timeout(ANSWER_MS)).catch(() => {});
      clearInterval(idle);
      server.closeAllConnections();
    }
    for (const queue of opened.splice(0).reverse()) await queue.close();
  }

  try {
    const reviews = await open('reviews', options.concurrency);
    const errands = await open('errands', ERRANDS_AT_ONCE);
    const lastAddedAt = await reviews.lastAddedAt();
    server = createAdaptorServer({
      fetch: routes(options, { reviews, errands }).fetch,
      overrideGlobalObjects: false,
      serverOptions: { requestTimeout: REQUEST_MS, headersTimeout: REQUEST_MS, connectionsCheckingInterval: 1000 },
    }) as Server;
    await once(server.listen(port, host), 'listening').catch((error) => {
      throw new UsageError(`Cannot listen: ${messageOf(error)}. Check --host and --port.`);
    });
    for (const { name: forge, projects } of forges) {
      if (lastAddedAt === undefined) break;
      const since = lastAddedAt - CATCH_UP_MARGIN_MS;
      await Promise.all(projects.map((project) => errands.add(toCatchUp({ forge, project }, since))));
    }
    const bound = server.address() as AddressInfo;
    return { url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`, close };
  } catch (error) {
    await close();
    throw error;
  }
}
