import { join } from 'node:path';
import { UsageError } from '../../common/errors.ts';
import type { Asking } from '../../judge/ask.ts';
import { type Rules, type Scoring, scoreReviews } from '../../judge/score.ts';
import { NAME, NAME_RULE, workFolders } from '../folders.ts';
import type { RunStore } from '../store/store.ts';
import { LATEST_SCORE, selectScores } from './load.ts';
import { LATEST, selectReviews } from './reviews.ts';

/** Verdicts were paid for and may differ when asked again, so they are kept with the results and not in `.cache/`. */
export function verdictFolder(workDir: string): string {
  return join(workFolders(workDir).state, 'verdicts');
}

/** The id to score under, and whether it is taken: the one asked for, or else score-1, score-2 and so on. */
export async function chooseScoreId(
  store: RunStore,
  wanted: string = LATEST_SCORE,
): Promise<{ score_id: string; taken: boolean }> {
  if (!NAME.test(wanted)) throw new UsageError(`The score id ${JSON.stringify(wanted)} must ${NAME_RULE}`);
  const ids = new Set((store.exists() ? await store.read(selectScores) : []).map((score) => score.score_id));
  if (wanted !== LATEST_SCORE) return { score_id: wanted, taken: ids.has(wanted) };
  let number = ids.size + 1;
  while (ids.has(`score-${number}`)) number++;
  return { score_id: `score-${number}`, taken: false };
}

/** Scores each job's latest attempt and stores the score whole or not at all. The caller holds the run's lock. */
export async function scoreRun(store: RunStore, score_id: string, rules: Rules, asking: Asking): Promise<Scoring> {
  const reviews = await store.read((select) => selectReviews(select, LATEST));
  if (reviews.jobs.length === 0) {
    throw new UsageError(`The run "${store.runId}" has nothing to score. Run reviewlab review or import first.`);
  }
  const scoring = await scoreReviews(reviews, rules, asking);
  function* stamped<Row>(rows: Row[]): Iterable<Row & { score_id: string }> {
    for (const row of rows) yield { score_id, ...row };
  }
  await store.append({
    scores: [{ score_id, created_at: new Date().toISOString(), ...rules, ...scoring }],
    scored_jobs: reviews.jobs.map(({ job_id, attempts }) => ({ score_id, job_id, attempt: attempts || null })),
    verdicts: stamped(scoring.verdicts),
    matches: stamped(scoring.matches),
  });
  return scoring;
}
