import { buffer } from 'node:stream/consumers';
import { formatBytes, LIMITS, nestsTooDeep } from '../common/limits.ts';
import { scope } from '../common/signals.ts';
import { Fault, providerFault } from './fault.ts';
import { type HttpResponse, networkCause, redact, retryAfter, send } from './http.ts';
import { apiRoot } from './presets.ts';
import type { Body, Protocol, Turn } from './protocols/protocol.ts';
import type { ModelSettings } from './settings.ts';
import { textOf } from './size.ts';

/** A stream wraps each token in an event of a few hundred bytes. */
const FRAMING_BYTES_PER_TOKEN = 512;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const NOT_AN_API = 'Check the protocol and base_url, which often ends in /v1.';

function tooLarge(): Fault {
  return new Fault('refused', `the reply is larger than the limit of ${formatBytes(LIMITS.replyBytes)}.`);
}

function tooDeep(): Fault {
  return new Fault('refused', `the reply nests deeper than the limit of ${LIMITS.nesting} levels.`);
}

/** Passes a body on until it, or one line of it, is too large. */
async function* limited(body: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  let [total, line] = [0, 0];
  for await (const chunk of body) {
    total += chunk.length;
    line = chunk.includes('\n') ? chunk.length - chunk.lastIndexOf('\n') : line + chunk.length;
    if (total > maxBytes || line > LIMITS.replyBytes) throw tooLarge();
    yield chunk;
  }
}

async function* shallow(events: AsyncIterable<unknown>): AsyncGenerator<unknown> {
  for await (const event of events) {
    if (nestsTooDeep(event)) throw tooDeep();
    yield event;
  }
}

/** The event stream in a response. A whole reply in JSON becomes one, and anything else is a `Fault`. */
async function eventStream(response: HttpResponse, protocol: Protocol, settings: ModelSettings): Promise<BodyInit> {
  const { status, headers, body } = response;
  const type = headers['content-type'] ?? '';
  if (status === 200 && type.includes('event-stream')) {
    const maxBytes = LIMITS.replyBytes + settings.max_output_tokens * FRAMING_BYTES_PER_TOKEN;
    return limited(body, maxBytes) as unknown as BodyInit;
  }
  const text = (await buffer(limited(body, LIMITS.replyBytes))).toString();
  const fault = (code?: number): Fault =>
    providerFault(code, redact(text, settings.api_key), new URL(settings.base_url).hostname, retryAfter(headers));
  if (status !== 200) throw fault(status);
  if (/^\s*(data|event|):/.test(text)) return text;
  const reply = type.includes('json') ? (JSON.parse(text) ?? {}) : {};
  if (nestsTooDeep(reply)) throw tooDeep();
  if (reply.error) throw fault();
  const events = protocol.unstream(reply) as Body[];
  if (events.length === 0)
    throw new Fault('refused', `the answer (${type || 'no content type'}) is not a model's reply. ${NOT_AN_API}`);
  return events.map((event) => `event: ${event.type ?? 'message'}\ndata: ${JSON.stringify(event)}\n\n`).join('');
}

function faultOf(error: unknown, settings: ModelSettings): Fault {
  if (error instanceof Fault) return error;
  const { error: event } = error as { error?: unknown };
  const hide = (text: string): string => redact(text, settings.api_key);
  if (event) return providerFault(undefined, hide(JSON.stringify(event)), new URL(settings.base_url).hostname);
  // The parser's message quotes the reply, cut at any point, so a key in it could not be recognised.
  if (error instanceof SyntaxError) return new Fault('passing', 'the reply is not valid JSON.');
  const cause = hide(networkCause(error));
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(cause)) {
    return new Fault('refused', `${cause}. To trust a private authority, set NODE_EXTRA_CA_CERTS.`);
  }
  if (
    /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|EPROTO|connect ETIMEDOUT|CONNECT_TIMEOUT|proxy/i.test(cause)
  ) {
    return new Fault('unreachable', `cannot connect: ${cause}. Check base_url, the network and any proxy.`);
  }
  return new Fault(
    /ECONNRESET|EPIPE|UND_ERR_SOCKET/.test(cause) ? 'reset' : 'passing',
    `the reply broke off: ${cause}.`,
  );
}

/** One request and its whole reply, within the role's deadline. Rejects with the signal's reason or a `Fault`. */
export async function exchange(
  protocol: Protocol,
  settings: ModelSettings,
  body: Body,
  parent: AbortSignal,
): Promise<Turn> {
  const { signal, abort, close } = scope(parent, { seconds: settings.timeout_seconds, name: 'timeout_seconds' });
  // An SDK wraps or swallows what its `fetch` throws, so the cause is kept here.
  let failure: unknown;

  // The SDK's headers are left behind: it adds to them from OPENAI_* and ANTHROPIC_* variables.
  const headers = { 'content-type': 'application/json', ...protocol.headers(settings.api_key) };
  async function fetch(url: unknown, init?: RequestInit): Promise<Response> {
    try {
      const response = await send(String(url), { method: 'POST', headers, body: init?.body as string, signal });
      return new Response(await eventStream(response, protocol, settings));
    } catch (error) {
      failure = error;
      throw error;
    }
  }

  try {
    const options = { baseURL: apiRoot(settings), apiKey: 'unused', fetch, timeout: LONGEST_TIMER_MS };
    const turn = await protocol.read(
      shallow(await protocol.stream({ ...options, maxRetries: 0, logLevel: 'off' }, body)),
    );
    if (!turn) throw new Fault('passing', 'the reply ended before the model had finished.');
    if (Buffer.byteLength(textOf(turn.message)) > LIMITS.replyBytes) throw tooLarge();
    return turn;
  } catch (error) {
    parent.throwIfAborted();
    const fault = signal.aborted
      ? new Fault('timeout', `${signal.reason.message}.`)
      : faultOf(failure ?? error, settings);
    abort(fault);
    throw fault;
  } finally {
    close();
  }
}
