// What only some datasets bring to a report: false alarms, and ReviewBench's grounded rates.
import type { FalseAlarms } from '../../judge/analysis/false-alarms.ts';
import type { Figures } from '../../judge/analysis/types.ts';
import type { MatchProtocol } from '../../judge/run.ts';
import {
  type Block,
  count,
  decimal,
  heading,
  percent,
  RATE_COLUMNS,
  type ReportTable,
  table,
  text,
  withInterval,
} from '../document.ts';
import { REVIEWER } from './results.ts';

/** It has no row where the run has no such change. */
export function falseAlarmTable(sides: { reviewer: string; false_alarms: FalseAlarms | null }[]): ReportTable {
  const rows = sides.flatMap(({ reviewer, false_alarms }) => (false_alarms ? { reviewer, ...false_alarms } : []));
  return table(rows, REVIEWER, {
    Flagged: (row) => withInterval(row.flagged_share, row.interval) ?? 'n/a',
    'Medium and above': (row) => percent(row.flagged_medium_share),
    'Comments a review': (row) => decimal(row.comments_per_review),
    Changes: (row) => count(row.changes),
    Completed: (row) => `${count(row.completed)}/${count(row.planned)}`,
  });
}

export const FALSE_ALARMS = 'False alarms on changes that nobody had to fix';

export function falseAlarms({ reviewers }: Figures): Block[] {
  const figures = falseAlarmTable(reviewers);
  if (figures.rows.length === 0) return [];
  return [
    heading(FALSE_ALARMS),
    text(
      'Flagged is the share of completed reviews with any comment. These changes have no correct reference, so they leave recall as it is. An audit tells whether a comment is right after all.',
    ),
    figures,
  ];
}

export function groundedFigures({ reviewers }: Figures, protocol: MatchProtocol): Block[] {
  if (protocol !== 'grounded') return [];
  const rows = reviewers.map(({ reviewer, macro_by_pr }) => ({ reviewer, ...macro_by_pr }));
  return [heading("ReviewBench's macro: the mean over pull requests"), table(rows, REVIEWER, RATE_COLUMNS)];
}

const GROUNDED_TITLES = new Map([
  ['Precision', 'Grounded precision'],
  ['Recall', 'Grounded recall'],
  ['F1', 'Grounded F1'],
  ['Comments', 'Claims'],
]);

/** Names the grounded rates in a table of rates, so that one that is copied out passes for no other protocol's. */
export function titledFor<Shown extends Block>(protocol: MatchProtocol, block: Shown): Shown {
  if (protocol !== 'grounded' || block.kind !== 'table') return block;
  if (!block.columns.some(({ title }) => title in RATE_COLUMNS)) return block;
  const columns = block.columns.map((column) => ({
    ...column,
    title: GROUNDED_TITLES.get(column.title) ?? column.title,
  }));
  return { ...block, columns };
}
