import { UsageError } from '../../common/errors.ts';
import { differences } from '../../common/identity.ts';
import { scoreCommand } from '../analysis/notes.ts';
import { termsOf } from '../judge.ts';
import type { ScoredRun } from '../run.ts';

/** Throws a `UsageError` that says how to rescore, unless the two scores measure the same thing. */
export function requireComparable(first: ScoredRun, second: ScoredRun): void {
  const name = ({ run_id, score }: ScoredRun): string => `${run_id}@${score.score_id}`;
  const refusal = `Cannot compare ${name(first)} with ${name(second)}`;
  if (first.dataset.hash !== second.dataset.hash) {
    throw new UsageError(
      `${refusal}: their datasets differ. Prepare a new run from one dataset, review or import there, and score it.`,
    );
  }
  const differing = differences(termsOf(first.score), termsOf(second.score));
  if (differing.length === 0) return;
  const names = differing.includes('judge.type')
    ? ['judge', ...differing.filter((key) => !key.startsWith('judge.'))]
    : differing;
  const settings = first.score.judge.type === 'model' ? ` with the judge settings of ${name(first)}` : '';
  throw new UsageError(
    `${refusal}: they differ in ${names.join(', ')}. Name an older score as RUN@SCORE/REVIEWER, or rescore${settings}:\n` +
      `  ${scoreCommand(second.run_id, first.score)}`,
  );
}
