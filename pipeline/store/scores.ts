import { UsageError } from '../../common/errors.ts';
import { reviewerOf } from '../../judge/analysis/notes.ts';
import type { CutChoice } from '../../judge/cut.ts';
import { applyCut, cutOf } from '../../judge/cut.ts';
import type { JudgeIdentity, MatchProtocol, Score, ScoredRun } from '../../judge/run.ts';
import { isNamed } from '../../models/presets.ts';
import { NAME, NAME_RULE } from '../folders.ts';
import type { Select, Waiting } from './database.ts';
import { LATEST, seenBy, selectAudit, selectReviews } from './reviews.ts';
import type { Rows } from './rows.ts';
import type { RunStore } from './store.ts';
import { openRun } from './store.ts';

/** Which of a run's scores is meant: the latest that has all that is given. A cut is applied to it. */
export interface ScoreChoice extends CutChoice {
  judgeModel?: string;
  scoreId?: string;
  judge?: JudgeIdentity['type'];
  protocol?: MatchProtocol;
  k?: number;
}

/** The id that was asked for by name. "latest" is the same as none. */
export function namedScore({ scoreId }: ScoreChoice): string | undefined {
  return scoreId === 'latest' ? undefined : scoreId;
}

/** Oldest first. */
export async function selectScores(select: Select): Promise<Score[]> {
  const rows = await select<Score>('SELECT s.*, cut FROM scores s LEFT JOIN cuts USING (score_id) ORDER BY s.rowid');
  return rows.map(({ cut, ...score }) => ({ ...score, ...(cut && { cut }) }));
}

/** A protocol without a line test ignores a `k`, and a `k` alone never chooses it. */
function fits(
  score: Score,
  { judge, judgeModel, k, protocol = k === undefined ? undefined : 'one-to-one' }: ScoreChoice,
): boolean {
  return (
    (judge ?? score.judge.type) === score.judge.type &&
    (judge === 'lexical' || judgeModel === undefined || isNamed(judgeModel, score.judge)) &&
    (protocol ?? score.protocol) === score.protocol &&
    ((protocol ?? 'one-to-one') !== 'one-to-one' || (k ?? score.k) === score.k)
  );
}

/** Throws a `UsageError` if the run has no such score, so that another never passes for it. */
export function chooseScore(runId: string, scores: Score[], choice: ScoreChoice): Score {
  const id = namedScore(choice);
  const named = scores.filter(({ score_id }) => (id ?? score_id) === score_id);
  const score = named.findLast((one) => fits(one, choice));
  if (score) return score;
  const { judge, judgeModel, protocol, k } = choice;
  const flags = Object.entries({ judge, 'judge-model': judgeModel, protocol, k })
    .flatMap(([flag, value]) => (value === undefined ? [] : ` --${flag} ${value}`))
    .join('');
  const command = `Run: reviewlab score --run-id ${runId}${flags}`;
  if (scores.length === 0) throw new UsageError(`The run "${runId}" has not been scored. ${command}`);
  const lack = `The run "${runId}" has no score${id === undefined ? '' : ` "${id}"`}`;
  if (named.length > 0) throw new UsageError(`${lack} made with${flags}. ${command}`);
  throw new UsageError(`${lack}. It has ${scores.map(({ score_id }) => score_id).join(', ')}.`);
}

/** The id to score under, and whether it is taken: the one asked for, or else score-1, score-2 and so on. */
export async function newScoreId(store: RunStore, choice: ScoreChoice): Promise<{ score_id: string; taken: boolean }> {
  const id = namedScore(choice);
  const ids = new Set((store.exists() ? await store.read(selectScores) : []).map((score) => score.score_id));
  if (id !== undefined) {
    if (!NAME.test(id)) throw new UsageError(`The score id ${JSON.stringify(id)} must ${NAME_RULE}`);
    return { score_id: id, taken: ids.has(id) };
  }
  let number = ids.size + 1;
  while (ids.has(`score-${number}`)) number++;
  return { score_id: `score-${number}`, taken: false };
}

/** A run exactly as that score saw it, whatever was added later, with the score's cut or the one that is asked for. */
export async function loadScoredRun(
  workDir: string,
  runId: string,
  choice: ScoreChoice & { only?: string[] },
  waiting?: Waiting,
): Promise<ScoredRun> {
  const whole = await readScoredRun(workDir, runId, choice, waiting);
  const run = choice.only ? narrow(whole, choice.only) : whole;
  const cut = cutOf(choice, run.score.cut);
  return cut ? { ...run, ...applyCut(run, cut, run.score), score: { ...run.score, cut } } : run;
}

function narrow(run: ScoredRun, names: string[]): ScoredRun {
  const reviewers = [...new Set(names)].map((name) => reviewerOf(run, name));
  const jobs = run.jobs.filter(({ reviewer }) => names.includes(reviewer));
  const ids = new Set(jobs.map((job) => job.job_id));
  const comments = run.comments.filter(({ job_id }) => ids.has(job_id));
  return { ...run, reviewers, jobs, comments };
}

function readScoredRun(workDir: string, runId: string, choice: ScoreChoice, waiting?: Waiting): Promise<ScoredRun> {
  return openRun(workDir, runId, waiting).read(async (select) => {
    const score = chooseScore(runId, await selectScores(select), choice);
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
      audit: await selectAudit(select, seen),
    };
  });
}
