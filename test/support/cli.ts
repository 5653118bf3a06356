import { spawn } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { packagePath } from '../../common/package.ts';

/** A folder that is removed when the current test ends. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'reviewlab-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export interface RunOptions {
  cwd?: string;
  /** Pass the same one to two runs that should share sessions, caches and user configuration. */
  home?: string;
  env?: Record<string, string>;
  stdin?: string | Buffer;
}

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests look into whatever the command printed
  readonly json: any;
}

/** Starts a built command with nothing of this machine's environment but PATH. */
export function start(command: 'review' | 'reviewlab', args: string[], options: RunOptions = {}) {
  const home = options.home ?? scratch();
  const child = spawn(process.execPath, [packagePath('dist', `${command}.js`), ...args], {
    cwd: options.cwd ?? home,
    env: { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1', ...options.env },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stdin.on('error', () => {}).end(options.stdin);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const finished = new Promise<Finished>((resolve) =>
    child.on('close', (code) =>
      resolve(Object.defineProperty({ code, ...output }, 'json', { get: () => JSON.parse(output.stdout) }) as Finished),
    ),
  );
  return { child, output, finished };
}

export const review = (args: string[], options?: RunOptions) => start('review', args, options).finished;
export const reviewlab = (args: string[], options?: RunOptions) => start('reviewlab', args, options).finished;
