import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { fromConda } from './install.ts';

export const QUEUE_PASSWORD = 'dummy-queue-password';

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** A real Valkey server on a loopback port, with its data in `folder`. After `kill`, `boot` starts it again. */
export async function startValkey(folder: string, { persistent = true } = {}) {
  const program = join(fromConda('valkey-server'), 'valkey-server');
  const port = await freePort();
  const settings = {
    port,
    bind: '127.0.0.1',
    dir: folder,
    requirepass: QUEUE_PASSWORD,
    save: '',
    appendonly: persistent ? 'yes' : 'no',
  };
  let child: ChildProcess;
  const boot = () =>
    new Promise<void>((resolve, reject) => {
      let log = '';
      child = spawn(
        program,
        Object.entries(settings).flatMap(([key, value]) => [`--${key}`, `${value}`]),
      );
      child.on('error', reject).on('close', () => reject(new Error(`valkey-server ended:\n${log}`)));
      child.stdout?.on('data', (text) => {
        log += text;
        if (log.includes('Ready to accept')) resolve();
      });
    });
  const kill = async () => void (child.kill('SIGKILL') && (await once(child, 'close')));
  await boot();
  return { url: `redis://:${QUEUE_PASSWORD}@127.0.0.1:${port}`, boot, kill };
}
