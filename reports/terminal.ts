import { alignColumns } from '../common/table.ts';
import type { Figures } from '../judge/analysis/types.ts';
import type { RunOutline } from '../judge/run.ts';
import { type Block, oneLine, type Report, type ReportTable } from './document.ts';
import { auditTable } from './sections/audit.ts';
import { FALSE_ALARMS, falseAlarmTable, titledFor } from './sections/datasets.ts';
import { perPrTable, unfinishedTable } from './sections/jobs.ts';
import { headlineTable, mediumTable } from './sections/results.ts';

const MOST_UNFINISHED = 10;
const WIDEST = 120;

export function renderTable({ columns, rows }: ReportTable): string {
  const lines = [columns.map((column) => column.title), ...rows].map((cells) => cells.map(oneLine));
  return alignColumns(lines, { numeric: columns.map((column) => !!column.numeric), ruled: true });
}

/** Columns that would wrap go on in a table below, under the first column again. */
function renderWide(content: ReportTable): string[] {
  const pick = (keep: (index: number) => boolean): ReportTable => ({
    kind: 'table',
    columns: content.columns.filter((_, index) => keep(index)),
    rows: content.rows.map((row) => row.filter((_, index) => keep(index))),
  });
  const upTo = (last: number): string => renderTable(pick((index) => index <= last));
  // The rule under the titles is as wide as the table.
  const over = content.columns.findIndex(
    (_, last) => last > 1 && (upTo(last).split('\n')[1] as string).length > WIDEST,
  );
  if (over < 0) return [renderTable(content)];
  return [upTo(over - 1), ...renderWide(pick((index) => index === 0 || index >= over))];
}

/** A chart has no form here. */
function renderBlock(block: Block): string[] {
  if (block.kind === 'chart') return [];
  return block.kind === 'table' ? renderWide(block) : [oneLine(block.text)];
}

/** The report's first screen. */
export function renderTerminal(report: Report, run: RunOutline, analysis: Figures): string {
  const alarms = falseAlarmTable(analysis.reviewers);
  const perPr = perPrTable(analysis);
  const unfinished = unfinishedTable(run, analysis);
  const more = unfinished.rows.length - MOST_UNFINISHED;
  return [
    report.gaps.length > 0 && ['This result is incomplete.', ...report.gaps.map(oneLine)].join('\n  '),
    `${oneLine(report.title)}\n${oneLine(report.summary)}`,
    ...report.lead.flatMap(renderBlock),
    ...renderWide(titledFor(run.score.protocol, headlineTable(analysis))),
    analysis.reviewers.some((row) => row.medium_and_above) &&
      `Medium and above\n${renderTable(titledFor(run.score.protocol, mediumTable(analysis.reviewers)))}`,
    alarms.rows.length > 0 && `${FALSE_ALARMS}\n${renderTable(alarms)}`,
    analysis.audit && `Audit (model-labelled)\n${renderTable(auditTable(analysis.audit))}`,
    perPr.columns.length > 1 && renderTable(perPr),
    unfinished.rows.length > 0 && renderTable({ ...unfinished, rows: unfinished.rows.slice(0, MOST_UNFINISHED) }),
    more > 0 && `The report lists ${more} more.`,
    ['Brackets give 95% intervals.', ...report.caveats].map(oneLine).join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}
