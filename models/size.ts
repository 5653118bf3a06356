import type { Message, ModelRequest } from './model.ts';
import { estimateTokens } from './usage.ts';

/** The words of a message that a provider counts, leaving out reasoning that it may discard. */
export function textOf(message: Message): string {
  if (message.role !== 'assistant') return message.text;
  return message.text + message.toolCalls.map((call) => call.name + call.arguments).join('');
}

/** The input tokens of a request, erring high. */
export function estimateRequest({ system, tools, messages }: ModelRequest): number {
  const parts = [system, JSON.stringify(tools), ...messages.map(textOf)];
  return parts.reduce((sum, part) => sum + estimateTokens(part), 0);
}

/** The input tokens of a request, erring low: tokenizers seldom join a word, a number and punctuation. */
export function leastTokens({ system, messages }: ModelRequest): number {
  const text = [system, ...messages.map(textOf)].join('\n');
  const pieces = text.match(/[^\s\p{L}\d]?\p{L}{1,12}|\d{1,3}|[^\s\p{L}\d]+/gu)?.length ?? 0;
  return Math.min(pieces, Math.floor(text.length / 4));
}
