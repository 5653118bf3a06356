import { UsageError } from '../../common/errors.ts';
import type { Score, ScoredRun } from '../../judge/run.ts';
import type { Waiting } from '../store/database.ts';
import type { Rows } from '../store/rows.ts';
import { openRun } from '../store/store.ts';
import type { Select } from '../store/values.ts';
import { LATEST, seenBy, selectReviews } from './reviews.ts';

export const LATEST_SCORE = 'latest';

/** Oldest first. */
export function selectScores(select: Select): Promise<Score[]> {
  return select<Score>('FROM scores ORDER BY rowid');
}

async function selectScore(select: Select, runId: string, scoreId: string): Promise<Score> {
  const scores = await selectScores(select);
  const score = scoreId === LATEST_SCORE ? scores.at(-1) : scores.find(({ score_id }) => score_id === scoreId);
  if (score) return score;
  throw new UsageError(
    scores.length === 0
      ? `The run "${runId}" has not been scored. Run: reviewlab score --run-id ${runId}`
      : `The run "${runId}" has no score "${scoreId}". It has ${scores.map(({ score_id }) => score_id).join(', ')}.`,
  );
}

/** A run exactly as that score saw it, whatever was added later. The latest score is the default. */
export function loadScoredRun(
  workDir: string,
  runId: string,
  scoreId: string = LATEST_SCORE,
  waiting?: Waiting,
): Promise<ScoredRun> {
  return openRun(workDir, runId, waiting).read(async (select) => {
    const score = await selectScore(select, runId, scoreId);
    const seen = seenBy(score.score_id);
    const ofScore = <Row>(sql: string): Promise<Row[]> => select<Row>(sql, seen.parameters);
    const reviews = await selectReviews(select, seen);
    const [{ plan }] = (await select('FROM runs')) as [Rows['runs']];
    const scored = new Set(reviews.jobs.map((job) => job.reviewer));
    const reviewers = await select<ScoredRun['reviewers'][number]>(
      'SELECT reviewer, type, identity FROM reviewers ORDER BY rowid',
    );
    const changed = await ofScore<{ reviewer: string }>(
      `SELECT reviewer FROM (${LATEST.sql} EXCEPT ${seen.sql}) JOIN jobs USING (job_id) ORDER BY reviewer`,
    );
    const added = changed.map(({ reviewer }) => reviewer).filter((reviewer) => !scored.has(reviewer));
    return {
      run_id: runId,
      plan: { ...plan },
      dataset: plan.dataset,
      score,
      outdated: { jobs: changed.length - added.length, reviewers: [...new Set(added)] },
      ...reviews,
      reviewers: reviewers.filter(({ reviewer }) => scored.has(reviewer)),
      diffs: await select('FROM diffs ORDER BY pr_url, path'),
      files: await ofScore(
        `SELECT job_id, path, status, reason FROM files JOIN (${seen.sql}) USING (job_id, attempt) ORDER BY job_id, path`,
      ),
      verdicts: await ofScore('SELECT * EXCLUDE (score_id) FROM verdicts WHERE score_id = $scoreId'),
      matches: await ofScore('SELECT * EXCLUDE (score_id) FROM matches WHERE score_id = $scoreId'),
    };
  });
}
