import type { Reference } from '../../dataset/dataset.ts';
import type { Judge } from '../../judge/judge.ts';
import type { ScoredComment, ScoredJob, ScoredRun } from '../../judge/run.ts';
import { type Rules, scoreReviews } from '../../judge/score.ts';

/** Texts are lists of topics. Two raise the same issue if they share one, and are undecided if either holds `?`. */
export const topicJudge: Judge = {
  identity: { type: 'model', model: 'topics' },
  async ask({ comment, references }) {
    if ([comment, ...references].some((text) => text.includes('?'))) return { same: null, reason: 'no answer' };
    const topics = comment.split(' ');
    return { same: references.map((text) => text.split(' ').some((topic) => topics.includes(topic))), reason: 'why' };
  },
};

export const asking = (judge = topicJudge) => ({ judge, concurrency: 4, signal: new AbortController().signal });

type Item = Partial<Reference & ScoredComment>;

/** A comment or reference on one line of a.go. */
export const at = (line: number, content: string, rest: Item = {}): Item => ({
  path: 'a.go',
  side: 'right',
  start_line: line,
  end_line: line,
  content,
  ...rest,
});

export interface JobSketch extends Partial<ScoredJob> {
  comments?: Item[];
  files?: Omit<ScoredRun['files'][number], 'job_id'>[];
}

export interface PrSketch {
  repo?: string;
  number?: number;
  language?: string;
  references?: Item[];
  jobs: JobSketch[];
}

/** A run scored in memory. A reference's id is its PR's number and its text; the reviewer is `r` unless named. */
export async function scored(sketches: PrSketch[], rules: Partial<Rules> = {}, judge = topicJudge): Promise<ScoredRun> {
  const rows = { prs: [], references: [], jobs: [], comments: [], files: [] } as unknown as ScoredRun;
  sketches.forEach(({ repo = 'o/r', language = 'Go', references = [], jobs, ...rest }, index) => {
    const number = rest.number ?? index;
    const pr_url = `${repo}/${number}`;
    rows.prs.push({ pr_url, repo, number, language, source_commit: '', target_commit: '', skipped_reason: null });
    for (const reference of references) {
      const labels = { positive: true, category: 'defect', context: 'diff', origin: 'human' };
      rows.references.push({ ref_id: `${number}:${reference.content}`, pr_url, ...labels, ...reference } as Reference);
    }
    for (const { comments = [], files = [], reviewer = 'r', repetition = 1, ...job } of jobs) {
      const job_id = `${reviewer}:${number}:${repetition}`;
      const blank = { reason: null, session_id: null, attempts: 1, seconds: null, usage: null };
      rows.jobs.push({ job_id, reviewer, pr_url, repetition, status: 'completed', ...blank, ...job });
      rows.files.push(...files.map((file) => ({ job_id, ...file })));
      comments.forEach((comment, position) => {
        const ids = { comment_id: `${job_id}:${position}`, job_id };
        rows.comments.push({ ...ids, confidence: null, dropped_by: null, ...comment } as ScoredComment);
      });
    }
  });
  const { protocol = 'one-to-one', k = 1, kSweep = k } = rules;
  const { verdicts, matches, ...scoring } = await scoreReviews(rows, { protocol, k, kSweep }, asking(judge));
  const reviewers = [...new Set(rows.jobs.map((job) => job.reviewer))];
  return {
    ...rows,
    run_id: 'run',
    plan: { diff_base: 'merge-base' },
    dataset: { name: 'aacr', hash: 'hash' },
    score: { score_id: 'score-1', created_at: '', protocol, k, ...scoring },
    outdated: { jobs: 0, reviewers: [] },
    diffs: [],
    reviewers: reviewers.map((reviewer) => ({ reviewer, type: 'project', identity: { model: { name: reviewer } } })),
    verdicts,
    matches,
  };
}

export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** The first `count` of a PR's distinct findings, each on a line of its own. */
export const findings = (count: number) => range(count).map((index) => at(10 * index + 1, `t${index}`));
