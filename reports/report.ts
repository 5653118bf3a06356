import { differences, type Identity } from '../common/identity.ts';
import { plural } from '../common/text.ts';
import type { Figures } from '../judge/analysis/types.ts';
import { cutFlags } from '../judge/cut.ts';
import { describeJudge } from '../judge/judge.ts';
import type { RunOutline } from '../judge/run.ts';
import { IMPORTED } from '../pipeline/state.ts';
import { type Block, type Report, table, text } from './document.ts';
import { audit } from './sections/audit.ts';
import { falseAlarms, groundedFigures, titledFor } from './sections/datasets.ts';
import { completion, cost } from './sections/jobs.ts';
import { breakdowns, REVIEWER, repositories, results, stability } from './sections/results.ts';
import { lead, pairedTests } from './sections/verdict.ts';
import { comments, misses, sensitivity } from './sections/why.ts';

const CREDITS = new Map([
  ['aacr', 'AACR-Bench (github.com/alibaba/aacr-bench, arXiv 2601.19494, Apache-2.0), or data in its format'],
  [
    'reviewbench',
    'ReviewBench (github.com/review-bench/ReviewBench, MIT), labelled by a model and audited by its authors',
  ],
  ['sample', 'the sample that comes with reviewlab, written and labelled by a model'],
]);

const TITLES = { 'one-to-one': 'one-to-one matching', 'file-coverage': 'file coverage', grounded: 'grounded rates' };

/** The project reviewer has a model's whole settings under this key, and Claude Code only a name. */
function modelOf({ model }: Identity): string | undefined {
  const name = (model as Identity | undefined)?.model ?? model;
  return typeof name === 'string' ? name : undefined;
}

/** Against the first reviewer of the same type. */
function changedSettings(run: RunOutline, row: RunOutline['reviewers'][number]): string | undefined {
  const first = run.reviewers.find(({ type }) => type === row.type);
  if (!first || first === row || row.type === IMPORTED) return undefined;
  return `from ${first.reviewer}: ${differences(first.identity, row.identity).join(', ') || 'none'}`;
}

function setup(run: RunOutline): Block[] {
  const facts = Object.entries({
    Dataset: CREDITS.get(run.dataset.name) ?? run.dataset.name,
    'Dataset hash': run.dataset.hash.slice(0, 16),
    'Diff base': String(run.plan.diff_base),
    Judge: describeJudge(run.score.judge),
    Score: `${run.score.score_id}, made ${run.score.created_at.slice(0, 16).replace('T', ' ')} UTC`,
  });
  return [
    table(facts, { Setting: ([name]) => name, Value: ([, value]) => value }),
    table(run.reviewers, {
      ...REVIEWER,
      Type: (row) => row.type,
      Model: (row) => modelOf(row.identity),
      'Settings that differ': (row) => changedSettings(run, row),
    }),
    text('report.json holds these figures as data, with the full settings of each reviewer.'),
  ];
}

/** Arranges an analysis for reading; it computes no rate. A section without data is left out. */
export function buildReport(run: RunOutline, analysis: Figures): Report {
  const prs = run.prs.filter((pr) => pr.skipped_reason === null);
  const skipped = run.prs.length - prs.length;
  const { protocol, k, judge, cut } = run.score;
  const sections = {
    Results: [...results(analysis), ...groundedFigures(analysis, protocol), ...falseAlarms(analysis)],
    'Paired tests': pairedTests(analysis.comparisons, [...analysis.gaps, ...analysis.caveats]),
    Audit: audit(run, analysis),
    Completion: completion(run, analysis),
    Cost: cost(run, analysis),
    Misses: misses(analysis),
    Comments: comments(analysis),
    Breakdowns: breakdowns(analysis),
    Stability: stability(analysis),
    'Sensitivity to k': sensitivity(analysis),
    Repositories: repositories(analysis),
    Setup: setup(run),
  };
  return {
    title: `Run ${run.run_id}: ${TITLES[protocol]}`,
    gaps: analysis.gaps,
    summary: [
      `${plural(prs.length, 'pull request')}${skipped ? ` (${skipped} more skipped)` : ''}`,
      plural(new Set(prs.map((pr) => pr.repo)).size, 'repository', 'repositories'),
      `dataset ${run.dataset.name}`,
      `judge ${describeJudge(judge)}`,
      ...(protocol === 'one-to-one' ? [`k = ${k}`] : []),
      ...(cut ? [`cut with${cutFlags(cut)}`] : []),
    ].join(' · '),
    lead: lead(analysis, analysis.audit !== null).map((block) => titledFor(protocol, block)),
    caveats: [...analysis.caveats, ...run.score.warnings],
    sections: Object.entries(sections)
      .map(([title, blocks]) => ({ title, blocks: blocks.map((block) => titledFor(protocol, block)) }))
      .filter(({ blocks }) => blocks.length > 0),
  };
}
