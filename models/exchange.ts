import { LIMITS } from '../common/limits.ts';
import { scope } from '../common/signals.ts';
import { Fault, providerFault } from './fault.ts';
import { networkCause, redact, send } from './http.ts';
import { apiRoot } from './presets.ts';
import type { Body, Protocol, Turn } from './protocols/protocol.ts';
import type { ModelSettings } from './settings.ts';
import { textOf } from './size.ts';
import { checkDepth, eventStream, tooLarge } from './stream.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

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
  let received = 0;

  async function* counted(events: AsyncIterable<unknown>): AsyncGenerator<unknown> {
    for await (const event of events) {
      checkDepth(event);
      received++;
      yield event;
    }
  }

  // The SDK's headers are left behind: it adds to them from OPENAI_* and ANTHROPIC_* variables.
  const headers = {
    'content-type': 'application/json',
    'accept-encoding': 'identity',
    ...protocol.headers(settings.api_key),
  };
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
      counted(await protocol.stream({ ...options, maxRetries: 0, logLevel: 'off' }, body)),
    );
    if (!turn) throw new Fault('passing', 'the reply ended before the model had finished.');
    if (Buffer.byteLength(textOf(turn.message)) > LIMITS.replyBytes) throw tooLarge();
    return turn;
  } catch (error) {
    parent.throwIfAborted();
    const fault = signal.aborted
      ? new Fault('timeout', `${signal.reason.message}.`)
      : faultOf(failure ?? error, settings);
    if (received > 0 || fault.kind === 'timeout') fault.unreportedTokens = received;
    abort(fault);
    throw fault;
  } finally {
    close();
  }
}
