import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { FatalError } from '../../../common/errors.ts';
import { createModel } from '../../../models/client.ts';
import { probe } from '../../../models/probe.ts';
import { never, request } from '../../models/support.ts';
import { review, scratch } from '../../support/cli.ts';
import { PROTOCOLS, TEST_KEY } from '../../support/model-server.ts';
import { repository } from '../../support/repository.ts';
import { startLlama, WINDOW } from './server.ts';

let origin: string;
beforeAll(async () => {
  const llama = await startLlama(TEST_KEY);
  origin = llama.origin;
  return llama.stop;
});

describe.each(PROTOCOLS)('%s', (protocol) => {
  const settings = (more = {}) => ({
    base_url: `${origin}/v1`,
    model: 'tiny',
    api_key: TEST_KEY,
    protocol,
    max_output_tokens: 400,
    ...more,
  });
  // The model calls a tool only when a grammar leaves it no other way.
  const forced = { tool_choice: protocol === 'anthropic' ? { type: 'any' } : 'required' };
  const calling = { extra_body: forced };

  test('streams text, with usage that counts cached tokens as input', async () => {
    const model = createModel(settings());
    const ask = () => model.complete(request(`${protocol} ${'a '.repeat(500)}`), never);
    const [first, second] = [await ask(), await ask()];
    expect(first).toMatchObject({ stop: 'end', message: { text: 'zz' } });
    expect(first.usage.estimated).toBeUndefined();
    expect(first.usage.input_tokens).toBeGreaterThan(1000);
    expect(first.usage.output_tokens).toBeGreaterThan(0);
    expect(second.usage.input_tokens).toBe(first.usage.input_tokens);
    expect(second.usage.cached_input_tokens).toBeGreaterThan(1000);
  });

  test('makes a tool round trip', async () => {
    expect((await probe(createModel(settings(calling)), never)).usage.requests).toBe(2);
  });

  test('marks a turn that the cap cut inside a call, and can go on from it', async () => {
    const model = createModel(settings({ ...calling, max_output_tokens: 32 }));
    const next = request();
    const { stop, message } = await model.complete(next, never);
    expect(stop).toBe('length');
    next.messages.push(
      message,
      ...message.toolCalls.map(({ id }) => ({ role: 'tool' as const, callId: id, text: 'Cut.' })),
    );
    next.messages.push({ role: 'user', text: 'Again.' });
    expect((await model.complete(next, never)).usage.requests).toBe(1);
  });

  test('reports a context overflow', async () => {
    const asked = createModel(settings()).complete(request('a '.repeat(WINDOW)), never);
    await expect(asked).rejects.toMatchObject({ kind: 'overflow' });
  });

  test('stops at a wrong key', async () => {
    await expect(createModel(settings({ api_key: 'wrong-key' })).complete(request(), never)).rejects.toThrow(
      FatalError,
    );
  });

  test.each([
    ['prose', {}],
    ['random calls', calling],
  ])('a review by a model that answers with %s is not clean', async (_, more) => {
    const repo = repository({ 'a.py': 'a = 1\n' }, { 'a.py': 'a = 1 / 0\n' });
    const config = join(scratch(), 'config.json');
    writeFileSync(config, JSON.stringify({ reviewer: settings(more) }));
    const flags = ['--commit', 'HEAD', '--config', config, '--format', 'json', '--max-tool-iterations', '8'];
    const { code, json, stderr } = await review(flags, { cwd: repo.path });
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(json.usage.requests).toBeGreaterThan(0);
    expect(json.comments.filter((comment) => comment.start_line > 0)).toEqual([]);
    if (json.status === 'complete') expect(json.comments).not.toEqual([]);
    else expect([code, json.files[0].reason]).toEqual([json.status === 'failed' ? 1 : 3, expect.any(String)]);
  });
});
