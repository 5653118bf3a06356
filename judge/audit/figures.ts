import { count, groupBy, mean, sum } from '../../common/collections.ts';
import { plural } from '../../common/text.ts';
import type { JobCase } from '../cases.ts';
import { givesSeverities, type Rated, reaches, someRatings } from '../cut.ts';
import { describeJudge } from '../judge.ts';
import { ratio } from '../metrics.ts';
import type { ScoredComment, ScoredJob } from '../run.ts';
import { type Audit, type AuditFigures, type AuditIssue, type AuditSummary, LABELS, type Label } from './types.ts';

/** What an audit says of one job's final comments. */
export interface JobLabels {
  job: ScoredJob;
  /** The audit did not see this result. */
  stale: boolean;
  /** The ids of the distinct defects that it found. */
  defects: string[];
  comments: number;
  labels: Record<Label, number>;
  ratings: Rated[];
  /** The labelled comments of medium severity and above, and those of them that are defects or worth fixing. */
  weighty: number;
  useful: number;
}

/** An audit, ready to be asked about comments and jobs. */
export interface Labels {
  issueOf(comment: Pick<ScoredComment, 'comment_id'>): AuditIssue | undefined;
  ofJob(one: JobCase): JobLabels;
}

function eachLabel(countOf: (label: Label) => number): Record<Label, number> {
  return Object.fromEntries(LABELS.map((label) => [label, countOf(label)])) as Record<Label, number>;
}

export function labelsOf(audit: Audit): Labels {
  const issues = new Map(audit.issues.flatMap((issue) => issue.comment_ids.map((id) => [id, issue] as const)));
  const stale = new Set(audit.stale_jobs);
  const issueOf: Labels['issueOf'] = ({ comment_id }) => issues.get(comment_id);
  return {
    issueOf,
    ofJob({ job, finals }) {
      const raised = finals.map(issueOf);
      const weighty = finals.flatMap((comment) => (reaches(comment, 'medium') && issueOf(comment)?.label) || []);
      return {
        job,
        stale: stale.has(job.job_id),
        defects: [...new Set(raised.flatMap((issue) => (issue?.label === 'defect' ? issue.issue_id : [])))],
        comments: finals.length,
        labels: eachLabel((label) => count(raised, (issue) => issue?.label === label)),
        ratings: someRatings(finals),
        weighty: weighty.length,
        useful: count(weighty, (label) => label === 'defect' || label === 'worth'),
      };
    },
  };
}

/** Null unless the audit saw these very results. */
export function auditFigures(jobs: JobLabels[]): AuditFigures | null {
  if (jobs.some(({ stale }) => stale)) return null;
  const total = (name: 'comments' | 'weighty' | 'useful'): number => sum(jobs, (one) => one[name]);
  const [comments, weighty, useful] = [total('comments'), total('weighty'), total('useful')];
  const labels = eachLabel((label) => sum(jobs, (one) => one.labels[label]));
  const labelled = sum(Object.values(labels), Number);
  const repetitions = [...groupBy(jobs, ({ job }) => job.repetition)].sort(([a], [b]) => a - b);
  const found = repetitions.map(([, group]) => sum(group, ({ defects }) => defects.length));
  const rated = givesSeverities(jobs.flatMap(({ ratings }) => ratings));
  return {
    defects: labelled === 0 && comments > 0 ? null : mean(found),
    defects_by_repetition: found,
    comments,
    labels,
    undecided: comments - labelled,
    nit_share: ratio(labels.nit, labelled),
    wrong_share: ratio(labels.wrong, labelled),
    medium_and_above: rated ? { labelled: weighty, useful, share: ratio(useful, weighty) } : null,
  };
}

/** An audit with its defects, and only the number of its other issues. */
export interface CountedAudit extends Omit<AuditSummary, 'reviewers' | 'defects'> {
  defects: Omit<AuditIssue, 'label' | 'comment_ids'>[];
}

/** `earlier` counted the same audit's issues on other PRs. */
export function countIssues(
  { audit_id, judge, usage, issues, stale_jobs }: Audit,
  earlier?: CountedAudit,
): CountedAudit {
  const countOf = (label: Label | null): number =>
    (earlier?.issues[label ?? 'undecided'] ?? 0) + count(issues, (issue) => issue.label === label);
  const defects = issues
    .filter(({ label }) => label === 'defect')
    .map(({ label: _, comment_ids: __, ...issue }) => issue);
  return {
    ...{ audit_id, judge, usage },
    current: stale_jobs.length === 0,
    issues: { ...eachLabel(countOf), undecided: countOf(null) },
    defects: [...(earlier?.defects ?? []), ...defects],
  };
}

export function auditSummary({ defects, ...audit }: CountedAudit, jobs: JobLabels[]): AuditSummary {
  const jobsBy = [...groupBy(jobs, ({ job }) => job.reviewer)];
  const finders = jobsBy.map(([reviewer, own]) => ({ reviewer, found: new Set(own.flatMap((one) => one.defects)) }));
  return {
    ...audit,
    reviewers: Object.fromEntries(jobsBy.map(([reviewer, own]) => [reviewer, auditFigures(own)])),
    defects: defects.map((issue) => ({
      ...issue,
      found_by: finders.filter(({ found }) => found.has(issue.issue_id)).map(({ reviewer }) => reviewer),
    })),
  };
}

export function summariseAudit(audit: Audit, cases: JobCase[]): AuditSummary {
  return auditSummary(countIssues(audit), cases.map(labelsOf(audit).ofJob));
}

/** Why an audit is not the run's whole and current result, if it is not. */
export function auditGaps(runId: string, { audit_id, judge, reviewers, issues }: AuditSummary): string[] {
  const again = `reviewlab audit --run-id ${runId} --judge-model ${describeJudge(judge)}`;
  const stale = Object.keys(reviewers).filter((name) => !reviewers[name]);
  return [
    stale.length > 0 &&
      `${audit_id} is out of date: it did not see these results of ${stale.join(', ')}. Run: ${again}`,
    issues.undecided > 0 &&
      `${audit_id} left ${plural(issues.undecided, 'distinct comment')} undecided, so its counts of defects are lower bounds. To retry: ${again}`,
  ].filter((gap) => gap !== false);
}
