import { from, op } from 'arquero';
import { plural } from '../../common/text.ts';
import { prName } from '../../dataset/dataset.ts';
import type { Figures, ReviewerSummary } from '../../judge/analysis/types.ts';
import { JOB_STATUSES, type RunOutline } from '../../judge/run.ts';
import { totalTokens, type Usage } from '../../models/usage.ts';
import { plot } from '../charts.ts';
import {
  type Block,
  type Chart,
  type Columns,
  count,
  decimal,
  dollars,
  heading,
  percent,
  type ReportTable,
  sentenceCase,
  table,
  text,
} from '../document.ts';
import { frame, REVIEWER } from './results.ts';

/** One row for the jobs of a reviewer and PR that ended alike. */
export function unfinishedTable(run: RunOutline, analysis: Figures): ReportTable {
  const names = new Map(run.prs.map((pr) => [pr.pr_url, prName(pr)]));
  const jobs = analysis.jobs.filter((job) => job.status !== 'completed');
  const rows = from(jobs, ['reviewer', 'pr_url', 'status', 'reason', 'repetition'])
    .groupby('reviewer', 'pr_url', 'status', 'reason')
    .rollup({ repetitions: op.array_agg('repetition') })
    .objects() as ((typeof jobs)[number] & { repetitions: number[] })[];
  const repeated = analysis.reviewers.some((row) => row.repetitions > 1);
  return table(rows, {
    ...REVIEWER,
    'Pull request': (row) => names.get(row.pr_url),
    Repetition: (row) => (repeated ? row.repetitions.join(', ') : undefined),
    Status: (row) => row.status,
    Cause: (row) => row.reason ?? (row.status === 'pending' ? 'not run yet' : undefined),
  });
}

export function completion(run: RunOutline, analysis: Figures): Block[] {
  const statuses = (['planned', ...JOB_STATUSES] as const).map((status) => [
    sentenceCase(status),
    (row: ReviewerSummary) => count(row.jobs[status]),
  ]);
  const unfinished = unfinishedTable(run, analysis);
  const skipped = run.prs.filter((pr) => pr.skipped_reason !== null);
  return [
    table(analysis.reviewers, REVIEWER, {
      ...Object.fromEntries(statuses),
      'Retried attempts': (row) => count(row.cost.retried_attempts),
      'Undecided pairs': (row) => count(row.undecided),
    }),
    ...(unfinished.rows.length ? [heading('Unfinished jobs'), unfinished] : []),
    ...(skipped.length
      ? [
          heading('Skipped pull requests'),
          text('These were left out when the run was prepared. Their references are in none of the rates.'),
          table(skipped, { 'Pull request': prName, Cause: (pr) => pr.skipped_reason ?? undefined }),
        ]
      : []),
  ];
}

const UNKNOWN = 'unknown';

const PER_PR: Columns<ReviewerSummary> = {
  'Tokens a PR': ({ cost }) => count(cost.tokens_per_pr) ?? (cost.seconds_per_pr === null ? undefined : UNKNOWN),
  'Cost a PR': ({ cost }) => dollars(cost.usd_per_pr),
  'Seconds a PR': ({ cost }) => decimal(cost.seconds_per_pr),
};

export function perPrTable(analysis: Figures): ReportTable {
  return table(analysis.reviewers, REVIEWER, PER_PR, UNKNOWN);
}

/** In dollars where every reviewer that used tokens has a price, else in tokens. */
function costChart(analysis: Figures): Chart[] {
  const measured = analysis.reviewers.filter(({ cost }) => cost.tokens_per_pr !== null);
  if (!measured.some(({ cost }) => cost.tokens_per_pr)) return [];
  const priced = measured.every(({ cost }) => cost.usd_per_pr !== null || cost.tokens_per_pr === 0);
  const points = measured.map(({ reviewer, micro, cost }) => ({
    reviewer,
    x: priced ? (cost.usd_per_pr ?? 0) : cost.tokens_per_pr,
    value: micro.f1,
    ...micro.intervals.f1,
    detail: `F1 ${percent(micro.f1)} for ${count(cost.tokens_per_pr)} tokens a PR`,
  }));
  const across = priced ? { title: 'US dollars a PR', format: '$~r' } : { title: 'Tokens a PR', format: '~s' };
  return [plot(frame(analysis, 'cost', 'F1 against cost, with 95% intervals'), across, 'F1', points)];
}

export function describeUsage(usage: Usage): string {
  return [plural(totalTokens(usage), 'token'), dollars(usage.cost_usd)].filter(Boolean).join(' and ');
}

export function cost(run: RunOutline, analysis: Figures): Block[] {
  const figures = table(
    analysis.reviewers,
    REVIEWER,
    {
      ...PER_PR,
      Requests: ({ cost }) => count(cost.usage?.requests),
      'Input tokens': ({ cost }) => count(cost.usage?.input_tokens),
      'Of them cached': ({ cost }) => count(cost.usage?.cached_input_tokens),
      'Output tokens': ({ cost }) => count(cost.usage?.output_tokens),
      'Total cost': ({ cost }) => dollars(cost.usage?.cost_usd),
    },
    UNKNOWN,
  );
  const estimated = analysis.reviewers.filter((row) => row.cost.usage?.estimated).map((row) => row.reviewer);
  const { usage } = run.score;
  const remarks = [
    estimated.length && `Some token counts of ${estimated.join(', ')} are estimates, since the provider gave none.`,
    usage.requests && `The judge used ${describeUsage(usage)} in this scoring.`,
    analysis.audit?.usage.requests && `The audit used ${describeUsage(analysis.audit.usage)}.`,
  ];
  const [remark, measured] = [remarks.filter(Boolean).join(' '), figures.columns.length > 1];
  if (!measured) return remark ? [text(remark)] : [];
  return [figures, text(`Failed attempts are counted. ${remark}`.trim()), ...costChart(analysis)];
}
