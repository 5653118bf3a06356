import { halves, type Json, type SeenMessage, type Turn, textOf, type Wire } from './script.ts';

function readMessage({ role, content }: Json): SeenMessage[] {
  const blocks: Json[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  if (role === 'assistant') {
    const calls = blocks.filter(({ type }) => type === 'tool_use').map(({ name, input }) => ({ name, args: input }));
    return [{ role, text: textOf(blocks), calls }];
  }
  return blocks.map((block) =>
    block.type === 'tool_result' ? { role: 'tool', text: textOf(block.content) } : { role: 'user', text: block.text },
  );
}

function envelope({ id, model, calls, stop, usage }: Turn) {
  const reason = stop && (stop === 'length' ? 'max_tokens' : 'refusal');
  return {
    id,
    type: 'message',
    role: 'assistant',
    model,
    stop_reason: reason ?? (calls.length > 0 ? 'tool_use' : 'end_turn'),
    stop_sequence: null,
    usage: usage && {
      input_tokens: usage.input - usage.cached,
      cache_read_input_tokens: usage.cached,
      cache_creation_input_tokens: 0,
      output_tokens: usage.output,
    },
  };
}

export const anthropic: Wire = {
  read: (body) => ({
    system: textOf(body.system),
    messages: body.messages.flatMap(readMessage),
    tools: (body.tools ?? []).map((tool: Json) => tool.name),
  }),

  whole: (turn) => ({
    ...envelope(turn),
    content: [
      ...(turn.text ? [{ type: 'text', text: turn.text }] : []),
      ...turn.calls.map(({ id, name, json }) => ({ type: 'tool_use', id, name, input: JSON.parse(json) })),
    ],
  }),

  events(turn) {
    const { stop_reason, usage, ...message } = envelope(turn);
    const blocks: [start: Json, deltas: Json[]][] = [];
    if (turn.reasoning !== undefined) {
      const thinking = halves(turn.reasoning).map((thinking) => ({ type: 'thinking_delta', thinking }));
      blocks.push([
        { type: 'thinking', thinking: '' },
        [...thinking, { type: 'signature_delta', signature: 'signed' }],
      ]);
    }
    if (turn.text) {
      blocks.push([{ type: 'text', text: '' }, halves(turn.text).map((text) => ({ type: 'text_delta', text }))]);
    }
    for (const { id, name, json } of turn.calls) {
      const deltas = halves(json).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
      blocks.push([{ type: 'tool_use', id, name, input: {} }, deltas]);
    }
    return [
      {
        type: 'message_start',
        message: { ...message, content: [], stop_reason: null, usage: usage && { ...usage, output_tokens: 1 } },
      },
      ...blocks.flatMap(([content_block, deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason }, usage: usage && { output_tokens: usage.output_tokens } },
      { type: 'message_stop' },
    ];
  },
};
