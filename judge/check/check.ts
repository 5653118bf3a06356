import type { Usage } from '../../models/usage.ts';
import { type Asking, askAll } from '../ask.ts';
import { type Answer, asUsed } from '../judge.ts';
import { count, sortedGroups } from '../lists.ts';
import { ratio } from '../metrics.ts';
import type { JudgeIdentity } from '../run.ts';
import { concord } from '../statistics/kappa.ts';
import type { LabelledPair } from './pairs.ts';

interface JudgedPair extends LabelledPair {
  /** Null is undecided. */
  verdict: boolean | null;
  /** The verdict with reference and comment exchanged. */
  swapped: boolean | null;
  reason: string;
}

/** An undecided answer is counted apart, never as right or wrong, nor as a flip. */
export interface Accuracy {
  pairs: number;
  /** Pairs without a verdict in one order or both. */
  undecided: number;
  accuracy: number | null;
  kappa: number | null;
  false_yes: number;
  false_no: number;
  flips: number;
  flip_rate: number | null;
}

export interface JudgeCheck extends Accuracy {
  judge: JudgeIdentity;
  kinds: (Accuracy & { kind: string })[];
  /** The pairs that were judged wrongly, flipped or stayed undecided. */
  faults: JudgedPair[];
  usage: Usage;
  warnings: string[];
}

function accuracyOf(pairs: JudgedPair[]): Accuracy {
  const labels = concord(
    pairs.flatMap(({ same_issue, verdict }) => (verdict === null ? [] : { first: same_issue, second: verdict })),
  );
  const decided = pairs.filter(({ verdict, swapped }) => verdict !== null && swapped !== null);
  const flips = count(decided, ({ verdict, swapped }) => verdict !== swapped);
  return {
    pairs: pairs.length,
    undecided: pairs.length - decided.length,
    accuracy: labels.agreement,
    kappa: labels.kappa,
    false_yes: labels.only_second,
    false_no: labels.only_first,
    flips,
    flip_rate: ratio(flips, decided.length),
  };
}

/** Asks about each pair in both orders. Accuracy and kappa are of the order that scoring uses. */
export async function checkJudge(pairs: LabelledPair[], asking: Asking): Promise<JudgeCheck> {
  const questions = pairs.flatMap(({ reference, comment }) => [
    { comment, references: [reference] },
    { comment: reference, references: [comment] },
  ]);
  const { answers, usage, warnings } = await askAll(questions, asking);
  const judged = pairs.map((pair, index): JudgedPair => {
    const [straight, swapped] = answers.slice(2 * index, 2 * index + 2) as [Answer, Answer];
    const { reason } = swapped.same ? straight : swapped;
    return { ...pair, verdict: straight.same?.[0] ?? null, swapped: swapped.same?.[0] ?? null, reason };
  });
  return {
    judge: asUsed(
      asking.judge.identity,
      answers.flatMap((answer) => answer.refused ?? []),
    ),
    ...accuracyOf(judged),
    kinds: sortedGroups(judged, (pair) => pair.kind).map(([kind, group]) => ({ kind, ...accuracyOf(group) })),
    faults: judged.filter(({ same_issue, verdict, swapped }) => verdict !== same_issue || swapped !== same_issue),
    usage,
    warnings,
  };
}
