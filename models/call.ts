import { setTimeout as sleep } from 'node:timers/promises';
import { FatalError } from '../common/errors.ts';
import { wellFormed } from '../common/text.ts';
import { type Adjustment, adjustmentFor, capOf } from './adjust.ts';
import { exchange } from './exchange.ts';
import { Fault } from './fault.ts';
import { ModelError, type ModelRequest, type Reply } from './model.ts';
import type { Body, Protocol } from './protocols/protocol.ts';
import type { Provider } from './provider.ts';
import { type Health, waitAfter } from './retry.ts';
import type { ModelSettings } from './settings.ts';
import { flawOf, unreportedUsage, usageOf } from './turn.ts';
import { addUsage, NO_USAGE, type Prices, type Usage } from './usage.ts';

/** A configured model, and what its calls have learnt about it. */
export interface Endpoint {
  readonly settings: ModelSettings;
  readonly prices: Prices | undefined;
  readonly provider: Provider;
  /** One for each refusal so far. Every later request is changed alike, and every reply says so. */
  readonly adjustments: Adjustment[];
  health: Health;
  /** Once set, nothing more is sent. */
  fatal?: FatalError;
}

/** One call, over all its attempts. */
interface Call {
  readonly endpoint: Endpoint;
  readonly protocol: Protocol;
  readonly request: ModelRequest;
  readonly signal: AbortSignal;
  readonly faults: Fault[];
  usage: Usage;
}

async function attempt(call: Call, body: Body): Promise<Reply> {
  const { endpoint, request } = call;
  const { settings } = endpoint;
  const adjustments = [...endpoint.adjustments];
  const turn = await exchange(call.protocol, settings, body, call.signal);
  const usage = usageOf(turn, request, endpoint.prices);
  call.usage = addUsage(call.usage, usage);
  const flaw = flawOf(turn, request);
  if (flaw) throw flaw;
  endpoint.health = 'up';
  endpoint.provider.speedUp();

  const cap = capOf(body);
  const warnings = new Set(adjustments.flatMap(({ warning }) => warning ?? []));
  if (!usage.estimated && usage.output_tokens > cap) {
    warnings.add(`wrote more than max_output_tokens (${cap}): the server ignores the cap.`);
  }
  // Over Responses, llama.cpp calls a turn complete although it ended at the cap.
  const cut = turn.stop === 'length' || turn.counts.output === (body.max_output_tokens ?? NaN);
  return {
    message: turn.message,
    stop: cut ? 'length' : 'end',
    usage: call.usage,
    retries: call.faults.length,
    warnings: [...warnings].map((warning) => `${settings.model} ${warning}`),
    dropped: [...new Set(adjustments.flatMap(({ dropped }) => dropped ?? []))],
  };
}

/** The error that ends a call whose last fault is `fault`. */
function failure({ endpoint, faults, usage }: Call, fault: Fault): Error {
  let message = `${endpoint.settings.model} at ${endpoint.settings.base_url}: ${fault.message}`;
  if (fault.kind === 'fatal') {
    endpoint.fatal ??= new FatalError(message);
    return endpoint.fatal;
  }
  if (faults.length > 1) message += ` Gave up after ${faults.length} attempts.`;
  if (fault.waitMs) message += ` The provider asks to wait ${Math.ceil(fault.waitMs / 1000)} s.`;
  const error = (kind: ModelError['kind']): Error =>
    new ModelError(message, kind, faults.length - 1, usage.requests > 0 ? usage : undefined);
  if (fault.kind === 'overflow') return error('overflow');
  if (fault.kind === 'invalid' || fault.kind === 'refused') return error('refused');
  if (endpoint.health === 'unknown') endpoint.health = 'down';
  return error('unavailable');
}

/** How long this call waits before its next attempt. Throws if there is to be none. */
function recover(call: Call, fault: Fault, body: Body): number {
  const { endpoint, faults } = call;
  faults.push(fault);
  if (fault.unreportedTokens !== undefined) {
    call.usage = addUsage(call.usage, unreportedUsage(call.request, endpoint.prices, fault.unreportedTokens));
  }
  const adjustment = fault.kind === 'invalid' && adjustmentFor(fault.message, body);
  if (adjustment) {
    endpoint.adjustments.push(adjustment);
    return 0;
  }
  const waitMs = waitAfter(faults, endpoint.health);
  if (waitMs === undefined) throw failure(call, fault);
  if (fault.kind !== 'throttled') return waitMs;
  endpoint.provider.slowDown(waitMs);
  return 0;
}

/** `Model.complete`: tries until there is an answer, or a reason to stop. */
export async function complete(
  endpoint: Endpoint,
  protocol: Protocol,
  request: ModelRequest,
  signal: AbortSignal,
): Promise<Reply> {
  const { settings } = endpoint;
  const messages = request.messages.map((message) => ({ ...message, text: wellFormed(message.text) }));
  const content = protocol.body({ ...request, system: wellFormed(request.system), messages }, settings);
  const wanted = {
    model: settings.model,
    ...content,
    stream: true,
    temperature: settings.temperature,
    ...settings.extra_body,
  };
  const call: Call = { endpoint, protocol, request, signal, faults: [], usage: NO_USAGE };
  for (;;) {
    // A fault is dealt with inside the slot, so that the next request in line already knows of it.
    const outcome = await endpoint.provider.run(async () => {
      if (endpoint.fatal) throw endpoint.fatal;
      const body: Body = Object.assign({}, wanted, ...endpoint.adjustments.map(({ fields }) => fields));
      return attempt(call, body).catch((error) => {
        if (error instanceof Fault) return recover(call, error, body);
        throw error;
      });
    }, signal);
    if (typeof outcome !== 'number') return outcome;
    await sleep(outcome, undefined, { signal }).catch(() => signal.throwIfAborted());
  }
}
