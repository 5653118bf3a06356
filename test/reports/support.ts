import { expect } from 'vitest';
import { openRun } from '../../pipeline/store/store.ts';
import { reviewlab } from '../support/cli.ts';

/** Markup of every kind that a report could mistake for its own. */
export const MARKUP = '<img src=x onerror="window.broken=1"></script><b>bold</b> [link](x) | `code` $x$ \x1b[31m';

export const lab = (work: string, ...args: string[]) => reviewlab([...args, '--work-dir', work]);

/** What `npm start` makes: one reviewer and one repetition. */
export async function plainRun(work: string, runId = 'plain') {
  const flags = ['--dataset', 'sample', '--reviewer', 'baseline', '--judge', 'lexical'];
  const result = await lab(work, 'all', '--run-id', runId, ...flags);
  expect(result.code, result.stderr).toBe(0);
  return result;
}

/**
 * A scored run of the sample with two repetitions of the baseline and of two made-up reviewers.
 * `steady` finds each Go reference every time, after one retry of its first job, and says MARKUP beside the others.
 * `shaky` finds every reference in repetition 1. In repetition 2 reflection drops them all, and its first job fails.
 */
export async function richRun(work: string) {
  const flags = ['--run-id', 'rich', '--dataset', 'sample', '--reviewer', 'baseline', '--repetitions', '2'];
  for (const stage of ['prepare', 'review']) expect((await lab(work, stage, ...flags)).code).toBe(0);
  const store = openRun(work, 'rich');
  const [prs, references] = await store.read(async (select) => [
    await select('FROM prs ORDER BY language, pr_url'),
    await select('FROM refs WHERE positive'),
  ]);
  const rows = { reviewers: [], jobs: [], attempts: [], comments: [] };
  for (const reviewer of ['steady', 'shaky']) {
    rows.reviewers.push({ reviewer, type: 'project', identity: { effort: reviewer } });
    for (const [index, { pr_url, language }] of prs.entries()) {
      for (const repetition of [1, 2]) {
        const job_id = `${reviewer}-${index}-${repetition}`;
        const usage = { requests: 1, input_tokens: 900, cached_input_tokens: 0, output_tokens: 100, seconds: 2 };
        const attempt = { job_id, attempt: 1, started_at: '2025-01-06T00:00:00Z', warnings: [], ...usage };
        rows.jobs.push({ job_id, reviewer, pr_url, repetition });
        if (['steady-0-1', 'shaky-0-2'].includes(job_id)) {
          rows.attempts.push({ ...attempt, status: 'failed', reason: MARKUP });
          if (reviewer === 'shaky') continue;
          attempt.attempt = 2;
        }
        rows.attempts.push({ ...attempt, status: 'completed' });
        for (const { ref_id, path, side, start_line, end_line, content } of references.filter(
          (one) => one.pr_url === pr_url,
        )) {
          const finds = reviewer === 'shaky' || language === 'Go';
          rows.comments.push({
            ...{
              comment_id: `${job_id}-${ref_id}`,
              job_id,
              attempt: attempt.attempt,
              path,
              side,
              start_line,
              end_line,
            },
            ...{ content: finds ? content : MARKUP, confidence: finds ? 0.9 : 0.4 },
            ...(reviewer === 'shaky' && repetition === 2 && { dropped_by: 'reflection', drop_reason: 'unconvinced' }),
          });
        }
      }
    }
  }
  await store.append(rows);
  expect((await lab(work, 'score', '--run-id', 'rich', '--judge', 'lexical')).code).toBe(0);
}
