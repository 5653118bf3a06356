import { chunks } from '../../common/collections.ts';
import { outcomesOf } from '../../judge/analysis/outcomes.ts';
import type { Figures } from '../../judge/analysis/types.ts';
import { casesOf } from '../../judge/cases.ts';
import type { RunInParts } from '../../judge/run.ts';
import type { Stage } from '../../pipeline/lab.ts';
import type { Chart } from '../document.ts';
import { type Exploration, exploration, fitting } from './cases.ts';
import { addEvidence, findLogs } from './evidence.ts';

/** What the viewer finds in the page. */
export interface PageData extends Exploration {
  charts: Chart[];
}

const JOBS_A_WRITE = 20;

const inScript = (value: unknown): string => JSON.stringify(value).replaceAll('<', '\\u003c');

/** `PageData` as JSON for a script element, in pieces, so that only one part of the run is in memory at a time. */
export async function* pageData(
  charts: Chart[],
  run: RunInParts,
  figures: Figures,
  stage: Stage,
): AsyncIterable<string> {
  const { kept, leftOut } = fitting(run.outline, figures);
  const prs: Exploration['prs'] = [];
  const urls = new Set(kept.map((pr) => pr.pr_url));
  const logs = findLogs(
    new Set(figures.jobs.filter((job) => urls.has(job.pr_url)).map((job) => job.session_id)),
    stage,
  );
  yield '{"jobs":[';
  for await (const part of run.parts(kept)) {
    const shown = exploration(part, { ...figures, ...outcomesOf(part, casesOf(part, part.score.protocol)) });
    await addEvidence(shown, part, stage, logs, part.prs.length / kept.length);
    const jobs = shown.jobs.map((job) => ({ ...job, pr: prs.length + job.pr }));
    for (const [index, some] of chunks(jobs, JOBS_A_WRITE).entries()) {
      yield `${prs.length + index > 0 ? ',' : ''}${some.map(inScript).join()}`;
    }
    prs.push(...shown.prs);
  }
  const reviewers = figures.reviewers.map((row) => row.reviewer);
  const rest: Omit<PageData, 'jobs'> = { charts, reviewers, prs, leftOut };
  yield `],${inScript(rest).slice(1)}`;
}
