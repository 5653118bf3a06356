import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import type * as z from 'zod';
import { validate } from '../common/data-file.ts';
import { FatalError } from '../common/errors.ts';
import { wellFormed } from '../common/text.ts';
import { type Adjustment, adjusted, adjustmentFor } from './adjust.ts';
import { exchange, flawOf, usageOf } from './exchange.ts';
import { Fault } from './fault.ts';
import { type Affords, type Model, ModelError, type ModelRequest, type Reply } from './model.ts';
import { lackedKey } from './presets.ts';
import { createProgramModel } from './programs/model.ts';
import { programAt } from './programs/names.ts';
import type { Body, Protocol } from './protocols/protocol.ts';
import { type Provider, providerOf } from './provider.ts';
import { capFor, grow, lowerCeiling, neverFits, type Room, roomOf, shrink, withCap } from './room.ts';
import {
  apiRoot,
  FALLBACK_LIMITS,
  limitsIdentity,
  type ModelSettings,
  pricesOf,
  roleSchema,
  withLimits,
} from './settings.ts';
import { asMeant } from './slips.ts';
import { addUsage, NO_USAGE, type Prices, textOf, totalTokens, type Usage, unreportedUsage } from './usage.ts';
import { type Health, waitAfter } from './waits.ts';
import { guardWindow, type WindowGuard } from './window.ts';

/** A configured model, and what its calls have learnt about it. */
interface Endpoint {
  readonly settings: ModelSettings;
  readonly prices: Prices | undefined;
  readonly provider: Provider;
  /** One for each refusal so far. Every later request is changed alike, and every reply says so. */
  readonly adjustments: Adjustment[];
  readonly room: Room;
  readonly window: WindowGuard;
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
  /** The output cap of the next attempt. */
  cap: number;
  /** The latest reply that was cut, which stands unless more room brings a better one. */
  cut?: { reply: Reply; cap: number };
  /** Before the next attempt. */
  waitMs: number;
}

/** The settings of one attempt. Where the client chose a larger cap than usual, it also allows the time to fill it. */
function settingsFor({ endpoint: { settings }, cap }: Call): ModelSettings {
  const longer = settings.chosen.max_output_tokens ? 1 : Math.ceil(cap / FALLBACK_LIMITS.max_output_tokens);
  return { ...settings, max_output_tokens: cap, timeout_seconds: settings.timeout_seconds * longer };
}

async function attempt(call: Call, body: Body): Promise<Reply> {
  const { endpoint, request, cap } = call;
  const { settings, room } = endpoint;
  const adjustments = [...endpoint.adjustments];
  const turn = await exchange(call.protocol, settingsFor(call), body, call.signal);
  const usage = usageOf(turn, request, endpoint.prices);
  call.usage = addUsage(call.usage, usage);
  await endpoint.window.check(call, body, turn);
  turn.message = asMeant(turn.message, request);
  const flaw = flawOf(turn);
  if (flaw) throw flaw;
  endpoint.health = 'up';
  endpoint.provider.speedUp();

  const warnings = new Set(adjustments.flatMap(({ warning }) => warning ?? []));
  if (settings.chosen.max_output_tokens && room.cap < settings.max_output_tokens) {
    warnings.add(`has no room for max_output_tokens ${settings.max_output_tokens}, so ${room.cap} was used.`);
  }
  if (!usage.estimated && usage.output_tokens > cap) {
    warnings.add(`wrote more than max_output_tokens (${cap}): the server ignores the cap.`);
  }
  // Over Responses, llama.cpp calls a turn complete although it ended at the cap.
  const cut = turn.stop === 'length' || turn.counts.output === (body.max_output_tokens ?? NaN);
  const reply: Reply = {
    message: turn.message,
    stop: cut ? 'length' : 'end',
    usage: call.usage,
    filled: totalTokens(usage),
    retries: call.faults.length,
    warnings: [...warnings].map((warning) => `${settings.model} ${warning}`),
    dropped: [...new Set(adjustments.flatMap(({ dropped }) => dropped ?? []))],
  };
  // A reply that ends far below the cap met a limit of the server's own, unless its thinking went uncounted.
  const atCap = usage.estimated || usage.output_tokens >= cap * 0.9 || !textOf(turn.message).trim();
  const larger = cut && atCap && grow(room, cap, usage.input_tokens);
  if (!larger) return reply;
  [call.cut, call.cap] = [{ reply, cap }, larger];
  throw new Fault('cut', 'the reply was cut at the output cap.');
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
  if (['invalid', 'refused', 'cut', 'garbled'].includes(fault.kind)) return error('refused');
  if (endpoint.health === 'unknown') endpoint.health = 'down';
  return error('unavailable');
}

/** Lowers the call's cap if that may cure `fault`, and gives the fault as it counts otherwise. */
function resize(call: Call, fault: Fault): Fault | undefined {
  const { endpoint, request, cap } = call;
  const words = `${fault.message} ${fault.detail}`;
  const sized = fault.kind === 'throttled' || fault.kind === 'fatal';
  const tooLarge = fault.kind === 'overflow' || (sized && neverFits(words, request, cap));
  let smaller: number | undefined;
  // With no detail, the window filled up during the reply, which a smaller cap would only cut.
  if (tooLarge && fault.detail) smaller = shrink(endpoint.room, words, request, cap);
  if (fault.kind === 'invalid') smaller = lowerCeiling(endpoint.room, fault.message, cap);
  if (!smaller || smaller <= (call.cut?.cap ?? 0)) return tooLarge ? new Fault('overflow', fault.message) : fault;
  call.cap = smaller;
  return undefined;
}

/** How long this call waits before its next attempt. Throws if there is to be none. */
function recover(call: Call, fault: Fault, body: Body): number {
  const { endpoint, faults } = call;
  faults.push(fault);
  if (fault.unreportedTokens !== undefined) {
    call.usage = addUsage(call.usage, unreportedUsage(call.request, endpoint.prices, fault.unreportedTokens));
  }
  if (fault.kind === 'cut') return 0;
  const adjustment = adjustmentFor(fault, body);
  if (adjustment) {
    endpoint.adjustments.push(adjustment);
    return 0;
  }
  const standing = resize(call, fault);
  if (!standing) return 0;
  const waitMs = standing === fault ? waitAfter(faults, endpoint.health) : undefined;
  if (waitMs === undefined) throw failure(call, standing);
  if (fault.kind !== 'throttled') return waitMs;
  endpoint.provider.slowDown(waitMs);
  return 0;
}

/** `Model.complete`: tries until there is an answer, or a reason to stop. */
async function complete(
  endpoint: Endpoint,
  protocol: Protocol,
  request: ModelRequest,
  signal: AbortSignal,
  affords?: Affords,
): Promise<Reply> {
  const { settings, room } = endpoint;
  const messages = request.messages.map((message) => ({ ...message, text: wellFormed(message.text) }));
  const content = protocol.body({ ...request, system: wellFormed(request.system), messages }, settings);
  const wanted = {
    model: settings.model,
    ...content,
    stream: true,
    temperature: settings.temperature,
    ...settings.extra_body,
  };
  const call: Call = { endpoint, protocol, request, signal, faults: [], usage: NO_USAGE, cap: room.cap, waitMs: 0 };
  // A fault is dealt with inside the slot, so that the next request in line already knows of it.
  async function inSlot(): Promise<Reply> {
    if (endpoint.fatal) throw endpoint.fatal;
    if (call.faults.length === 0) call.cap = capFor(room, request);
    const body = withCap(adjusted(wanted, endpoint.adjustments), call.cap);
    return attempt(call, body).catch((error) => {
      if (error instanceof Fault) call.waitMs = recover(call, error, body);
      throw error;
    });
  }
  // Attempts and waits depend on the fault, so `recover` sets both, and ends the call by throwing something else.
  return pRetry(() => endpoint.provider.run(inSlot, signal), {
    retries: Infinity,
    minTimeout: 0,
    shouldRetry: ({ error }) => error instanceof Fault,
    async onFailedAttempt({ error }) {
      if (!(error instanceof Fault)) return;
      if (error.kind === 'cut' && (await affords?.(call.usage, call.cap)) === false) throw failure(call, error);
      await sleep(call.waitMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    },
  }).catch((error) => {
    if (call.cut && error instanceof ModelError && error.kind !== 'unavailable') {
      // More room was refused, so it is not asked for again.
      if (call.faults.at(-1)?.kind === 'invalid') room.cap = room.ceiling = Math.min(room.ceiling, call.cut.cap);
      return { ...call.cut.reply, usage: call.usage, retries: error.retries };
    }
    // An abort's reason need not be an `Error`, and p-retry passes on nothing else.
    if (!(error instanceof ModelError || error instanceof FatalError)) signal.throwIfAborted();
    throw error;
  });
}

const PROTOCOLS: Record<ModelSettings['protocol'], () => Promise<{ protocol: Protocol }>> = {
  openai: () => import('./protocols/chat.ts'),
  'openai-responses': () => import('./protocols/responses.ts'),
  anthropic: () => import('./protocols/anthropic.ts'),
};

/** Starts to load the protocol's SDK at once. Throws a `UsageError` for settings that cannot work. */
export function createModel(given: z.input<typeof roleSchema>): Model {
  const settings = withLimits(validate(roleSchema, given, 'Model settings'));
  const program = programAt(settings.base_url);
  if (program) return createProgramModel(program, settings);
  const { model, protocol, temperature, extra_body } = settings;
  const base_url = apiRoot(settings);
  const prices = pricesOf(settings);
  const room = roomOf(settings);
  const endpoint: Endpoint = {
    settings,
    prices,
    provider: providerOf(settings),
    room,
    window: guardWindow(settings, room),
    adjustments: [],
    health: 'unknown',
  };
  const loading = PROTOCOLS[protocol]();
  // A failure to load is reported by the first call.
  loading.catch(() => {});

  return {
    get contextTokens() {
      return room.window;
    },
    get maxOutputTokens() {
      return room.cap;
    },
    prices,
    identity: { base_url, model, protocol, ...limitsIdentity(settings), temperature, extra_body },
    measure: endpoint.window.measure,
    async complete(...call) {
      // The provider could only refuse, and would have been sent the code all the same.
      const variable = lackedKey(settings);
      if (variable) throw new FatalError(`There is no key for ${settings.provider}. Set ${variable}.`);
      return complete(endpoint, (await loading).protocol, ...call);
    },
  };
}
