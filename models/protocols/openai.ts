import { OpenAI } from 'openai';
import type { Protocol } from './protocol.ts';

/** What Chat Completions and Responses have in common. */
export function openaiEndpoint<Event>(path: string): Pick<Protocol<Event>, 'headers' | 'stream'> {
  return {
    headers: (key): Record<string, string> => (key ? { authorization: `Bearer ${key}` } : {}),
    stream: (options, body) => new OpenAI(options).post<AsyncIterable<Event>>(path, { body, stream: true }),
  };
}
