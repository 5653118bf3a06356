import { UsageError } from '../common/errors.ts';
import { PROGRAM_NAMES, programAddress } from './programs/names.ts';
import type { RoleSettings } from './settings.ts';

/** How a provider departs from the plain form of its protocol. Client code reads these, and never a host name. */
export interface Quirks {
  /** The field of a Chat Completions request that caps the reply. Some refuse one, and others ignore the other. */
  capField: 'max_tokens' | 'max_completion_tokens';
  /** Over Chat Completions, this model caches a prompt only up to a `cache_control` marker. */
  cacheMarkers: boolean;
  /** A user message may follow a tool result, which the chat templates of many open models refuse. */
  anyOrder: boolean;
  /** The content of a turn that has only tool calls. Some servers refuse null, and others an empty string. */
  noContent: '' | null;
  /** A 429 with `insufficient_quota` is a rate limit here, and no empty balance. */
  quotaIsRateLimit: boolean;
  /** Messages that do not fit the server's window are dropped without an error. */
  dropsMessages: boolean;
  /** The header that takes the bare key in the OpenAI protocols, in place of a bearer token. */
  keyHeader?: string;
  /** A sentence on the likely cause of a refused key. */
  keyAdvice?: string;
  /** Where the same host speaks Anthropic Messages. */
  anthropicPath?: string;
  /** There, the key goes as a bearer token. */
  anthropicBearer?: boolean;
  /** Where the API is, on a host that is each customer's own. */
  apiPath?: string;
}

interface Preset extends Partial<Omit<Quirks, 'cacheMarkers'>> {
  protocol: RoleSettings['protocol'];
  /** Absent where each customer has an address of their own. */
  base_url?: string;
  /** The provider's usual variable for such an address. */
  addressVariable?: string;
  /** The provider's usual variable for its key. */
  keyVariable?: string;
  /** Its other hosts, matched with their port. They share its quirks, and not its known models. */
  hosts?: RegExp;
  /** The models that need cache markers. */
  marked?: RegExp;
}

const DASHSCOPE = {
  protocol: 'openai',
  keyVariable: 'DASHSCOPE_API_KEY',
  anthropicPath: '/apps/anthropic',
  quotaIsRateLimit: true,
  anyOrder: true,
  marked: /^qwen[\d.]*-(max|plus|flash|coder-(plus|flash))/,
  keyAdvice:
    'A DashScope key works only in the region that issued it: the providers are dashscope (Beijing), ' +
    'dashscope-intl (Singapore) and dashscope-us (Virginia), and any other region needs its base_url.',
} as const;

export const PRESETS: Record<string, Preset> = {
  openai: {
    base_url: 'https://api.openai.com/v1',
    // Recent OpenAI models take tools together with reasoning only over Responses.
    protocol: 'openai-responses',
    keyVariable: 'OPENAI_API_KEY',
    hosts: /\.openai\.com$/,
    capField: 'max_completion_tokens',
  },
  azure: {
    addressVariable: 'AZURE_OPENAI_ENDPOINT',
    apiPath: '/openai/v1',
    protocol: 'openai-responses',
    keyVariable: 'AZURE_OPENAI_API_KEY',
    hosts: /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$|\.api\.cognitive\.microsoft\.com$/,
    capField: 'max_completion_tokens',
    keyHeader: 'api-key',
  },
  anthropic: {
    base_url: 'https://api.anthropic.com',
    protocol: 'anthropic',
    keyVariable: 'ANTHROPIC_API_KEY',
    anthropicPath: '',
  },
  deepseek: {
    base_url: 'https://api.deepseek.com',
    protocol: 'openai',
    keyVariable: 'DEEPSEEK_API_KEY',
    anyOrder: true,
    anthropicPath: '/anthropic',
  },
  dashscope: { ...DASHSCOPE, base_url: 'https://dashscope.aliyuncs.com/compatible-mode/v1', hosts: /\.aliyuncs\.com$/ },
  'dashscope-intl': { ...DASHSCOPE, base_url: 'https://dashscope-intl.aliyuncs.com/compatible-mode/v1' },
  'dashscope-us': { ...DASHSCOPE, base_url: 'https://dashscope-us.aliyuncs.com/compatible-mode/v1' },
  gemini: {
    base_url: 'https://generativelanguage.googleapis.com/v1beta/openai',
    protocol: 'openai',
    keyVariable: 'GEMINI_API_KEY',
  },
  openrouter: {
    base_url: 'https://openrouter.ai/api/v1',
    protocol: 'openai',
    keyVariable: 'OPENROUTER_API_KEY',
    hosts: /\.openrouter\.ai$/,
    anthropicPath: '/api',
    anthropicBearer: true,
    marked: /^~?(anthropic\/|qwen\/qwen[\d.]*-(max|plus|flash|coder-(plus|flash))$|deepseek\/deepseek-v3\.2$)/,
  },
  ollama: {
    base_url: 'http://localhost:11434/v1',
    protocol: 'openai',
    hosts: /:11434$/,
    anthropicPath: '',
    dropsMessages: true,
  },
  ...Object.fromEntries(PROGRAM_NAMES.map((name) => [name, { base_url: programAddress(name), protocol: 'openai' }])),
};

/** Closed models keep their ways behind any gateway. */
const CLAUDE = /(^|[/.])claude-/i;
const CLOSED = /(^|[/.])(claude-|gemini-|gpt-\d|o\d\b|deepseek-(flash|v\d+-pro|chat|reasoner)$)/i;

/** The name of the preset whose own address is on this host. */
export function presetAt(baseUrl: string): string | undefined {
  const { host } = new URL(baseUrl);
  return Object.entries(PRESETS).find(([, { base_url }]) => base_url && new URL(base_url).host === host)?.[0];
}

/** The variable that should hold the key, for settings that would reach a provider's own address without one. */
export function lackedKey(settings: Partial<RoleSettings>): string | undefined {
  const { base_url, provider = '', api_key, headers } = settings;
  const preset = PRESETS[provider];
  return !api_key && !headers && base_url === preset?.base_url ? preset?.keyVariable : undefined;
}

/** What tells which provider serves a role. */
export interface Place {
  base_url: string;
  provider?: string;
}

/** The preset whose host this is, or else the one that the role names, as it does at a proxy. */
export function presetOf({ base_url, provider }: Place): string | undefined {
  return presetAt(base_url) ?? provider;
}

export function quirksOf({ base_url, provider = '', model = '' }: Place & { model?: string }): Quirks {
  const { host, pathname } = new URL(base_url);
  const own = PRESETS[presetAt(base_url) ?? ''];
  const hosting = own ?? Object.values(PRESETS).find(({ hosts }) => hosts?.test(host));
  const preset = hosting ?? PRESETS[provider];
  // A gateway in front of Azure keeps Azure's paths and its header.
  const keyHeader = (pathname.includes('/openai/deployments/') ? PRESETS.azure : preset)?.keyHeader;
  return {
    // A proxy may be any server, and the wrong field can go unnoticed.
    capField: hosting?.capField ?? 'max_tokens',
    cacheMarkers: CLAUDE.test(model) || (preset?.marked?.test(model) ?? false),
    anyOrder: preset?.anyOrder ?? CLOSED.test(model),
    noContent: /deepseek/i.test(model) ? '' : null,
    quotaIsRateLimit: preset?.quotaIsRateLimit ?? false,
    dropsMessages: preset?.dropsMessages ?? false,
    keyHeader,
    keyAdvice: preset?.keyAdvice,
    anthropicPath: own?.anthropicPath,
    anthropicBearer: preset?.anthropicBearer,
    apiPath: preset?.apiPath,
  };
}

export function namesPreset(model: string): boolean {
  return Object.keys(PRESETS).some((provider) => model.startsWith(`${provider}/`));
}

/** Whether a stored identity is of the model that a user calls `name`, with or without its provider. */
export function isNamed(name: string, { model, base_url }: Record<string, unknown>): boolean {
  // Azure alone has no host of its own.
  return name === model || (typeof base_url === 'string' && name === `${presetAt(base_url) ?? 'azure'}/${model}`);
}

/** The settings that `PROVIDER/NAME` stands for, and the variable that holds its key. NAME may hold slashes. */
export function resolvePreset(
  name: string,
  variables: Record<string, string | undefined> = {},
): { settings: Pick<RoleSettings, 'base_url' | 'protocol' | 'model' | 'provider'>; keyVariable?: string } {
  const [, provider = '', model = ''] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  const preset = Object.hasOwn(PRESETS, provider) && PRESETS[provider];
  if (!preset) {
    throw new UsageError(`--model takes PROVIDER/NAME, where PROVIDER is one of ${Object.keys(PRESETS).join(', ')}.`);
  }
  const { addressVariable = '', protocol, keyVariable } = preset;
  const given = variables[addressVariable]?.trim() ?? '';
  const origin = /^https?:/.test(given) && URL.canParse(given) && new URL(given).origin;
  const base_url = preset.base_url ?? (origin && origin + preset.apiPath);
  if (!base_url) throw new UsageError(`${name} needs ${addressVariable}, the https:// address of your resource.`);
  return { settings: { base_url, protocol, model, provider }, keyVariable };
}
