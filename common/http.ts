import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { messageOf } from './errors.ts';
import { VERSION } from './package.ts';

export interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body?: string;
  /** The only deadline: nothing else cuts a slow answer short. */
  signal: AbortSignal;
}

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Readable;
}

const CONNECT_TIMEOUT_MS = 20_000;

let proxyAgent: Dispatcher | undefined;

/** As with curl, a proxy that is given without a scheme speaks HTTP. */
function proxyIn(variable: 'http_proxy' | 'https_proxy'): string | undefined {
  const proxy = process.env[variable] || process.env[variable.toUpperCase()];
  if (!proxy) return undefined;
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!URL.canParse(url)) throw new Error(`${variable.toUpperCase()} does not hold the address of a proxy`);
  return url;
}

async function sendByProxy(url: string, request: HttpRequest): Promise<HttpResponse> {
  const undici = await import('undici');
  proxyAgent ??= new undici.EnvHttpProxyAgent({
    httpProxy: proxyIn('http_proxy'),
    httpsProxy: proxyIn('https_proxy'),
    headersTimeout: 0,
    bodyTimeout: 0,
    proxyTunnel: false,
  });
  const { statusCode, headers, body } = await undici.request(url, { ...request, dispatcher: proxyAgent });
  return { status: statusCode, headers, body };
}

async function sendDirectly(url: string, { body, ...options }: HttpRequest): Promise<HttpResponse> {
  const client = await (/^https:/i.test(url) ? import('node:https') : import('node:http'));
  return new Promise((resolve, reject) => {
    const request = client.request(url, { ...options, timeout: CONNECT_TIMEOUT_MS }, (response) =>
      resolve({ status: response.statusCode as number, headers: response.headers, body: response }),
    );
    // An abort just as a reply ends is raised on a socket that nothing listens to any more.
    request.on('socket', (socket) => request.reusedSocket || socket.on('error', () => {}));
    request.on('timeout', () => {
      if (request.socket?.connecting) request.destroy(new Error('connect ETIMEDOUT'));
    });
    request.on('error', reject).end(body);
  });
}

/**
 * One HTTP exchange that obeys the proxy variables and never follows a redirect, which would hand a key to another
 * host. Node's `fetch` ignores proxies, gives up after 300 s and costs over 100 ms of processor time to start.
 */
export async function send(url: string, request: HttpRequest): Promise<HttpResponse> {
  const headers = { 'user-agent': `reviewlab/${VERSION}`, ...request.headers };
  const proxied = proxyIn('https_proxy') ?? proxyIn('http_proxy');
  return (proxied ? sendByProxy : sendDirectly)(url, { ...request, headers });
}

/** The wait that a response asks for, in milliseconds. `Retry-After` holds seconds or a date. */
export function retryAfter(headers: IncomingHttpHeaders): number | undefined {
  const [milliseconds, after] = [String(headers['retry-after-ms'] || NaN), headers['retry-after'] || 'NaN'];
  const wait = [Number(milliseconds), Number(after) * 1000, Date.parse(after) - Date.now()].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** Why a connection failed. Where a host has several addresses, Node's error has a code and no message. */
export function networkCause(error: unknown): string {
  const { code } = error as NodeJS.ErrnoException;
  const message = messageOf(error).trim();
  return code && !message.includes(code) ? `${message} (${code})`.trim() : message;
}

/** Hides credentials in text from outside, such as an error that echoes the request. */
export function redact(text: string, ...secrets: (string | undefined)[]): string {
  // A placeholder such as "x" is no secret, and hiding it would garble every word that holds it.
  const real = secrets.filter((secret): secret is string => secret !== undefined && secret.length >= 6);
  return real
    .flatMap((secret) => [secret, encodeURIComponent(secret)])
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
}

/** Takes the user, password and query out of every URL in a text. Any of them can be a token. */
export function withoutCredentials(text: string): string {
  return text.replace(/(?<=:\/\/)\S*@/g, '').replace(/(?<=:\/\/[^\s?]*)\?[^\s']*/g, '');
}
