-- One file a run. Rows are only ever added, so every score stays readable as it was made.
CREATE TABLE meta (schema_version INTEGER NOT NULL);

CREATE TABLE runs (run_id TEXT NOT NULL, created_at TIMESTAMP NOT NULL, plan JSON NOT NULL);

-- skipped_reason is set for a PR that `prepare --skip-unavailable` left out; it has no jobs.
CREATE TABLE prs (
  pr_url TEXT NOT NULL, repo TEXT NOT NULL, number INTEGER NOT NULL, language TEXT NOT NULL,
  source_commit TEXT NOT NULL, target_commit TEXT NOT NULL, skipped_reason TEXT
);

CREATE TABLE refs (
  ref_id TEXT NOT NULL, pr_url TEXT NOT NULL, positive BOOLEAN NOT NULL, path TEXT NOT NULL, side TEXT NOT NULL,
  start_line INTEGER NOT NULL, end_line INTEGER NOT NULL, content TEXT NOT NULL,
  category TEXT NOT NULL, context TEXT NOT NULL, origin TEXT NOT NULL
);

-- The masked change that the reviewers saw, stored once a PR. hunks is the file's Hunk[].
CREATE TABLE diffs (pr_url TEXT NOT NULL, path TEXT NOT NULL, changed_lines INTEGER NOT NULL, hunks JSON NOT NULL);

-- variants_file is where a variant was defined, so that a run resumes without naming it again.
CREATE TABLE reviewers (reviewer TEXT NOT NULL, type TEXT NOT NULL, identity JSON NOT NULL, variants_file TEXT);

-- Repetitions and attempts count from 1. A job is pending until it has an attempt,
-- and then has the status of its last one.
CREATE TABLE jobs (job_id TEXT NOT NULL, reviewer TEXT NOT NULL, pr_url TEXT NOT NULL, repetition INTEGER NOT NULL);

-- status is completed, partial, failed or unavailable. Usage is null for imported results.
CREATE TABLE attempts (
  job_id TEXT NOT NULL, attempt INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT,
  started_at TIMESTAMP NOT NULL, seconds DOUBLE, session_id TEXT, base TEXT, head TEXT,
  requests INTEGER, input_tokens BIGINT, cached_input_tokens BIGINT, output_tokens BIGINT, cost_usd DOUBLE,
  usage_estimated BOOLEAN, warnings JSON NOT NULL
);

CREATE TABLE files (job_id TEXT NOT NULL, attempt INTEGER NOT NULL, path TEXT NOT NULL, status TEXT NOT NULL, reason TEXT);

-- comment_id is unique in the run. dropped_by is null for a final comment.
CREATE TABLE comments (
  comment_id TEXT NOT NULL, job_id TEXT NOT NULL, attempt INTEGER NOT NULL, path TEXT NOT NULL, side TEXT NOT NULL,
  start_line INTEGER NOT NULL, end_line INTEGER NOT NULL, severity TEXT, category TEXT, content TEXT NOT NULL,
  existing_code TEXT, suggestion_code TEXT, confidence DOUBLE, rule TEXT, votes INTEGER,
  dropped_by TEXT, drop_reason TEXT
);

-- protocol is one-to-one, file-coverage or grounded.
CREATE TABLE scores (
  score_id TEXT NOT NULL, created_at TIMESTAMP NOT NULL, judge JSON NOT NULL, protocol TEXT NOT NULL, k INTEGER NOT NULL,
  usage JSON NOT NULL, warnings JSON NOT NULL
);

-- Which attempt of each job a score saw; null for a job that was pending.
CREATE TABLE scored_jobs (score_id TEXT NOT NULL, job_id TEXT NOT NULL, attempt INTEGER);

-- same_issue is null when the pair is undecided.
CREATE TABLE verdicts (
  score_id TEXT NOT NULL, comment_id TEXT NOT NULL, ref_id TEXT NOT NULL, same_issue BOOLEAN, reason TEXT NOT NULL
);

CREATE TABLE matches (score_id TEXT NOT NULL, comment_id TEXT NOT NULL, ref_id TEXT NOT NULL);
