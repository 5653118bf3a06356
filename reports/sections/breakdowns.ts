import type { Analysis, BreakdownRow } from '../../judge/analysis/types.ts';
import { dotPlot } from '../charts/forms.ts';
import { type Block, folded, table, text } from '../document.ts';
import { COUNT_COLUMNS, METRIC_NAMES, percent, RATE_COLUMNS, sentenceCase } from '../format.ts';
import { frame, REVIEWER } from './results.ts';

const DIMENSIONS: Record<BreakdownRow['dimension'], string> = {
  language: 'language',
  diff_size: 'diff size, without filtered files',
  category: 'category',
  context: 'context level',
  origin: 'origin of the reference',
};

function breakdown(analysis: Analysis, dimension: string, name: string): Block[] {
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

export function breakdowns(analysis: Analysis): Block[] {
  const blocks = Object.entries(DIMENSIONS).flatMap(([dimension, name]) => breakdown(analysis, dimension, name));
  if (blocks.length === 0) return [];
  return [
    text(
      'Category, context level and origin describe references, so they have recall alone. Small groups are noisy: read the counts too.',
    ),
    ...blocks,
  ];
}
