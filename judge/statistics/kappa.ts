import { count } from '../lists.ts';
import { ratio } from '../metrics.ts';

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
