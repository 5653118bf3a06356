import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import type * as z from 'zod';
import { describeIssues } from '../../common/data-file.ts';
import { messageOf } from '../../common/errors.ts';
import { readLimited } from '../../common/files.ts';
import { type HttpResponse, networkCause, redact, retryAfter, send } from '../../common/http.ts';
import { LIMITS } from '../../common/limits.ts';
import { scope } from '../../common/signals.ts';
import { cutToBytes } from '../../common/text.ts';

const ATTEMPTS = 4;
export const BACKOFF = { retries: ATTEMPTS - 1, minTimeout: 500 };
const TIMEOUT_SECONDS = 60;
const RATE_LIMIT_WAIT_MS = 60_000;
const LONGEST_WAIT_MS = 600_000;
/** GitHub allows about 80 writes a minute. A few may go at once. */
const UNPACED_WRITES = 15;
const PACE_MS = 1000;

/** A service that is being posted to. */
export interface Service {
  name: string;
  headers: Record<string, string>;
  /** What no message may show. */
  secrets: (string | undefined)[];
  /** Its answers need not be JSON, and `data` is their text. */
  answersText?: boolean;
  signal: AbortSignal;
  log(message: string): void;
}

export class ServiceError extends Error {
  constructor(
    message: string,
    /** 0 if no answer came. Were it named `status`, Octokit's paging would take a 409 for an empty list. */
    readonly httpStatus: number,
    /** Set when the service refused for its rate limit. */
    readonly waitMs?: number,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ServiceError {
  return error instanceof ServiceError && statuses.includes(error.httpStatus);
}

export function ifMissing<T>(otherwise: () => T): (error: unknown) => T {
  return (error) => {
    if (hasStatus(error, 404)) return otherwise();
    throw error;
  };
}

/** After such an error the service may or may not have stored what was sent. */
export function isUncertain(error: unknown): boolean {
  return error instanceof ServiceError && (error.httpStatus === 0 || error.httpStatus >= 500);
}

function rateLimitWait({ status, headers }: HttpResponse, text: string): number | undefined {
  const asked = retryAfter(headers);
  const said = asked !== undefined || /rate limit|submitted too quickly/i.test(text);
  if (status !== 429 && !([403, 422].includes(status) && said)) return undefined;
  const reset =
    headers['x-ratelimit-remaining'] === '0' ? Number(headers['x-ratelimit-reset']) * 1000 - Date.now() : NaN;
  return asked ?? (reset > 0 ? reset : RATE_LIMIT_WAIT_MS);
}

interface ServiceReply {
  status: number;
  data: unknown;
  headers: HttpResponse['headers'];
}

async function attemptOnce(service: Service, method: string, url: string, payload: unknown): Promise<ServiceReply> {
  const { signal, close } = scope(service.signal, { seconds: TIMEOUT_SECONDS, name: service.name });
  const failure = (what: string, status: number, waitMs?: number): ServiceError => {
    const words = cutToBytes(redact(what, ...service.secrets), 500).replace(/\s+/g, ' ');
    return new ServiceError(`${service.name} ${words}`.trim(), status, waitMs);
  };
  let response: HttpResponse;
  let text: string;
  try {
    const headers = { 'content-type': 'application/json; charset=utf-8', ...service.headers };
    response = await send(url, { method, headers, body: JSON.stringify(payload), signal });
    text = (await readLimited(response.body, LIMITS.patchBytes)).toString();
  } catch (error) {
    service.signal.throwIfAborted();
    throw failure(`gave no answer: ${signal.aborted ? messageOf(signal.reason) : networkCause(error)}`, 0);
  } finally {
    close();
  }
  const { status, headers } = response;
  if (status >= 400) throw failure(`answered HTTP ${status}: ${text}`, status, rateLimitWait(response, text));
  if (status >= 300)
    throw failure(`answered HTTP ${status}. Redirects are not followed: use the final address.`, status);
  try {
    return { status, data: service.answersText ? text : JSON.parse(text), headers };
  } catch {
    throw failure('answered with something other than JSON. Check the address.', status);
  }
}

/** Only a POST can do something twice, and none that we send to GraphQL does. */
const isRepeatable = (method: string, url: string): boolean => method !== 'POST' || url.endsWith('/graphql');

/** A JSON request that waits out rate limits, and is repeated after an uncertain error where that is safe. */
export function request(service: Service, method: string, url: string, payload?: unknown): Promise<ServiceReply> {
  return pRetry(() => attemptOnce(service, method, url, payload), {
    ...BACKOFF,
    signal: service.signal,
    async shouldRetry({ error }) {
      const waitMs = error instanceof ServiceError ? error.waitMs : undefined;
      if (waitMs === undefined || waitMs > LONGEST_WAIT_MS) return isRepeatable(method, url) && isUncertain(error);
      service.log(`${service.name} is limiting requests; waiting ${Math.ceil(waitMs / 1000)} s.`);
      return sleep(waitMs, true, { signal: service.signal });
    },
  });
}

/** An error can come after the service has stored a write, so `stored` looks after each one, the last included. */
export function writeOnce(
  write: () => Promise<void>,
  stored: () => Promise<boolean>,
  signal: AbortSignal,
): Promise<void> {
  let failure: unknown;
  return pRetry(
    async (attempt) => {
      if (attempt > 1 && (await stored())) return;
      if (attempt <= ATTEMPTS) {
        try {
          return await write();
        } catch (error) {
          failure = error;
        }
      }
      throw failure;
    },
    { ...BACKOFF, retries: ATTEMPTS, signal, shouldRetry: ({ error }) => error === failure && isUncertain(error) },
  );
}

/**
 * What a forge's client sends its requests through. Their own transports ignore proxies and follow redirects, and
 * Gitbeaker's repeats a POST that may have been stored.
 */
export function transportTo(service: Service) {
  let writes = 0;
  return async (method: string, url: string, payload?: unknown) => {
    if (method !== 'GET' && ++writes > UNPACED_WRITES) await sleep(PACE_MS, undefined, { signal: service.signal });
    const reply = await request(service, method, url, payload);
    return { ...reply, url, headers: { link: nextLink(service, new URL(url), reply) } };
  };
}

/** The link that a client pages by. It is made from our own address, so that none can lead the token elsewhere. */
function nextLink({ name }: Service, url: URL, { data, headers }: ServiceReply): string {
  const size = Number(url.searchParams.get('per_page'));
  if (!size) return '';
  if (!Array.isArray(data)) throw new Error(`${name} gave an unexpected answer for ${url.pathname}: expected a list`);
  const more = data.length === size || headers['x-next-page'] || /rel="next"/.test(String(headers.link));
  url.searchParams.set('page', String(Number(url.searchParams.get('page') ?? 1) + 1));
  return data.length > 0 && more ? `<${url}>; rel="next"` : '';
}

/** The clients' types are promises that a gateway or an old server need not keep. */
export function expected<T>({ name }: Service, schema: z.ZodType<T>, data: unknown, what: string): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  throw new Error(`${name} gave an unexpected answer for ${what}: ${describeIssues(result.error)}`);
}
