// Who won. Every figure here is one that judge/compare computed; this file only words and arranges them.
import { groupBy } from '../../common/collections.ts';
import { METRICS } from '../../judge/analysis/types.ts';
import type { Comparison, RunComparisons } from '../../judge/compare/types.ts';
import { headlineOf, pValue, signedPoints, VERDICTS } from '../../judge/compare/verdict.ts';
import { type Difference, isSignificant } from '../../judge/statistics/paired.ts';
import { dotPlot } from '../charts.ts';
import { type Block, count, dollars, METRIC_NAMES, percent, plainPoints, table, text } from '../document.ts';
import { auditTables, defectCount } from './audit.ts';

const differenceOf = ({ difference }: Difference): string | undefined =>
  difference === null ? undefined : signedPoints(difference);
const intervalOf = ({ low, high }: Difference): string | undefined =>
  low === null || high === null ? undefined : `${signedPoints(low)} to ${signedPoints(high)}`;
const pOf = ({ p_value }: Difference): string | undefined => (p_value === null ? undefined : pValue(p_value));

/** In dollars where both sides have a price, else in tokens. */
function costOf({ first, second, cost_ratio }: Comparison): string {
  const unit = first.cost.usd_per_pr !== null && second.cost.usd_per_pr !== null ? 'usd' : 'tokens';
  const [ours, theirs] = [second, first].map(({ cost }) =>
    unit === 'usd' ? dollars(cost.usd_per_pr) : count(cost.tokens_per_pr),
  );
  if (!ours && !theirs) return 'unknown';
  const times = cost_ratio[unit] ? ` (${cost_ratio[unit].toFixed(2)}×)` : '';
  return `${ours ?? 'unknown'} vs ${theirs ?? 'unknown'}${unit === 'usd' ? '' : ' tokens'}${times}`;
}

function defectsOf({ audit }: Comparison): string | undefined {
  if (!audit) return undefined;
  const test = audit.found_share;
  const counts = `${defectCount(audit.second.defects)} vs ${defectCount(audit.first.defects)}`;
  if (audit.first.defects === null || audit.second.defects === null || test.p_value === null) return counts;
  const finding = isSignificant(test) ? `${(test.difference as number) > 0 ? 'more' : 'fewer'}, ` : '';
  return `${counts} (${finding}p = ${pOf(test)})`;
}

/** F1 counts a nit like a bug, so a difference in real defects is said in words too. */
function auditWords(comparisons: Comparison[]): string[] {
  const differing = comparisons.filter(
    ({ audit }) =>
      audit && audit.first.defects !== null && audit.second.defects !== null && isSignificant(audit.found_share),
  );
  const groups = groupBy(differing, ({ audit }) => ((audit?.found_share.difference as number) > 0 ? 'more' : 'fewer'));
  return [...groups].map(([amount, group]) => {
    const names = new Intl.ListFormat('en').format(group.map(({ second }) => second.name));
    return `By the audit, ${names} found ${amount} real defects than ${group[0]?.first.name}.`;
  });
}

/** What every format starts with. Empty for a single reviewer. */
export function lead({ comparisons, uncompared }: RunComparisons, audited: boolean): Block[] {
  const [one] = comparisons;
  if (!one) return uncompared.map(text);
  const figures = table(
    comparisons,
    { [`Against ${one.first.reviewer}`]: ({ second }) => second.reviewer, Verdict: ({ verdict }) => VERDICTS[verdict] },
    {
      F1: ({ first, second }) => `${percent(second.f1) ?? 'n/a'} vs ${percent(first.f1) ?? 'n/a'}`,
      Difference: ({ f1 }) => differenceOf(f1) ?? 'n/a',
      '95% interval': ({ f1 }) => intervalOf(f1) ?? 'n/a',
      p: ({ f1 }) => pOf(f1) ?? 'n/a',
      'Cost a PR': costOf,
      'Real defects': (row) => defectsOf(row) ?? (audited ? 'audit out of date' : undefined),
    },
  );
  const unavailable = Math.max(...comparisons.map(({ prs }) => prs.unavailable + prs.unshared));
  const lacking = groupBy(
    comparisons.filter(({ f1 }) => f1.no_interval),
    ({ f1 }) => f1.no_interval,
  );
  const legend = [
    `Differences are paired, in percentage points${unavailable > 0 ? ', on the pull requests that both sides could get' : ''}.`,
    comparisons.length > 1 &&
      comparisons.some(({ f1 }) => f1.p_value !== null) &&
      `P-values are Holm-corrected for ${comparisons.length} comparisons.`,
    audited ? 'Defects are model-labelled.' : 'The run has no audit, so real defects are not compared.',
    ...[...lacking].map(
      ([why, group]) => `No interval for ${group.map(({ second }) => second.reviewer).join(', ')}: ${why}.`,
    ),
    ...uncompared,
  ];
  return [
    text([headlineOf(comparisons), ...auditWords(comparisons)].join(' ')),
    figures,
    text(legend.filter(Boolean).join(' ')),
  ];
}

/** The paired tests of every metric, as a chart and a table. */
function tests(comparisons: Comparison[], nameOf: (side: Comparison['first']) => string): Block[] {
  const first = nameOf((comparisons[0] as Comparison).first);
  const rows = METRICS.flatMap((metric) =>
    comparisons.map((one) => ({ ...one[metric], reviewer: nameOf(one.second), group: METRIC_NAMES[metric] })),
  );
  const reviewers = [first, ...comparisons.map((one) => nameOf(one.second))];
  return [
    dotPlot(
      { name: 'difference', title: `Difference from ${first}, with 95% intervals`, reviewers },
      'Percentage points',
      rows.map((row) => ({ ...row, value: row.difference, label: differenceOf(row), detail: intervalOf(row) })),
    ),
    table(
      rows,
      { Metric: (row) => row.group, Reviewer: (row) => row.reviewer },
      {
        Difference: differenceOf,
        '95% interval': intervalOf,
        p: pOf,
        Detectable: (row) => plainPoints(row.detectable),
      },
    ),
  ];
}

/** The report's section. `said` holds the notes that stand at its head already. */
export function pairedTests(comparisons: Comparison[], said: string[]): Block[] {
  if (comparisons.length === 0) return [];
  const notes = comparisons.flatMap(({ notes, second }) =>
    notes.map((note) =>
      comparisons.length > 1 && note.startsWith('No interval') ? `${second.reviewer}: ${note}` : note,
    ),
  );
  return [
    ...(comparisons.length > 1 ? comparisons.map((one) => text(one.sentence)) : []),
    ...tests(comparisons, (side) => side.reviewer),
    text('Detectable is the true difference that this sample would show four times in five.'),
    ...[...new Set(notes)].filter((note) => !said.includes(note)).map(text),
  ];
}

/** For a notebook: comparisons with one first reviewer, of any runs, ending in their verdicts. */
export function comparisonBlocks(comparisons: Comparison[]): Block[] {
  if (comparisons.length === 0)
    return [text('There is nothing to compare yet. Add a reviewer to the run with --reviewer or --variants.')];
  return [
    ...tests(comparisons, (side) => side.name),
    ...comparisons.flatMap(auditTables),
    ...[...new Set(comparisons.flatMap((one) => one.notes)), ...comparisons.map((one) => one.sentence)].map(text),
  ];
}
