// What stands between a command line and the library: flags go in, and events and results come out as text.

import { existsSync, realpathSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Command, CommanderError } from 'commander';
import { EXIT, exitCodeOf, Interrupted, messageOf } from '../../common/errors.ts';
import { printable, printableJson } from '../../common/text.ts';
import type { StageName } from '../../pipeline/flags.ts';
import type { BenchmarkControl, BenchmarkEvent, Lab, LabOptions } from '../../pipeline/lab.ts';
import { openLab } from '../../pipeline/lab.ts';
import { interruption } from '../interruption.ts';
import { type Progress, startProgress, writeLine } from '../progress.ts';
import { addConfigOptions } from '../setting-flags.ts';
import { addStageOptions, addWorkDir } from './options.ts';

export interface CommandLab<Options = LabOptions> extends Lab<Options> {
  /** The result, on stdout: `json` under `--format json`, else `text`. */
  print(text: string, json: unknown): void;
}

/** A command's work, which resolves to its exit code. */
type LabCommand<Options, Arguments extends unknown[]> = (
  lab: CommandLab<Options>,
  ...args: Arguments
) => Promise<number>;

function log(message: string): void {
  writeLine(printable(message));
}

export function printer(format: string | undefined): CommandLab['print'] {
  return (text, json) => {
    process.stdout.write(`${format === 'json' ? printableJson(json) : printable(text).replace(/\n$/, '')}\n`);
  };
}

/** The flags that stand on the command line. The library has the defaults of the others. */
export function givenFlags(command: Command): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(command.opts()).filter(([name]) => command.getOptionValueSource(name) === 'cli'),
  );
}

async function askToStart(signal: AbortSignal): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  process.stderr.write('Start? [y/N] ');
  // In line mode Ctrl-C is still a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  const { value: answer = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  signal.throwIfAborted();
  return /^y(es)?$/i.test(answer.trim());
}

/** Stops at Ctrl-C, asks at the keyboard, and tells events on stderr. */
export async function terminalControl(): Promise<Required<BenchmarkControl>> {
  const signal = interruption();
  const { describeEvent } = await import('./summaries.ts');
  let progress: Progress | undefined;
  function onEvent(event: BenchmarkEvent): void {
    if (event.type === 'progress_end') progress?.close();
    else if (event.type !== 'progress') log(describeEvent(event));
    else if (event.done === 0) progress = startProgress(event.activity, event.total);
    else progress?.advance(event.note);
  }
  return { signal, onEvent, confirm: () => askToStart(signal) };
}

/** Hands a command its flags, the configuration and the terminal, and then its arguments. It is loaded only now. */
export function bind<Options, Arguments extends unknown[]>(
  command: Command,
  load: () => Promise<LabCommand<Options, Arguments>>,
): void {
  command.action(async () => {
    const lab = await openLab<Options>(givenFlags(command), await terminalControl());
    const { format } = command.opts();
    const ready = { ...lab, options: { format, ...lab.options }, print: printer(format) };
    process.exitCode = await (await load())(ready, ...(command.processedArgs as Arguments));
  });
}

export function addStageFlags(command: Command): Command {
  return addConfigOptions(addStageOptions(addWorkDir(command)));
}

/** A reader that stops early, such as `head`, must not end a run. */
export function guardOutput(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error) => {
      if (error.code === 'EPIPE' || stream === process.stderr) return;
      log(`reviewlab: cannot write the output: ${error.message}`);
      process.exit(EXIT.failed);
    });
  }
}

/** Where memory is plenty, V8 lets garbage grow to three times the live heap before it collects. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=50');
}

/** Runs the command that `args` ask for, and turns its failure into one line and an exit code. */
export async function runProgram(program: Command, args: string[]): Promise<void> {
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    else {
      process.exitCode = exitCodeOf(error);
      log(
        `reviewlab: ${messageOf(error)}${error instanceof Interrupted ? '. The same command goes on from here.' : ''}`,
      );
    }
  }
}

/** Runs a stage's script if node, tsx or zx was started on it, and does nothing where it was only imported. */
export async function runIfStarted(url: string, name: StageName, run: LabCommand<LabOptions, []>): Promise<void> {
  const script = realpathSync(fileURLToPath(url));
  // Under zx, its own program comes before the script.
  const at = process.argv.slice(0, 3).findIndex((arg) => existsSync(arg) && realpathSync(arg) === script);
  if (at < 0) return;
  guardOutput();
  keepHeapSmall();
  const command = addStageFlags(new Command(name).exitOverride());
  bind(command, async () => run);
  await runProgram(command, process.argv.slice(at + 1));
}
