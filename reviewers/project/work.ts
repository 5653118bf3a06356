import PQueue from 'p-queue';
import { type CodeReader, codeReaderOf } from '../../change/code.ts';
import type { Dropped, Finding, Severity } from '../../change/finding.ts';
import type { Piece } from '../../change/pieces.ts';
import type { ReviewTask, Rule } from '../../change/task.ts';
import { FatalError, Interrupted, messageOf } from '../../common/errors.ts';
import type { Budget } from '../../models/budget.ts';
import type { Model } from '../../models/model.ts';
import type { ReviewEvent } from '../reviewer.ts';
import { rulesFor } from '../rules.ts';
import { type ProjectOptions, projectOptionsSchema } from './options.ts';
import { loadPrompts, type Prompts } from './prompts.ts';

export interface Models {
  reviewer: Model;
  reflection: Model;
}

/** What every stage works with. A group gets a copy with its own name, signal, budget and source. */
export interface Work {
  task: ReviewTask;
  options: ProjectOptions;
  prompts: Prompts;
  models: Models;
  /** The severity from which a finding fails the review, if any does. */
  gate?: Severity;
  /** Bounds the model requests of the whole review. */
  requests: PQueue;
  unit: string;
  signal: AbortSignal;
  budget: Budget;
  source: CodeReader;
  /** The tokens that this request's window leaves for enclosing functions and related code, half for each. */
  spare?: number;
  emit(event: ReviewEvent): void;
  /** A remark for the user that leaves the result as good as it would have been. */
  warn(message: string): void;
  /** An optional stage failed. The result stands with a warning, but is not cached. */
  degrade(stage: OptionalStage, cause?: string): void;
  /** Ends the whole review. */
  stop(error: FatalError): void;
}

/** What the loop and the tools need outside a review, with one model in every role. */
export function workOn(
  task: ReviewTask,
  model: Model,
  own: Pick<Work, 'unit' | 'signal' | 'budget' | 'emit' | 'warn' | 'stop'>,
  options: Partial<ProjectOptions> = {},
): Work {
  return {
    ...own,
    task,
    options: { ...projectOptionsSchema.parse({}), ...options },
    prompts: loadPrompts(options.prompts),
    models: { reviewer: model, reflection: model },
    requests: new PQueue(),
    source: codeReaderOf(task, own.signal),
    degrade: own.warn,
  };
}

/** What reviewing some code gave. With an `error` it is unfinished, and holds what was found until then. */
export interface Found {
  findings: Finding[];
  dropped: Dropped[];
  error?: unknown;
  /** Some of the work was finished in spite of the error. */
  partial?: boolean;
  /** An optional stage failed. */
  degraded?: boolean;
}

/** Reviews pieces that fit one request. It resolves on failure too. */
export type Strategy = (work: Work, pieces: Piece[]) => Promise<Found>;

export function combine(outcomes: Found[]): Found {
  return {
    findings: outcomes.flatMap((outcome) => outcome.findings),
    dropped: outcomes.flatMap((outcome) => outcome.dropped),
    error: outcomes.find((outcome) => outcome.error)?.error,
    partial: outcomes.some((outcome) => outcome.partial ?? !outcome.error),
  };
}

/** The user's rule that a finding falls under, if any. */
export function userRuleOf({ task }: Work, { path, rule }: Finding): Rule | undefined {
  return rulesFor(task, path).find(({ name, layer }) => name === rule && layer !== 'built-in');
}

export function drop(finding: Finding, by: Dropped['dropped_by'], reason: string): Dropped {
  return { ...finding, dropped_by: by, drop_reason: reason };
}

/** The stages that a review can do without, and what it means that one failed. */
export const CONSEQUENCES = {
  grouping: 'Grouping failed, so files were reviewed one by one',
  plan: 'The review went on without a plan',
  relocation: 'A comment is unplaced because relocation failed',
  reflection: 'Reflection failed, so its comments are kept unchecked',
  verification: 'Verification failed, so its comment is kept unchecked',
  recheck: 'Some findings stay open, since no model could say whether they are fixed',
  merge: 'Duplicates were not merged',
  summary: 'There is no project summary',
};
type OptionalStage = keyof typeof CONSEQUENCES;

/** Runs a stage that the review can do without. If it fails, the result says so. */
export async function optional<T>(work: Work, stage: OptionalStage, run: () => Promise<T>): Promise<T | undefined> {
  try {
    return await run();
  } catch (error) {
    // A stop of the whole review is reported once, with the result.
    const stopped = error instanceof Interrupted || error instanceof FatalError;
    work.degrade(stage, stopped ? undefined : `(${work.unit}): ${messageOf(error)}`);
    return undefined;
  }
}
