import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { fromConda } from '../../support/install.ts';
import { tinyModel } from './tiny-model.ts';

export const WINDOW = 16_384;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A real llama-server that serves the tiny model on a loopback port. */
export async function startLlama(key: string) {
  const program = join(fromConda('llama.cpp'), 'llama-server');
  const folder = mkdtempSync(join(tmpdir(), 'reviewlab-llama-'));
  writeFileSync(join(folder, 'tiny.gguf'), tinyModel());
  const port = await freePort();
  const flags = `-m tiny.gguf --host 127.0.0.1 --port ${port} --api-key ${key} -c ${WINDOW} -np 1 -t 1 --seed 1 --jinja`;
  const child = spawn(program, flags.split(' '), {
    cwd: folder,
    env: { HOME: folder },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  const stop = () => {
    child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true });
  };
  const origin = `http://127.0.0.1:${port}`;
  const healthy = () =>
    fetch(`${origin}/health`).then(
      ({ ok }) => ok,
      () => false,
    );
  await vi.waitUntil(async () => child.exitCode !== null || (await healthy()), { timeout: 120_000 }).catch(() => {});
  if (await healthy()) return { origin, stop };
  stop();
  throw new Error(`llama-server did not start:\n${log}`);
}
