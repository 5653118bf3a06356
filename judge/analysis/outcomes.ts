import { isPlaced } from '../../change/finding.ts';
import { count, groupBy, sum } from '../../common/collections.ts';
import type { Reference } from '../../dataset/dataset.ts';
import { candidates, isOpen, isYes, type JobCase, type Pair } from '../cases.ts';
import { ratio } from '../metrics.ts';
import type { Score, ScoredRun } from '../run.ts';
import {
  CAUSES,
  type Cause,
  type CauseRow,
  COMMENT_OUTCOMES,
  type CommentOutcome,
  type Counter,
  type OutcomeCount,
  type Outcomes,
  type ReferenceOutcome,
} from './types.ts';

/** Outcomes that one pair is enough to show. The first that any pair meets stands. */
type Evidence<Outcome> = [Outcome, (pair: Pair) => boolean][];

function firstShown<Outcome>(evidence: Evidence<Outcome>, pairs: Pair[]): [Outcome, Pair] | undefined {
  for (const [outcome, shows] of evidence) {
    const pair = pairs.find(shows);
    if (pair) return [outcome, pair];
  }
  return undefined;
}

const OF_REFERENCES: Evidence<ReferenceOutcome['outcome']> = [
  ['matched', (pair) => pair.matched],
  ['undecided', (pair) => !pair.comment.dropped_by && isOpen(pair)],
  ['lost_to_matching', (pair) => !pair.comment.dropped_by && isYes(pair)],
  ['dropped', isYes],
  ['undecided', isOpen],
];

type Explanation = Pick<ReferenceOutcome, 'outcome' | 'comment_id' | 'reason'>;

function explain({ job }: JobCase, reference: Reference, pairs: Pair[], files: ScoredRun['files']): Explanation {
  const by = (outcome: Explanation['outcome'], { comment, verdict }: Pair): Explanation => ({
    outcome,
    comment_id: comment.comment_id,
    reason: verdict?.reason ?? null,
  });
  const shown = firstShown(OF_REFERENCES, pairs);
  if (shown) return by(...shown);
  const file = files.find(({ path }) => path === reference.path);
  if (file?.status === 'skipped') return { outcome: 'file_filtered', comment_id: null, reason: file.reason };
  // A partial job still answers for the files that it reviewed to the end.
  if (job.status !== 'completed' && file?.status !== 'reviewed') {
    return { outcome: 'job_unfinished', comment_id: null, reason: file?.reason ?? job.reason ?? job.status };
  }
  const nearby = pairs.find((pair) => !pair.comment.dropped_by) ?? pairs[0];
  return nearby ? by('judged_different', nearby) : { outcome: 'nothing_said', comment_id: null, reason: null };
}

/** Gives each missed reference one cause: the furthest that the reviewer got toward finding it. */
export function referenceOutcomes(one: JobCase, { k }: Score, files: ScoredRun['files']): ReferenceOutcome[] {
  const { reviewer, job_id } = one.job;
  const pairsOf = groupBy(
    candidates(one, k, () => true),
    (pair) => pair.reference,
  );
  return one.positives.map((reference) => ({
    reviewer,
    job_id,
    ref_id: reference.ref_id,
    ...explain(one, reference, pairsOf.get(reference) ?? [], files),
  }));
}

const OF_COMMENTS: Evidence<CommentOutcome['outcome']> = [
  ['matched', (pair) => pair.matched],
  ['known_incorrect', (pair) => !pair.reference.positive && isYes(pair)],
  ['undecided', isOpen],
  ['repeat', isYes],
  ['judged_different', (pair) => pair.reference.positive],
];

export function commentOutcomes({ job, finals, pairs }: JobCase, { k }: Score): CommentOutcome[] {
  const pairsOf = groupBy(
    pairs.filter((pair) => pair.distance <= k),
    (pair) => pair.comment,
  );
  return finals.map((comment) => {
    const [outcome, pair] = firstShown(OF_COMMENTS, pairsOf.get(comment) ?? []) ?? [];
    return {
      reviewer: job.reviewer,
      job_id: job.job_id,
      comment_id: comment.comment_id,
      outcome: outcome ?? (isPlaced(comment) ? 'no_reference' : 'unplaced'),
      ref_id: pair?.reference.ref_id ?? null,
      reason: pair?.verdict?.reason ?? null,
    };
  });
}

/** The report counts these rows and the SQL views hold them, so the two cannot disagree. */
export function outcomesOf({ score, files }: ScoredRun, cases: JobCase[]): Outcomes {
  const filesOf = groupBy(files, (file) => file.job_id);
  return {
    reference_outcomes: cases.flatMap((one) => referenceOutcomes(one, score, filesOf.get(one.job.job_id) ?? [])),
    comment_outcomes: cases.flatMap((one) => commentOutcomes(one, score)),
  };
}

export function outcomeCounter(reviewer: string): Counter<OutcomeCount[], Outcomes> {
  const names = { reference: ['matched', ...Object.keys(CAUSES)], comment: Object.keys(COMMENT_OUTCOMES) };
  const rows = Object.entries(names).flatMap(([subject, outcomes]) =>
    outcomes.map((outcome) => ({ reviewer, subject, outcome, count: 0 }) as OutcomeCount),
  );
  return {
    add(outcomes) {
      for (const row of rows) {
        row.count += count<{ outcome: string }>(
          outcomes[`${row.subject}_outcomes`],
          ({ outcome }) => outcome === row.outcome,
        );
      }
    },
    result: () => rows.filter((row) => row.count > 0),
  };
}

export function causeRows(reviewer: string, outcomes: OutcomeCount[]): CauseRow[] {
  const misses = outcomes.filter(({ subject, outcome }) => subject === 'reference' && outcome !== 'matched');
  return (Object.keys(CAUSES) as Cause[]).map((cause) => {
    const references = misses.find(({ outcome }) => outcome === cause)?.count ?? 0;
    return {
      reviewer,
      cause,
      references,
      share: ratio(
        references,
        sum(misses, (row) => row.count),
      ),
    };
  });
}
