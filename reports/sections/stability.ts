import type { Analysis } from '../../judge/analysis/types.ts';
import { plot, shares } from '../charts/forms.ts';
import { type Block, folded, heading, table, text } from '../document.ts';
import { COUNT_COLUMNS, count, METRIC_NAMES, percent, plainPoints, RATE_COLUMNS } from '../format.ts';
import { frame, REVIEWER } from './results.ts';

const FOUND = [
  { key: 'always', label: 'always', colour: '#2f9e6e' },
  { key: 'sometimes', label: 'sometimes', colour: '#edae49' },
  { key: 'never', label: 'never', colour: '#a9b2bd' },
] as const;

export function stability(analysis: Analysis): Block[] {
  const all = analysis.stability;
  if (all.length === 0) return [];
  const each = <Row>(pick: (reviewer: (typeof all)[number]) => Row[]): (Row & { reviewer: string })[] =>
    all.flatMap((one) => pick(one).map((row) => ({ ...row, reviewer: one.reviewer })));
  const union = each((one) => one.union);
  return [
    heading('Spread between repetitions'),
    table(
      each((one) => one.spread),
      { ...REVIEWER, Metric: (row) => METRIC_NAMES[row.metric] },
      {
        Mean: (row) => percent(row.mean),
        'Standard deviation, points': (row) => plainPoints(row.sd),
        Lowest: (row) => percent(row.min),
        Highest: (row) => percent(row.max),
      },
    ),
    folded(
      'Figures by repetition',
      table(
        each((one) => one.repetitions),
        REVIEWER,
        { Repetition: (row) => count(row.repetition), ...RATE_COLUMNS, ...COUNT_COLUMNS },
      ),
    ),
    heading('How often each reference is found'),
    shares(
      frame(analysis, 'found', 'References found always, sometimes and never'),
      [...FOUND],
      each((one) => FOUND.map(({ key }) => ({ key, count: one.found[key] }))),
    ),
    table(all, REVIEWER, {
      Always: ({ found }) => count(found.always),
      Sometimes: ({ found }) => count(found.sometimes),
      Never: ({ found }) => count(found.never),
    }),
    folded(
      'Overlap between repetitions',
      table(
        each((one) => one.overlap),
        REVIEWER,
        {
          Repetitions: (row) => `${row.first} and ${row.second}`,
          'Overlap: found by both, over found by either': (row) => percent(row.jaccard),
        },
      ),
    ),
    heading('What more runs would find'),
    text('Recall of the union of several repetitions, averaged over every choice of them.'),
    plot(
      frame(analysis, 'union', 'Recall of the union'),
      { title: 'Repetitions', format: 'd', ticks: union.map((row) => row.runs) },
      'Recall',
      union.map(({ reviewer, runs, recall }) => ({ reviewer, x: runs, value: recall, detail: percent(recall) })),
    ),
    folded(
      'Figures of the union',
      table(union, REVIEWER, { Repetitions: (row) => count(row.runs), Recall: (row) => percent(row.recall) }),
    ),
  ];
}
