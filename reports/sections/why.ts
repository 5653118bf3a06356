import { groupBy } from '../../common/collections.ts';
import type { Figures } from '../../judge/analysis/types.ts';
import { plot, shares } from '../charts.ts';
import {
  type Block,
  COUNT_COLUMNS,
  count,
  decimal,
  folded,
  heading,
  percent,
  plainPoints,
  points,
  RATE_COLUMNS,
  sentenceCase,
  table,
  text,
} from '../document.ts';
import { OUTCOMES, outcomeKey } from '../outcomes.ts';
import { frame, REVIEWER } from './results.ts';

/** How often each reviewer's references or comments met each outcome, as a chart and a table. */
function outcomes(analysis: Figures, subject: 'reference' | 'comment', title: string): Block[] {
  const counts = analysis.outcomes
    .filter((row) => row.subject === subject)
    .map(({ reviewer, outcome, count }) => ({ reviewer, key: outcomeKey(subject, outcome), count }));
  if (counts.length === 0) return [];
  const seen = OUTCOMES[subject].filter(({ key }) => key === 'matched' || counts.some((row) => row.key === key));
  const wide = [...groupBy(counts, (row) => row.reviewer)].map(([reviewer, own]) => ({ reviewer, own }));
  const columns = seen.map(({ key, label }) => [
    sentenceCase(label),
    ({ own }: (typeof wide)[number]) => count(own.find((row) => row.key === key)?.count ?? 0),
  ]);
  return [
    shares(frame(analysis, `${subject}s`, title), OUTCOMES[subject], counts),
    table(wide, REVIEWER, Object.fromEntries(columns)),
  ];
}

function stages({ stages: rows }: Figures): Block[] {
  if (rows.length === 0) return [];
  return [
    heading('What each stage gains and costs'),
    text(
      'Dropped candidates are judged too. Each row sets the result against one where that stage had dropped nothing, in percentage points.',
    ),
    table(
      rows,
      { ...REVIEWER, Stage: (row) => row.stage },
      {
        Dropped: (row) => count(row.dropped),
        Undecided: (row) => count(row.undecided || null),
        'Precision gained': (row) => points(row.precision_gain),
        'Recall lost': (row) => plainPoints(row.recall_cost),
        'F1 gained': (row) => points(row.f1_gain),
      },
    ),
  ];
}

export function misses(analysis: Figures): Block[] {
  const causes = outcomes(analysis, 'reference', 'What became of each reference');
  if (causes.length === 0) return [];
  return [
    text('Each missed reference has one cause, counted once for each repetition.'),
    ...causes,
    ...stages(analysis),
  ];
}

/** Grey for unplaced comments, then darker as they widen. */
const WIDTH_COLOURS = ['#a9b2bd', '#b5d2f3', '#79ace6', '#3b7dd8', '#6b4bab', '#b0459a'];

function widths(analysis: Figures): Block[] {
  const parts = [...new Set(analysis.widths.map((row) => row.lines))].map((lines, index) => ({
    key: lines,
    label: lines,
    colour: WIDTH_COLOURS[index] as string,
  }));
  const counts = analysis.widths.map(({ reviewer, lines, comments }) => ({ reviewer, key: lines, count: comments }));
  return [
    heading('Range widths'),
    text('A wide range lies near more references, so widths belong beside any score.'),
    shares(frame(analysis, 'widths', 'Comments by the number of lines that they span'), parts, counts),
    table(analysis.reviewers, REVIEWER, {
      'Median lines': (row) => decimal(row.median_width),
      'Most lines': (row) => count(row.max_width),
      Unplaced: (row) => count(row.unplaced),
    }),
    folded(
      'Figures by width',
      table(
        analysis.widths.filter((row) => row.comments > 0),
        { ...REVIEWER, Lines: (row) => row.lines },
        { Comments: (row) => count(row.comments), Matched: (row) => count(row.matched) },
      ),
    ),
  ];
}

function curve(analysis: Figures): Block[] {
  if (analysis.curve.length === 0) return [];
  const values = analysis.curve.map((row) => ({
    reviewer: row.reviewer,
    x: row.recall,
    value: row.precision,
    label: String(row.threshold),
    detail: `cut at ${row.threshold}: precision ${percent(row.precision)}, recall ${percent(row.recall)}, F1 ${percent(row.f1)}`,
  }));
  const ranked = analysis.curve.toSorted((a, b) => (b.f1 ?? 0) - (a.f1 ?? 0));
  const best = analysis.reviewers.flatMap(({ reviewer }) => ranked.find((row) => row.reviewer === reviewer) ?? []);
  const absent = analysis.reviewers.filter(({ reviewer }) => !best.some((row) => row.reviewer === reviewer));
  const figures = { ...RATE_COLUMNS, ...COUNT_COLUMNS };
  return [
    heading('Precision and recall over confidence'),
    text(
      'Each point is the result of the --min-confidence beside it. The table gives the cut with the best F1 on these PRs, which flatters it: confirm it on others.',
    ),
    ...absent.map(({ reviewer }) => text(`${reviewer} has no curve, since it gave no comment with a confidence.`)),
    plot(
      frame(analysis, 'confidence', 'Precision against recall'),
      { title: 'Recall', format: '.1~%' },
      'Precision',
      values,
    ),
    table(best, REVIEWER, { 'Best cut': (row) => String(row.threshold), ...figures }),
    folded('Figures by cut', table(analysis.curve, REVIEWER, { Cut: (row) => String(row.threshold), ...figures })),
  ];
}

export function comments(analysis: Figures): Block[] {
  const fates = outcomes(analysis, 'comment', 'What became of each comment');
  if (fates.length === 0) return curve(analysis);
  const wrong = analysis.reviewers.map((row) => `${row.reviewer} ${count(row.known_incorrect)}`);
  return [
    ...fates,
    text(`Unmatched comments that match a known-incorrect reference: ${wrong.join(', ')}.`),
    ...curve(analysis),
    ...widths(analysis),
  ];
}

export function sensitivity(analysis: Figures): Block[] {
  const rows = analysis.sensitivity;
  if (rows.length === 0) return [];
  const f1 = (row: (typeof rows)[number]): string | undefined =>
    row.unjudged ? `${percent(row.f1_at_least)} to ${percent(row.f1_at_most)}` : percent(row.f1);
  const values = rows.map((row) => ({
    reviewer: row.reviewer,
    x: row.k,
    value: row.f1_at_least,
    ...(row.unjudged > 0 && { low: row.f1_at_least, high: row.f1_at_most }),
    detail: `k = ${row.k}: F1 ${f1(row)}`,
  }));
  const bounds =
    ' Where pairs at that distance have no verdict, F1 lies between two bounds; reviewlab score --k-sweep 10 judges those pairs.';
  return [
    text(`A comment can match a reference within k lines of it.${rows.some((row) => row.unjudged) ? bounds : ''}`),
    plot(
      frame(analysis, 'sensitivity', 'F1 by line tolerance'),
      { title: 'k, in lines', format: 'd', ticks: rows.map((row) => row.k) },
      'F1',
      values,
    ),
    folded(
      'Figures by k',
      table(rows, REVIEWER, {
        k: (row) => count(row.k),
        ...RATE_COLUMNS,
        F1: f1,
        'Pairs without a verdict': (row) => count(row.unjudged || null),
      }),
    ),
  ];
}
