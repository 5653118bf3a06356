import type { DiffLine } from '../../change/hunks.ts';
import { groupBy, sum } from '../../common/collections.ts';
import { prName, type Reference } from '../../dataset/dataset.ts';
import type { Analysis, JobRow } from '../../judge/analysis/types.ts';
import { labelsOf } from '../../judge/audit/figures.ts';
import { casesOf, type JobCase, type Pair } from '../../judge/cases.ts';
import type { ScoredComment, ScoredRun } from '../../judge/run.ts';
import { DROPPED_CANDIDATE, outcomeKey } from '../outcomes.ts';
import type { Sight, Transcript } from './transcript.ts';

export interface ExploredPr {
  name: string;
  repo: string;
  url: string;
  references: Omit<Reference, 'ref_id' | 'pr_url'>[];
  diffs: Pick<ScoredRun['diffs'][number], 'path' | 'hunks'>[];
  /** The code of references and comments that the diffs lack. A number is 0 on a side where it is not known. */
  outside?: { path: string; lines: DiffLine[] }[];
}

/** What became of a positive reference in one job. `reference` and `comment` are indexes, here and below. */
export interface Fate {
  reference: number;
  /** A key of `OUTCOMES.reference`. */
  outcome: string;
  /** The comment that explains the outcome. Without one, `reason` may. */
  comment?: number;
  reason?: string;
  /** For a miss in a job that has a transcript. */
  sight?: Sight;
}

export interface ExploredComment extends Omit<ScoredComment, 'comment_id' | 'job_id'> {
  /** A key of `OUTCOMES.comment`, or that of a dropped candidate. */
  outcome: string;
  /** The reference that explains the outcome. */
  reference?: number;
  /** The label of the comment's issue, with the reason. */
  audit?: string;
}

/** A comment and a reference within the score's k of each other. `same` is null without a verdict. */
export interface JudgedPair {
  reference: number;
  comment: number;
  same: boolean | null;
  matched: boolean;
  reason?: string;
}

export interface ExploredJob
  extends Pick<
    JobRow,
    'reviewer' | 'repetition' | 'status' | 'reason' | 'session_id' | 'matched' | 'generated' | 'references'
  > {
  /** An index into the PRs. */
  pr: number;
  fates: Fate[];
  comments: ExploredComment[];
  pairs: JudgedPair[];
  transcript?: Transcript;
}

/** What the drill-down shows. Each text is held once, and found by index, to keep the page small. */
export interface Exploration {
  reviewers: string[];
  prs: ExploredPr[];
  jobs: ExploredJob[];
  /** The PRs that did not fit. */
  leftOut: number;
}

/** About 70 MB of page, three times what 200 PRs make with 4 variants and 3 repetitions. A browser takes little more. */
const MOST_CASES = 100_000;

/** The first PRs, each with all its jobs, up to that many references and comments. */
export function fitting(
  run: Pick<ScoredRun, 'prs'>,
  analysis: Pick<Analysis, 'jobs'>,
): { kept: ScoredRun['prs']; leftOut: number } {
  const jobsOf = groupBy(analysis.jobs, (job) => job.pr_url);
  let cases = 0;
  const kept = run.prs.filter(({ pr_url }) => {
    if (!jobsOf.has(pr_url) || cases >= MOST_CASES) return false;
    cases += sum(jobsOf.get(pr_url) ?? [], (job) => job.generated + job.references);
    return true;
  });
  return { kept, leftOut: jobsOf.size - kept.length };
}

/** Groups those rows alone whose key is wanted. */
function among<Row>(
  rows: Row[],
  wanted: { has(key: string): boolean },
  keyOf: (row: Row) => string,
): Map<string, Row[]> {
  return groupBy(
    rows.filter((row) => wanted.has(keyOf(row))),
    keyOf,
  );
}

const indexesOf = (ids: string[]): Map<unknown, number> => new Map(ids.map((id, index) => [id, index]));

export function exploration(run: ScoredRun, analysis: Analysis): Exploration {
  const { kept, leftOut } = fitting(run, analysis);
  const prIndexes = new Map(kept.map((pr, index) => [pr.pr_url, index]));
  const referencesOf = among(run.references, prIndexes, (row) => row.pr_url);
  const diffsOf = among(run.diffs, prIndexes, (row) => row.pr_url);
  const jobs = analysis.jobs.filter(({ pr_url }) => prIndexes.has(pr_url));
  const jobIds = new Set(jobs.map((job) => job.job_id));
  const commentsOf = among(run.comments, jobIds, (row) => row.job_id);
  const fatesOf = among(analysis.reference_outcomes, jobIds, (row) => row.job_id);
  const outcomesOf = among(analysis.comment_outcomes, jobIds, (row) => row.job_id);
  const labels = run.audit && labelsOf(run.audit);

  function explore({ job, pairs }: JobCase): ExploredJob {
    const { reviewer, repetition, status, reason, session_id, matched, generated, references } = job as JobRow;
    const [comments = [], fates = []] = [commentsOf.get(job.job_id), fatesOf.get(job.job_id)];
    const outcomes = new Map(outcomesOf.get(job.job_id)?.map((row) => [row.comment_id, row]));
    const referenceAt = indexesOf((referencesOf.get(job.pr_url) ?? []).map((row) => row.ref_id));
    const commentAt = indexesOf(comments.map((row) => row.comment_id));
    // A known-incorrect reference is judged only against unmatched comments, and has nothing to do with the others.
    const counts = ({ verdict, reference, comment }: Pair): unknown =>
      verdict || reference.positive || outcomes.get(comment.comment_id)?.ref_id === reference.ref_id;
    return {
      ...{ reviewer, repetition, status, reason, session_id, matched, generated, references },
      pr: prIndexes.get(job.pr_url) as number,
      fates: fates.map((row) => ({
        reference: referenceAt.get(row.ref_id) as number,
        outcome: outcomeKey('reference', row.outcome),
        ...(row.comment_id ? { comment: commentAt.get(row.comment_id) } : { reason: row.reason ?? undefined }),
      })),
      comments: comments.map(({ comment_id, job_id: _, ...comment }) => {
        const [row, issue] = [outcomes.get(comment_id), labels?.issueOf({ comment_id })];
        return {
          ...comment,
          outcome: row ? outcomeKey('comment', row.outcome) : DROPPED_CANDIDATE.key,
          reference: referenceAt.get((row ?? fates.find((fate) => fate.comment_id === comment_id))?.ref_id),
          audit: issue && `${issue.label ?? 'undecided'}. ${issue.reason}`,
        };
      }),
      pairs: pairs
        .filter((pair) => pair.distance <= run.score.k && counts(pair))
        .map(({ reference, comment, verdict, matched }) => ({
          reference: referenceAt.get(reference.ref_id) as number,
          comment: commentAt.get(comment.comment_id) as number,
          ...{ same: verdict?.same_issue ?? null, matched, reason: verdict?.reason },
        })),
    };
  }

  const comments = [...commentsOf.values()].flat();
  const commentIds = new Set(comments.map((comment) => comment.comment_id));
  const own = <Row extends { comment_id: string }>(rows: Row[]): Row[] =>
    rows.filter((row) => commentIds.has(row.comment_id));
  const shown = { ...run, jobs, comments, verdicts: own(run.verdicts), matches: own(run.matches) };
  return {
    reviewers: analysis.reviewers.map((row) => row.reviewer),
    prs: kept.map((pr) => ({
      name: prName(pr),
      repo: pr.repo,
      url: pr.pr_url,
      references: (referencesOf.get(pr.pr_url) ?? []).map(({ ref_id: _, pr_url: __, ...reference }) => reference),
      diffs: (diffsOf.get(pr.pr_url) ?? []).map(({ path, hunks }) => ({ path, hunks })),
    })),
    jobs: casesOf(shown, run.score.protocol).map(explore),
    leftOut,
  };
}
