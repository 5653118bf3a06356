import type { Dropped, FileOutcome, Severity, Side } from '../change/finding.ts';
import type { Hunk } from '../change/task.ts';
import type { Identity } from '../common/identity.ts';
import type { Format, PullRequest, Reference } from '../dataset/dataset.ts';
import type { Usage } from '../models/usage.ts';
import type { Audit } from './audit/types.ts';

/** `grounded` is ReviewBench's. Only `one-to-one` has a line test. */
export const PROTOCOLS = ['one-to-one', 'file-coverage', 'grounded'] as const;
export type MatchProtocol = (typeof PROTOCOLS)[number];

export const JOB_STATUSES = ['completed', 'partial', 'failed', 'unavailable', 'pending'] as const;
export type JobStatus = (typeof JOB_STATUSES)[number];
export type JobCounts = Record<'planned' | JobStatus, number>;

export function countJobs(jobs: { status: JobStatus }[]): JobCounts {
  const counts = { planned: jobs.length, completed: 0, partial: 0, failed: 0, unavailable: 0, pending: 0 };
  for (const { status } of jobs) counts[status]++;
  return counts;
}

export type DropStage = Dropped['dropped_by'] | 'severity';

/** Which stored comments count. */
export interface Cut {
  min_confidence?: number;
  min_severity?: Severity;
  /** Reviewers that made their own confidence cut. */
  self_cut?: string[];
}

/** A run as one score saw it. Every number of a report, notebook or comparison follows from these rows. */
export interface ScoredRun {
  run_id: string;
  /** The settings that `prepare` saved. */
  plan: Identity;
  dataset: { name: string; format?: Format; hash: string };
  score: Score;
  /** Set where an optimisation searched in this run. Its reviewers other than `original` are fitted to these PRs. */
  search?: { original: string; test_run: string };
  /** What the run has gained since the score was made. None of it is in the rows below. */
  outdated: { jobs: number; reviewers: string[] };
  /** A PR with a `skipped_reason` has no jobs. */
  prs: (PullRequest & { skipped_reason: string | null })[];
  references: Reference[];
  diffs: { pr_url: string; path: string; changed_lines: number; hunks: Hunk[] }[];
  reviewers: { reviewer: string; type: string; identity: Identity }[];
  jobs: ScoredJob[];
  files: { job_id: string; path: string; status: FileOutcome['status']; reason: string | null }[];
  /** Final comments and dropped candidates, in the order that each job gave them. */
  comments: ScoredComment[];
  verdicts: PairVerdict[];
  matches: Match[];
  /** The audit of these results, else the run's latest. */
  audit?: Audit;
}

/** A scored run without what its jobs said. */
export type RunOutline = Omit<ScoredRun, 'diffs' | 'files' | 'comments' | 'verdicts' | 'matches' | 'audit'>;

/** A scored run that is read a few pull requests at a time. */
export interface RunInParts {
  outline: RunOutline;
  /** Each is the run as if it had only some of these PRs, by default of all. They come in that order. */
  parts(prs?: RunOutline['prs']): AsyncIterable<ScoredRun>;
  /** The same for counting alone: texts that no figure depends on are left empty, which is several times quicker. */
  bareParts(): AsyncIterable<ScoredRun>;
}

export interface Score {
  score_id: string;
  /** ISO 8601, in UTC. */
  created_at: string;
  judge: JudgeIdentity;
  protocol: MatchProtocol;
  k: number;
  cut?: Cut;
  /** What this scoring paid; cached verdicts cost nothing. */
  usage: Usage;
  warnings: string[];
}

export interface JudgeIdentity extends Identity {
  type: 'model' | 'lexical';
  /** A score records the settings really used. Those that the provider refused move here, with their values. */
  refused?: Identity;
}

export interface ScoredJob {
  job_id: string;
  reviewer: string;
  pr_url: string;
  repetition: number;
  status: JobStatus;
  reason: string | null;
  session_id: string | null;
  attempts: number;
  /** Stages that the last attempt went on without. */
  failed_stages?: { stage: string; count: number }[];
  /** Summed over all attempts, the failed ones too. Null where it is not known, as for imported results. */
  seconds: number | null;
  usage: Usage | null;
}

export interface ScoredComment {
  comment_id: string;
  job_id: string;
  path: string;
  side: Side;
  start_line: number;
  end_line: number;
  severity: string | null;
  category: string | null;
  content: string;
  existing_code: string | null;
  suggestion_code: string | null;
  confidence: number | null;
  /** Null for a final comment. */
  dropped_by: DropStage | null;
  drop_reason: string | null;
}

export interface Match {
  comment_id: string;
  ref_id: string;
}

export interface PairVerdict extends Match {
  /** Null when the pair is undecided; `reason` then holds the cause. */
  same_issue: boolean | null;
  reason: string;
}
