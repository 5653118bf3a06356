import { plural } from '../../common/text.ts';
import { prName } from '../../dataset/dataset.ts';
import type { Figures } from '../../judge/analysis/types.ts';
import { type AuditFigures, type AuditSummary, LABELS } from '../../judge/audit/types.ts';
import type { Comparison } from '../../judge/compare/types.ts';
import { describeJudge } from '../../judge/judge.ts';
import type { RunOutline } from '../../judge/run.ts';
import { shares } from '../charts.ts';
import {
  type Block,
  type Columns,
  count,
  decimal,
  folded,
  percent,
  type ReportTable,
  table,
  text,
} from '../document.ts';
import { frame, REVIEWER } from './results.ts';

const PARTS = [
  { key: 'defect', label: 'defect', colour: '#2f9e6e' },
  { key: 'worth', label: 'worth fixing', colour: '#4c9be8' },
  { key: 'nit', label: 'nit', colour: '#a9b2bd' },
  { key: 'wrong', label: 'wrong', colour: '#d1495b' },
];

/** A mean over repetitions, so not always whole. */
export function defectCount(defects: AuditFigures['defects']): string {
  return (Number.isInteger(defects) ? count : decimal)(defects) ?? 'unknown';
}

/** `anyone` counts the defects that any reviewer found. A row without figures is one that the audit did not see. */
function figuresTable(rows: { reviewer: string; figures: AuditFigures | null }[], anyone: number): ReportTable {
  const columns: Columns<AuditFigures> = {
    'Defects found': ({ defects }) => (defects === null ? 'unknown' : `${defectCount(defects)} of ${count(anyone)}`),
    Comments: (row) => count(row.comments),
    Nits: (row) => percent(row.nit_share) ?? 'n/a',
    Wrong: (row) => percent(row.wrong_share) ?? 'n/a',
    'Medium and above: defect or worth fixing': ({ medium_and_above: part }) =>
      part ? `${percent(part.share) ?? 'n/a'} (${count(part.useful)}/${count(part.labelled)})` : 'unknown',
    Undecided: (row) => count(row.undecided || null),
  };
  const cells = Object.entries(columns).map(([title, cell], index) => [
    title,
    ({ figures }: (typeof rows)[number]) => (figures ? cell(figures) : index === 0 ? 'not audited' : undefined),
  ]);
  return table(rows, REVIEWER, Object.fromEntries(cells));
}

export function auditTable({ reviewers, defects }: AuditSummary): ReportTable {
  const rows = Object.entries(reviewers).map(([reviewer, figures]) => ({ reviewer, figures }));
  return figuresTable(rows, defects.length);
}

export function audit(run: RunOutline, analysis: Figures): Block[] {
  const summary = analysis.audit;
  if (!summary) return [];
  const names = new Map(run.prs.map((pr) => [pr.pr_url, prName(pr)]));
  const counts = Object.entries(summary.reviewers).flatMap(([reviewer, figures]) =>
    figures ? LABELS.map((key) => ({ reviewer, key, count: figures.labels[key] })) : [],
  );
  const defects = table(summary.defects, {
    'Pull request': (row) => names.get(row.pr_url),
    Place: startOf,
    Defect: (row) => row.summary,
    'Found by': (row) => row.found_by.join(', ') || undefined,
  });
  return [
    text(
      `Model-labelled: in ${summary.audit_id}, ${describeJudge(summary.judge)} grouped the comments into issues and checked each against the code, without the reviewers' names. ` +
        `Defects are those that one repetition finds, of the ${plural(summary.defects.length, 'distinct defect')} found by anyone.`,
    ),
    auditTable(summary),
    ...(counts.some((row) => row.count > 0)
      ? [shares(frame(analysis, 'audit', 'Comments by label'), PARTS, counts)]
      : []),
    ...(defects.rows.length > 0 ? [folded('The defects, and who found them', defects)] : []),
  ];
}

/** None unless both sides are audited. */
export function auditTables({ first, second, audit }: Comparison): ReportTable[] {
  if (!audit) return [];
  const rows = [
    { reviewer: first.name, figures: audit.first },
    { reviewer: second.name, figures: audit.second },
  ];
  return [figuresTable(rows, audit.defects)];
}

/** Line 0 stands for none. */
export function startOf({ path, start_line }: { path: string; start_line: number }): string {
  return start_line ? `${path}:${start_line}` : path;
}
