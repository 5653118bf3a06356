import { setTimeout as sleep } from 'node:timers/promises';
import type * as z from 'zod';
import { validate } from '../common/data-file.ts';
import { FatalError } from '../common/errors.ts';
import { plural } from '../common/text.ts';
import { type Adjustment, adjustmentFor, capOf } from './adjust.ts';
import { exchange } from './exchange.ts';
import { Fault } from './fault.ts';
import { type Model, ModelError, type ModelRequest, type Reply } from './model.ts';
import { apiRoot } from './presets.ts';
import { type Body, type Protocol, wellFormed } from './protocols/protocol.ts';
import { providerOf } from './provider.ts';
import { type Health, waitAfter } from './retry.ts';
import { type ModelSettings, pricesOf, roleSchema } from './settings.ts';
import { flawOf, usageOf } from './turn.ts';
import { addUsage, NO_USAGE, type Usage } from './usage.ts';

const PROTOCOLS: Record<ModelSettings['protocol'], () => Promise<{ protocol: Protocol }>> = {
  openai: () => import('./protocols/chat.ts'),
  'openai-responses': () => import('./protocols/responses.ts'),
  anthropic: () => import('./protocols/anthropic.ts'),
};

/** One call to `complete`, over all its attempts. */
interface Call {
  request: ModelRequest;
  signal: AbortSignal;
  faults: Fault[];
  usage: Usage;
}

/** Starts to load the protocol's SDK at once. Throws a `UsageError` for settings that cannot work. */
export function createModel(given: z.input<typeof roleSchema>): Model {
  const settings = validate(roleSchema, given, 'Model settings');
  const { model, protocol, context_tokens, max_output_tokens, temperature, extra_body } = settings;
  const name = `${model} at ${apiRoot(settings)}`;
  const prices = pricesOf(settings);
  const provider = providerOf(settings);
  const loading = PROTOCOLS[protocol]();
  // A failure to load is reported by the first call.
  loading.catch(() => {});

  /** What this model has refused so far. Every later request is changed alike, and every reply says so. */
  const adjustments: Adjustment[] = [];
  let health: Health = 'unknown';
  let fatal: FatalError | undefined;

  async function attempt(call: Call, wire: Protocol, body: Body): Promise<Reply> {
    const turn = await exchange(wire, settings, body, call.signal);
    const usage = usageOf(turn, call.request, prices);
    call.usage = addUsage(call.usage, usage);
    const flaw = flawOf(turn, call.request);
    if (flaw) throw flaw;
    health = 'up';
    provider.speedUp();

    const cap = capOf(body) ?? max_output_tokens;
    const output = usage.estimated ? 0 : usage.output_tokens;
    const warnings = adjustments.flatMap(({ warning }) => (warning ? `${model} ${warning}` : []));
    if (output > cap) warnings.push(`${model} wrote more than max_output_tokens (${cap}): the server ignores the cap.`);
    // Some servers call a turn complete although it ended at the cap.
    const stop = turn.stop === 'length' || output === cap ? 'length' : 'end';
    return {
      message: turn.message,
      stop,
      usage: call.usage,
      retries: call.faults.length,
      warnings: [...new Set(warnings)],
    };
  }

  /** How long to wait before the next attempt. Throws if there is to be none. */
  function recover(call: Call, fault: Fault, body: Body): number {
    const retries = call.faults.push(fault) - 1;
    if (fault.kind === 'fatal') {
      fatal ??= new FatalError(`${name}: ${fault.message}`);
      throw fatal;
    }
    const adjustment = fault.kind === 'invalid' ? adjustmentFor(fault.message, body) : undefined;
    if (adjustment) {
      adjustments.push(adjustment);
      return 0;
    }
    const waitMs = waitAfter(call.faults, health);
    if (waitMs !== undefined) {
      if (fault.kind !== 'throttled') return waitMs;
      provider.slowDown(waitMs);
      return 0;
    }
    const kind =
      fault.kind === 'overflow' ? 'overflow' : ['invalid', 'refused'].includes(fault.kind) ? 'refused' : 'unavailable';
    if (kind === 'unavailable' && health === 'unknown') health = 'down';
    const tried = retries > 0 ? ` Gave up after ${plural(retries + 1, 'attempt')}.` : '';
    const asked = fault.waitMs ? ` The provider asks to wait ${Math.ceil(fault.waitMs / 1000)} s.` : '';
    throw new ModelError(
      `${name}: ${fault.message}${tried}${asked}`,
      kind,
      retries,
      call.usage.requests ? call.usage : undefined,
    );
  }

  async function complete(request: ModelRequest, signal: AbortSignal): Promise<Reply> {
    const { protocol: wire } = await loading;
    const messages = request.messages.map((message) => ({ ...message, text: wellFormed(message.text) }));
    const content = wire.body({ ...request, system: wellFormed(request.system), messages }, settings);
    const call: Call = { request, signal, faults: [], usage: NO_USAGE };
    for (;;) {
      // A fault is dealt with inside the slot, so that the next request in line already knows of it.
      const outcome = await provider.run(async () => {
        if (fatal) throw fatal;
        const changes = adjustments.map(({ fields }) => fields);
        const body = Object.assign({ model, ...content, stream: true, temperature }, extra_body, ...changes);
        return attempt(call, wire, body).catch((error) => {
          if (error instanceof Fault) return recover(call, error, body);
          throw error;
        });
      }, signal);
      if (typeof outcome !== 'number') return outcome;
      await sleep(outcome, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }

  return {
    contextTokens: context_tokens,
    maxOutputTokens: max_output_tokens,
    prices,
    identity: {
      base_url: apiRoot(settings),
      model,
      protocol,
      context_tokens,
      max_output_tokens,
      temperature,
      extra_body,
    },
    complete,
  };
}
