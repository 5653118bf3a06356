import { UsageError } from '../common/errors.ts';
import type { ModelSettings } from './settings.ts';

interface Preset {
  settings: Pick<ModelSettings, 'base_url' | 'protocol'>;
  /** The provider's usual variable for its key. */
  keyVariable?: string;
  /** Where the same host speaks Anthropic Messages. */
  anthropicPath?: string;
}

export const PRESETS: Record<string, Preset> = {
  // Recent OpenAI models take tools together with reasoning only over Responses.
  openai: {
    settings: { base_url: 'https://api.openai.com/v1', protocol: 'openai-responses' },
    keyVariable: 'OPENAI_API_KEY',
  },
  anthropic: {
    settings: { base_url: 'https://api.anthropic.com', protocol: 'anthropic' },
    keyVariable: 'ANTHROPIC_API_KEY',
    anthropicPath: '',
  },
  deepseek: {
    settings: { base_url: 'https://api.deepseek.com', protocol: 'openai' },
    keyVariable: 'DEEPSEEK_API_KEY',
    anthropicPath: '/anthropic',
  },
  dashscope: {
    settings: { base_url: 'https://dashscope.aliyuncs.com/compatible-mode/v1', protocol: 'openai' },
    keyVariable: 'DASHSCOPE_API_KEY',
    anthropicPath: '/apps/anthropic',
  },
  gemini: {
    settings: { base_url: 'https://generativelanguage.googleapis.com/v1beta/openai', protocol: 'openai' },
    keyVariable: 'GEMINI_API_KEY',
  },
  openrouter: {
    settings: { base_url: 'https://openrouter.ai/api/v1', protocol: 'openai' },
    keyVariable: 'OPENROUTER_API_KEY',
    anthropicPath: '/api',
  },
  ollama: { settings: { base_url: 'http://localhost:11434/v1', protocol: 'openai' }, anthropicPath: '' },
};

/** The settings that `PROVIDER/NAME` stands for, and the variable that holds its key. NAME may hold slashes. */
export function resolvePreset(name: string): {
  settings: Pick<ModelSettings, 'base_url' | 'protocol' | 'model'>;
  keyVariable?: string;
} {
  const [, provider = '', model = ''] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  const preset = Object.hasOwn(PRESETS, provider) && PRESETS[provider];
  if (!preset) {
    throw new UsageError(`--model takes PROVIDER/NAME, where PROVIDER is one of ${Object.keys(PRESETS).join(', ')}.`);
  }
  return { settings: { ...preset.settings, model }, keyVariable: preset.keyVariable };
}

/** The base URL without the path that an SDK adds, which people often paste along with it. */
export function apiRoot({ base_url, protocol }: Pick<ModelSettings, 'base_url' | 'protocol'>): string {
  const added = protocol === 'anthropic' ? /\/v1(\/messages)?$/ : /\/(chat\/completions|responses)$/;
  return base_url.replace(/\/+$/, '').replace(added, '');
}

/** The Anthropic-format address on the same host as these settings, if one is given or known. */
export function anthropicAddress(settings: Pick<ModelSettings, 'base_url' | 'protocol'>): string | undefined {
  if (settings.protocol === 'anthropic') return apiRoot(settings);
  const { origin } = new URL(settings.base_url);
  const path = Object.values(PRESETS).find(
    (preset) => new URL(preset.settings.base_url).origin === origin,
  )?.anthropicPath;
  return path === undefined ? undefined : origin + path;
}
