import { chunks } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { reviewerOf } from '../../judge/analysis/notes.ts';
import type { Audit } from '../../judge/audit/types.ts';
import type { CutChoice } from '../../judge/cut.ts';
import { applyCut, cutOf, requireSeverities } from '../../judge/cut.ts';
import type { JudgeIdentity, MatchProtocol, RunInParts, RunOutline, Score, ScoredRun } from '../../judge/run.ts';
import { isNamed } from '../../models/presets.ts';
import { NAME, NAME_RULE } from '../folders.ts';
import type { Select, Waiting } from './database.ts';
import { selectPlain } from './database.ts';
import {
  blanking,
  LATEST,
  ONLY_SHOWN,
  ofJobs,
  seenBy,
  selectAudit,
  selectComments,
  selectIssues,
  selectJobs,
  textList,
} from './reviews.ts';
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

/** A part takes about 30 MB. Reading one costs a scan of the file, so past `MOST_PARTS` they grow instead. */
const JOBS_A_PART = { whole: 600, bare: 2000 };
const MOST_PARTS = 40;

/** `withoutAudit` spares a reader of verdicts alone the time that the issues take. */
type Choice = ScoreChoice & { only?: string[]; withoutAudit?: boolean };

/**
 * A run exactly as that score saw it, whatever was added later, with the score's cut or the one that is asked for. Rows
 * are only ever added, so the file is not held between parts.
 */
export async function openScoredRun(
  workDir: string,
  runId: string,
  choice: Choice,
  waiting?: Waiting,
  jobsAPart?: number,
): Promise<RunInParts & { audited: boolean }> {
  const store = openRun(workDir, runId, waiting);
  const { outline, audit } = await store.read(async (select) => {
    const whole = await selectOutline(select, runId, choice);
    const run = choice.only ? narrow(whole, choice.only) : whole;
    const [cut, seen] = [cutOf(choice, run.score.cut), seenBy(run.score.score_id)];
    if (cut?.min_severity) {
      const { sql, parameters } = ofJobs(seen, run.jobs);
      const ratings = `SELECT DISTINCT job_id, severity FROM comments SEMI JOIN (${sql}) USING (job_id, attempt) ORDER BY ALL`;
      requireSeverities({ jobs: run.jobs, comments: await select(ratings, parameters) }, cut);
    }
    return {
      outline: { ...run, score: { ...run.score, ...(cut && { cut }) } },
      audit: choice.withoutAudit ? undefined : await selectAudit(select, seen),
    };
  });
  async function* parts(prs: RunOutline['prs'], bare: boolean): AsyncIterable<ScoredRun> {
    const share = (jobsAPart ?? JOBS_A_PART[bare ? 'bare' : 'whole']) / (outline.jobs.length || 1);
    for (const some of chunks(prs, Math.ceil(outline.prs.length * Math.max(share, 1 / MOST_PARTS)))) {
      waiting?.signal?.throwIfAborted();
      const part = await store.read((select) => selectPart(select, { ...outline, prs: some }, audit, bare));
      yield part.score.cut ? { ...part, ...applyCut(part, part.score.cut, part.score) } : part;
    }
  }
  return {
    outline,
    audited: audit !== undefined,
    parts: (prs = outline.prs) => parts(prs, false),
    bareParts: () => parts(outline.prs, true),
  };
}

/** The same run in memory as a whole. */
export async function loadScoredRun(
  workDir: string,
  runId: string,
  choice: Choice,
  waiting?: Waiting,
): Promise<ScoredRun> {
  const { parts } = await openScoredRun(workDir, runId, choice, waiting, Infinity);
  return (await parts()[Symbol.asyncIterator]().next()).value;
}

function narrow(run: RunOutline, names: string[]): RunOutline {
  const reviewers = [...new Set(names)].map((name) => reviewerOf(run, name));
  return { ...run, reviewers, jobs: run.jobs.filter(({ reviewer }) => names.includes(reviewer)) };
}

async function selectOutline(select: Select, runId: string, choice: ScoreChoice): Promise<RunOutline> {
  const score = chooseScore(runId, await selectScores(select), choice);
  const seen = seenBy(score.score_id);
  const planned = await selectJobs(select, seen);
  const [{ plan }] = (await select('FROM runs')) as [Rows['runs']];
  const [search] = await select<NonNullable<RunOutline['search']>>('SELECT original, test_run FROM optimizations');
  const scored = new Set(planned.jobs.map((job) => job.reviewer));
  const reviewers = await select<ScoredRun['reviewers'][number]>(
    'SELECT reviewer, type, identity FROM reviewers ORDER BY rowid',
  );
  const changed = await select<{ reviewer: string }>(
    `SELECT reviewer FROM (${LATEST.sql} EXCEPT ${seen.sql}) JOIN jobs USING (job_id) ORDER BY reviewer`,
    seen.parameters,
  );
  const added = changed.map(({ reviewer }) => reviewer).filter((reviewer) => !scored.has(reviewer));
  return {
    run_id: runId,
    plan: { ...plan },
    dataset: plan.dataset,
    score,
    ...(search && { search }),
    outdated: { jobs: changed.length - added.length, reviewers: [...new Set(added)] },
    ...planned,
    reviewers: reviewers.filter(({ reviewer }) => scored.has(reviewer)),
  };
}

/** The rows that belong to `run.prs`. */
async function selectPart(
  select: Select,
  run: RunOutline,
  audit: Omit<Audit, 'issues'> | undefined,
  bare: boolean,
): Promise<ScoredRun> {
  const urls = new Set(run.prs.map((pr) => pr.pr_url));
  const jobs = run.jobs.filter(({ pr_url }) => urls.has(pr_url));
  const seen = ofJobs(seenBy(run.score.score_id), jobs);
  const own = (table: string): string => `FROM ${table} SEMI JOIN (${seen.sql}) USING (job_id, attempt)`;
  const pairs = <Row>(table: string, blank: string[] = []): Promise<Row[]> =>
    selectPlain<Row>(
      select,
      `SELECT * EXCLUDE (score_id) ${blanking(blank)} FROM ${table}
       WHERE score_id = $scoreId AND comment_id IN (SELECT comment_id ${own('comments')}) ORDER BY rowid`,
      seen.parameters,
    );
  // A cut is matched anew, and there the text decides between comments that would match equally well.
  const unread = run.score.cut ? ONLY_SHOWN : [...ONLY_SHOWN, 'content'];
  return {
    ...run,
    jobs,
    references: run.references.filter(({ pr_url }) => urls.has(pr_url)),
    comments: await selectComments(select, seen, bare ? unread : []),
    diffs: await select(
      `SELECT * ${bare ? "REPLACE ('[]'::JSON AS hunks)" : ''} FROM diffs WHERE pr_url IN (SELECT unnest($1::TEXT[])) ORDER BY pr_url, path`,
      [textList([...urls])],
    ),
    files: await selectPlain(
      select,
      `SELECT job_id, path, status, reason ${own('files')} ORDER BY job_id, path`,
      seen.parameters,
    ),
    verdicts: await pairs('verdicts', bare ? ['reason'] : []),
    matches: await pairs('matches'),
    audit: audit && { ...audit, issues: await selectIssues(select, audit.audit_id, [...urls], bare) },
  };
}
