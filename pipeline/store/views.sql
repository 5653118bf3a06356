-- Views over all runs. The schema `stored` holds each table of schema.sql with run_id in front.
-- view-comments.sql describes each view.
CREATE VIEW runs AS
SELECT run_id, created_at, plan ->> '$.dataset.name' AS dataset, plan ->> '$.dataset.hash' AS dataset_hash, plan
FROM stored.runs;

CREATE VIEW prs AS
SELECT p.*, d.reviewable_files, d.reviewable_lines, split, coalesce(clean, false) AS clean
FROM stored.prs p
LEFT JOIN stored.pr_details USING (run_id, pr_url)
LEFT JOIN (
  SELECT run_id, pr_url, count(*) AS reviewable_files, sum(changed_lines)::BIGINT AS reviewable_lines
  FROM stored.diffs GROUP BY ALL
) d USING (run_id, pr_url);

CREATE VIEW refs AS
SELECT r.*, p.repo, severity, source FROM stored.refs r JOIN stored.prs p USING (run_id, pr_url)
LEFT JOIN stored.ref_details USING (run_id, ref_id) WHERE p.skipped_reason IS NULL;

CREATE VIEW reviewers AS SELECT run_id, reviewer, type, identity FROM stored.reviewers;

CREATE VIEW prompts AS FROM stored.prompts;

-- No request takes no token, so such counts are those of an agent that reports none.
CREATE MACRO metered(tokens, requests, total) AS CASE WHEN requests = 0 OR total > 0 THEN tokens END;
CREATE MACRO sum_if_known(part) AS CASE WHEN count(part) = count(*) THEN sum(part)::BIGINT END;

CREATE VIEW attempts AS
SELECT j.*, a.* EXCLUDE (run_id, job_id) REPLACE (
  metered(input_tokens, requests, input_tokens + output_tokens) AS input_tokens,
  metered(cached_input_tokens, requests, input_tokens + output_tokens) AS cached_input_tokens,
  metered(output_tokens, requests, input_tokens + output_tokens) AS output_tokens
)
FROM stored.jobs j JOIN stored.attempts a USING (run_id, job_id);

CREATE VIEW jobs AS
SELECT j.*, p.repo, p.language, coalesce(a.status, 'pending') AS status, coalesce(a.attempts, 0) AS attempts,
  a.* EXCLUDE (run_id, job_id, status, attempts)
FROM stored.jobs j
JOIN stored.prs p USING (run_id, pr_url)
LEFT JOIN (
  SELECT run_id, job_id, max(attempt) AS attempts, arg_max(status, attempt) AS status,
    arg_max_null(reason, attempt) AS reason, arg_max_null(session_id, attempt) AS session_id, sum(seconds) AS seconds,
    sum(requests)::BIGINT AS requests, sum_if_known(input_tokens) AS input_tokens,
    sum_if_known(cached_input_tokens) AS cached_input_tokens, sum_if_known(output_tokens) AS output_tokens,
    -- One attempt's cost must not pass for the whole job's.
    CASE WHEN NOT bool_or(cost_usd IS NULL AND coalesce(requests, 0) > 0) THEN sum(cost_usd) END
      AS cost_usd
  FROM main.attempts GROUP BY run_id, job_id
) a USING (run_id, job_id);

CREATE VIEW failed_stages AS
SELECT j.run_id, j.reviewer, j.pr_url, j.repetition, f.* EXCLUDE (run_id, attempt)
FROM jobs j JOIN stored.failed_stages f ON f.run_id = j.run_id AND f.job_id = j.job_id AND f.attempt = j.attempts;

CREATE VIEW files AS
SELECT j.run_id, j.reviewer, j.pr_url, j.repetition, f.* EXCLUDE (run_id, attempt)
FROM jobs j JOIN stored.files f ON f.run_id = j.run_id AND f.job_id = j.job_id AND f.attempt = j.attempts;

CREATE VIEW stored.last_candidates AS
SELECT j.run_id, j.reviewer, j.repo, j.pr_url, j.repetition, c.* EXCLUDE (run_id, attempt)
FROM main.jobs j JOIN stored.comments c ON c.run_id = j.run_id AND c.job_id = j.job_id AND c.attempt = j.attempts;

CREATE VIEW comments AS SELECT * EXCLUDE (dropped_by, drop_reason) FROM stored.last_candidates WHERE dropped_by IS NULL;

CREATE VIEW dropped AS FROM stored.last_candidates WHERE dropped_by IS NOT NULL;

CREATE VIEW scores AS
SELECT s.*, row_number() OVER (PARTITION BY run_id ORDER BY s.rowid DESC) = 1 AS latest, cut
FROM stored.scores s LEFT JOIN stored.cuts USING (run_id, score_id);

CREATE VIEW verdicts AS
SELECT v.*, s.latest, c.job_id, j.reviewer, j.pr_url, j.repetition, c.dropped_by, r.positive,
  c.content AS comment, r.content AS reference
FROM stored.verdicts v
JOIN scores s USING (run_id, score_id)
JOIN stored.comments c USING (run_id, comment_id)
JOIN stored.jobs j USING (run_id, job_id)
JOIN stored.refs r USING (run_id, ref_id);

CREATE VIEW matches AS
SELECT m.*, s.latest, c.job_id, j.reviewer, j.pr_url, j.repetition
FROM stored.matches m
JOIN scores s USING (run_id, score_id)
JOIN stored.comments c USING (run_id, comment_id)
JOIN stored.jobs j USING (run_id, job_id);

-- Each job as a score saw it. `credited` counts comments that earned credit; one to one, it equals `matched`.
CREATE VIEW stored.job_counts AS
SELECT run_id, score_id, scores.latest, scores.protocol, job_id, j.reviewer, p.repo, pr_url, p.language, j.repetition,
  coalesce(a.status, 'pending') AS status, coalesce(m.matched, 0) AS matched, coalesce(m.credited, 0) AS credited,
  coalesce(c.generated, g.generated, 0) AS generated,
  coalesce(n.positives, 0) AS "references", coalesce(u.undecided, 0) AS undecided
FROM stored.scored_jobs
JOIN main.scores USING (run_id, score_id)
JOIN stored.jobs j USING (run_id, job_id)
JOIN stored.prs p USING (run_id, pr_url)
LEFT JOIN stored.attempts a USING (run_id, job_id, attempt)
LEFT JOIN stored.cut_jobs c USING (run_id, score_id, job_id)
LEFT JOIN (
  SELECT run_id, score_id, job_id, count(DISTINCT ref_id) AS matched, count(DISTINCT comment_id) AS credited
  FROM main.matches GROUP BY ALL
) m USING (run_id, score_id, job_id)
LEFT JOIN (
  SELECT run_id, job_id, attempt, count(*) AS generated FROM stored.comments WHERE dropped_by IS NULL GROUP BY ALL
) g USING (run_id, job_id, attempt)
LEFT JOIN (
  SELECT run_id, score_id, job_id, count(*) AS undecided FROM main.verdicts WHERE same_issue IS NULL GROUP BY ALL
) u USING (run_id, score_id, job_id)
LEFT JOIN (SELECT run_id, pr_url, count(*) AS positives FROM stored.refs WHERE positive GROUP BY ALL) n
  USING (run_id, pr_url);

CREATE VIEW job_scores AS FROM stored.job_counts WHERE protocol <> 'grounded';

-- Grounded scores have views of their own, so that no query mixes them with the others by accident.
CREATE VIEW grounded_job_scores AS
SELECT j.* EXCLUDE (protocol, credited), g.labelled, g.credited
FROM stored.job_counts j JOIN stored.grounded_jobs g USING (run_id, score_id, job_id);

-- The harmonic mean of c/g and m/n, which is 2m/(g+n) where c equals m.
CREATE MACRO f1_of(m, c, g, n) AS CASE WHEN m > 0 THEN 2 * m * c / (m * g + c * n) WHEN g + n > 0 THEN 0 END;

CREATE VIEW stored.tallies AS
SELECT run_id, score_id, latest, protocol, reviewer, repo, count(*) AS planned,
  count(*) FILTER (status = 'completed') AS completed, sum(undecided)::BIGINT AS undecided,
  sum(matched)::BIGINT AS matched, sum(generated)::BIGINT AS generated, sum("references")::BIGINT AS "references",
  sum(credited) / nullif(sum(generated), 0) AS precision, sum(matched) / nullif(sum("references"), 0) AS recall,
  f1_of(sum(matched), sum(credited), sum(generated), sum("references")) AS f1
FROM main.job_scores GROUP BY run_id, score_id, latest, protocol, reviewer, ROLLUP (repo);

CREATE VIEW repository_metrics AS FROM stored.tallies WHERE repo IS NOT NULL;

CREATE VIEW metrics AS
SELECT * EXCLUDE (repo) FROM stored.tallies
JOIN (
  SELECT run_id, score_id, reviewer, avg(precision) AS macro_precision, avg(recall) AS macro_recall, avg(f1) AS macro_f1
  FROM repository_metrics GROUP BY ALL
) USING (run_id, score_id, reviewer)
WHERE repo IS NULL;

CREATE VIEW grounded_metrics AS
SELECT run_id, score_id, latest, reviewer, count(*) AS planned, count(*) FILTER (status = 'completed') AS completed,
  sum(undecided)::BIGINT AS undecided, sum(generated)::BIGINT AS generated, sum(labelled)::BIGINT AS labelled,
  sum(credited)::BIGINT AS credited, sum(matched)::BIGINT AS matched, sum("references")::BIGINT AS "references",
  sum(credited) / nullif(sum(labelled), 0) AS grounded_precision,
  sum(matched) / nullif(sum("references"), 0) AS grounded_recall,
  f1_of(sum(matched), sum(credited), sum(labelled), sum("references")) AS grounded_f1,
  avg(credited / nullif(labelled, 0)) AS macro_grounded_precision,
  avg(matched / nullif("references", 0)) AS macro_grounded_recall
FROM grounded_job_scores GROUP BY run_id, score_id, latest, reviewer;

CREATE VIEW false_alarms AS
SELECT run_id, score_id, latest, reviewer, count(*) AS planned, count(*) FILTER (status = 'completed') AS completed,
  count(*) FILTER (status = 'completed' AND generated > 0) AS flagged,
  coalesce(sum(generated) FILTER (status = 'completed'), 0)::BIGINT AS comments,
  flagged / nullif(completed, 0) AS flagged_share, comments / nullif(completed, 0) AS comments_per_review
FROM stored.job_counts JOIN stored.pr_details USING (run_id, pr_url) WHERE clean
GROUP BY run_id, score_id, latest, reviewer;

-- Filled by judge/analysis/outcomes.ts when a query needs them. They hold no reason that a verdict has.
CREATE TABLE stored.reference_outcomes (
  run_id TEXT, score_id TEXT, job_id TEXT, ref_id TEXT, outcome TEXT, comment_id TEXT, reason TEXT
);
CREATE TABLE stored.comment_outcomes (run_id TEXT, score_id TEXT, job_id TEXT, comment_id TEXT, outcome TEXT, ref_id TEXT);

-- Each positive reference in each job of a score: matched, or the cause of the miss. `comment_id` explains it.
CREATE VIEW reference_outcomes AS
SELECT run_id, score_id, s.latest, s.protocol, j.reviewer, j.pr_url, j.repetition, job_id, ref_id, o.outcome, comment_id,
  coalesce(v.reason, o.reason) AS reason, r.path, r.start_line, r.category, r.content
FROM stored.reference_outcomes o
JOIN scores s USING (run_id, score_id)
JOIN stored.jobs j USING (run_id, job_id)
JOIN stored.refs r USING (run_id, ref_id)
LEFT JOIN stored.verdicts v USING (run_id, score_id, comment_id, ref_id);

-- Each comment that a score counted, after its cut. `ref_id` explains the outcome.
CREATE VIEW comment_outcomes AS
SELECT run_id, score_id, s.latest, s.protocol, j.reviewer, j.pr_url, j.repetition, job_id, comment_id, o.outcome, ref_id,
  v.reason, c.path, c.start_line, c.severity, c.confidence, c.content
FROM stored.comment_outcomes o
JOIN scores s USING (run_id, score_id)
JOIN stored.jobs j USING (run_id, job_id)
JOIN stored.comments c USING (run_id, job_id, comment_id)
LEFT JOIN stored.verdicts v USING (run_id, score_id, comment_id, ref_id);

CREATE VIEW audits AS
SELECT *, row_number() OVER (PARTITION BY run_id ORDER BY rowid DESC) = 1 AS latest,
  NOT EXISTS (
    FROM main.jobs j WHERE j.run_id = a.run_id AND NOT EXISTS (
      FROM stored.audited_jobs s
      WHERE s.run_id = a.run_id AND s.audit_id = a.audit_id AND s.job_id = j.job_id AND coalesce(s.attempt, 0) = j.attempts
    )
  ) AS current
FROM stored.audits a;

CREATE VIEW audited_comments AS
SELECT run_id, audit_id, a.latest, a.current, j.reviewer, j.pr_url, j.repetition, job_id, comment_id, c.path, c.start_line,
  c.severity, m.medium_or_above, c.content, issue_id, i.label, i.reason
FROM stored.issue_comments m
JOIN audits a USING (run_id, audit_id)
JOIN stored.issues i USING (run_id, audit_id, issue_id)
JOIN stored.comments c USING (run_id, comment_id)
JOIN stored.jobs j USING (run_id, job_id);

CREATE VIEW issues AS
SELECT i.*, c.* EXCLUDE (run_id, audit_id, issue_id) FROM stored.issues i
JOIN (
  SELECT run_id, audit_id, issue_id, latest, current, count(*) AS comments, list_sort(list(DISTINCT reviewer)) AS found_by
  FROM audited_comments GROUP BY ALL
) c USING (run_id, audit_id, issue_id);

CREATE VIEW audit_metrics AS
SELECT run_id, audit_id, a.latest, a.current, j.reviewer,
  CASE WHEN count(label) > 0 OR count(comment_id) = 0 THEN
    count(DISTINCT (job_id, issue_id)) FILTER (label = 'defect') / count(DISTINCT j.repetition) END AS defects,
  coalesce(any_value(d.defects), 0) AS defects_by_anyone, count(comment_id) AS comments,
  count(comment_id) - count(label) AS undecided, avg((label = 'nit')::INT) AS nit_share,
  avg((label = 'wrong')::INT) AS wrong_share,
  avg((label IN ('defect', 'worth'))::INT) FILTER (medium_or_above) AS medium_useful_share
FROM stored.audited_jobs
JOIN audits a USING (run_id, audit_id)
JOIN stored.jobs j USING (run_id, job_id)
LEFT JOIN audited_comments USING (run_id, audit_id, job_id)
LEFT JOIN (SELECT run_id, audit_id, count(*) AS defects FROM stored.issues WHERE label = 'defect' GROUP BY ALL) d
  USING (run_id, audit_id)
GROUP BY run_id, audit_id, a.latest, a.current, j.reviewer;

CREATE VIEW stored.rounds AS
SELECT run_id, settings ->> '$.protocol' AS protocol, round, coalesce(candidate, original) AS reviewer, parent,
  coalesce(t.outcome, 'unfinished') AS outcome,
  t.reason, parent_batch_f1, batch_f1, validation_f1,
  max(validation_f1) FILTER (t.outcome IN ('original', 'accepted')) OVER (PARTITION BY run_id ORDER BY round) AS best_f1,
  tokens, cost_usd, CASE WHEN f.finalist THEN test_run END AS test_run, f.outcome AS test_outcome, f.reason AS test_reason,
  (comparison ->> '$.f1.difference')::DOUBLE AS test_difference, (comparison ->> '$.f1.p_value')::DOUBLE AS test_p,
  rationale, batch, edits
FROM stored.proposals
FULL JOIN stored.trials t USING (run_id, round)
JOIN stored.optimizations USING (run_id)
LEFT JOIN (SELECT *, true AS finalist FROM stored.finalists LEFT JOIN stored.final_tests USING (run_id)) f
  USING (run_id, candidate);

CREATE VIEW optimization AS FROM stored.rounds WHERE protocol <> 'grounded';

CREATE VIEW grounded_optimization AS FROM stored.rounds WHERE protocol = 'grounded';
