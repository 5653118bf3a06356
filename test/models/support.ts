import { setMaxListeners } from 'node:events';
import { createModel } from '../../models/client.ts';
import type { ModelRequest } from '../../models/model.ts';
import { modelServer, type Protocol, type Script } from '../support/model-server.ts';

export const never = new AbortController().signal;
setMaxListeners(0, never);
export const NO_WAIT = { 'retry-after': '0' };

export const request = (text = 'Hello'): ModelRequest => ({
  system: 'Be brief.',
  tools: [{ name: 'look', description: 'Looks.', parameters: { type: 'object', properties: {} } }],
  messages: [{ role: 'user', text }],
});

/** A real client, talking to a scripted server. */
export async function connect(script: Script, protocol: Protocol = 'openai', settings = {}) {
  const server = await modelServer(script);
  const model = createModel({ ...server.settings(protocol), ...settings });
  const ask = (text?: string) => model.complete(request(text), never);

  /** Asks, answers every call, and gives the first reply with the body of the second request. */
  async function roundTrip() {
    const reply = await ask();
    const next = request();
    next.messages.push(
      reply.message,
      ...reply.message.toolCalls.map(({ id }) => ({ role: 'tool' as const, callId: id, text: 'seen' })),
    );
    await model.complete(next, never);
    return { reply, replayed: server.requests.at(-1)?.body };
  }
  return { server, model, ask, roundTrip };
}
