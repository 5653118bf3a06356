import { describe, expect, test, vi } from 'vitest';
import { createModel } from '../../models/client.ts';
import { call, PROTOCOLS, TEST_KEY } from '../support/model-server.ts';
import { anthropic } from '../support/scripted-model/anthropic.ts';
import { chat } from '../support/scripted-model/chat.ts';
import { responses } from '../support/scripted-model/responses.ts';
import { connect, never, request } from './support.ts';

describe.each(PROTOCOLS)('%s', (protocol) => {
  test('streams text and several calls, and carries their results back', async () => {
    const calls = [call('look', { at: '目录/😀' }), call('look', { at: 'b' })];
    const { server, roundTrip } = await connect(
      ({ turn }) => (turn === 1 ? { text: 'Looking.', calls } : 'Done.'),
      protocol,
    );
    const { reply, replayed } = await roundTrip();
    expect(reply).toMatchObject({ stop: 'end', retries: 0, warnings: [], message: { text: 'Looking.' } });
    expect(reply.message.toolCalls.map((made) => call(made.name, JSON.parse(made.arguments)))).toEqual(calls);
    expect(server.requests[1]).toMatchObject({ system: 'Be brief.', tools: ['look'], results: ['seen', 'seen'] });
    expect(server.requests[1]?.messages[1]).toEqual({ role: 'assistant', text: 'Looking.', calls });
    expect(replayed.stream).toBe(true);
    expect(replayed).not.toHaveProperty('tool_choice');
    expect(replayed).not.toHaveProperty('temperature');
  });

  test('counts cached tokens as part of the input, and prices them apart', async () => {
    const prices = { input_price: 2, cached_input_price: 0.5, output_price: 10 };
    const { ask } = await connect(
      () => ({ text: 'Hi', usage: { input: 900, cached: 400, output: 50 } }),
      protocol,
      prices,
    );
    const usage = { requests: 1, input_tokens: 900, cached_input_tokens: 400, output_tokens: 50, cost_usd: 0.0017 };
    expect((await ask()).usage).toEqual(usage);
  });

  test('estimates usage that the server leaves out', async () => {
    const { ask } = await connect(() => ({ text: 'word '.repeat(70), usage: null }), protocol);
    const { usage } = await ask('word '.repeat(700));
    expect(usage).toMatchObject({ estimated: true, output_tokens: 100 });
    expect(usage.input_tokens).toBeGreaterThan(1000);
  });

  test('marks a cut turn, and sends its broken arguments back as valid JSON', async () => {
    const cut = { calls: [call('look', '{"at": "a')], stop: 'length' as const };
    const { server, roundTrip } = await connect(({ turn }) => (turn === 1 ? cut : 'Done.'), protocol);
    expect((await roundTrip()).reply).toMatchObject({
      stop: 'length',
      message: { toolCalls: [{ arguments: '{"at": "a' }] },
    });
    expect(server.requests[1]?.messages[1]?.calls).toEqual([call('look')]);
  });

  test('reads a whole JSON reply from a server that does not stream', async () => {
    const turn = { id: 'a', model: 'm', text: 'Hi', calls: [{ id: 'c', name: 'look', json: '{"at":1}' }] };
    const body = { openai: chat, 'openai-responses': responses, anthropic }[protocol].whole(turn);
    const { ask } = await connect(() => ({ status: 200, body }), protocol);
    expect((await ask()).message).toMatchObject({ text: 'Hi', toolCalls: [{ id: 'c', arguments: '{"at":1}' }] });
  });

  test('sends a turn that has no native form, and never half an emoji', async () => {
    const { server, model } = await connect(() => 'Hi', protocol);
    const next = request('😀'.slice(0, 1));
    const toolCalls = [{ id: 'c', name: 'look', arguments: '{}' }];
    next.messages.push({ role: 'assistant', text: 'So.', toolCalls }, { role: 'tool', callId: 'c', text: 'seen' });
    await model.complete(next, never);
    expect(server.requests[0]?.messages).toMatchObject([
      { text: '\ufffd' },
      { text: 'So.', calls: [call('look')] },
      { text: 'seen' },
    ]);
  });

  test.each([TEST_KEY, undefined])("takes nothing from the SDKs' variables (key %s)", async (api_key) => {
    for (const sdk of ['OPENAI', 'ANTHROPIC']) {
      for (const name of ['API_KEY', 'AUTH_TOKEN', 'ADMIN_KEY', 'ORG_ID', 'PROJECT_ID', 'BASE_URL', 'PROFILE']) {
        vi.stubEnv(`${sdk}_${name}`, 'ambient');
      }
      vi.stubEnv(`${sdk}_CUSTOM_HEADERS`, 'x-extra: ambient');
    }
    const { server, ask } = await connect(() => 'Hi', protocol, { api_key });
    await ask().finally(vi.unstubAllEnvs);
    const { headers } = server.requests[0] ?? {};
    expect(JSON.stringify(headers)).not.toContain('ambient');
    expect(headers?.['x-api-key'] ?? headers?.authorization?.replace('Bearer ', '')).toBe(api_key);
  });

  test('accepts a base URL that was pasted with the whole path, and adds extra_body', async () => {
    const { server, ask } = await connect(() => 'Hi', protocol, { extra_body: { enable_thinking: false } });
    await ask();
    const base_url = `${server.origin}${server.requests[0]?.url}/`;
    await createModel({ ...server.settings(protocol), base_url }).complete(request(), never);
    expect(server.requests.map(({ body }) => body.enable_thinking)).toEqual([false, undefined]);
  });
});

const chunk = (delta: object, finish_reason: string | null = null) => ({ choices: [{ delta, finish_reason }] });
const fn = (name: string | undefined, json: unknown) => ({ function: { name, arguments: json } });

describe('dialects of Chat Completions', () => {
  const first = (events: object[]) => connect(({ turn }) => (turn === 1 ? { events } : 'Done.'));

  test.each([
    ['reasoning_content', ['Let me ', 'see.']],
    ['reasoning_content', ['']],
    ['reasoning', ['Hm', '.']],
  ])('%s goes back as it came: %j', async (field, parts) => {
    const called = chunk({ [field]: null, tool_calls: [{ index: 0, id: 'a', ...fn('look', '{}') }] }, 'tool_calls');
    const { roundTrip } = await first([...parts.map((part) => chunk({ [field]: part })), called]);
    expect((await roundTrip()).replayed.messages[2][field]).toBe(parts.join(''));
  });

  test("Gemini's signatures go back, also from a delta that holds nothing else", async () => {
    const signed = (thought_signature: string) => ({ extra_content: { google: { thought_signature } } });
    const { roundTrip } = await first([
      chunk({ tool_calls: [{ id: 'a', ...fn('look', '{}') }] }),
      chunk({ tool_calls: [signed('on the call')] }),
      chunk(signed('on the message'), 'stop'),
    ]);
    const { replayed } = await roundTrip();
    expect(replayed.messages[2]).toMatchObject({ ...signed('on the message'), tool_calls: [signed('on the call')] });
  });

  test.each([
    ['no index', [{ id: 'a', ...fn('look', '{"n":') }, fn(undefined, '1}'), { id: 'b', ...fn('look', '{"n":2}') }]],
    [
      'no index, interleaved',
      [
        { id: 'a', ...fn('look', '{"n":') },
        { id: 'b', ...fn('look', '{"n":2}') },
        { id: 'a', ...fn(undefined, '1}') },
      ],
    ],
    [
      'empty ids',
      [
        { id: '', ...fn('look', '{"n":1}') },
        { id: '', ...fn('look', '{"n":2}') },
      ],
    ],
    [
      'index 0 throughout',
      [
        { index: 0, id: 'a', ...fn('look', '{"n":1}') },
        { index: 0, id: 'b', ...fn('look', '{"n":2}') },
      ],
    ],
    [
      'objects as arguments',
      [
        { index: 0, ...fn('look', { n: 1 }) },
        { index: 1, ...fn('look', { n: 2 }) },
      ],
    ],
    [
      'a repeated name',
      [
        { index: 0, ...fn('look', '{"n":') },
        { index: 0, ...fn('look', '1}') },
        { index: 1, ...fn('look', '{"n":2}') },
      ],
    ],
  ])('calls with %s are kept apart, although the turn ends with "stop"', async (_, deltas) => {
    const { roundTrip } = await first([...deltas.map((delta) => chunk({ tool_calls: [delta] })), chunk({}, 'stop')]);
    const { reply, replayed } = await roundTrip();
    expect(reply.message.toolCalls.map((made) => made.name + made.arguments)).toEqual(['look{"n":1}', 'look{"n":2}']);
    const ids = reply.message.toolCalls.map(({ id }) => id);
    expect(new Set(ids.filter(Boolean)).size).toBe(2);
    expect(replayed.messages[2].tool_calls).toMatchObject(ids.map((id) => ({ id })));
  });

  test.each([
    [
      "DeepSeek's two names for cache hits",
      { prompt_cache_hit_tokens: 60, prompt_tokens_details: { cached_tokens: 60 } },
      60,
      5,
    ],
    ["DeepSeek's own name alone", { prompt_cache_hit_tokens: 60 }, 60, 5],
    ["Gemini's reasoning in the total", { total_tokens: 140 }, 0, 40],
  ])('usage with %s', async (_, fields, cached_input_tokens, output_tokens) => {
    const usage = { prompt_tokens: 100, completion_tokens: 5, ...fields };
    const { ask } = await first([{ ...chunk({ content: 'Hi' }, 'stop'), usage }]);
    expect((await ask()).usage).toEqual({ requests: 1, input_tokens: 100, cached_input_tokens, output_tokens });
  });
});

test('Responses stores nothing and sends encrypted reasoning back', async () => {
  const { roundTrip } = await connect(() => ({ reasoning: 'sealed', calls: [call('look')] }), 'openai-responses');
  expect((await roundTrip()).replayed).toMatchObject({
    store: false,
    include: ['reasoning.encrypted_content'],
    input: [{ role: 'user' }, { encrypted_content: 'sealed' }, { type: 'function_call' }, { output: 'seen' }],
  });
});

describe('Anthropic Messages', () => {
  test.each(['Let me see.', ''])('thinking goes back with its signature: %j', async (reasoning) => {
    const { roundTrip } = await connect(() => ({ reasoning, calls: [call('look'), call('look')] }), 'anthropic');
    const { messages } = (await roundTrip()).replayed;
    expect(messages[1].content[0]).toEqual({ type: 'thinking', thinking: reasoning, signature: 'signed' });
    expect(messages.slice(2)).toMatchObject([{ content: [{ type: 'tool_result' }, { type: 'tool_result' }] }]);
  });

  test('sets at most four cache breakpoints: system, the last two shared prefixes and the end', async () => {
    const { server, model } = await connect(() => 'Hi', 'anthropic');
    const messages = [...'abcde'].map((text) => ({ role: 'user' as const, text, shared: text < 'd' }));
    await model.complete({ ...request(), messages }, never);
    const { system, messages: sent } = server.requests[0]?.body ?? {};
    const marked = [...system, ...sent[0].content].filter((block) => block.cache_control);
    expect(marked.map(({ text }) => text)).toEqual(['Be brief.', 'b', 'c', 'e']);
  });

  test('counts and prices cache writes, and takes stream counts as cumulative', async () => {
    const usage = {
      input_tokens: 100,
      cache_creation_input_tokens: 400,
      cache_read_input_tokens: 500,
      output_tokens: 1,
    };
    const events = [
      { type: 'message_start', message: { content: [], usage } },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: 'Hi' } },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { input_tokens: null, output_tokens: 20 } },
    ];
    const { ask } = await connect(() => ({ events }), 'anthropic', {
      input_price: 1,
      cached_input_price: 0.1,
      output_price: 5,
    });
    expect((await ask()).usage).toMatchObject({ input_tokens: 1000, output_tokens: 20, cost_usd: 0.00075 });
  });
});
