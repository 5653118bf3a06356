import { EXIT } from '../../common/errors.ts';
import { atLeast, isPlaced, type Severity } from '../finding.ts';
import type { PrintedResult } from './printed.ts';

/** Notes which findings reach the threshold. None is hidden, and an unplaced one never counts. */
export function applyGate(result: PrintedResult, threshold: Severity | undefined): PrintedResult {
  if (!threshold) return result;
  const reached = result.comments.filter((comment) => isPlaced(comment) && atLeast(comment.severity, threshold));
  return { ...result, gate: { fail_on: threshold, reached: reached.map(({ id }) => id) } };
}

export function exitCodeFor({ status, gate }: PrintedResult): number {
  if (status === 'interrupted') return EXIT.interrupted;
  if (gate?.reached.length) return EXIT.gate;
  return { complete: EXIT.ok, partial: EXIT.partial, failed: EXIT.failed }[status];
}
