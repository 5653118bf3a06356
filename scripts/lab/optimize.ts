import { EXIT } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { metricOf } from '../../judge/compare/verdict.ts';
import { type Optimized, optimize } from '../../pipeline/optimize/optimize.ts';
import type { OptimizeForecast, OptimizeOptions } from '../../pipeline/optimize/plan.ts';
import { dollars } from '../../reports/document.ts';
import type { CommandLab } from './command.ts';
import { describeComparison } from './compare.ts';
import { OPTIMIZE_DEFAULTS } from './options.ts';
import { amounts } from './summaries.ts';
import { percent, tableOf } from './tables.ts';

const HEADLINES: Record<Optimized['outcome'], string> = {
  gain: 'Gain.',
  no_gain: 'No detectable gain.',
  refused: 'No gain: the finalist is refused.',
  incomplete: 'Incomplete.',
};

function describeForecast({ original, split, rounds, reviews, reserved, ...total }: OptimizeForecast): string {
  return [
    `Optimising ${original}. Pull requests: ${split.training.length} to learn from, ${split.validation.length} to validate on, ${split.held_out.length} held out by ${split.held_out_by}.`,
    `At most ${plural(rounds, 'round')} and ${plural(reviews, 'review')}. With judge, audit and proposer: ${amounts(total)}.`,
    `Kept back for the final test: ${amounts(reserved)}.`,
  ].join('\n');
}

function describe({ protocol, outcome, reason, winner, comparison, rounds, spent }: Optimized): string {
  const rows = rounds.map((round) => ({
    candidate: round.candidate,
    parent: round.parent,
    'parent on batch': percent(round.parent_batch_f1 ?? null),
    [`${metricOf({ protocol })} on batch`]: percent(round.batch_f1 ?? null),
    'on validation': percent(round.validation_f1 ?? null),
    outcome: round.outcome?.replace('_', ' ') ?? 'unfinished',
  }));
  const refusals = rounds.filter((round) => round.outcome === 'refused' || round.outcome === 'failed');
  const costs = Object.entries(spent).map(([payer, { tokens, cost_usd }]) =>
    [`${payer} ${plural(tokens, 'token')}`, ...(cost_usd ? [`(${dollars(cost_usd)})`] : [])].join(' '),
  );
  return [
    rows.length > 0 && tableOf(rows),
    refusals.map((round) => `${round.candidate}: ${round.reason}`).join('\n'),
    comparison && `On the held-out pull requests: ${describeComparison(comparison)}`,
    `Spent: ${costs.join(', ')}.`,
    `${HEADLINES[outcome]}${reason === comparison?.sentence ? '' : ` ${reason}`}${winner ? ` To ship it: reviewlab promote ${winner}` : ''}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export async function run({ print, ...lab }: CommandLab<OptimizeOptions>): Promise<number> {
  const options = { ...OPTIMIZE_DEFAULTS, ...lab.options };
  const result = await optimize({ ...lab, options }, (forecast) => lab.log(describeForecast(forecast)));
  const ran = 'outcome' in result;
  print(ran ? describe(result) : describeForecast(result), result);
  return ran && result.outcome === 'incomplete' ? EXIT.partial : EXIT.ok;
}
