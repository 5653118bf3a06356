import { expect, test } from 'vitest';
import { exploration } from '../../reports/html/cases.ts';

test('the drill-down of a huge run keeps whole pull requests, and counts those that it leaves out', () => {
  const prs = [1, 2, 3, 4].map((number) => ({ pr_url: `https://github.com/a/b/pull/${number}`, repo: 'a/b', number }));
  const jobs = prs.slice(1).flatMap(({ pr_url }) =>
    ['x', 'y'].map((reviewer) => ({
      job_id: `${reviewer}-pr-${pr_url.at(-1)}`,
      reviewer,
      pr_url,
      generated: 30_000,
      references: 0,
    })),
  );
  const comments = jobs.map(({ job_id }) => ({ job_id, comment_id: job_id, content: job_id }));
  const comment_outcomes = comments.map((comment) => ({ ...comment, outcome: 'no_reference', ref_id: null }));
  const shown = exploration(
    { prs, comments, references: [], diffs: [], verdicts: [], matches: [], score: { protocol: 'one-to-one', k: 1 } },
    { reviewers: [], jobs, comment_outcomes, reference_outcomes: [] },
  );
  expect([shown.prs.map((pr) => pr.name), shown.leftOut]).toEqual([['a/b#2', 'a/b#3'], 1]);
  expect(shown.jobs.map((job) => [job.pr, job.comments[0].content])).toEqual([
    [0, 'x-pr-2'],
    [0, 'y-pr-2'],
    [1, 'x-pr-3'],
    [1, 'y-pr-3'],
  ]);
});
