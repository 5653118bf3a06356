// The commands that check a judge: against labelled pairs, and against another score.

import { EXIT } from '../../common/errors.ts';
import { packagePath } from '../../common/package.ts';
import { plural } from '../../common/text.ts';
import { scoreCaveats } from '../../judge/analysis/notes.ts';
import { agreementOf } from '../../judge/check/agreement.ts';
import type { Accuracy } from '../../judge/check/check.ts';
import { checkJudge, readPairs } from '../../judge/check/check.ts';
import { describeJudge } from '../../judge/judge.ts';
import type { RunInParts, Score } from '../../judge/run.ts';
import type { LabOptions } from '../../pipeline/lab.ts';
import type { JudgeOptions } from '../../pipeline/stages/score.ts';
import { askingFor } from '../../pipeline/stages/score.ts';
import { openScoredRun } from '../../pipeline/store/scores.ts';
import type { CommandLab } from './command.ts';
import { decimal, excerpt, percent, tableOf } from './tables.ts';

function rowOf(kind: string, result: Accuracy): Record<string, unknown> {
  const { pairs, accuracy, false_yes, false_no, flips, undecided } = result;
  return { kind, pairs, accuracy: percent(accuracy), 'false yes': false_yes, 'false no': false_no, flips, undecided };
}

export async function judgeCheck(lab: CommandLab<JudgeOptions>, path?: string): Promise<number> {
  const pairs = await readPairs(path ?? packagePath('judge', 'check', 'pairs.yaml'));
  const result = await checkJudge(pairs, await askingFor(lab, 'one-to-one'));
  for (const warning of result.warnings) lab.log(`Warning: ${warning}`);
  const labels = path ?? 'the bundled, model-labelled set';
  const word = (verdict: boolean | null): string => (verdict === null ? 'undecided' : verdict ? 'same' : 'different');
  const sections = [
    `Judge: ${describeJudge(result.judge)}, on ${plural(result.pairs, 'pair')} from ${labels}`,
    tableOf([...result.kinds.map((row) => rowOf(row.kind, row)), rowOf('all', result)]),
    ...excerpt(
      'Wrong, flipped or undecided',
      result.faults.map(({ same_issue, verdict, swapped, comment, reason }) => ({
        label: word(same_issue),
        verdict: word(verdict),
        swapped: word(swapped),
        comment,
        reason,
      })),
    ),
    (result.undecided > 0 ? `Incomplete: ${plural(result.undecided, 'pair')} undecided. Run again to retry.\n` : '') +
      `Accuracy ${percent(result.accuracy)}, kappa ${decimal(result.kappa)}, ${plural(result.flips, 'flip')} (${percent(result.flip_rate)}) when the order is swapped.`,
  ];
  lab.print(sections.join('\n\n'), { labels, complete: result.undecided === 0, ...result });
  return result.undecided > 0 ? EXIT.partial : EXIT.ok;
}

function describeScore({ score_id, judge, k }: Score): string {
  return `${score_id} (judge: ${describeJudge(judge)}, k = ${k})`;
}

/** Twice a report's, since each part costs a scan of the file and nothing is built from it. */
const JOBS_A_PART = 1200;

export async function agreement(
  lab: CommandLab<Pick<LabOptions, 'workDir' | 'runId'>>,
  a: string,
  b: string,
): Promise<number> {
  const open = (scoreId: string): Promise<RunInParts> =>
    openScoredRun(lab.options.workDir, lab.options.runId, { scoreId, withoutAudit: true }, lab, JOBS_A_PART);
  const result = await agreementOf(await open(a), await open(b));
  const { first, second } = result;
  const notes = [...new Set([first, second].flatMap(scoreCaveats))];
  const sections = [
    `First: ${describeScore(first)}\nSecond: ${describeScore(second)}`,
    `Agreement ${percent(result.agreement)}, kappa ${decimal(result.kappa)}, on ${plural(result.pairs, 'pair')} of ${plural(result.jobs, 'job')}. ` +
      `Left out: ${result.undecided} undecided, ${result.unshared} judged in one score only.`,
    tableOf([
      { '': 'first yes', 'second yes': result.both_yes, 'second no': result.only_first },
      { '': 'first no', 'second yes': result.only_second, 'second no': result.both_no },
    ]),
    tableOf(
      result.reviewers.map((row) => ({
        reviewer: row.reviewer,
        'first F1 on these jobs': percent(row.first),
        'second F1': percent(row.second),
      })),
    ),
    ...excerpt(
      'Disagreements',
      result.disagreements.map(({ comment, reference, first }) => ({
        'yes from': first?.same_issue ? 'first' : 'second',
        comment,
        reference,
      })),
    ),
    ...notes.map((note) => `Note: ${note}`),
  ];
  lab.print(sections.join('\n\n'), { ...result, notes });
  return result.undecided > 0 ? EXIT.partial : EXIT.ok;
}
