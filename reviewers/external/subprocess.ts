import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatBytes } from '../../common/limits.ts';
import { scope } from '../../common/signals.ts';

export interface Program {
  command: string;
  args: string[];
  cwd?: string;
  env: Record<string, string | undefined>;
  stdin?: string;
  /** More on stdout than this stops the program. */
  maxBytes: number;
  onOutput(text: string): void;
}

export interface Exit {
  /** The exit code, or the signal that ended it. */
  code: number | string;
  /** The last part of it. */
  stderr: string;
}

const GRACE_MS = 2000;
const STDERR_CHARACTERS = 16_384;
const POSIX = process.platform !== 'win32';

/**
 * Runs a program, without a shell, and leaves nothing of it running. On abort it gets SIGINT, then SIGTERM, then
 * SIGKILL, its output is still read, and the promise then rejects with the signal's reason.
 */
export async function runProgram(program: Program, signal: AbortSignal): Promise<Exit> {
  signal.throwIfAborted();
  // In a process group of its own, so that a signal reaches its children too.
  const child = spawn(program.command, program.args, { cwd: program.cwd, env: program.env, detached: POSIX });
  await once(child, 'spawn');
  const pid = child.pid as number;
  const [exited, closed] = [once(child, 'exit'), once(child, 'close')];
  const dismiss = afterOurDeath('kill -s KILL -- "-$1"', String(pid));
  const running = scope(signal);
  let stderr = '';
  let bytes = 0;
  child.stdin.on('error', () => {}).end(program.stdin);
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_CHARACTERS);
  });
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    bytes += Buffer.byteLength(text);
    if (bytes <= program.maxBytes) program.onOutput(text);
    else running.abort(new Error(`its output is larger than the limit of ${formatBytes(program.maxBytes)}`));
  });
  try {
    if (!running.signal.aborted) await Promise.race([exited, once(running.signal, 'abort')]);
    if (running.signal.aborted) await stop(pid, exited);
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

async function stop(pid: number, exited: Promise<unknown>): Promise<void> {
  // Children with a group of their own, as Claude Code's are, can only be found while their parent lives.
  // It is paused meanwhile, so that it spends nothing more.
  signalGroup(pid, 'SIGSTOP');
  const { ps } = await import('zx');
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
