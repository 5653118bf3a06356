import { groupBy, sum } from '../../common/collections.ts';
import { differences } from '../../common/identity.ts';
import type { Counts } from '../analysis/types.ts';
import { auditFigures, type CountedAudit, type JobLabels } from '../audit/figures.ts';
import { NO_COUNTS } from '../metrics.ts';
import type { Paired } from '../statistics/paired.ts';
import type { AuditComparison } from './types.ts';

/** One reviewer's jobs on the compared PRs. */
export interface AuditedSide {
  name: string;
  audit: CountedAudit | undefined;
  jobs: JobLabels[];
  repetitions: number;
}

export interface AuditPair {
  facts: Omit<AuditComparison, 'found_share'> | null;
  /** For each cluster, the defects that each side found, as a recall of those that anyone found. */
  paired: Paired[];
  notes: string[];
  complete: boolean;
}

/** `clusters` lists the compared PRs. One judge gives an issue one id in all runs, so audits of two runs join. */
export function pairAudits(first: AuditedSide, second: AuditedSide, clusters: string[][]): AuditPair {
  const none = (complete: boolean, ...notes: string[]): AuditPair => ({ facts: null, paired: [], notes, complete });
  if (!first.audit && !second.audit) return none(true);
  if (!first.audit || !second.audit) {
    return none(true, `${(first.audit ? second : first).name} has no audit, so defects are not compared.`);
  }
  const changed = differences(first.audit.judge, second.audit.judge);
  if (changed.length > 0) {
    return none(true, `The audits differ in the judge's ${changed.join(', ')}, so defects are not compared.`);
  }
  const read = (side: AuditedSide) => ({
    ...side,
    figures: auditFigures(side.jobs),
    jobsOn: groupBy(side.jobs, ({ job }) => job.pr_url),
    found: new Set(side.jobs.flatMap((one) => one.defects)),
  });
  const [a, b] = [read(first), read(second)];
  if (!a.figures || !b.figures) {
    const { name } = a.figures ? b : a;
    return none(false, `The audit is out of date for ${name}, so defects are not compared. Run reviewlab audit.`);
  }

  const shared = new Set(clusters.flat());
  const labelled = [...first.audit.defects, ...second.audit.defects].filter(({ pr_url }) => shared.has(pr_url));
  const defects = [...new Map(labelled.map((issue) => [issue.issue_id, issue])).values()];
  const defectsOn = groupBy(defects, ({ pr_url }) => pr_url);
  const paired = clusters.map((urls): Paired => {
    const references = sum(urls, (url) => defectsOn.get(url)?.length ?? 0) * a.repetitions * b.repetitions;
    // Each side is multiplied by the other's repetitions, so that a swap exchanges like for like.
    const countsOf = (side: typeof a, times: number): Counts => {
      const jobs = urls.flatMap((url) => side.jobsOn.get(url) ?? []);
      const matched = times * sum(jobs, (one) => one.defects.length);
      return { ...NO_COUNTS, matched, credited: matched, references };
    };
    return [countsOf(a, b.repetitions), countsOf(b, a.repetitions)];
  });
  const foundOnly = (by: Set<string>, not: Set<string>): AuditComparison['gained'] =>
    defects.filter(({ issue_id }) => by.has(issue_id) && !not.has(issue_id));
  const open = [a, b].filter(({ figures }) => figures?.undecided);
  return {
    facts: {
      first: a.figures,
      second: b.figures,
      defects: defects.length,
      gained: foundOnly(b.found, a.found),
      lost: foundOnly(a.found, b.found),
    },
    paired,
    notes: [
      "The audit's figures are model-labelled.",
      ...open.map(({ name }) => `${name} has comments without a label, so its defects are a lower bound.`),
    ],
    complete: open.length === 0,
  };
}
