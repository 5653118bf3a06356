// What every stage is given and what it tells: the options of a benchmark, and its events.
import * as z from 'zod';
import { SEVERITIES } from '../change/finding.ts';
import { flagOf } from '../common/text.ts';
import { KNOWN_DATASETS } from '../dataset/dataset.ts';
import { PROTOCOLS } from '../judge/run.ts';
import type { Budget } from '../models/budget.ts';
import { type Config, type ConfigFlags, loadConfig } from '../reviewers/config/load.ts';
import type { Forecast } from './spending.ts';
import type { Audited, AuditForecast } from './stages/audit.ts';
import type { Prepared } from './stages/prepare.ts';
import type { Reviewed } from './stages/review.ts';
import type { Scored } from './stages/score.ts';
import type { RunStore } from './store/store.ts';

export const DEFAULTS = {
  workDir: '.',
  repositoryConcurrency: 4,
  jobConcurrency: 4,
  judgeConcurrency: 8,
  /** In seconds. */
  reviewTimeout: 1800,
};

const [text, count, lines] = [z.string(), z.int().positive(), z.int().min(0)];

/** The flags of every stage. Those that a run or a score saves have no default here, so a later stage can check them. */
export const labOptionsSchema = z
  .strictObject({
    workDir: text,
    dataset: z.enum(KNOWN_DATASETS),
    datasetDir: text,
    pr: text.array(),
    repo: text.array(),
    split: z.enum(['dev', 'test']),
    repoCount: count,
    seed: lines,
    limit: count,
    repoUrl: text,
    diffBase: z.enum(['merge-base', 'direct']),
    skipUnavailable: z.boolean(),

    reviewer: text.array().min(1),
    /** A variants file, or what it holds under `variants`. */
    variants: z.union([text, z.record(text, z.unknown())]),
    repetitions: count,
    ruleFile: text,
    globalRuleFile: text,
    include: text.array(),
    exclude: text.array(),
    repositoryConcurrency: count,
    jobConcurrency: count,
    reviewTimeout: z.number().min(0),
    queue: text,
    dryRun: z.boolean(),
    yes: z.boolean(),
    budgetTokens: count,
    budgetUsd: z.number().positive(),

    judge: z.enum(['model', 'lexical']),
    judgeConcurrency: count,
    /** A folder of prompts that replace the judge's. */
    judgePrompts: text.min(1),
    protocol: z.enum(PROTOCOLS),
    k: lines,
    kSweep: lines,
    scoreId: text,
    minConfidence: z.number().min(0).max(1),
    minSeverity: z.enum(SEVERITIES),
    audit: z.boolean(),
  })
  .partial()
  .extend({ runId: text });

export type LabOptions = z.infer<typeof labOptionsSchema> &
  typeof DEFAULTS & {
    /** The reviewers that apply `minConfidence` themselves. */
    selfCut?: string[];
  };

export type BenchmarkEvent =
  /** Something that the user should know, such as a warning or the cause of a wait. */
  | { type: 'notice'; message: string }
  /** Told at the start and after each item, which `note` may describe. `progress_end` follows, however it ends. */
  | { type: 'progress'; activity: string; done: number; total: number; note?: string }
  | { type: 'progress_end'; activity: string }
  | { type: 'review_estimate'; estimate: Forecast }
  | { type: 'audit_estimate'; estimate: AuditForecast }
  | { type: 'prepared'; summary: Prepared }
  | { type: 'reviewed'; summary: Reviewed }
  | { type: 'scored'; summary: Scored }
  | { type: 'audited'; summary: Audited }
  /** `text` is the report as a terminal shows it, and `folder` holds its files. */
  | { type: 'reported'; folder: string; text: string };

export interface BenchmarkControl {
  /** Stops the work. What has ended is stored, and the same call goes on from there. */
  signal?: AbortSignal;
  onEvent?(event: BenchmarkEvent): void;
  /** Asked before a very large run that has no budget and no `yes`. Without it, such a run is refused. */
  confirm?(): Promise<boolean>;
}

/** What a stage, or any other command of the benchmark, works with. */
export interface Lab<Options = LabOptions> extends Pick<BenchmarkControl, 'confirm'> {
  options: Options;
  /** The options that were given and are no default, under the names of their flags, such as `--k`. */
  typed: Record<string, unknown>;
  config: Config;
  /** Given by a caller that holds several stages or runs to one budget. It takes the place of the run's own. */
  budget?: Budget;
  signal: AbortSignal;
  emit(event: BenchmarkEvent): void;
  /** Emits a notice. */
  log(message: string): void;
}

/** A stage runs with its run's lock held. */
export interface Stage<Options = LabOptions> extends Lab<Options> {
  store: RunStore;
}

/** Fills in the defaults and reads the configuration. `given` may also hold settings, named as commander names flags. */
export async function openLab<Options = LabOptions>(
  given: object,
  { signal = new AbortController().signal, onEvent: emit = () => {}, confirm }: BenchmarkControl,
): Promise<Lab<Options>> {
  const set = Object.entries(given).filter(([, value]) => value !== undefined);
  const log = (message: string): void => emit({ type: 'notice', message });
  // Here --budget-tokens is for the whole run, and not the setting of that name for one review.
  const config = await loadConfig({ ...given, budgetTokens: undefined } as ConfigFlags);
  for (const warning of config.warnings) log(warning);
  const options = { ...DEFAULTS, ...Object.fromEntries(set) };
  options.reviewTimeout ||= DEFAULTS.reviewTimeout;
  const typed = Object.fromEntries(set.map(([name, value]) => [flagOf(name), value]));
  return { options: options as Options, typed, config, signal, emit, log, confirm };
}

export function trackProgress(
  { emit }: Pick<Lab, 'emit'>,
  activity: string,
  total: number,
): { advance(note?: string): void; close(): void } {
  let done = 0;
  emit({ type: 'progress', activity, done, total });
  return {
    advance: (note) => emit({ type: 'progress', activity, done: ++done, total, note }),
    close: () => emit({ type: 'progress_end', activity }),
  };
}

export function reviewerNames(names: string[]): string[] {
  return names.flatMap((name) => (name === 'both' ? ['project', 'claude'] : name));
}
