import { count, sortedGroups, sum } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import type { Counts } from '../analysis/types.ts';
import { casesOf, isOpen, isYes, type JobCase, type Pair } from '../cases.ts';
import { countsOf, ratio, tally } from '../metrics.ts';
import type { RunInParts, Score, ScoredRun } from '../run.ts';

/** How two raters' answers to the same questions agree. */
export interface Concord {
  both_yes: number;
  only_first: number;
  only_second: number;
  both_no: number;
  agreement: number | null;
  /** Cohen's kappa: 0 is chance and 1 is full agreement. Null where both always give the same one answer. */
  kappa: number | null;
}

export function concord(answers: { first: boolean; second: boolean }[]): Concord {
  const cell = (a: boolean, b: boolean): number => count(answers, ({ first, second }) => first === a && second === b);
  const [yes, first, second, no] = [cell(true, true), cell(true, false), cell(false, true), cell(false, false)];
  return {
    both_yes: yes,
    only_first: first,
    only_second: second,
    both_no: no,
    agreement: ratio(yes + no, answers.length),
    kappa: ratio(2 * (yes * no - first * second), (yes + first) * (first + no) + (yes + second) * (second + no)),
  };
}

type Both<T> = { first: T; second: T };

/** Two scores of one run, on the jobs that both saw at the same attempt. */
export interface Agreement extends Concord, Both<Score> {
  run_id: string;
  jobs: number;
  /** Pairs that both decided. */
  pairs: number;
  /** Pairs that both were asked and at least one left undecided. */
  undecided: number;
  /** Pairs that only one was asked, as with another k. */
  unshared: number;
  /** Micro F1 under each score. */
  reviewers: ({ reviewer: string } & Both<number | null>)[];
  disagreements: ({ pr_url: string; comment: string; reference: string } & Both<Pair['verdict']>)[];
}

/** The cases of the jobs that both parts saw at the same attempt. */
function sharedJobs(first: ScoredRun, second: ScoredRun): Both<JobCase>[] {
  const { protocol } = first.score;
  const key = ({ job }: JobCase): string => `${job.job_id} ${job.attempts}`;
  const others = new Map(casesOf(second, protocol).map((one) => [key(one), one]));
  return casesOf(first, protocol).flatMap((one) => {
    const other = others.get(key(one));
    return other ? { first: one, second: other } : [];
  });
}

/** All that is kept of a job once its part is let go. */
interface Summary extends Both<Counts>, Pick<Agreement, 'undecided' | 'unshared' | 'disagreements'> {
  reviewer: string;
  answers: Both<boolean>[];
}

function summarise(job: Both<JobCase>): Summary {
  // One attempt has the same pairs in the same order under both scores.
  const pairs = job.first.pairs.map((pair, index) => ({ first: pair, second: job.second.pairs[index] as Pair }));
  const asked = pairs.filter((pair) => pair.first.verdict && pair.second.verdict);
  const decided = asked.filter((pair) => !isOpen(pair.first) && !isOpen(pair.second));
  return {
    reviewer: job.first.job.reviewer,
    first: countsOf(job.first),
    second: countsOf(job.second),
    answers: decided.map((pair) => ({ first: isYes(pair.first), second: isYes(pair.second) })),
    undecided: asked.length - decided.length,
    unshared: count(pairs, (pair) => pair.first.verdict ?? pair.second.verdict) - asked.length,
    disagreements: decided
      .filter((pair) => isYes(pair.first) !== isYes(pair.second))
      .map(({ first: { comment, reference, verdict }, second }) => ({
        pr_url: reference.pr_url,
        comment: comment.content,
        reference: reference.content,
        first: verdict,
        second: second.verdict,
      })),
  };
}

export async function agreementOf(first: RunInParts, second: RunInParts): Promise<Agreement> {
  const { run_id, score } = first.outline;
  const other = second.outline.score;
  if (score.protocol !== other.protocol) {
    throw new UsageError(
      `${score.score_id} and ${other.score_id} use different protocols, whose results are kept apart. Score the run again with --protocol ${score.protocol}.`,
    );
  }
  const summaries = new Map<string, Summary>();
  for await (const part of first.parts()) {
    // The second score may have seen more jobs, and then comes in smaller parts.
    for await (const same of second.parts(part.prs)) {
      for (const job of sharedJobs(part, same)) summaries.set(job.first.job.job_id, summarise(job));
    }
  }
  const jobs = first.outline.jobs.flatMap(({ job_id }) => summaries.get(job_id) ?? []);
  const answers = jobs.flatMap((job) => job.answers);
  return {
    run_id,
    first: score,
    second: other,
    jobs: jobs.length,
    pairs: answers.length,
    undecided: sum(jobs, (job) => job.undecided),
    unshared: sum(jobs, (job) => job.unshared),
    ...concord(answers),
    reviewers: sortedGroups(jobs, (job) => job.reviewer).map(([reviewer, group]) => {
      const f1 = (side: 'first' | 'second'): number | null => tally(group.map((job) => job[side])).f1;
      return { reviewer, first: f1('first'), second: f1('second') };
    }),
    disagreements: jobs.flatMap((job) => job.disagreements),
  };
}
