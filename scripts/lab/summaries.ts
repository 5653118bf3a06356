// What the stages expect and what they did, in words.

import { join } from 'node:path';
import { sum } from '../../common/collections.ts';
import { plural } from '../../common/text.ts';
import { cutFlags } from '../../judge/cut.ts';
import { describeJudge } from '../../judge/judge.ts';
import type { Usage } from '../../models/usage.ts';
import type { BenchmarkEvent } from '../../pipeline/lab.ts';
import type { JudgeEstimate } from '../../pipeline/outlook.ts';
import type { Estimate, Forecast } from '../../pipeline/spending.ts';
import type { Audited, AuditForecast } from '../../pipeline/stages/audit.ts';
import type { Prepared } from '../../pipeline/stages/prepare.ts';
import type { Reviewed } from '../../pipeline/stages/review.ts';
import type { Scored } from '../../pipeline/stages/score.ts';
import { dollars } from '../../reports/document.ts';
import { auditTable } from '../../reports/sections/audit.ts';
import { describeUsage } from '../../reports/sections/jobs.ts';
import { renderTable } from '../../reports/terminal.ts';

export function amounts({ tokens, cost_usd }: Pick<Estimate, 'tokens' | 'cost_usd'>): string {
  if (tokens === null) return 'tokens and cost unknown';
  if (tokens === 0) return '0 tokens';
  const cost = dollars(cost_usd) ?? 'cost unknown (no prices set)';
  return `about ${plural(tokens, 'token')}, ${cost}`;
}

export function describeForecast(total: Forecast): string {
  const parts = Object.entries(total.reviewers)
    .filter(([, part]) => part.jobs > 0)
    .map(([name, part]) => `  ${name}: ${plural(part.jobs, 'job')}, ${amounts(part)}; ${part.basis}`);
  const { judge, warnings } = total;
  const both = (key: 'tokens' | 'cost_usd'): number | null =>
    total[key] === null || judge?.[key] === null ? null : (total[key] as number) + (judge?.[key] ?? 0);
  return [
    `${plural(total.jobs, 'job')} to run. Estimate: ${amounts(total)}`,
    ...parts,
    ...(judge?.tokens
      ? [describeJudgeEstimate(judge), `In all: ${amounts({ tokens: both('tokens'), cost_usd: both('cost_usd') })}`]
      : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

export function describeJudgeEstimate(judge: JudgeEstimate): string {
  return `The judge: ${amounts(judge)}; ${judge.basis}`;
}

function judgeUse(usage: Usage): string {
  const cost = usage.requests > 0 ? ` (${describeUsage(usage)})` : '';
  return `${plural(usage.requests, 'judge request')}${cost}`;
}

export function describeAuditForecast(expected: AuditForecast): string {
  return `${plural(expected.comments, 'distinct comment')} to check, on ${plural(expected.prs, 'pull request')}. Estimate: ${amounts(expected)}`;
}

export function describePrepared({ run_id, prs, repositories, references, skipped }: Prepared, dryRun = false): string {
  const parts = [
    `${plural(prs, 'pull request')} from ${plural(repositories, 'repository', 'repositories')}`,
    plural(references, 'reference'),
    ...(skipped.length > 0 ? [`${skipped.length} unavailable left out`] : []),
  ];
  return `${dryRun ? 'Would prepare' : 'Prepared'} ${run_id}: ${parts.join(', ')}`;
}

/** Such as "baseline: 5 of 6 jobs completed, 1 unavailable". */
export function describeJobs({ reviewers }: Pick<Reviewed, 'reviewers'>): string {
  const lines = Object.entries(reviewers).map(([name, { jobs }]) => {
    const { planned, completed, ...rest } = jobs;
    const others = Object.entries(rest).flatMap(([status, count]) => (count > 0 ? [`${count} ${status}`] : []));
    return [`${name}: ${completed} of ${planned} jobs completed`, ...others].join(', ');
  });
  return lines.join('\n');
}

export function describeScored(scored: Scored): string {
  const { run_id, score_id, protocol, k, cut, pairs, matches, undecided, undecided_other, cause } = scored;
  return [
    `Saved ${score_id} of ${run_id}: ${plural(pairs, 'pair')}, ${plural(matches, 'match', 'matches')}, ${judgeUse(scored.usage)}.`,
    `Judge: ${describeJudge(scored.judge)}. Protocol: ${protocol}${protocol === 'one-to-one' ? `, k = ${k}` : ''}.`,
    ...(cut ? [`Applied to the stored comments:${cutFlags(cut)}.`] : []),
    ...(cause === undefined
      ? []
      : [
          `Incomplete: ${plural(undecided + undecided_other, 'pair')} undecided, ${undecided} of them behind the headline rates. Score again to retry only those.`,
          `First cause: ${cause}`,
        ]),
  ].join('\n');
}

export function describeAudited(audit: Audited): string {
  const issues = sum(Object.values(audit.issues), (count) => count);
  return [
    ...(audit.complete ? [] : [`Incomplete: ${audit.gaps.join(' ')}`, `First cause: ${audit.cause}`, '']),
    `Saved ${audit.audit_id} of ${audit.run_id}: ${plural(issues, 'issue')}, ${judgeUse(audit.usage)}. Model-labelled by ${describeJudge(audit.judge)}.`,
    '',
    renderTable(auditTable(audit)),
  ].join('\n');
}

export function describeFiles(folder: string): string {
  return `Report:  ${join(folder, 'report.md')}\nExplore: ${join(folder, 'report.html')}`;
}

export function describeEvent(event: Exclude<BenchmarkEvent, { activity: string }>): string {
  switch (event.type) {
    case 'notice':
      return event.message;
    case 'review_estimate':
      return describeForecast(event.estimate);
    case 'audit_estimate':
      return describeAuditForecast(event.estimate);
    case 'prepared':
      return describePrepared(event.summary);
    case 'reviewed':
      return describeJobs(event.summary);
    case 'scored':
      return describeScored(event.summary);
    case 'audited':
      return describeAudited(event.summary);
    case 'reported':
      return describeFiles(event.folder);
  }
}
