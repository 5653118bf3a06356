import { realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { locate } from '../../change/git/repository.ts';
import type { ReviewTask } from '../../change/task.ts';
import { EXIT, exitCodeOf, Interrupted, messageOf, UsageError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { isSessionWord, savedFix } from '../../delivery/fix/saved.ts';
import { usageLine } from '../../delivery/formats/words.ts';
import { exitCodeFor } from '../../delivery/gate.ts';
import { findSession } from '../../delivery/history.ts';
import { checkInput } from '../../delivery/input.ts';
import { notStarted } from '../../delivery/printed.ts';
import { type ReviewProgress, review as runReview } from '../../delivery/review.ts';
import { addUsage, NO_USAGE } from '../../models/usage.ts';
import { type Config, loadConfig } from '../../reviewers/config/load.ts';
import { isHandedOver } from '../../reviewers/session/handover.ts';
import { canResume } from '../../reviewers/session/resume.ts';
import { interruption } from '../interruption.ts';
import { type Display, startDisplay } from '../progress.ts';
import { confirmFindings, requireTerminal } from './human-first.ts';
import { type DailyOptions, refuseFlags } from './options.ts';
import { type Output, openDestination, openOutput, writeFix } from './output.ts';
import { log } from './streams.ts';
import { readWords, withPatch } from './words.ts';

export async function review(given: DailyOptions, words: string[]): Promise<number> {
  const { input: patch, chosen } = await readWords(given, words);
  if (chosen.length > 0 && patch === undefined && checkInput(given).length === 0) return fixSaved(given, chosen);
  return carryOut(await openOutput({ ...given, chosen }, patch), async () => {
    if (chosen.some(isSessionWord)) throw new UsageError('Give --fix a session or something to review, not both.');
    // A switch that turns off what this mode never does is not idle, but met.
    const asked = Object.fromEntries(
      Object.entries(given).filter(([name, value]) => value !== false || name === 'dedup'),
    );
    if (given.mode === 'scan')
      refuseFlags(asked, ['strategy', 'context', 'group', 'reflect'], 'does not apply to a scan');
    else refuseFlags(asked, ['batchStrategy', 'batchSize', 'dedup', 'summary'], 'needs --mode scan');
    return excludingOutput(await withPatch(given, patch));
  });
}

async function fixSaved(given: DailyOptions, chosen: string[]): Promise<number> {
  const idle = ['format', 'failOn', 'humanFirst', 'include', 'exclude'];
  refuseFlags(given, idle, 'needs a review, and --fix makes none for findings that you have already');
  const destination = await openDestination(given);
  const { repo, config } = given;
  await writeFix(
    await savedFix(chosen, { ...(repo && { repo }), ...(config && { config }), signal: interruption() }),
    destination,
  );
  return EXIT.ok;
}

export async function resume(given: DailyOptions, typed: string): Promise<number> {
  return carryOut(await openOutput(given), async () => {
    const id = await findSession(typed, given.repo);
    if (isHandedOver(id)) throw new UsageError(`A coding agent has ${id}, and goes on with: review submit ${id}`);
    return { ...given, resume: id };
  });
}

/** Whatever fails, a result is delivered, so that an earlier one in the same file cannot pass for this review's. */
export async function carryOut(output: Output, prepare: () => Promise<DailyOptions>, run = runReview): Promise<number> {
  let task: ReviewTask | undefined;
  let watcher: Watcher | undefined;
  let delivered = false;
  try {
    const options = await prepare();
    if (options.humanFirst) requireTerminal();
    const signal = interruption();
    const onEvent = (event: ReviewProgress): void =>
      event.type === 'warning' ? log(`warning: ${event.message}`) : watcher?.onEvent(event);
    const result = await run(
      { ...options, signal, onEvent },
      {
        onOpened(opened) {
          task = opened.task;
          watcher = watch(task);
        },
        async confirm(shown, all, root) {
          watcher?.close();
          return options.humanFirst ? confirmFindings(shown, all, root, signal) : new Set();
        },
        async onResult(result, task) {
          watcher?.close();
          if (result.error) log(`error: ${result.error}`);
          delivered = await output.deliver(result, task);
        },
      },
    );
    if (run === runReview && result.status !== 'complete' && result.input && canResume(result.input)) {
      log(`To go on from here: review session resume ${result.session_id}`);
    }
    return exitCodeFor(delivered ? result : { ...result, status: 'failed' });
  } catch (error) {
    watcher?.close();
    // Why there is nothing to review is worth knowing before a model is set up for it.
    for (const warning of task?.files.length === 0 ? task.warnings : []) log(`warning: ${warning}`);
    log(`error: ${messageOf(error)}`);
    const status = error instanceof Interrupted ? 'interrupted' : 'failed';
    if (!delivered) await output.deliver(notStarted(status, messageOf(error)), task);
    return exitCodeOf(error);
  }
}

interface Watcher {
  onEvent(event: ReviewProgress): void;
  close(): void;
}

/** Says what is reviewed, and then the files done, time and tokens so far. */
function watch({ input: { mode, base, head }, files, leftOut }: ReviewTask): Watcher {
  const done = new Set<string>();
  let usage = NO_USAGE;
  let display: Display | undefined;
  const line = (ms: number): string =>
    `${done.size}/${plural(files.length, 'file')}, ${Math.round(ms / 1000)} s, ${usageLine(usage)}`;
  return {
    onEvent(event) {
      if (event.type === 'session_start') {
        const commits = [base && `from ${base.slice(0, 12)}`, head && `to ${head.slice(0, 12)}`].filter(Boolean);
        const what = `${plural(files.length, 'file')} (${[mode, ...commits].join(' ')})`;
        const idle = files.length === 0 && leftOut.every(({ status }) => status === 'skipped');
        log(idle ? 'Nothing to review.' : `Reviewing ${what}, session ${event.session_id}`);
        display = startDisplay({ line, heartbeatMs: 5000 });
        return;
      }
      if (event.type === 'model_call') usage = addUsage(usage, event.usage);
      else if (event.type === 'review_item') done.add(event.file.path);
      display?.changed();
    },
    close: () => display?.close(),
  };
}

export async function configure(options: DailyOptions): Promise<Config> {
  const config = await loadConfig(options);
  for (const warning of config.warnings) log(`warning: ${warning}`);
  return config;
}

/** A review of what is on disk would otherwise read the result that it wrote last time. */
async function excludingOutput(options: DailyOptions): Promise<DailyOptions> {
  const [form = ''] = checkInput(options);
  const { output, repo = '.', exclude = [] } = options;
  if (!output || !['', '--branch', '--mode scan'].includes(form)) return options;
  const path = relative((await locate(repo)).root, join(await realpath(dirname(output)), basename(output)));
  return { ...options, exclude: [...exclude, `/${path.replaceAll(sep, '/')}`] };
}
