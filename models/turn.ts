import { Fault } from './fault.ts';
import type { ModelRequest } from './model.ts';
import type { Turn } from './protocols/protocol.ts';
import { estimateRequest, leastTokens, textOf } from './size.ts';
import { estimateTokens, type Prices, priced, type Usage } from './usage.ts';

/** No server has a smaller window, so a lower count is a placeholder and no sign of a cut prompt. */
const SMALLEST_WINDOW = 2000;

function counted(value: unknown): number | undefined {
  return typeof value === 'number' && value > 0 && value < Number.MAX_SAFE_INTEGER ? Math.round(value) : undefined;
}

/** A count that the provider left out is estimated, never taken as zero. */
export function usageOf({ counts, message }: Turn, request: ModelRequest, prices: Prices | undefined): Usage {
  const [input, output] = [counted(counts.input), counted(counts.output)];
  const guessed = output === undefined ? estimateTokens(textOf(message)) : 0;
  const usage = {
    requests: 1,
    input_tokens: input ?? estimateRequest(request),
    cached_input_tokens: Math.min(counted(counts.cached) ?? 0, input ?? 0),
    output_tokens: output ?? guessed,
    ...((input === undefined || guessed > 0) && { estimated: true }),
  };
  return priced(usage, prices, counted(counts.cacheWrites));
}

/** The estimate for a request whose reply has not come, or never came to its counts. */
export function unreportedUsage(request: ModelRequest, prices: Prices | undefined, output_tokens = 0): Usage {
  const input_tokens = estimateRequest(request);
  return priced({ requests: 1, input_tokens, cached_input_tokens: 0, output_tokens, estimated: true }, prices);
}

/** Ollama drops what does not fit its window and answers anyway. Only its count of prompt tokens shows it. */
function cutPrompt(read: number, request: ModelRequest): Fault | undefined {
  if (read < SMALLEST_WINDOW || read > estimateRequest(request) * 0.7) return undefined;
  const atUsualWindow = Math.abs(read / 2 ** Math.round(Math.log2(read)) - 1) < 0.01;
  const least = leastTokens(request);
  if (read >= least * (atUsualWindow ? 0.9 : 0.7)) return undefined;
  return new Fault(
    'refused',
    `the server read only ${read} tokens of a prompt of at least ${least}, so its context window truncated the prompt. ` +
      "Raise the server's window (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=65536) and set context_tokens to match.",
  );
}

/** Why a turn that arrived whole still must not pass as an answer. */
export function flawOf({ message, stop, counts }: Turn, request: ModelRequest): Fault | undefined {
  if (stop === 'filtered') return new Fault('refused', 'the model declined, or a content filter withheld its reply.');
  if (stop === 'overflow') return new Fault('overflow', 'the context window filled up during the reply.');
  const empty = stop === 'end' && !textOf(message).trim();
  return (
    cutPrompt(counted(counts.input) ?? 0, request) ?? (empty ? new Fault('empty', 'the reply was empty.') : undefined)
  );
}
