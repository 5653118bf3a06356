import type { Usage } from '../../models/usage.ts';
import type { AuditSummary } from '../audit/types.ts';
import type { JobCase } from '../cases.ts';
import type { RunComparisons } from '../compare/types.ts';
import type { DropStage, JobCounts, ScoredJob } from '../run.ts';
import type { FalseAlarms } from './false-alarms.ts';

/** Every number that a report shows. Rates are unrounded fractions, and null where the denominator is zero. */
export interface Figures extends RunComparisons {
  run_id: string;
  score_id: string;
  complete: boolean;
  /** Why the result is incomplete, a sentence each, for the first lines of a report. Empty when it is complete. */
  gaps: string[];
  /** What a reader must know even of a complete result, a sentence each. */
  caveats: string[];
  reviewers: ReviewerSummary[];
  /** Null for a run that has not been audited. */
  audit: AuditSummary | null;
  repositories: RepositoryRow[];
  jobs: JobRow[];
  outcomes: OutcomeCount[];
  causes: CauseRow[];
  stages: StageRow[];
  breakdowns: BreakdownRow[];
  curve: CurveRow[];
  /** Empty under file coverage, which has no line test. */
  sensitivity: SensitivityRow[];
  widths: WidthRow[];
  /** One for each reviewer with at least two repetitions. */
  stability: Stability[];
}

export interface Outcomes {
  reference_outcomes: ReferenceOutcome[];
  comment_outcomes: CommentOutcome[];
}

export interface Analysis extends Figures, Outcomes {}

/** Takes one reviewer's jobs in any order, and keeps only sums. */
export interface Counter<Result, Item = JobCase> {
  add(item: Item): void;
  result(): Result;
}

export const METRICS = ['precision', 'recall', 'f1'] as const;
export type Metric = (typeof METRICS)[number];
export type Rates = Record<Metric, number | null>;

export interface Counts {
  /** M: references that were found. */
  matched: number;
  /** Comments that earned credit. It equals `matched` under one-to-one matching. */
  credited: number;
  /** G: final comments, or under the grounded protocol those that claimed a reference. */
  generated: number;
  /** N: positive references, once for each repetition. */
  references: number;
}
export type Tally = Counts & Rates;

export interface Interval {
  low: number;
  high: number;
}

export interface Clustering {
  cluster_by: 'repository' | 'pr';
  clusters: number;
}

/** 95% intervals; null where fewer than two clusters bear on the rate. */
export interface Uncertainty extends Clustering {
  intervals: Record<Metric, Interval | null>;
}

export interface ReviewerSummary {
  reviewer: string;
  repetitions: number;
  jobs: JobCounts;
  /** Stages that jobs went on without: how often each failed, and in how many jobs. */
  failed_stages: { stage: string; count: number; jobs: number }[];
  /** Undecided pairs that the headline rates depend on. */
  undecided: number;
  /** Undecided pairs with a dropped candidate, a known-incorrect reference or a wider k. */
  undecided_other: number;
  /** M if every undecided pair turned out to be a yes. */
  matched_at_most: number;
  micro: Tally & Uncertainty;
  /** The micro rates of those comments alone, matched anew. Null for a reviewer that gives no severities. */
  medium_and_above: (Tally & Uncertainty) | null;
  completed_only: Tally & Uncertainty;
  macro: Rates & Uncertainty & { repositories: number };
  /** The mean over pull requests, which is ReviewBench's macro. */
  macro_by_pr: Rates;
  false_alarms: FalseAlarms | null;
  /** All final comments. Under the grounded protocol, `generated` counts only some. */
  comments: number;
  cost: Cost;
  unplaced: number;
  /** Unmatched comments that match a known-incorrect reference. */
  known_incorrect: number;
  /** Of the placed comments, in lines. */
  median_width: number | null;
  max_width: number | null;
}

/** Failed attempts count. "A PR" is a mean over the jobs that ran and gave that figure. */
export interface Cost {
  attempts: number;
  /** Attempts that a later one replaced. */
  retried_attempts: number;
  /** Null unless every job that ran gave its own. */
  usage: Usage | null;
  tokens_per_pr: number | null;
  usd_per_pr: number | null;
  seconds_per_pr: number | null;
}

export interface RepositoryRow extends Tally {
  reviewer: string;
  repo: string;
  planned: number;
  completed: number;
}

export interface JobRow extends ScoredJob, Tally {
  repo: string;
  undecided: number;
}

export const CAUSES = {
  job_unfinished: 'job unfinished',
  file_filtered: 'file filtered',
  nothing_said: 'nothing said there',
  judged_different: 'said nearby but judged different',
  dropped: 'dropped by reflection, the confidence cut or another stage',
  lost_to_matching: 'lost to one-to-one matching',
  undecided: 'undecided by the judge',
} as const;
export type Cause = keyof typeof CAUSES;

/** One for each job and positive reference of its PR. */
export interface ReferenceOutcome {
  reviewer: string;
  job_id: string;
  ref_id: string;
  outcome: 'matched' | Cause;
  /** The comment or dropped candidate that explains the outcome. */
  comment_id: string | null;
  /** The judge's reason on that pair, or why the job or file was not reviewed. */
  reason: string | null;
}

export const COMMENT_OUTCOMES = {
  matched: 'matched',
  repeat: 'about a reference that another comment matched',
  undecided: 'undecided by the judge',
  known_incorrect: 'matches a known-incorrect reference',
  judged_different: 'near a reference but judged different',
  no_reference: 'no reference there',
  unplaced: 'unplaced',
} as const;

/** One for each final comment. */
export interface CommentOutcome {
  reviewer: string;
  job_id: string;
  comment_id: string;
  outcome: keyof typeof COMMENT_OUTCOMES;
  ref_id: string | null;
  reason: string | null;
}

/** How many of a reviewer's references or final comments met an outcome, where any did. */
export interface OutcomeCount {
  reviewer: string;
  subject: 'reference' | 'comment';
  outcome: ReferenceOutcome['outcome'] | CommentOutcome['outcome'];
  count: number;
}

/** One for each reviewer and cause. `share` is of the reviewer's misses. */
export interface CauseRow {
  reviewer: string;
  cause: Cause;
  references: number;
  share: number | null;
}

/** What one stage changes. The tally is the result had that stage dropped nothing. */
export interface StageRow extends Tally {
  reviewer: string;
  stage: DropStage;
  dropped: number;
  undecided: number;
  precision_gain: number | null;
  recall_cost: number | null;
  f1_gain: number | null;
}

/** Category, severity, context and origin belong to references, so those rows have recall alone. */
export interface BreakdownRow extends Rates {
  reviewer: string;
  dimension: 'language' | 'diff_size' | 'category' | 'severity' | 'context' | 'origin';
  value: string;
  matched: number;
  generated: number | null;
  references: number;
}

/** The result had the confidence cut been `threshold`. */
export interface CurveRow extends Tally {
  reviewer: string;
  threshold: number;
}

/** Where pairs at this k have no verdict the rates are null, and F1 is only known to lie between two bounds. */
export interface SensitivityRow extends Rates {
  reviewer: string;
  k: number;
  unjudged: number;
  f1_at_least: number | null;
  f1_at_most: number | null;
}

/** Final comments by the lines that they span, in rising order. */
export interface WidthRow {
  reviewer: string;
  lines: string;
  comments: number;
  matched: number;
}

export interface Stability {
  reviewer: string;
  repetitions: (Tally & { repetition: number })[];
  spread: { metric: Metric; mean: number | null; sd: number | null; min: number | null; max: number | null }[];
  found: { always: number; sometimes: number; never: number };
  /** In how many repetitions each reference was found. */
  references: { ref_id: string; found: number }[];
  /** References found by both repetitions, over those found by either. */
  overlap: { first: number; second: number; jaccard: number | null }[];
  /** Recall of the union of that many repetitions, averaged over every choice of them. */
  union: { runs: number; recall: number | null }[];
}
