// Adds to the drill-down what the run's database lacks: transcripts from the session logs, and code from the repositories.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import PQueue from 'p-queue';
import { type DiffLine, diffLines, linesOn } from '../../change/hunks.ts';
import type { ReviewTask } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import type { ScoredRun } from '../../judge/run.ts';
import { workFolders } from '../../pipeline/folders.ts';
import { readLocal } from '../../pipeline/import/diffs.ts';
import type { Stage } from '../../pipeline/lab.ts';
import { repositoryPlaces } from '../../pipeline/sources.ts';
import type { RunPlan } from '../../pipeline/store/rows.ts';
import { sessionIds, sessionPath } from '../../reviewers/session/store.ts';
import type { Exploration, ExploredJob, ExploredPr } from './cases.ts';
import { CONTEXT_LINES, clipped, counterpart, covers, type Place } from './lines.ts';
import { addTranscript } from './transcript.ts';

/** What the whole page may hold, and what one job or pull request may, however few there are. */
const TRANSCRIPT_LETTERS = { page: 10_000_000, job: 40_000 };
const OUTSIDE_LINES = { page: 50_000, pr: 2000, place: 80 };
const LINE_LETTERS = 400;

/**
 * The folder of each of these sessions' logs. A job has one, with the run or with the worker that ran it. Two sessions
 * of one millisecond may share an id, and then neither is known to be the job's.
 */
export function findLogs(ids: Set<string | null>, { options, store }: Stage): Map<string | null, string | undefined> {
  const found = new Map<string | null, string | undefined>();
  for (const root of [store.folders.sessions, workFolders(options.workDir).workerSessions].filter(existsSync)) {
    for (const job of readdirSync(root)) {
      const folder = join(root, job);
      for (const id of sessionIds(folder)) if (ids.has(id)) found.set(id, found.has(id) ? undefined : folder);
    }
  }
  return found;
}
type Logs = ReturnType<typeof findLogs>;

async function addTranscripts(
  { prs, jobs }: Exploration,
  { options, signal }: Stage,
  logs: Logs,
  share: number,
): Promise<void> {
  const missing = jobs.filter((job) => job.session_id && job.matched < job.references);
  const room = Math.min(TRANSCRIPT_LETTERS.job, (share * TRANSCRIPT_LETTERS.page) / missing.length);
  for (const job of missing) {
    const folder = logs.get(job.session_id);
    const log = folder && sessionPath(job.session_id as string, folder);
    if (log) addTranscript(prs[job.pr] as ExploredPr, job, log, options.workDir, room);
    await setImmediate(undefined, { signal }).catch(() => signal.throwIfAborted());
  }
}

/** The places on the cards of a pull request of which its diffs lack a line, references first. */
function placesOutside({ references, diffs }: ExploredPr, jobs: ExploredJob[]): Place[] {
  const linesOf = new Map(diffs.map(({ path, hunks }) => [path, hunks.flatMap(diffLines)]));
  const judged = new Set(jobs.flatMap(({ pairs }) => pairs.map((pair) => pair.reference)));
  const shown = references.filter(({ positive }, index) => positive || judged.has(index));
  return [...shown, ...jobs.flatMap((job) => job.comments)].filter((place) => {
    const known = linesOf.get(place.path)?.filter((line) => covers(place, line)) ?? [];
    return place.start_line > 0 && known.length <= place.end_line - place.start_line;
  });
}

/** At most `room` masked lines at and around these places, without those that the diffs have. */
async function readOutside(
  task: ReviewTask,
  pr: ExploredPr,
  places: Place[],
  room: number,
): Promise<ExploredPr['outside']> {
  const outside = [];
  for (const [path, own] of groupBy(places, (place) => place.path)) {
    const diff = pr.diffs.find((one) => one.path === path)?.hunks.flatMap(diffLines);
    // Both sides' numbers are known where the file has a diff, or is unchanged.
    const mapped = diff || ![...task.files, ...task.leftOut].some((file) => file.path === path);
    const lines = new Map<string, DiffLine>();
    for (const [side, onSide] of groupBy(own, (place) => place.side)) {
      const texts = await linesOn(task, path, side);
      for (const place of onSide) {
        const last = Math.min(place.end_line + CONTEXT_LINES, place.start_line + OUTSIDE_LINES.place);
        for (let line = place.start_line - CONTEXT_LINES; line <= last && lines.size < room; line++) {
          const [text, at] = [texts.get(line), { ...place, start_line: line, end_line: line }];
          if (text === undefined || diff?.some((row) => covers(at, row))) continue;
          const other = mapped ? counterpart(diff ?? [], side, line) : 0;
          const [oldLine, newLine] = side === 'left' ? [line, other] : [other, line];
          lines.set(`${oldLine} ${newLine}`, { mark: ' ', text: clipped(text, LINE_LETTERS), oldLine, newLine });
        }
      }
    }
    room -= lines.size;
    outside.push({ path, lines: [...lines.values()] });
  }
  return outside;
}

async function addCode({ prs, jobs }: Exploration, run: ScoredRun, stage: Stage, share: number): Promise<void> {
  const plan = run.plan as unknown as RunPlan;
  let sources: ReturnType<typeof repositoryPlaces> | undefined;
  const commits = new Map(run.prs.map((pr) => [pr.pr_url, pr]));
  const jobsOf = groupBy(jobs, (job) => job.pr);
  const room = Math.min(OUTSIDE_LINES.pr, (share * OUTSIDE_LINES.page) / prs.length);
  const tasks = prs.map((pr, index) => async () => {
    const [places, commit] = [placesOutside(pr, jobsOf.get(index) ?? []), commits.get(pr.url)];
    if (places.length === 0 || !commit) return;
    sources ??= repositoryPlaces(stage, plan);
    pr.outside = await readLocal(commit, plan, await sources, (task) => readOutside(task, pr, places, room));
  });
  await new PQueue({ concurrency: 4 }).addAll(tasks, { signal: stage.signal });
}

/** Reads only what this machine has, and fetches nothing. It adds at most this `share` of what a page may hold. */
export async function addEvidence(
  shown: Exploration,
  run: ScoredRun,
  stage: Stage,
  logs: Logs,
  share: number,
): Promise<void> {
  await addCode(shown, run, stage, share);
  await addTranscripts(shown, stage, logs, share);
}
