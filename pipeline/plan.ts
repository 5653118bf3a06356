import { UsageError } from '../common/errors.ts';
import { differences, type Identity } from '../common/identity.ts';
import type { PullRequest } from '../dataset/dataset.ts';
import { IMPORTED, type JobState, newJob, type RunState } from './state.ts';
import type { Rows } from './store/rows.ts';

export function refuseChange(runId: string, what: string, wayOn = 'Use a new --run-id'): never {
  throw new UsageError(`The run "${runId}" was started with other settings: ${what}. ${wayOn}, or undo the change.`);
}

/** Fixed by `prepare` if it was told, else by the first reviewer that ran. */
export function savedRepetitions({ run, reviewers, jobs }: RunState): number | undefined {
  const first = reviewers.find(({ type }) => type !== IMPORTED)?.reviewer;
  return run.plan.repetitions ?? jobs.findLast((job) => job.reviewer === first)?.repetition;
}

/** The reviewers that the run does not have yet. One that it has must be unchanged. */
export function newReviewers({ run, reviewers }: RunState, wanted: Rows['reviewers'][]): Rows['reviewers'][] {
  return wanted.filter(({ reviewer, identity }) => {
    const saved: Identity | undefined = reviewers.find((row) => row.reviewer === reviewer)?.identity;
    const changed = saved ? differences(saved, identity) : [];
    if (changed.length > 0) {
      refuseChange(
        run.run_id,
        `the reviewer "${reviewer}" changed in ${changed.join(', ')}`,
        'Use a new --run-id or variant name',
      );
    }
    return !saved;
  });
}

/**
 * Every job of these reviewers, in the order to run them. The reviewers take each pull request together and take
 * turns to go first, so a provider's drift and its prompt cache favour none.
 */
export function interleave(prs: PullRequest[], reviewers: string[], repetitions: number): JobState[] {
  return Array.from({ length: repetitions }, (_, round) =>
    prs.flatMap(({ pr_url }, index) =>
      reviewers.map((_, turn) =>
        newJob(reviewers[(round + index + turn) % reviewers.length] as string, pr_url, round + 1),
      ),
    ),
  ).flat();
}
