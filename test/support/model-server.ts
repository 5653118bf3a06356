import { onTestFinished } from 'vitest';
import type { Script } from './scripted-model/script.ts';
import { startModelServer } from './scripted-model/server.ts';

export { type Answer, call, type Protocol, type Script, type Seen } from './scripted-model/script.ts';
export { TEST_KEY } from './scripted-model/server.ts';

export const PROTOCOLS = ['openai', 'openai-responses', 'anthropic'] as const;

/** A scripted model that lasts for the current test. If the script throws, the test fails. */
export async function modelServer(script: Script) {
  const server = await startModelServer(script);
  onTestFinished(async () => {
    await server.close();
    if (server.errors.length > 0) throw server.errors[0];
  });
  return server;
}
