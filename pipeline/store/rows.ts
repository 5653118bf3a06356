import type { FileOutcome } from '../../change/finding.ts';
import type { Hunk } from '../../change/task.ts';
import type { Identity } from '../../common/identity.ts';
import type { Format, PullRequest, Reference } from '../../dataset/dataset.ts';
import type { Selection } from '../../dataset/select.ts';
import type { Audit, AuditIssue } from '../../judge/audit/types.ts';
import type { Comparison } from '../../judge/compare/types.ts';
import type { Cut, MatchProtocol, ScoredComment } from '../../judge/run.ts';
import type { Usage } from '../../models/usage.ts';

/** What `prepare` froze. */
export interface RunPlan {
  dataset: { name: string; format?: Format; hash: string };
  /** Where each repository is, for a dataset that says so itself. */
  repositories?: Record<string, string>;
  selection: Selection;
  skip_unavailable: boolean;
  diff_base: 'merge-base' | 'direct';
  /** The rest are defaults for `review`, present where `prepare` was given them. */
  repo_url?: string;
  repetitions?: number;
  language?: 'en' | 'zh';
  reviewers?: string[];
  variants_file?: string;
}

export type AttemptStatus = 'completed' | 'partial' | 'failed' | 'unavailable';

/** The rows of each table. Timestamps are ISO 8601 text in UTC, and JSON columns hold their values. */
export interface Rows {
  meta: { schema_version: number };
  runs: { run_id: string; created_at: string; plan: RunPlan };
  prs: PullRequest & { skipped_reason: string | null };
  refs: Reference;
  pr_details: Pick<PullRequest, 'pr_url' | 'split' | 'clean'>;
  ref_details: Pick<Reference, 'ref_id' | 'severity' | 'source'>;
  diffs: { pr_url: string; path: string; changed_lines: number; hunks: Hunk[] };
  reviewers: { reviewer: string; type: string; identity: Identity; variants_file: string | null };
  prompts: { reviewer: string; name: string; text: string };
  jobs: { job_id: string; reviewer: string; pr_url: string; repetition: number };
  attempts: {
    job_id: string;
    attempt: number;
    status: AttemptStatus;
    reason: string | null;
    started_at: string;
    seconds: number | null;
    session_id: string | null;
    base: string | null;
    head: string | null;
    requests: number | null;
    input_tokens: number | null;
    cached_input_tokens: number | null;
    output_tokens: number | null;
    cost_usd: number | null;
    usage_estimated: boolean | null;
    warnings: string[];
  };
  files: { job_id: string; attempt: number; path: string; status: FileOutcome['status']; reason: string | null };
  comments: ScoredComment & { attempt: number; rule: string | null; votes: number | null };
  scores: {
    score_id: string;
    created_at: string;
    judge: Identity;
    protocol: MatchProtocol;
    k: number;
    usage: Usage;
    warnings: string[];
  };
  scored_jobs: { score_id: string; job_id: string; attempt: number | null };
  verdicts: { score_id: string; comment_id: string; ref_id: string; same_issue: boolean | null; reason: string };
  matches: { score_id: string; comment_id: string; ref_id: string };
  failed_stages: { job_id: string; attempt: number; stage: string; count: number };
  cuts: { score_id: string; cut: Cut };
  cut_jobs: { score_id: string; job_id: string; generated: number };
  grounded_jobs: { score_id: string; job_id: string; labelled: number; credited: number };
  stage_flags: { stage: string; flags: { values: Record<string, string>; ahead: string[] } };
  optimizations: { original: string; test_run: string; settings: Identity };
  proposals: {
    round: number;
    candidate: string;
    parent: string;
    batch: string[];
    rationale: string;
    edits: Record<string, string>;
  };
  trials: {
    round: number;
    outcome: 'original' | 'accepted' | 'no_better' | 'refused' | 'failed';
    reason: string;
    parent_batch_f1: number | null;
    batch_f1: number | null;
    validation_f1: number | null;
    tokens: number;
    cost_usd: number | null;
  };
  finalists: { candidate: string };
  final_tests: { outcome: 'gain' | 'no_gain' | 'refused'; reason: string; comparison: Comparison };
  audits: Omit<Audit, 'issues' | 'stale_jobs'>;
  audited_jobs: { audit_id: string; job_id: string; attempt: number | null };
  issues: Omit<AuditIssue, 'comment_ids'> & { audit_id: string };
  issue_comments: { audit_id: string; issue_id: string; comment_id: string; medium_or_above: boolean | null };
}

/** A row to add. A column that may be null may be left out. */
export type NewRow<Table extends keyof Rows, Row = Rows[Table]> = {
  [Column in keyof Row as null extends Row[Column] ? never : Column]: Row[Column];
} & Partial<Row>;

export type NewRows = { [Table in keyof Rows]?: Iterable<NewRow<Table>> };
