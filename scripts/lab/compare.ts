import { EXIT, UsageError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import type { Reference } from '../../dataset/dataset.ts';
import { type CountedRun, countParts } from '../../judge/analysis/count.ts';
import { outdatedNote } from '../../judge/analysis/notes.ts';
import { METRICS } from '../../judge/analysis/types.ts';
import type { Contender } from '../../judge/compare/compare.ts';
import { compareReviewers, compareRun } from '../../judge/compare/compare.ts';
import type { Comparison, RunComparisons } from '../../judge/compare/types.ts';
import { clusterCount, headlineOf, points, pValue, signedPoints } from '../../judge/compare/verdict.ts';
import { ratio } from '../../judge/metrics.ts';
import type { Difference } from '../../judge/statistics/paired.ts';
import { refuseLineTest } from '../../pipeline/flags.ts';
import type { ScoreChoice } from '../../pipeline/store/scores.ts';
import { openScoredRun } from '../../pipeline/store/scores.ts';
import { auditTables, startOf } from '../../reports/sections/audit.ts';
import { FALSE_ALARMS, falseAlarmTable, titledFor } from '../../reports/sections/datasets.ts';
import { mediumTable } from '../../reports/sections/results.ts';
import { renderTable } from '../../reports/terminal.ts';
import type { CommandLab } from './command.ts';
import { decimal, excerpt, percent, tableOf } from './tables.ts';

type Options = ScoreChoice & { workDir: string; runId?: string };

export const SIDE = /^(?:([^@/]+)(?:@([^/]+))?\/)?(.+)$/;

async function loadContenders(lab: CommandLab<Options>, sides: string[]): Promise<Contender[]> {
  const { options } = lab;
  const runs = new Map<string, CountedRun>();
  const contenders: Contender[] = [];
  for (const side of sides) {
    const [, runId = options.runId, scoreId = options.scoreId, reviewer] = SIDE.exec(side) ?? [];
    if (!runId || !reviewer) throw new UsageError(`"${side}" must look like RUN/REVIEWER or RUN@SCORE/REVIEWER.`);
    // Another reviewer of the run, which may give no severities, must not stand in the way of a cut.
    const only = options.minSeverity && [reviewer];
    const key = `${runId}@${scoreId}/${only}`;
    const run =
      runs.get(key) ??
      (await countParts(await openScoredRun(options.workDir, runId, { ...options, scoreId, only }, lab)));
    runs.set(key, run);
    contenders.push({ run, reviewer });
  }
  return contenders;
}

function signed(fraction: number | null): string {
  return fraction === null ? 'n/a' : signedPoints(fraction);
}

function testRow(
  metric: string,
  first: number | null,
  second: number | null,
  test: Difference,
): Record<string, string> {
  const { difference, low, high, p_value, detectable } = test;
  return {
    metric,
    first: percent(first),
    second: percent(second),
    'difference (points)': signed(difference),
    '95% interval': low === null ? 'n/a' : `${signed(low)} to ${signed(high)}`,
    p: p_value === null ? 'n/a' : pValue(p_value),
    'smallest detectable': detectable === null ? 'n/a' : points(detectable),
  };
}

export function describeComparison(comparison: Comparison): string {
  const { first, second, prs, cost_ratio, settings, audit, protocol } = comparison;
  const rates = METRICS.map((metric) =>
    testRow(protocol === 'grounded' ? `grounded ${metric}` : metric, first[metric], second[metric], comparison[metric]),
  );
  if (audit) {
    const share = (side: 'first' | 'second'): number | null => ratio(audit[side].defects, audit.defects);
    rates.push(testRow('defects found', share('first'), share('second'), audit.found_share));
  }
  const defects = (side: 'gained' | 'lost'): Record<string, unknown>[] =>
    audit?.[side].map((row) => ({ place: startOf(row), defect: row.summary })) ?? [];
  const sides = [first, second].map((side) => ({ ...side, reviewer: side.name }));
  const references = (list: Reference[]): Record<string, unknown>[] =>
    list.map((row) => ({ place: startOf(row), reference: row.content }));
  const costs = Object.entries(cost_ratio).map(([unit, ratio]) => `${unit} ${decimal(ratio)}`);
  return [
    `${second.name} (second, ${second.score_id}) minus ${first.name} (first, ${first.score_id})\n` +
      `${plural(prs.compared, 'PR')} compared, in clusters: ${clusterCount(comparison.clusters, comparison.cluster_by)}. ` +
      `Left out: ${prs.unavailable} unavailable, ${prs.unshared} planned by one side only.`,
    tableOf(rates),
    ...(sides.some((side) => side.medium_and_above)
      ? [`Medium and above\n${renderTable(titledFor(protocol, mediumTable(sides)))}`]
      : []),
    ...(first.false_alarms ? [`${FALSE_ALARMS}\n${renderTable(falseAlarmTable(sides))}`] : []),
    ...auditTables(comparison).map((table) => `Audit (model-labelled)\n${renderTable(table)}`),
    `Cost for each PR, second over first: ${costs.join(', ')}.\n` +
      `References: ${comparison.gained.length} gained, ${comparison.lost.length} lost.`,
    settings.length > 0 ? `Settings that differ\n${tableOf(settings)}` : 'No setting differs.',
    ...excerpt('Gained', references(comparison.gained)),
    ...excerpt('Lost', references(comparison.lost)),
    ...excerpt('Defects gained', defects('gained')),
    ...excerpt('Defects lost', defects('lost')),
    [...comparison.notes.map((note) => `Note: ${note}`), comparison.sentence].join('\n'),
  ].join('\n\n');
}

/** `RUN` or `RUN@SCORE`: all its reviewers, as its report compares them. */
async function withinRun(lab: CommandLab<Options>, side = lab.options.runId): Promise<RunComparisons> {
  const { options } = lab;
  const [, runId, scoreId = options.scoreId] = /^([^@/]+)(?:@([^/]+))?$/.exec(side ?? '') ?? [];
  if (!runId || runId !== (options.runId ?? runId)) {
    throw new UsageError('Name a run, or at least two sides: reviewlab compare RUN, or RUN/REVIEWER RUN/REVIEWER');
  }
  const run = await countParts(await openScoredRun(options.workDir, runId, { ...options, scoreId }, lab));
  const result = compareRun(run);
  if (result.comparisons.length > 0) return result;
  const alone = `${run.score.score_id} of the run "${runId}" has only ${run.reviewers[0]?.reviewer}. Add a reviewer to the run, or name one of another run as RUN/REVIEWER.`;
  throw new UsageError([result.uncompared.join(' ') || alone, ...outdatedNote(run)].join(' '));
}

export async function compare(lab: CommandLab<Options>, sides: string[]): Promise<number> {
  refuseLineTest(lab);
  const { comparisons, uncompared } =
    sides.length < 2
      ? await withinRun(lab, sides[0])
      : { comparisons: compareReviewers(await loadContenders(lab, sides)), uncompared: [] };
  for (const note of uncompared) lab.log(note);
  const parts = [...comparisons.map(describeComparison), ...(comparisons.length > 1 ? [headlineOf(comparisons)] : [])];
  lab.print(parts.join('\n\n\n'), sides.length === 2 ? comparisons[0] : { comparisons });
  return comparisons.every(({ complete }) => complete) && uncompared.length === 0 ? EXIT.ok : EXIT.partial;
}
