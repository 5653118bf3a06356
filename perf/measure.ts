import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { packagePath } from '../common/package.ts';

export interface Measured {
  seconds: number;
  /** Peak resident memory of a Node process, without its children. Only with the `memory` option. */
  megabytes: number;
  stdout: string;
}

interface Options {
  /** Also the folder that it runs in, unless `cwd` is given. */
  home: string;
  cwd?: string;
  env?: Record<string, string>;
  memory?: boolean;
  /** The exit codes that are expected. */
  exits?: number[];
}

// Linux's own count, because getrusage() starts from the size of the process that spawned this one.
const REPORT_MEMORY = `import { readFileSync, writeSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
if (isMainThread) process.on('exit', () => writeSync(3, /VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]));`;

/** The command line that runs one of our built commands. */
export function built(name: 'review' | 'reviewlab', ...args: string[]): string[] {
  return [process.execPath, packagePath('dist', `${name}.js`), ...args];
}

/** Runs a program with a clean environment. An unexpected exit throws, so that a failure is never timed as a success. */
export async function measure([program, ...args]: string[], options: Options): Promise<Measured> {
  const { home, cwd = home, env, memory, exits = [0] } = options;
  const hook = memory ? ['--import', `data:text/javascript,${encodeURIComponent(REPORT_MEMORY)}`] : [];
  const started = performance.now();
  const child = spawn(program as string, [...hook, ...args], {
    cwd,
    env: { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  const outputs = Promise.all([1, 2, 3].map((fd) => text(child.stdio[fd] as Readable)));
  const [code] = await once(child, 'close');
  const seconds = (performance.now() - started) / 1000;
  const [stdout = '', stderr = '', kilobytes] = await outputs;
  if (!exits.includes(code)) throw new Error(`${[program, ...args].join(' ')} exited ${code}:\n${stderr.slice(-2000)}`);
  return { seconds, megabytes: Number(kilobytes) / 1024, stdout };
}

export async function inScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'reviewlab-perf-')));
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

/** Prints a Markdown table, ready for docs/performance.md. */
export function printTable(header: string[], rows: (string | number)[][]): void {
  const cell = (value: string | number): string => (typeof value === 'number' ? value.toLocaleString('en-US') : value);
  const lines = [header, header.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`);
  console.log(`${lines.join('\n')}\n`);
}
