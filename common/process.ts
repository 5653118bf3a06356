import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatBytes, nestsTooDeep } from './limits.ts';
import { scope } from './signals.ts';

export interface Program {
  command: string;
  args: string[];
  cwd?: string;
  env: Record<string, string | undefined>;
  stdin?: string;
  /** More on stdout than this stops the program. */
  maxBytes: number;
  onOutput(text: string): void;
  onErrorOutput?(text: string): void;
  /** At SIGTERM it ends what is its own, and is given the time. What else it started, such as a browser, is left alone. */
  closesItself?: boolean;
}

export interface Exit {
  /** The exit code, or the signal that ended it. */
  code: number | string;
  /** The last part of it. */
  stderr: string;
}

const GRACE_MS = 2000;
const CLOSING_MS = 20_000;
const STDERR_CHARACTERS = 16_384;
const POSIX = process.platform !== 'win32';

const UNKEPT = Object.assign([], { push: () => 0 });
/** Left to itself, zx keeps all output in memory, prints, needs bash, and takes a time limit from ZX_TIMEOUT. */
const ZX_OPTIONS = {
  store: { stdout: UNKEPT, stderr: UNKEPT, stdall: UNKEPT },
  log: () => {},
  shell: true,
  quote: String,
  timeout: 0,
  preferLocal: false,
  nothrow: true,
} as const;

/**
 * Runs a program, without a shell, and leaves nothing of it running. On abort it gets SIGINT, then SIGTERM, then
 * SIGKILL, its output is still read, and the promise then rejects with the signal's reason.
 */
export async function runProgram(program: Program, signal: AbortSignal): Promise<Exit> {
  const { $ } = await import('zx/core');
  signal.throwIfAborted();
  const { command, args, cwd, env } = program;
  // zx would hand a line to a shell. This starts the words as they are, in a process group of their own, so that a
  // signal reaches the program's children too.
  const direct = (() => spawn(command, args, { cwd, env, detached: POSIX })) as unknown as typeof spawn;
  const closed = $({ ...ZX_OPTIONS, spawn: direct })`${command}`;
  const child = closed.child as ChildProcessWithoutNullStreams | undefined;
  if (!child) throw (await closed).cause;
  await once(child, 'spawn');
  const pid = child.pid as number;
  const exited = once(child, 'exit');
  const dismiss = afterOurDeath('kill -s KILL -- "-$1"', String(pid));
  const running = scope(signal);
  let stderr = '';
  let bytes = 0;
  child.stdin.on('error', () => {}).end(program.stdin);
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_CHARACTERS);
    program.onErrorOutput?.(text);
  });
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    bytes += Buffer.byteLength(text);
    if (bytes <= program.maxBytes) program.onOutput(text);
    else running.abort(new Error(`its output is larger than the limit of ${formatBytes(program.maxBytes)}`));
  });
  try {
    if (!running.signal.aborted) await Promise.race([exited, once(running.signal, 'abort')]);
    if (running.signal.aborted) await stop(pid, exited, program);
    signalGroup(pid, 'SIGKILL');
    // A process that left the group may hold the pipes open for ever.
    await within(closed, GRACE_MS);
    running.signal.throwIfAborted();
    return { code: child.exitCode ?? String(child.signalCode), stderr };
  } finally {
    running.close();
    child.stdout.destroy();
    child.stderr.destroy();
    await dismiss();
  }
}

async function stop(pid: number, exited: Promise<unknown>, { closesItself }: Program): Promise<void> {
  if (closesItself) {
    send(pid, 'SIGTERM');
    if (await within(exited, CLOSING_MS)) return;
  }
  // Children with a group of their own, as Claude Code's are, can only be found while their parent lives.
  // It is paused meanwhile, so that it spends nothing more.
  signalGroup(pid, 'SIGSTOP');
  const { ps } = await import('zx/core');
  const descendants = await ps.tree({ pid, recursive: true }).catch(() => []);
  for (const name of ['SIGINT', 'SIGTERM', 'SIGKILL'] as const) {
    signalGroup(pid, name);
    signalGroup(pid, 'SIGCONT');
    if (await within(exited, GRACE_MS)) break;
  }
  for (const descendant of descendants) send(Number(descendant.pid), 'SIGKILL');
}

function signalGroup(leader: number, name: NodeJS.Signals): void {
  send(POSIX ? -leader : leader, name);
}

function send(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended already.
  }
}

function within(event: Promise<unknown>, ms: number): Promise<boolean> {
  return Promise.race([event.then(() => true), sleep(ms, false, { ref: false })]);
}

/** Runs `script` if this process dies, by SIGKILL too, before the returned function is called. */
function afterOurDeath(script: string, argument: string): () => Promise<unknown> {
  // The shell waits on a pipe that nobody writes to and that closes with this process.
  const shell = spawn('/bin/sh', ['-c', `read -r _; ${script}`, 'sh', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const ended = once(shell, 'exit').catch(() => {});
  return () => {
    if (shell.pid) shell.kill('SIGKILL');
    return ended;
  };
}

/** A private folder that is removed however the work, or this process, ends. */
export async function inTemporaryFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'review-')));
  const dismiss = afterOurDeath('sleep 1; rm -rf -- "$1"', folder);
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 }).finally(dismiss);
  }
}

/** The full path of a program: one with a slash starts from `cwd`, and a bare name is looked up on PATH. */
export function findProgram(program: string, path = '', cwd = '.'): string | undefined {
  // A relative entry of PATH could lead into the reviewed repository.
  const folders = /[\\/]/.test(program) ? [cwd] : path.split(delimiter).filter(isAbsolute);
  const names = process.platform === 'win32' ? [`${program}.exe`, program] : [program];
  return folders.flatMap((folder) => names.map((name) => resolve(folder, name))).find(canRun);
}

function canRun(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** What another program wrote, or undefined if it is not JSON or nests too deep to work with. */
export function parseOutput(text: string): unknown {
  try {
    const value = JSON.parse(text);
    return nestsTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}
