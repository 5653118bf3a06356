import type PQueue from 'p-queue';
import { FatalError, Interrupted, messageOf } from '../../common/errors.ts';
import type { Budget } from '../../models/budget.ts';
import type { Model } from '../../models/model.ts';
import type { ReviewEvent } from '../events.ts';
import type { Dropped, Finding } from '../finding.ts';
import type { ReviewTask } from '../task/task.ts';
import type { ProjectOptions } from './options.ts';
import type { Prompts } from './prompts.ts';
import type { Source } from './source.ts';
import type { Piece } from './view/pieces.ts';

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
  /** Bounds the model requests of the whole review. */
  requests: PQueue;
  unit: string;
  signal: AbortSignal;
  budget: Budget;
  source: Source;
  emit(event: ReviewEvent): void;
  /** A remark for the user that leaves the result as good as it would have been. */
  warn(message: string): void;
  /** An optional stage failed. The result stands with this warning, but is not cached. */
  degrade(message: string): void;
  /** Ends the whole review. */
  stop(error: FatalError): void;
}

/** What reviewing some code gave. With an `error` it is unfinished, and holds what was found until then. */
export interface Outcome {
  findings: Finding[];
  dropped: Dropped[];
  error?: unknown;
  /** Some of the work was finished in spite of the error. */
  partial?: boolean;
}

/** Reviews pieces that fit one request. It resolves on failure too. */
export type Strategy = (work: Work, pieces: Piece[]) => Promise<Outcome>;

export function combine(outcomes: Outcome[]): Outcome {
  return {
    findings: outcomes.flatMap((outcome) => outcome.findings),
    dropped: outcomes.flatMap((outcome) => outcome.dropped),
    error: outcomes.find((outcome) => outcome.error)?.error,
    partial: outcomes.some((outcome) => outcome.partial ?? !outcome.error),
  };
}

export function drop(finding: Finding, by: Dropped['dropped_by'], reason: string): Dropped {
  return { ...finding, dropped_by: by, drop_reason: reason };
}

/** Runs a stage that the review can do without. If it fails, the result carries a warning that says `consequence`. */
export async function optional<T>(work: Work, consequence: string, stage: () => Promise<T>): Promise<T | undefined> {
  try {
    return await stage();
  } catch (error) {
    // A stop of the whole review is reported once, with the result.
    const stopped = error instanceof Interrupted || error instanceof FatalError;
    work.degrade(stopped ? `${consequence}.` : `${consequence} (${work.unit}): ${messageOf(error)}`);
    return undefined;
  }
}
