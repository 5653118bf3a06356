import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { groupBy } from '../common/collections.ts';
import { type AuditIssue, LABELS } from '../judge/audit/types.ts';
import type { Reviews } from '../judge/cases.ts';
import { commentRows, newJob } from '../pipeline/state.ts';
import type { NewRow, NewRows } from '../pipeline/store/rows.ts';

export const VARIANTS = ['a', 'b', 'c', 'd'];
export const REPETITIONS = 3;

// A little above AACR-Bench's means for a PR, and the published comment counts of a reviewer.
const [PRS_A_REPOSITORY, FILES, POSITIVES, NEGATIVES, FINALS, DROPPED] = [4, 4, 8, 3, 10, 3];
const FILLER = 'The value is used before it has been checked, which can fail for a caller that passes nothing. '.repeat(
  3,
);

const times = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index));

/** The rows of a seeded, reviewed run in which every text is distinct. A text starts with the issue that it raises. */
export function syntheticRun(run_id: string, prCount: number): NewRows {
  const generator = xoroshiro128plus(1);
  const below = (bound: number): number => uniformInt(generator, 0, bound - 1);
  const placeOf = (issue: number): Pick<NewRow<'refs'>, 'path' | 'side' | 'start_line' | 'end_line'> => {
    const start_line = 1 + 8 * Math.floor(issue / FILES) + below(4);
    return { path: `src/file${issue % FILES}.go`, side: 'right', start_line, end_line: start_line + below(6) };
  };
  const prs = times(prCount, (number) => {
    const repo = `synthetic/r${Math.floor(number / PRS_A_REPOSITORY)}`;
    const commits = { source_commit: 'a'.repeat(40), target_commit: 'b'.repeat(40) };
    return { pr_url: `https://github.com/${repo}/pull/${number}`, repo, number, language: `L${below(10)}`, ...commits };
  });
  const jobs = VARIANTS.flatMap((variant) =>
    prs.flatMap(({ pr_url }) => times(REPETITIONS, (round) => newJob(variant, pr_url, round + 1))),
  );
  const now = new Date().toISOString();
  const hunks = [
    { oldStart: 1, newStart: 1, lines: times(50, (line) => `+\tresult${line} := compute(input, ${line})`) },
  ];
  return {
    runs: [
      {
        run_id,
        created_at: now,
        plan: {
          dataset: { name: 'aacr', hash: 'synthetic' },
          selection: { seed: 1 },
          diff_base: 'merge-base',
          skip_unavailable: false,
        },
      },
    ],
    prs,
    refs: prs.flatMap(({ pr_url, number }) =>
      times(POSITIVES + NEGATIVES, (issue) => ({
        ...{ ref_id: `${number}-${issue}`, pr_url, positive: issue < POSITIVES, ...placeOf(issue) },
        content: `Issue ${issue} of ${number}. ${FILLER}`,
        ...{ category: `C${below(4)}`, context: `X${below(3)}`, origin: below(2) ? 'human' : 'model' },
      })),
    ),
    diffs: prs.flatMap(({ pr_url }) =>
      times(FILES, (file) => ({ pr_url, path: placeOf(file).path, changed_lines: 50, hunks })),
    ),
    reviewers: VARIANTS.map((reviewer) => ({ reviewer, type: 'project', identity: { prompts: reviewer } })),
    jobs,
    attempts: jobs.map(({ job_id }) => ({
      ...{ job_id, attempt: 1, status: 'completed', started_at: now, seconds: 20 + below(60), warnings: [] },
      ...{ requests: 9, input_tokens: 50_000 + below(50_000), cached_input_tokens: 30_000, output_tokens: 3000 },
    })),
    files: jobs.flatMap(({ job_id }) =>
      times(FILES, (file) => ({ job_id, attempt: 1, path: placeOf(file).path, status: 'reviewed' })),
    ),
    comments: jobs.flatMap(({ job_id }) =>
      commentRows(
        { job_id, attempt: 1 },
        times(FINALS + DROPPED, (index) => {
          const issue = below(20);
          const dropped_by = index < FINALS ? null : below(2) ? 'reflection' : 'confidence';
          const content = `Issue ${below(2) ? issue : 'unknown'} in ${job_id}-${index}. ${FILLER}`;
          const severity = (['high', 'medium', 'low'] as const)[index % 3];
          return { ...placeOf(issue), content, severity, confidence: below(101) / 100, dropped_by } as const;
        }),
      ),
    ),
  };
}

/** What an audit would make of those comments: one issue for all that start on one line. */
export function syntheticIssues({ jobs, comments }: Reviews): AuditIssue[] {
  const prOf = new Map(jobs.map((job) => [job.job_id, job.pr_url]));
  const finals = comments.filter((comment) => !comment.dropped_by);
  const groups = groupBy(finals, ({ job_id, path, start_line }) => `${prOf.get(job_id)} ${path} ${start_line}`);
  return [...groups.values()].map((group, index) => {
    const [{ job_id, path, start_line }] = group as [Reviews['comments'][number]];
    return {
      ...{ issue_id: `issue-${index}`, pr_url: prOf.get(job_id) as string, path, start_line },
      summary: `Value ${index} is used before it has been checked.`,
      // About four defects a PR, as in real audits.
      label: LABELS[index % 16 === 0 ? 0 : 1 + (index % 3)] ?? null,
      reason: `Issue ${index}. ${FILLER}`,
      comment_ids: group.map((comment) => comment.comment_id),
    };
  });
}
