import * as z from 'zod';
import { parseJson } from '../external/json.ts';

const count = z.number().min(0).catch(0);

const resultSchema = z.object({
  type: z.literal('result'),
  subtype: z.string().optional(),
  is_error: z.boolean(),
  result: z.string().catch(''),
  errors: z.array(z.string()).catch([]),
  api_error_status: z.number().nullish(),
  structured_output: z.unknown().optional(),
  permission_denials: z.array(z.object({ tool_name: z.string(), tool_input: z.unknown() })).catch([]),
  modelUsage: z
    .record(
      z.string(),
      z.object({
        inputTokens: count,
        outputTokens: count,
        cacheReadInputTokens: count,
        cacheCreationInputTokens: count,
      }),
    )
    .catch({}),
});
export type CliResult = z.infer<typeof resultSchema>;

const block = z
  .object({
    type: z.string(),
    text: z.string(),
    id: z.string(),
    name: z.string(),
    input: z.unknown(),
    tool_use_id: z.string(),
    content: z.unknown(),
    is_error: z.boolean(),
  })
  .partial();

/** The parts of the CLI's stream-json output that we use. */
const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('system'), subtype: z.literal('api_retry'), error_status: z.number().nullish() }),
  z.object({
    type: z.literal('assistant'),
    message: z.object({
      id: z.string(),
      model: z.string().optional(),
      content: z.array(block),
      usage: z.object({
        input_tokens: count,
        output_tokens: count,
        cache_read_input_tokens: count,
        cache_creation_input_tokens: count,
      }),
    }),
  }),
  z.object({ type: z.literal('user'), message: z.object({ content: z.array(block) }) }),
  resultSchema,
]);
export type CliEvent = z.infer<typeof eventSchema>;

/** Takes the output in pieces of any size. Lines of any other kind are passed over: success needs a result anyway. */
export function eventReader(onEvent: (event: CliEvent) => void): (text: string) => void {
  let unfinished = '';
  return (text) => {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) {
      const { data } = eventSchema.safeParse(parseJson(line));
      if (data) onEvent(data);
    }
  };
}
