import type { DuckDBValue } from '@duckdb/node-api';
import { listValue } from '@duckdb/node-api';
import { chunks, groupBy, sum } from '../../common/collections.ts';
import type { Audit, AuditIssue } from '../../judge/audit/types.ts';
import { casesOf, type Reviews } from '../../judge/cases.ts';
import { reaches, severityOf } from '../../judge/cut.ts';
import type { ScoredComment, ScoredJob } from '../../judge/run.ts';
import type { Rules } from '../../judge/score.ts';
import type { Usage } from '../../models/usage.ts';
import { addUsage } from '../../models/usage.ts';
import type { Select } from './database.ts';
import { selectPlain } from './database.ts';
import type { Rows } from './rows.ts';
import type { RunStore } from './store.ts';

/** A query that gives the attempt of each job to look at, as `job_id` and `attempt`, with its parameters. */
export interface Attempts {
  sql: string;
  parameters?: Record<string, DuckDBValue>;
}

export const LATEST: Attempts = {
  sql: 'SELECT job_id, max(attempt) AS attempt FROM jobs LEFT JOIN attempts USING (job_id) GROUP BY job_id',
};

export function seenBy(scoreId: string): Attempts {
  return { sql: 'SELECT job_id, attempt FROM scored_jobs WHERE score_id = $scoreId', parameters: { scoreId } };
}

/** Those of the attempts that belong to these jobs. */
export function ofJobs({ sql, parameters }: Attempts, jobs: ScoredJob[]): Attempts {
  return {
    sql: `SELECT * FROM (${sql}) WHERE job_id IN (SELECT unnest($jobIds::TEXT[]))`,
    parameters: { ...parameters, jobIds: textList(jobs.map((job) => job.job_id)) },
  };
}

/** DuckDB cannot tell the type of an empty list, and no id is empty. */
export function textList(ids: string[]): DuckDBValue {
  return listValue(['', ...ids]);
}

export function usageOf(attempt: Rows['attempts']): Usage[] {
  // No request takes no token, so such counts are those of an agent that reports none.
  if (attempt.requests === null || (attempt.requests > 0 && !attempt.input_tokens && !attempt.output_tokens)) return [];
  return [
    {
      requests: attempt.requests,
      input_tokens: attempt.input_tokens ?? 0,
      cached_input_tokens: attempt.cached_input_tokens ?? 0,
      output_tokens: attempt.output_tokens ?? 0,
      ...(attempt.cost_usd !== null && { cost_usd: attempt.cost_usd }),
      ...(attempt.usage_estimated && { estimated: true }),
    },
  ];
}

function jobOf(job: Rows['jobs'], attempts: Rows['attempts'][]): ScoredJob {
  const last = attempts.at(-1);
  const usages = attempts.flatMap(usageOf);
  const times = attempts.flatMap((attempt) => attempt.seconds ?? []);
  return {
    ...job,
    status: last?.status ?? 'pending',
    reason: last?.reason ?? null,
    session_id: last?.session_id ?? null,
    attempts: last?.attempt ?? 0,
    seconds: times.length > 0 ? sum(times, (seconds) => seconds) : null,
    usage: usages.length > 0 && usages.length === attempts.length ? usages.reduce(addUsage) : null,
  };
}

/** The jobs as they stood at the given attempts, with the cost of all attempts up to those. */
export async function selectJobs(select: Select, { sql, parameters }: Attempts): Promise<Omit<Reviews, 'comments'>> {
  const seen = <Row>(query: string): Promise<Row[]> => select<Row>(`WITH seen AS (${sql}) ${query}`, parameters);
  const attempts = await seen<Rows['attempts']>(
    'SELECT a.* FROM attempts a JOIN seen USING (job_id) WHERE a.attempt <= seen.attempt ORDER BY a.attempt',
  );
  const attemptsOf = groupBy(attempts, (attempt) => attempt.job_id);
  const failures = await seen<Rows['failed_stages']>('FROM failed_stages JOIN seen USING (job_id, attempt)');
  const failuresOf = groupBy(failures, (failure) => failure.job_id);
  const jobs = await seen<Rows['jobs']>(
    `SELECT job_id, reviewer, pr_url, repetition FROM jobs JOIN seen USING (job_id) JOIN prs USING (pr_url)
     ORDER BY reviewer, repo, number, pr_url, repetition`,
  );
  return {
    prs: await select('FROM prs LEFT JOIN pr_details USING (pr_url) ORDER BY repo, number, pr_url'),
    references: await select('FROM refs LEFT JOIN ref_details USING (ref_id) ORDER BY path, start_line, ref_id'),
    jobs: jobs.map((job) => ({
      ...jobOf(job, attemptsOf.get(job.job_id) ?? []),
      failed_stages: failuresOf.get(job.job_id)?.map(({ stage, count }) => ({ stage, count })),
    })),
  };
}

/** The texts of the columns in `blank` are not read. */
export function selectComments(
  select: Select,
  { sql, parameters }: Attempts,
  blank: string[] = [],
): Promise<ScoredComment[]> {
  return selectPlain(
    select,
    `SELECT c.* EXCLUDE (attempt, rule, votes) ${blanking(blank)}
     FROM comments c SEMI JOIN (${sql}) USING (job_id, attempt) ORDER BY c.rowid`,
    parameters,
  );
}

/** To follow `SELECT *`. */
export function blanking(columns: string[]): string {
  return columns.length > 0 ? `REPLACE (${columns.map((column) => `'' AS ${column}`).join(', ')})` : '';
}

/** Columns of a comment that no verdict and no figure depends on. */
export const ONLY_SHOWN = ['existing_code', 'suggestion_code', 'drop_reason'];

const JOBS_A_QUERY = 2000;

/** The latest reviews with no more text than a judge can be shown: that of the comments near a reference. */
export async function selectToScore(select: Select, { protocol, k, kSweep }: Rules): Promise<Reviews> {
  const planned = await selectJobs(select, LATEST);
  const parts: ScoredComment[][] = [];
  for (const jobs of chunks(planned.jobs, JOBS_A_QUERY)) {
    const comments = await selectComments(select, ofJobs(LATEST, jobs), ONLY_SHOWN);
    const pairs = casesOf({ ...planned, jobs, comments }, protocol).flatMap((one) => one.pairs);
    const near = new Set(pairs.filter(({ distance }) => distance <= Math.max(k, kSweep)).map((pair) => pair.comment));
    for (const comment of comments) if (!near.has(comment)) comment.content = '';
    parts.push(comments);
  }
  return { ...planned, comments: parts.flat() };
}

export async function selectReviews(select: Select, attempts: Attempts): Promise<Reviews> {
  return { ...(await selectJobs(select, attempts)), comments: await selectComments(select, attempts) };
}

/** Stores an audit of these reviews under the next id, whole or not at all. The caller holds the run's lock. */
export async function saveAudit(
  store: RunStore,
  reviews: Reviews,
  result: Pick<Audit, 'judge' | 'usage' | 'warnings' | 'issues'>,
): Promise<Audit> {
  const audit_id = `audit-${(await store.read((select) => select('SELECT audit_id FROM audits'))).length + 1}`;
  const audit = { audit_id, created_at: new Date().toISOString(), ...result, stale_jobs: [] };
  const weights = new Map(reviews.comments.map((one) => [one.comment_id, severityOf(one) && reaches(one, 'medium')]));
  await store.append({
    audits: [audit],
    audited_jobs: reviews.jobs.map(({ job_id, attempts }) => ({ audit_id, job_id, attempt: attempts || null })),
    issues: audit.issues.map((issue) => ({ audit_id, ...issue })),
    issue_comments: audit.issues.flatMap(({ issue_id, comment_ids }) =>
      comment_ids.map((comment_id) => ({ audit_id, issue_id, comment_id, medium_or_above: weights.get(comment_id) })),
    ),
  });
  return audit;
}

/** The latest audit that saw all these attempts, else the latest, with the jobs that it did not see so. */
export async function selectAudit(
  select: Select,
  { sql, parameters }: Attempts,
): Promise<Omit<Audit, 'issues'> | undefined> {
  const audits: Omit<Audit, 'issues'>[] = [];
  for (const row of await select<Rows['audits']>('FROM audits ORDER BY rowid DESC')) {
    const stale = await select<{ job_id: string }>(
      `${sql} EXCEPT SELECT job_id, attempt FROM audited_jobs WHERE audit_id = $auditId`,
      { ...parameters, auditId: row.audit_id },
    );
    audits.push({ ...row, stale_jobs: stale.map(({ job_id }) => job_id) });
    if (stale.length === 0) break;
  }
  return audits.find(({ stale_jobs }) => stale_jobs.length === 0) ?? audits[0];
}

/** In the order of the PRs. `bare` leaves the texts empty but for defects, which a report lists. */
export async function selectIssues(
  select: Select,
  auditId: string,
  prUrls: string[],
  bare: boolean,
): Promise<AuditIssue[]> {
  const own = 'FROM issues WHERE audit_id = $1 AND pr_url IN (SELECT unnest($2::TEXT[]))';
  const parameters = [auditId, textList(prUrls)];
  const rows = await selectPlain<Rows['issue_comments']>(
    select,
    `SELECT issue_id, comment_id FROM issue_comments WHERE audit_id = $1 AND issue_id IN (SELECT issue_id ${own}) ORDER BY rowid`,
    parameters,
  );
  const members = groupBy(rows, (row) => row.issue_id);
  const ofDefects = ['summary', 'reason'].map((text) => `if(label = 'defect', ${text}, '') AS ${text}`);
  const issues = await selectPlain<AuditIssue>(
    select,
    `SELECT * EXCLUDE (audit_id) ${bare ? `REPLACE (${ofDefects.join()})` : ''} ${own} ORDER BY list_position($2::TEXT[], pr_url), rowid`,
    parameters,
  );
  return issues.map((issue) => ({
    ...issue,
    comment_ids: members.get(issue.issue_id)?.map((row) => row.comment_id) ?? [],
  }));
}
