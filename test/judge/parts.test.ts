import { expect, test } from 'vitest';
import { analyse, analyseParts } from '../../judge/analysis/analyse.ts';
import { countParts } from '../../judge/analysis/count.ts';
import { compareReviewers, compareRun } from '../../judge/compare/compare.ts';
import { NO_USAGE } from '../../models/usage.ts';
import { syntheticIssues, syntheticRun, VARIANTS } from '../../perf/synthetic-run.ts';
import { openLab } from '../../pipeline/lab.ts';
import { LATEST, saveAudit, selectReviews } from '../../pipeline/store/reviews.ts';
import { loadScoredRun, openScoredRun } from '../../pipeline/store/scores.ts';
import { openRun } from '../../pipeline/store/store.ts';
import { exploration } from '../../reports/html/cases.ts';
import { pageData } from '../../reports/html/data.ts';
import { runHere } from '../scripts/lab/set-up.ts';
import { scratch } from '../support/cli.ts';

test('a run that is counted in parts, without its texts, gives the figures and the page of the whole', async () => {
  const home = scratch();
  const store = openRun(home, 's');
  const rows = syntheticRun('s', 5);
  // No comment of the first part has a severity, which must not pass for a reviewer that gives none.
  const first = new Set(rows.jobs.filter(({ pr_url }) => /[01]$/.test(pr_url)).map((job) => job.job_id));
  for (const comment of rows.comments) if (first.has(comment.job_id)) comment.severity = null;
  await store.create(rows);
  const reviews = await store.read((select) => selectReviews(select, LATEST));
  const judge = { type: 'model', model: 'm' };
  await saveAudit(store, reviews, { judge, usage: NO_USAGE, warnings: [], issues: syntheticIssues(reviews) });
  expect((await runHere(['score', '--run-id', 's', '--judge', 'lexical'], home)).code).toBe(0);

  for (const choice of [{}, { minConfidence: 0.3, minSeverity: 'medium' }]) {
    const whole = await loadScoredRun(home, 's', choice);
    const { reference_outcomes, comment_outcomes: _, ...expected } = analyse(whole);
    expect(reference_outcomes.filter(({ outcome }) => outcome === 'lost_to_matching')).not.toEqual([]);
    const run = await openScoredRun(home, 's', choice, undefined, 24);
    const sizes = [];
    for await (const part of run.bareParts()) sizes.push(part.prs.length);
    expect(sizes).toEqual([2, 2, 1]);
    expect(await analyseParts(run)).toEqual(expected);
    const named = compareReviewers(VARIANTS.map((reviewer) => ({ run: whole, reviewer })));
    expect(compareRun(await countParts(run)).comparisons).toEqual(named);

    let page = '';
    const stage = { ...(await openLab({ workDir: home }, {})), store };
    for await (const piece of pageData([], run, expected, stage)) page += piece;
    const inOrder = (data) => ({ ...data, jobs: data.jobs.toSorted((a, b) => a.pr - b.pr) });
    const atOnce = JSON.parse(JSON.stringify({ charts: [], ...exploration(whole, analyse(whole)) }));
    expect(inOrder(JSON.parse(page))).toEqual(inOrder(atOnce));
  }
});
