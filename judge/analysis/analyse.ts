import { auditGaps, auditSummary } from '../audit/figures.ts';
import { compareRun } from '../compare/compare.ts';
import type { RunInParts, RunOutline, ScoredRun } from '../run.ts';
import { breakdownRows, diffSizes, widthCounter } from './breakdowns.ts';
import { countPart, jobsOf, startCount } from './count.ts';
import { caveatsOf, gapsOf } from './notes.ts';
import { causeRows, outcomeCounter, outcomesOf } from './outcomes.ts';
import { repositoryRows, stabilityOf, summarise } from './summary.ts';
import type { Analysis, Figures, Outcomes } from './types.ts';
import { curveCounter, sensitivityCounter, stageCounter } from './what-if.ts';

interface Analyser {
  /** Counts a part, and gives the outcomes in it, of which only the counts are kept. */
  add(part: ScoredRun): Outcomes;
  /** Once every part is added. */
  figures(): Figures;
}

/** Computes every number of a report from the stored verdicts and matches. It never asks a judge. */
function analyser(outline: RunOutline): Analyser {
  const { score } = outline;
  const run = startCount(outline);
  const sizes: ReturnType<typeof diffSizes> = new Map();
  const counters = run.reviewers.map(({ reviewer }) => ({
    reviewer,
    outcomes: outcomeCounter(reviewer),
    stages: stageCounter(reviewer, score),
    curve: curveCounter(reviewer, score),
    sensitivity: sensitivityCounter(reviewer, score),
    widths: widthCounter(reviewer),
  }));

  function add(part: ScoredRun): Outcomes {
    const casesBy = countPart(run, part);
    for (const [url, size] of diffSizes(part.diffs)) sizes.set(url, size);
    const found = counters.map(({ reviewer, outcomes, ...others }) => {
      const cases = casesBy.get(reviewer) ?? [];
      for (const counter of Object.values(others)) for (const one of cases) counter.add(one);
      const own = outcomesOf(part, cases);
      outcomes.add(own);
      return own;
    });
    return {
      reference_outcomes: found.flatMap((own) => own.reference_outcomes),
      comment_outcomes: found.flatMap((own) => own.comment_outcomes),
    };
  }

  function figures(): Figures {
    const sides = counters.map((own) => ({ ...own, jobs: jobsOf(run, own.reviewer), outcomes: own.outcomes.result() }));
    const reviewers = sides.map(({ reviewer, jobs, outcomes, widths }) =>
      summarise(reviewer, jobs, outcomes, widths.result().summary),
    );
    const labels = run.jobs.flatMap(({ job_id }) => run.counts.get(job_id)?.labels ?? []);
    const audit = run.audit ? auditSummary(run.audit, labels) : null;
    const gaps = [...gapsOf(run, reviewers), ...(audit ? auditGaps(run.run_id, audit) : [])];
    const rowsOf = ({ jobs }: (typeof sides)[number]): Figures['jobs'] => jobs.map(({ row }) => row);
    return {
      run_id: run.run_id,
      score_id: score.score_id,
      complete: gaps.length === 0,
      gaps,
      caveats: caveatsOf(run, reviewers),
      ...compareRun(run),
      reviewers,
      audit,
      repositories: sides.flatMap((side) => repositoryRows(side.reviewer, rowsOf(side))),
      jobs: sides.flatMap(rowsOf),
      outcomes: sides.flatMap(({ outcomes }) => outcomes),
      causes: sides.flatMap(({ reviewer, outcomes }) => causeRows(reviewer, outcomes)),
      stages: sides.flatMap(({ stages }) => stages.result()),
      breakdowns: sides.flatMap(({ reviewer, jobs }) => breakdownRows(reviewer, jobs, sizes)),
      curve: sides.flatMap(({ curve }) => curve.result()),
      sensitivity: sides.flatMap(({ sensitivity }) => sensitivity.result()),
      widths: sides.flatMap(({ widths }) => widths.result().rows),
      stability: sides.flatMap(({ reviewer, jobs }) => stabilityOf(reviewer, jobs) ?? []),
    };
  }

  return { add, figures };
}

export async function analyseParts({ outline, bareParts }: RunInParts): Promise<Figures> {
  const { add, figures } = analyser(outline);
  for await (const part of bareParts()) add(part);
  return figures();
}

/** For a run that is in memory as a whole. */
export function analyse(run: ScoredRun): Analysis {
  const { add, figures } = analyser(run);
  const outcomes = add(run);
  return { ...figures(), ...outcomes };
}
