import { groupBy } from '../../common/collections.ts';
import { auditGaps, summariseAudit } from '../audit/figures.ts';
import { casesOf } from '../cases.ts';
import { compareRun } from '../compare/compare.ts';
import type { ScoredRun } from '../run.ts';
import { breakdownRows, diffSizes, widthRows } from './breakdowns.ts';
import { caveatsOf, gapsOf } from './notes.ts';
import { causeRows, commentOutcomes, referenceOutcomes } from './outcomes.ts';
import { jobRow, repositoryRows, stabilityOf, summarise } from './summary.ts';
import type { Analysis } from './types.ts';
import { curveRows, sensitivityRows, stageRows } from './what-if.ts';

/** Computes every number of a report from the stored verdicts and matches. It never asks a judge. */
export function analyse(run: ScoredRun): Analysis {
  const { score } = run;
  const casesBy = groupBy(casesOf(run, score.protocol), ({ job }) => job.reviewer);
  const filesOf = groupBy(run.files, (file) => file.job_id);
  const sizes = diffSizes(run.diffs);
  const parts = run.reviewers.map(({ reviewer }) => {
    const cases = casesBy.get(reviewer) ?? [];
    const jobs = cases.map((one) => jobRow(one, score));
    const references = cases.flatMap((one) => referenceOutcomes(one, score, filesOf.get(one.job.job_id) ?? []));
    const comments = cases.flatMap((one) => commentOutcomes(one, score));
    return { reviewer, cases, jobs, references, comments };
  });
  const reviewers = parts.map((part) => summarise(part.reviewer, part.cases, score, part));
  const audit = run.audit ? summariseAudit(run.audit, [...casesBy.values()].flat()) : null;
  const gaps = [...gapsOf(run, reviewers), ...(audit ? auditGaps(run.run_id, audit) : [])];
  return {
    run_id: run.run_id,
    score_id: score.score_id,
    complete: gaps.length === 0,
    gaps,
    caveats: caveatsOf(run, reviewers),
    ...compareRun(run),
    reviewers,
    audit,
    repositories: parts.flatMap(({ reviewer, jobs }) => repositoryRows(reviewer, jobs)),
    jobs: parts.flatMap(({ jobs }) => jobs),
    reference_outcomes: parts.flatMap(({ references }) => references),
    comment_outcomes: parts.flatMap(({ comments }) => comments),
    causes: parts.flatMap(({ reviewer, references }) => causeRows(reviewer, references)),
    stages: parts.flatMap(({ reviewer, cases }) => stageRows(reviewer, cases, score)),
    breakdowns: parts.flatMap(({ reviewer, cases }) => breakdownRows(reviewer, cases, sizes)),
    curve: parts.flatMap(({ reviewer, cases }) => curveRows(reviewer, cases, score)),
    sensitivity: parts.flatMap(({ reviewer, cases }) => sensitivityRows(reviewer, cases, score)),
    widths: parts.flatMap(({ reviewer, cases }) => widthRows(reviewer, cases)),
    stability: parts.flatMap(({ reviewer, cases }) => stabilityOf(reviewer, cases) ?? []),
  };
}
