import { groupBy, sum } from '../../common/collections.ts';
import { prName, type Reference } from '../../dataset/dataset.ts';
import type { Analysis, JobRow } from '../../judge/analysis/types.ts';
import { labelsOf } from '../../judge/audit/figures.ts';
import type { ScoredComment, ScoredRun } from '../../judge/run.ts';
import { DROPPED_CANDIDATE, outcomeKey } from '../outcomes.ts';

/** A reference, a comment or a pair of them, with what became of it. */
export interface Case {
  /** Keys of `OUTCOMES`. A pair has one as a reference and one as a comment. */
  outcomes: string[];
  /** Indexes into the PR's references and the job's comments. */
  reference?: number;
  comment?: number;
  reason: string | null;
}

export interface ExploredPr {
  name: string;
  references: Reference[];
  diffs: ScoredRun['diffs'];
}

export interface ExploredJob
  extends Pick<
    JobRow,
    'reviewer' | 'repetition' | 'status' | 'reason' | 'session_id' | 'matched' | 'generated' | 'references'
  > {
  /** An index into the PRs. */
  pr: number;
  /** `audit` is the label of the comment's issue, with the reason. */
  comments: (Omit<ScoredComment, 'comment_id' | 'job_id'> & { audit?: string })[];
  cases: Case[];
}

/** What the drill-down shows. Each text is held once, and found by index, to keep the page small. */
export interface Exploration {
  prs: ExploredPr[];
  jobs: ExploredJob[];
  /** The PRs that did not fit. */
  leftOut: number;
}

/** About 70 MB of page, three times what 200 PRs make with 4 variants and 3 repetitions. A browser takes little more. */
const MOST_CASES = 100_000;

/** The first PRs, each with all its jobs, up to that many references and comments. */
function fitting(run: ScoredRun, analysis: Analysis): { kept: ScoredRun['prs']; leftOut: number } {
  const jobsOf = groupBy(analysis.jobs, (job) => job.pr_url);
  let cases = 0;
  const kept = run.prs.filter(({ pr_url }) => {
    if (!jobsOf.has(pr_url) || cases >= MOST_CASES) return false;
    cases += sum(jobsOf.get(pr_url) ?? [], (job) => job.generated + job.references);
    return true;
  });
  return { kept, leftOut: jobsOf.size - kept.length };
}

export function exploration(run: ScoredRun, analysis: Analysis): Exploration {
  const { kept, leftOut } = fitting(run, analysis);
  const prs = new Map<string, ExploredPr>(
    kept.map((pr) => [pr.pr_url, { name: prName(pr), references: [], diffs: [] }]),
  );
  const prIndexes = new Map(kept.map((pr, index) => [pr.pr_url, index]));
  const referenceIndexes = new Map<string | null, number>();
  const commentIndexes = new Map<string | null, number>();
  for (const diff of run.diffs) prs.get(diff.pr_url)?.diffs.push(diff);
  for (const reference of run.references) {
    const pr = prs.get(reference.pr_url);
    if (pr) referenceIndexes.set(reference.ref_id, pr.references.push(reference) - 1);
  }

  const jobs = new Map<string, ExploredJob>();
  for (const job of analysis.jobs.filter(({ pr_url }) => prs.has(pr_url))) {
    const { reviewer, repetition, status, reason, session_id, matched, generated, references } = job;
    const facts = { reviewer, repetition, status, reason, session_id, matched, generated, references };
    jobs.set(job.job_id, { ...facts, pr: prIndexes.get(job.pr_url) as number, comments: [], cases: [] });
  }
  const labels = run.audit && labelsOf(run.audit);
  for (const { comment_id, job_id, ...comment } of run.comments) {
    const job = jobs.get(job_id);
    const issue = labels?.issueOf({ comment_id });
    const audit = issue && `${issue.label ?? 'undecided'}. ${issue.reason}`;
    if (job) commentIndexes.set(comment_id, job.comments.push({ ...comment, audit }) - 1);
  }

  function add(
    row: { job_id: string; ref_id: string | null; comment_id: string | null; reason: string | null },
    key: string,
  ): void {
    const [reference, comment] = [referenceIndexes.get(row.ref_id), commentIndexes.get(row.comment_id)];
    const cases = jobs.get(row.job_id)?.cases ?? [];
    const same = cases.find((other) => other.reference === reference && other.comment === comment);
    if (!same) cases.push({ outcomes: [key], reference, comment, reason: row.reason });
    else if (!same.outcomes.includes(key)) same.outcomes.push(key);
  }
  for (const row of analysis.reference_outcomes) add(row, outcomeKey('reference', row.outcome));
  for (const row of analysis.comment_outcomes) add(row, outcomeKey('comment', row.outcome));
  const explained = new Map(analysis.reference_outcomes.map((row) => [row.comment_id, row]));
  for (const { job_id, comment_id } of run.comments.filter((comment) => comment.dropped_by)) {
    add(explained.get(comment_id) ?? { job_id, comment_id, ref_id: null, reason: null }, DROPPED_CANDIDATE.key);
  }
  return { prs: [...prs.values()], jobs: [...jobs.values()], leftOut };
}
