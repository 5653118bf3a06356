import { buffer } from 'node:stream/consumers';
import { formatBytes, LIMITS, nestsTooDeep } from '../common/limits.ts';
import { Fault, providerFault } from './fault.ts';
import { type HttpResponse, redact, retryAfter } from './http.ts';
import type { Body, Protocol } from './protocols/protocol.ts';
import type { ModelSettings } from './settings.ts';

/** A stream wraps each token in an event of a few hundred bytes. */
const FRAMING_BYTES_PER_TOKEN = 512;
const NOT_AN_API = 'Check the protocol and base_url, which often ends in /v1.';

export function tooLarge(): Fault {
  return new Fault('refused', `the reply is larger than the limit of ${formatBytes(LIMITS.replyBytes)}.`);
}

export function checkDepth(value: unknown): void {
  if (nestsTooDeep(value))
    throw new Fault('refused', `the reply nests deeper than the limit of ${LIMITS.nesting} levels.`);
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

/** A body's first character that is not white space, and all of the body from the chunk that holds it. */
async function peek(chunks: AsyncGenerator<Buffer>): Promise<{ first: string; body: AsyncIterable<Buffer> }> {
  let next = await chunks.next();
  while (!next.done && !next.value.toString().trim()) next = await chunks.next();
  const head: Buffer | undefined = next.value;
  async function* body(): AsyncGenerator<Buffer> {
    try {
      if (head) yield head;
      yield* chunks;
    } finally {
      await chunks.return(undefined);
    }
  }
  return { first: head?.toString().trim()[0] ?? '', body: body() };
}

/**
 * The event stream in a response. A whole reply in JSON becomes one, and anything else is a `Fault`. Gateways label
 * both wrongly, so the first character decides which it is.
 */
export async function eventStream(
  response: HttpResponse,
  protocol: Protocol,
  settings: ModelSettings,
): Promise<BodyInit> {
  const { status, headers } = response;
  const type = headers['content-type'] ?? '';
  const maxBytes = LIMITS.replyBytes + settings.max_output_tokens * FRAMING_BYTES_PER_TOKEN;
  const { first, body } = await peek(limited(response.body, maxBytes));
  const isJson = first === '{';
  if (status === 200 && !isJson && type.includes('event-stream')) return body as unknown as BodyInit;
  const text = (await buffer(limited(body, LIMITS.replyBytes))).toString().trimStart();
  const fault = (code?: number): Fault =>
    providerFault(code, redact(text, settings.api_key), new URL(settings.base_url).hostname, retryAfter(headers));
  if (status !== 200) throw fault(status);
  if (/^(data|event|):/.test(text)) return text;
  const reply = isJson || type.includes('json') ? (JSON.parse(text) ?? {}) : {};
  checkDepth(reply);
  if (reply.error) throw fault();
  const events = protocol.unstream(reply) as Body[];
  if (events.length === 0)
    throw new Fault('refused', `the answer (${type || 'no content type'}) is not a model's reply. ${NOT_AN_API}`);
  return events.map((event) => `event: ${event.type ?? 'message'}\ndata: ${JSON.stringify(event)}\n\n`).join('');
}
