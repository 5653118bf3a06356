import type { Body } from './protocols/protocol.ts';

/** A change that gets a refused request accepted. A field that is `undefined` is left out. */
export interface Adjustment {
  fields: Body;
  /** Set when the change can alter answers. */
  warning?: string;
  /** The role's setting that is no longer sent. */
  dropped?: string;
}

const CAP_FIELDS = ['max_tokens', 'max_completion_tokens', 'max_output_tokens'];
const SMALLEST_CAP = 1000;

export function capOf(body: Body): number {
  return CAP_FIELDS.map((field) => body[field]).find((value) => typeof value === 'number') ?? Infinity;
}

function lowerCap(refusal: string, body: Body): Adjustment | undefined {
  const field = CAP_FIELDS.find((name) => body[name] !== undefined && refusal.includes(name));
  if (!field) return undefined;
  const numbers = refusal.match(/(?<![\w.-])\d+(?![\w-])/g)?.map(Number) ?? [];
  const cap = Math.max(...numbers.filter((number) => number < Number(body[field])));
  if (cap < SMALLEST_CAP) return undefined;
  return { fields: { [field]: cap }, warning: `refused max_output_tokens ${body[field]}, so ${cap} was used.` };
}

/** What to change after a 400 that names a field of `body`. No change applies twice to the same value. */
export function adjustmentFor(refusal: string, body: Body): Adjustment | undefined {
  if (body.temperature !== undefined && /temperature/i.test(refusal)) {
    const warning = `refused temperature ${body.temperature}, so it was dropped and the model's default was used.`;
    return { fields: { temperature: undefined }, warning, dropped: 'temperature' };
  }
  if (body.tools && body.messages && body.reasoning_effort !== 'none' && refusal.includes('reasoning_effort')) {
    const warning =
      'refused tools with reasoning, so reasoning was switched off. Protocol openai-responses allows both.';
    return { fields: { reasoning_effort: 'none' }, warning };
  }
  if (
    body.max_tokens !== undefined &&
    /(use|instead).*max_completion_tokens|max_completion_tokens.*instead/i.test(refusal)
  ) {
    return { fields: { max_tokens: undefined, max_completion_tokens: body.max_tokens } };
  }
  if (body.stream_options && /stream_options|include_usage/.test(refusal))
    return { fields: { stream_options: undefined } };
  if (body.stream && /\bstream(ing)?\b.*not (supported|allowed)|not support stream|verified to stream/i.test(refusal)) {
    return { fields: { stream: false, stream_options: undefined } };
  }
  if (body.include && /encrypted content is not supported|reasoning\.encrypted_content/i.test(refusal)) {
    return { fields: { include: undefined } };
  }
  return lowerCap(refusal, body);
}
