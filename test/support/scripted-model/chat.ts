import { halves, type Json, type Turn, textOf, type Wire } from './script.ts';

const isSystem = (message: Json) => ['system', 'developer'].includes(message.role);

function finishOf({ stop, calls }: Turn) {
  if (stop) return stop === 'length' ? 'length' : 'content_filter';
  return calls.length > 0 ? 'tool_calls' : 'stop';
}

const usageOf = ({ usage }: Turn) =>
  usage && {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cached },
  };

export const chat: Wire = {
  read: (body) => ({
    system: textOf(body.messages.find(isSystem)?.content),
    tools: (body.tools ?? []).map((tool: Json) => tool.function.name),
    messages: body.messages
      .filter((message: Json) => !isSystem(message))
      .map((message: Json) => ({
        role: message.role,
        text: textOf(message.content),
        calls: message.tool_calls?.map(({ function: f }: Json) => ({ name: f.name, args: JSON.parse(f.arguments) })),
      })),
  }),

  whole(turn) {
    const calls = turn.calls.map(({ id, name, json }) => ({
      id,
      type: 'function',
      function: { name, arguments: json },
    }));
    const message = {
      role: 'assistant',
      content: turn.text ?? null,
      reasoning_content: turn.reasoning,
      tool_calls: calls.length > 0 ? calls : undefined,
    };
    const choices = [{ index: 0, message, finish_reason: finishOf(turn) }];
    return { id: turn.id, object: 'chat.completion', model: turn.model, choices, usage: usageOf(turn) };
  },

  events(turn) {
    const head = { id: turn.id, object: 'chat.completion.chunk', model: turn.model };
    const chunk = (delta: Json, finish: string | null = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason: finish }],
    });
    return [
      chunk({ role: 'assistant', content: '', reasoning_content: turn.reasoning }),
      ...halves(turn.text).map((content) => chunk({ content })),
      ...turn.calls.flatMap(({ id, name, json }, index) => [
        chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
        ...halves(json).map((part) => chunk({ tool_calls: [{ index, function: { arguments: part } }] })),
      ]),
      chunk({}, finishOf(turn)),
      ...(turn.usage ? [{ ...head, choices: [], usage: usageOf(turn) }] : []),
    ];
  },
};
