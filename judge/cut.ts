import { atLeast, meetsConfidence, type Severity } from '../change/finding.ts';
import { groupBy } from '../common/collections.ts';
import { UsageError } from '../common/errors.ts';
import { casesOf, type Reviews } from './cases.ts';
import type { Cut, Match, PairVerdict, Score, ScoredComment } from './run.ts';
import { idsOf, matchesOf } from './score.ts';

export type Rated = { severity: string | null };

/** An import keeps its reviewer's own words. OpenCodeReview's are critical, high, medium and low. */
const WORDS: Record<Severity, string> = {
  blocker: 'blocker critical p0',
  high: 'high major error p1',
  medium: 'medium moderate warning p2',
  low: 'low minor trivial nit nitpick info note p3',
};
const MEANINGS = new Map(
  Object.entries(WORDS).flatMap(([severity, words]) => words.split(' ').map((word) => [word, severity as Severity])),
);

export function severityOf({ severity }: Rated): Severity | undefined {
  return MEANINGS.get(severity?.trim().toLowerCase() ?? '');
}

/** A comment without a severity reaches only `low`, which is no cut. */
export function reaches(comment: Rated, threshold: Severity): boolean {
  return atLeast(severityOf(comment) ?? 'low', threshold);
}

/** False where there are comments and none has a severity, so that any figure by severity is unknown. */
export function givesSeverities(comments: Rated[]): boolean {
  return comments.length === 0 || comments.some(severityOf);
}

/** As few ratings as give `givesSeverities` the same answer, also among others. */
export function someRatings(comments: Rated[]): Rated[] {
  const one = comments.find(severityOf) ?? comments[0];
  return one ? [{ severity: one.severity }] : [];
}

/** The flags that ask for a cut. */
export interface CutChoice {
  minConfidence?: number;
  minSeverity?: Cut['min_severity'];
  /** Reviewers that took `minConfidence` as their own setting, which a variant may have replaced. */
  selfCut?: string[];
}

/** What was asked for, laid over an earlier cut. Undefined where there is no cut. */
export function cutOf({ minConfidence, minSeverity, selfCut }: CutChoice, earlier?: Cut): Cut | undefined {
  const cut = {
    ...earlier,
    ...(minConfidence !== undefined && { min_confidence: minConfidence, self_cut: selfCut }),
    ...(minSeverity && { min_severity: minSeverity }),
  };
  return Object.keys(cut).length > 0 ? cut : undefined;
}

export function cutFlags({ min_confidence, min_severity }: Cut = {}): string {
  const confidence = min_confidence === undefined ? '' : ` --min-confidence ${min_confidence}`;
  return `${confidence}${min_severity ? ` --min-severity ${min_severity}` : ''}`;
}

/** Throws a `UsageError` for a reviewer that the cut would empty only because it gives no severities. */
export function requireSeverities(
  { jobs, comments }: Pick<Reviews, 'jobs'> & { comments: (Rated & { job_id: string })[] },
  { min_severity = 'low' }: Cut = {},
): void {
  if (min_severity === 'low') return;
  const reviewerOf = new Map(jobs.map((job) => [job.job_id, job.reviewer]));
  for (const [reviewer, own] of groupBy(comments, (comment) => reviewerOf.get(comment.job_id))) {
    if (givesSeverities(own)) continue;
    throw new UsageError(
      `--min-severity cannot apply to "${reviewer}", which gives no severities. Score without it, and name the others with report --reviewer.`,
    );
  }
}

/**
 * The comments as a review with this cut would have given them, matched anew from the verdicts at hand. Candidates
 * that a reviewer's own, higher confidence cut dropped come back. The caller has passed the whole run to `requireSeverities`.
 */
export function applyCut(
  reviews: Reviews & { verdicts: PairVerdict[] },
  cut: Cut,
  rules: Pick<Score, 'protocol' | 'k'>,
): { comments: ScoredComment[]; matches: Match[] } {
  const { min_confidence, min_severity = 'low', self_cut = [] } = cut;
  const spared = new Set(reviews.jobs.filter((job) => self_cut.includes(job.reviewer)).map((job) => job.job_id));
  const comments = reviews.comments.map((comment): ScoredComment => {
    if (comment.dropped_by && comment.dropped_by !== 'confidence') return comment;
    if (!reaches(comment, min_severity))
      return { ...comment, dropped_by: 'severity', drop_reason: `below ${min_severity}` };
    if (min_confidence === undefined || spared.has(comment.job_id)) return comment;
    return meetsConfidence(comment, min_confidence)
      ? { ...comment, dropped_by: null, drop_reason: null }
      : { ...comment, dropped_by: 'confidence', drop_reason: `below ${min_confidence}` };
  });
  return { comments, matches: matchesOf(casesOf({ ...reviews, comments }, rules.protocol), rules).map(idsOf) };
}
