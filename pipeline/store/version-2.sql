-- What version 2 adds to schema.sql. It only adds tables, so a file of version 1 is read as if they were empty.
CREATE TABLE audits (
  audit_id TEXT NOT NULL, created_at TIMESTAMP NOT NULL, judge JSON NOT NULL, usage JSON NOT NULL, warnings JSON NOT NULL
);

-- Which attempt of each job an audit saw; null for a job that was pending.
CREATE TABLE audited_jobs (audit_id TEXT NOT NULL, job_id TEXT NOT NULL, attempt INTEGER);

-- label is defect, worth, nit or wrong, and null when the issue is undecided.
CREATE TABLE issues (
  audit_id TEXT NOT NULL, issue_id TEXT NOT NULL, pr_url TEXT NOT NULL, path TEXT NOT NULL, start_line INTEGER NOT NULL,
  summary TEXT NOT NULL, label TEXT, reason TEXT NOT NULL
);

-- Each final comment that an audit saw, once. medium_or_above is null for a comment without a severity.
CREATE TABLE issue_comments (
  audit_id TEXT NOT NULL, issue_id TEXT NOT NULL, comment_id TEXT NOT NULL, medium_or_above BOOLEAN
);

-- Stages that an attempt went on without. Such an attempt is never completed.
CREATE TABLE failed_stages (job_id TEXT NOT NULL, attempt INTEGER NOT NULL, stage TEXT NOT NULL, count INTEGER NOT NULL);

-- The cut that a score was made with, if any, and how many comments of each job it left.
CREATE TABLE cuts (score_id TEXT NOT NULL, cut JSON NOT NULL);
CREATE TABLE cut_jobs (score_id TEXT NOT NULL, job_id TEXT NOT NULL, generated INTEGER NOT NULL);

-- Under the grounded protocol: how many comments of a job claimed a reference, and how many a correct one.
CREATE TABLE grounded_jobs (score_id TEXT NOT NULL, job_id TEXT NOT NULL, labelled INTEGER NOT NULL, credited INTEGER NOT NULL);

-- The flags that each stage has been given, with a hash of each value, since a value may hold a password.
-- `flags` is { values, ahead }, where `ahead` lists those that were for a later stage.
CREATE TABLE stage_flags (stage TEXT NOT NULL, flags JSON NOT NULL);

-- What `reviewlab optimize` adds to the run that it searches in. `settings` are those that a rerun must repeat.
CREATE TABLE optimizations (original TEXT NOT NULL, test_run TEXT NOT NULL, settings JSON NOT NULL);

-- `batch` lists the pull requests that the proposer saw, and `edits` gives the new text of each prompt by its name.
CREATE TABLE proposals (
  round INTEGER NOT NULL, candidate TEXT NOT NULL, parent TEXT NOT NULL, batch JSON NOT NULL, rationale TEXT NOT NULL,
  edits JSON NOT NULL
);

-- How a round ended. Round 0 measures the original. `tokens` and `cost_usd` are all that was spent until then.
CREATE TABLE trials (
  round INTEGER NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL, parent_batch_f1 DOUBLE, batch_f1 DOUBLE,
  validation_f1 DOUBLE, tokens BIGINT NOT NULL, cost_usd DOUBLE
);

-- The one candidate that meets the held-out pull requests. It is stored before any of them is reviewed.
CREATE TABLE finalists (candidate TEXT NOT NULL);
CREATE TABLE final_tests (outcome TEXT NOT NULL, reason TEXT NOT NULL, comparison JSON NOT NULL);

-- The prompts that a variant had in place of the built-in ones, so that it outlives their folder.
CREATE TABLE prompts (reviewer TEXT NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL);

-- More of each PR and reference. A clean PR is one that nobody had to fix.
CREATE TABLE pr_details (pr_url TEXT NOT NULL, split TEXT NOT NULL, clean BOOLEAN NOT NULL);
CREATE TABLE ref_details (ref_id TEXT NOT NULL, severity TEXT, source TEXT);
