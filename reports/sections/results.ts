import { type BreakdownRow, type Figures, METRICS, type Tally } from '../../judge/analysis/types.ts';
import { dotPlot, type Frame, plot, shares } from '../charts.ts';
import {
  type Block,
  type Chart,
  COUNT_COLUMNS,
  count,
  folded,
  heading,
  METRIC_NAMES,
  percent,
  plainPoints,
  RATE_COLUMNS,
  type ReportTable,
  sentenceCase,
  table,
  text,
} from '../document.ts';

export const REVIEWER = { Reviewer: (row: { reviewer: string }): string => row.reviewer };

export function frame(analysis: Figures, name: string, title: string): Frame {
  return { name, title, reviewers: analysis.reviewers.map((row) => row.reviewer) };
}

function ratesOf<Kind extends 'micro' | 'completed_only' | 'macro'>(
  analysis: Figures,
  kind: Kind,
): (Figures['reviewers'][number][Kind] & Figures['reviewers'][number])[] {
  return analysis.reviewers.map((row) => ({ ...row[kind], ...row }));
}

export function headlineTable(analysis: Figures): ReportTable {
  return table(ratesOf(analysis, 'micro'), REVIEWER, {
    ...RATE_COLUMNS,
    ...COUNT_COLUMNS,
    // Under file coverage one comment may cover several references, so precision has a numerator of its own.
    Credited: (row) =>
      analysis.reviewers.some(({ micro }) => micro.credited !== micro.matched) ? count(row.credited) : undefined,
    'All comments': (row) =>
      analysis.reviewers.some(({ micro, comments }) => micro.generated !== comments) ? count(row.comments) : undefined,
    Completed: ({ jobs }) => `${count(jobs.completed)}/${count(jobs.planned)}`,
  });
}

export function mediumTable(rows: { reviewer: string; medium_and_above: Tally | null }[]): ReportTable {
  const columns = Object.entries({ ...RATE_COLUMNS, ...COUNT_COLUMNS }).map(([title, cell]) => [
    title,
    ({ medium_and_above: part }: (typeof rows)[number]) => (part ? cell(part) : 'unknown'),
  ]);
  return table(rows, REVIEWER, Object.fromEntries(columns));
}

function headlineChart(analysis: Figures): Chart {
  const points = METRICS.flatMap((metric) =>
    ratesOf(analysis, 'micro').map((row) => ({
      reviewer: row.reviewer,
      group: METRIC_NAMES[metric],
      value: row[metric],
      ...row.intervals[metric],
      label: percent(row[metric]),
      detail: RATE_COLUMNS[METRIC_NAMES[metric]]?.(row),
    })),
  );
  return dotPlot(frame(analysis, 'results', 'Precision, recall and F1, with 95% intervals'), null, points);
}

export function results(analysis: Figures): Block[] {
  return [
    text('Micro rates pool all planned jobs, so the references of an unfinished job count as missed.'),
    headlineTable(analysis),
    headlineChart(analysis),
    text(
      `Brackets and lines give 95% intervals.${analysis.comparisons.length > 0 ? ' Those that overlap can hide a real difference, which the paired tests would show.' : ''}`,
    ),
    heading('Medium and above'),
    text('Only these comments, matched anew against all references. Unknown for a reviewer that gives no severities.'),
    mediumTable(analysis.reviewers),
    heading('Completed jobs only'),
    table(ratesOf(analysis, 'completed_only'), REVIEWER, { ...RATE_COLUMNS, ...COUNT_COLUMNS }),
    heading('Macro: the mean over repositories'),
    table(ratesOf(analysis, 'macro'), REVIEWER, { ...RATE_COLUMNS, Repositories: (row) => count(row.repositories) }),
  ];
}

export function repositories(analysis: Figures): Block[] {
  const rows = analysis.repositories.toSorted((a, b) => a.repo.localeCompare(b.repo, 'en'));
  const points = rows.map((row) => ({
    reviewer: row.reviewer,
    group: row.repo,
    value: row.f1,
    detail: `F1 ${percent(row.f1)}, ${row.matched} of ${row.references} references`,
  }));
  const figures = table(
    rows,
    { Repository: (row) => row.repo, ...REVIEWER },
    { ...RATE_COLUMNS, ...COUNT_COLUMNS, Completed: (row) => `${row.completed}/${row.planned}` },
  );
  return [
    dotPlot(frame(analysis, 'repositories', 'F1 by repository'), 'F1', points),
    folded('Figures by repository', figures),
  ];
}

const DIMENSIONS: Record<BreakdownRow['dimension'], string> = {
  language: 'language',
  diff_size: 'diff size, without filtered files',
  category: 'category',
  severity: 'severity of the reference',
  context: 'context level',
  origin: 'origin of the reference',
};

function breakdown(analysis: Figures, dimension: string, name: string): Block[] {
  const unsorted = analysis.breakdowns.filter((row) => row.dimension === dimension);
  const values = [...new Set(unsorted.map((row) => row.value))];
  const rows = unsorted.toSorted((a, b) => values.indexOf(a.value) - values.indexOf(b.value));
  if (rows.length === 0) return [];
  const metric = rows.some((row) => row.generated !== null) ? 'f1' : 'recall';
  const axis = METRIC_NAMES[metric];
  const points = rows.map((row) => ({
    reviewer: row.reviewer,
    group: row.value,
    value: row[metric],
    detail: `${axis} ${percent(row[metric])}, ${row.matched} of ${row.references} references`,
  }));
  const figures = table(
    rows,
    { [sentenceCase(name)]: (row) => row.value, ...REVIEWER },
    { ...RATE_COLUMNS, ...COUNT_COLUMNS },
  );
  if (values.length === 1) return [figures];
  return [
    dotPlot(frame(analysis, `by-${dimension.replace('_', '-')}`, `${axis} by ${name}`), axis, points),
    folded(`Figures by ${name}`, figures),
  ];
}

export function breakdowns(analysis: Figures): Block[] {
  const blocks = Object.entries(DIMENSIONS).flatMap(([dimension, name]) => breakdown(analysis, dimension, name));
  if (blocks.length === 0) return [];
  return [
    text(
      'Category, severity, context level and origin describe references, so they have recall alone. Small groups are noisy: read the counts too.',
    ),
    ...blocks,
  ];
}

const FOUND = [
  { key: 'always', label: 'always', colour: '#2f9e6e' },
  { key: 'sometimes', label: 'sometimes', colour: '#edae49' },
  { key: 'never', label: 'never', colour: '#a9b2bd' },
] as const;

export function stability(analysis: Figures): Block[] {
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
