import * as z from 'zod';
import { UsageError } from '../common/errors.ts';
import type { Identity } from '../common/identity.ts';
import { knownModel } from './known.ts';
import { PRESETS, presetOf, quirksOf } from './presets.ts';
import { programAt } from './programs/names.ts';
import type { Prices } from './usage.ts';

const NOT_HTTP = 'expected an http:// or https:// address';
const httpUrl = z.url({ protocol: /^https?$/, error: NOT_HTTP });
const isPlain = (url: string): boolean => !/^[^/]*\/\/[^/]*@|[?#]/.test(url);
const NOT_PLAIN = 'must not hold a user name, password, query or fragment';

/** An address is stored with results and shown in errors, so it has no place for a credential. */
export const baseUrlSchema = httpUrl.refine(isPlain, NOT_PLAIN);

/** The one query that an address may have. Its form leaves no room for a credential. */
const API_VERSION = /\?api-version=(\d{4}-\d\d-\d\d(-preview)?|preview|latest|v1)$/;
const modelUrlSchema = z
  .url({ error: NOT_HTTP, abort: true })
  .refine((url) => /^https?:\/\//i.test(url) || programAt(url), NOT_HTTP)
  .refine(
    (url) => isPlain(url.replace(API_VERSION, '')),
    `${NOT_PLAIN}, apart from Azure's ?api-version=DATE; a credential goes in api_key or headers`,
  );

/** `fetch` prints a header value that it cannot send, so such a key is refused first. */
export const apiKeySchema = z
  .string()
  .trim()
  .regex(/^[!-~]*$/, 'holds a space, line break or character outside ASCII; copy the key again');

const OWN_HEADERS =
  /^(host|connection|keep-alive|upgrade|expect|(accept|transfer)-encoding|content-(type|length|encoding))$/i;

/** No message names a header, since a slip of the pen can put the secret in the name. */
function headersFlaw(headers: Record<string, unknown>): string | undefined {
  const names = Object.keys(headers);
  if (!names.every((name) => /^[\w!#$%&'*+.^`|~-]+$/.test(name)))
    return 'holds a name that no header can have; write NAME: VALUE';
  if (new Set(names.map((name) => name.toLowerCase())).size < names.length) return 'holds one name twice';
  const own = names.find((name) => OWN_HEADERS.test(name));
  if (own) return `must not set ${own}`;
  const values = Object.values(headers);
  if (!values.every((value) => typeof value === 'string')) return 'holds a value that is not text; put it in quotes';
  if (!values.every((value) => /^[ -~]*$/.test(value.trim())))
    return 'holds a value with a line break or a character outside ASCII';
  return undefined;
}

const headersSchema = z
  .record(z.string(), z.unknown(), 'must be a JSON object of names and values')
  .superRefine((headers, context) => {
    const flaw = headersFlaw(headers);
    if (flaw) context.addIssue(flaw);
  })
  .meta({ additionalProperties: { type: 'string' } }) as z.ZodType<Record<string, string>, Record<string, string>>;

const OWN_FIELDS = ['model', 'messages', 'input', 'system', 'instructions', 'tools', 'stream'];

const price = z.number().min(0).optional();

export const roleSchema = z.strictObject({
  base_url: modelUrlSchema.describe('address of the API, such as https://api.openai.com/v1'),
  model: z.string().trim().min(1).describe("the provider's name for the model"),
  api_key: apiKeySchema.optional().describe('key for that address; a local server may need none'),
  headers: headersSchema
    .optional()
    .describe("HTTP headers for that address, such as a gateway's; as secret as the key"),
  provider: z
    .enum(Object.keys(PRESETS))
    .optional()
    .describe('whose models a proxy at that address serves; set by PROVIDER/NAME'),
  protocol: z
    .enum(['openai', 'openai-responses', 'anthropic'])
    .default('openai')
    .describe('openai (Chat Completions), openai-responses or anthropic (Messages)'),
  context_tokens: z
    .int()
    .positive()
    .optional()
    .describe("size of the context window; unset: a known model's, else 300000"),
  max_output_tokens: z
    .int()
    .positive()
    .optional()
    .describe('cap on one reply, reasoning included; unset: one that fits a known model, else 16384'),
  timeout_seconds: z.number().positive().default(300).describe('deadline for one request, to its last byte'),
  temperature: z.number().min(0).max(2).optional().describe('dropped with a warning if the model refuses it'),
  extra_body: z
    .record(z.string(), z.unknown())
    .refine((body) => OWN_FIELDS.every((field) => !(field in body)), `must not set ${OWN_FIELDS.join(', ')}`)
    .optional()
    .describe("fields added to every request, such as a provider's thinking switch"),
  max_concurrency: z.int().positive().default(128).describe('requests in flight to this provider, over all jobs'),
  input_price: price.describe('US dollars per million input tokens'),
  cached_input_price: price.describe('US dollars per million cached input tokens; unset: input_price'),
  cache_write_price: price.describe(
    'US dollars per million tokens written to the cache; unset: 1.25 times input_price',
  ),
  output_price: price.describe('US dollars per million output tokens'),
});
/** A role as the user configured it. */
export type RoleSettings = z.infer<typeof roleSchema>;

/** For a model of which nothing is known. */
export const FALLBACK_LIMITS = { context_tokens: 300_000, max_output_tokens: 16_384 };
export type Limit = keyof typeof FALLBACK_LIMITS;

/** A role with both of its limits. */
export interface ModelSettings extends RoleSettings {
  context_tokens: number;
  max_output_tokens: number;
  /** Whether the user set each limit. One that was looked up or assumed is only a start, which the client may move. */
  chosen: Record<Limit, boolean>;
  /** The highest cap that the model takes, if that is known. */
  largestOutput?: number;
}

export function withLimits(role: RoleSettings): ModelSettings {
  const { context_tokens, max_output_tokens } = role;
  const known = knownModel(role);
  const window = context_tokens ?? known.window ?? FALLBACK_LIMITS.context_tokens;
  // Many servers count the cap against the window.
  const fitting = Math.max(FALLBACK_LIMITS.max_output_tokens, Math.min(known.cap ?? 0, Math.floor(window / 4)));
  // Azure's portal gives such an address for a model that it serves over Responses.
  const responses = role.protocol === 'openai' && /\/responses\/?\?/.test(role.base_url);
  return {
    ...role,
    ...(responses && { protocol: 'openai-responses' }),
    context_tokens: window,
    max_output_tokens: max_output_tokens ?? fitting,
    chosen: { context_tokens: context_tokens !== undefined, max_output_tokens: max_output_tokens !== undefined },
    largestOutput: known.largestOutput,
  };
}

export const LIMIT_KEYS = Object.keys(FALLBACK_LIMITS) as Limit[];

/**
 * The limits as an identity holds them. The fallback stands for one that is unset, so that newer data on a model leaves
 * its runs resumable. `pinned` tells apart a user who asked for that very number in place of a provider's.
 */
export function limitsIdentity(settings: ModelSettings): Identity {
  const chosen = LIMIT_KEYS.filter((key) => settings.chosen[key]);
  const pinned = presetOf(settings) ? chosen.filter((key) => settings[key] === FALLBACK_LIMITS[key]) : [];
  const limits = Object.fromEntries(chosen.map((key) => [key, settings[key]]));
  return { ...FALLBACK_LIMITS, ...limits, ...(pinned.length > 0 && { pinned }) };
}

/** The reverse of `limitsIdentity`: the limits that the user had set. */
export function chosenLimits(
  stored: Partial<Record<Limit, number>> & { pinned?: string[] },
): Pick<RoleSettings, Limit> {
  const isChosen = (key: Limit): boolean =>
    stored[key] !== FALLBACK_LIMITS[key] || Boolean(stored.pinned?.includes(key));
  return Object.fromEntries(LIMIT_KEYS.map((key) => [key, isChosen(key) ? stored[key] : undefined]));
}

/**
 * A user who gives both main prices has a price list of their own, and any other price replaces just the known one.
 * Half a list would give a cost that is too low, so it is refused.
 */
export function pricesOf(settings: RoleSettings): Prices | undefined {
  const {
    input_price: input,
    cached_input_price: cachedInput,
    cache_write_price: cacheWrite,
    output_price: output,
  } = settings;
  if (input !== undefined && output !== undefined)
    return { input, cachedInput: cachedInput ?? input, cacheWrite, output };
  const known = knownModel(settings).prices;
  if ((input ?? cachedInput ?? cacheWrite ?? output) === undefined) return known;
  if (!known) throw new UsageError(`The prices of ${settings.model} need both input_price and output_price.`);
  const over = (prices: Prices): Prices => ({
    input: input ?? prices.input,
    cachedInput: cachedInput ?? prices.cachedInput,
    cacheWrite: cacheWrite ?? prices.cacheWrite,
    output: output ?? prices.output,
    long: prices.long && { ...prices.long, prices: over(prices.long.prices) },
  });
  return over(known);
}

/** The base URL without its query, or the path that an SDK adds, which people often paste along with it. */
export function apiRoot(settings: Pick<RoleSettings, 'base_url' | 'protocol' | 'provider'>): string {
  const anthropic = settings.protocol === 'anthropic';
  const added = anthropic ? /\/v1(\/messages)?$/ : /\/(chat\/completions|responses)$/;
  const root = settings.base_url.replace(API_VERSION, '').replace(/\/+$/, '').replace(added, '');
  return !anthropic && new URL(root).pathname === '/' ? root + (quirksOf(settings).apiPath ?? '') : root;
}

/** A request's address with the base URL's query. */
export function withQuery(url: string, { base_url }: RoleSettings): string {
  return url + new URL(base_url).search;
}

/** What a request carries beyond its content. `forKey` gives the protocol's own headers; the role's win over them. */
export function requestHeaders(
  settings: RoleSettings,
  forKey: (key: string | undefined) => Record<string, string>,
): Record<string, string> {
  const { api_key: key, headers = {} } = settings;
  // Azure takes an Entra token, which is a JWT, only as a bearer token.
  const name = key && settings.protocol !== 'anthropic' && !/^eyJ.*\..*\./.test(key) && quirksOf(settings).keyHeader;
  const own = Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value.trim()]);
  return { ...(name ? { [name]: key } : forKey(key)), ...Object.fromEntries(own.filter(([, value]) => value)) };
}

/** The variables that hold a role's key or headers, which no other program is given. */
export const SECRET_VARIABLE = /^CODE_REVIEW_.*_(KEY|HEADERS)$/;

/** What no message may show. A server may quote a header's token without the scheme before it. */
export function secretsOf({ api_key = '', headers = {} }: Partial<RoleSettings> = {}): string[] {
  const values = Object.values(headers).flatMap((value) => [value.trim(), value.trim().replace(/^\w+ +/, '')]);
  return [api_key, ...values]
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
}

/** The Anthropic-format address on the same host as these settings, if one is given or known. */
export function anthropicAddress(settings: Pick<ModelSettings, 'base_url' | 'protocol'>): string | undefined {
  if (settings.protocol === 'anthropic') return apiRoot(settings);
  const { origin } = new URL(settings.base_url);
  const path = quirksOf(settings).anthropicPath;
  return path === undefined ? undefined : origin + path;
}
