import type * as z from 'zod';
import { validate } from '../common/data-file.ts';
import { complete, type Endpoint } from './call.ts';
import type { Model } from './model.ts';
import { apiRoot } from './presets.ts';
import type { Protocol } from './protocols/protocol.ts';
import { providerOf } from './provider.ts';
import { type ModelSettings, pricesOf, roleSchema } from './settings.ts';

const PROTOCOLS: Record<ModelSettings['protocol'], () => Promise<{ protocol: Protocol }>> = {
  openai: () => import('./protocols/chat.ts'),
  'openai-responses': () => import('./protocols/responses.ts'),
  anthropic: () => import('./protocols/anthropic.ts'),
};

/** Starts to load the protocol's SDK at once. Throws a `UsageError` for settings that cannot work. */
export function createModel(given: z.input<typeof roleSchema>): Model {
  const settings = validate(roleSchema, given, 'Model settings');
  const { model, protocol, context_tokens, max_output_tokens, temperature, extra_body } = settings;
  const base_url = apiRoot(settings);
  const prices = pricesOf(settings);
  const endpoint: Endpoint = { settings, prices, provider: providerOf(settings), adjustments: [], health: 'unknown' };
  const loading = PROTOCOLS[protocol]();
  // A failure to load is reported by the first call.
  loading.catch(() => {});

  return {
    contextTokens: context_tokens,
    maxOutputTokens: max_output_tokens,
    prices,
    identity: { base_url, model, protocol, context_tokens, max_output_tokens, temperature, extra_body },
    complete: async (request, signal) => complete(endpoint, (await loading).protocol, request, signal),
  };
}
