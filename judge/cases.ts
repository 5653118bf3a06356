import { isPlaced } from '../change/finding.ts';
import { groupBy } from '../common/collections.ts';
import type { PullRequest, Reference } from '../dataset/dataset.ts';
import type { MatchProtocol, PairVerdict, ScoredComment, ScoredJob, ScoredRun } from './run.ts';

/** A comment or dropped candidate, and a reference in the same file. */
export interface Pair {
  comment: ScoredComment;
  reference: Reference;
  /** The smallest `k` at which the two are candidates. */
  distance: number;
  /** Absent if the judge was not asked. */
  verdict: PairVerdict | undefined;
  matched: boolean;
}

/** One job with all that is needed to score it. Repetitions are separate jobs, so they are matched separately. */
export interface JobCase {
  protocol: MatchProtocol;
  job: ScoredJob;
  pr: PullRequest;
  finals: ScoredComment[];
  dropped: ScoredComment[];
  positives: Reference[];
  /** In the order of the comments. */
  pairs: Pair[];
}

export type Reviews = Pick<ScoredRun, 'prs' | 'references' | 'jobs' | 'comments'> &
  Partial<Pick<ScoredRun, 'verdicts' | 'matches'>>;

type Place = Pick<Reference, 'path' | 'side' | 'start_line' | 'end_line'>;

/** The location test: 0 where the ranges overlap, 1 for neighbouring lines, and Infinity where no `k` joins them. */
export function distanceOf(comment: Place, reference: Place, protocol: MatchProtocol): number {
  if (comment.path !== reference.path) return Infinity;
  if (protocol !== 'one-to-one') return 0;
  if (comment.side !== reference.side || !isPlaced(comment)) return Infinity;
  return Math.max(0, comment.start_line - reference.end_line, reference.start_line - comment.end_line);
}

export function casesOf(run: Reviews, protocol: MatchProtocol): JobCase[] {
  const prs = new Map(run.prs.map((pr) => [pr.pr_url, pr]));
  const referencesOf = groupBy(run.references, (reference) => reference.pr_url);
  const commentsOf = groupBy(run.comments, (comment) => comment.job_id);
  const verdictsOf = groupBy(run.verdicts ?? [], (verdict) => verdict.comment_id);
  const matchesOf = groupBy(run.matches ?? [], (match) => match.comment_id);
  return run.jobs.map((job) => {
    const references = referencesOf.get(job.pr_url) ?? [];
    const comments = commentsOf.get(job.job_id) ?? [];
    const pairs: Pair[] = [];
    for (const comment of comments) {
      for (const reference of references) {
        const distance = distanceOf(comment, reference, protocol);
        if (distance === Infinity) continue;
        const verdict = verdictsOf.get(comment.comment_id)?.find((row) => row.ref_id === reference.ref_id);
        const matched = matchesOf.get(comment.comment_id)?.some((row) => row.ref_id === reference.ref_id) ?? false;
        pairs.push({ comment, reference, distance, verdict, matched });
      }
    }
    return {
      protocol,
      job,
      pr: prs.get(job.pr_url) as PullRequest,
      finals: comments.filter((comment) => !comment.dropped_by),
      dropped: comments.filter((comment) => comment.dropped_by),
      positives: references.filter((reference) => reference.positive),
      pairs,
    };
  });
}

/**
 * The pairs that the rates depend on: of positive references with final comments, and with the dropped ones that
 * `restore` admits. Grounded precision depends on the negative references too.
 */
export function candidates(
  { pairs, protocol }: JobCase,
  k: number,
  restore?: (comment: ScoredComment) => boolean,
): Pair[] {
  return pairs.filter(
    ({ comment, reference, distance }) =>
      (reference.positive || protocol === 'grounded') && distance <= k && (!comment.dropped_by || restore?.(comment)),
  );
}

export function isYes(pair: Pair): boolean {
  return pair.verdict?.same_issue === true;
}

export function isNo(pair: Pair): boolean {
  return pair.verdict?.same_issue === false;
}

/** Undecided, or never asked: it counts as neither yes nor no. */
export function isOpen(pair: Pair): boolean {
  return !isYes(pair) && !isNo(pair);
}
