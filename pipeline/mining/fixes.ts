// Mines a history alone: each later fix is a reference in the commit that it corrected.
import { byText, chunks, groupBy, remember } from '../../common/collections.ts';
import { trackProgress } from '../lab.ts';
import {
  AT_ONCE,
  editsOfChange,
  firstClean,
  type Mined,
  type MinedChange,
  type Mining,
  measure,
  newest,
  requireUntouched,
  reviewedPaths,
  sift,
} from './changes.ts';
import { type Commit, DAY, type EditedFile, Unsound } from './history.ts';
import { claimsFix, complaintsIn, doubtAbout, isByBot, isRevert, subjectOf, workOf } from './messages.ts';
import { type Trace, traceFix } from './trace.ts';

/** How long a commit may have waited on its branch. Blame goes by when it was made. */
const BRANCH_AGE = 90 * DAY;

export async function mineFixes(mining: Mining): Promise<Mined> {
  const { history, limit, ripe } = mining;
  const { store } = history;
  const all = [...history.commits.values()];
  const reverts = all
    .filter(isRevert)
    .map(({ message }) => message)
    .join('\n');
  const edits = new Map<Commit, Promise<EditedFile[]>>();
  const shown = new Map<Commit, Promise<Set<string>>>();

  const editsOf = (commit: Commit): Promise<EditedFile[]> =>
    remember(edits, commit, async () => {
      const [base, other] = commit.parents;
      if (!base || other || isRevert(commit) || isByBot(commit))
        throw new Unsound("the change is a merge, a revert or a bot's");
      return editsOfChange(mining, store, base, commit.id);
    });
  const pathsOf = (commit: Commit): Promise<Set<string>> =>
    remember(shown, commit, () => reviewedPaths(store, commit.parents[0] as string, commit.id));
  async function changeOf(commit: Commit, references: MinedChange['references']): Promise<MinedChange> {
    const { id, parents, landed } = commit;
    return { id, base: parents[0] as string, head: id, landed, ...measure(await editsOf(commit)), references };
  }

  async function follow(fix: Commit, floor: number): Promise<Trace> {
    const doubt = doubtAbout(fix);
    if (doubt) throw new Unsound(doubt);
    if (reverts.includes(fix.id) || reverts.includes(`"${subjectOf(fix)}`)) throw new Unsound('the fix was reverted');
    const since = Math.max(0, floor - BRANCH_AGE, fix.committed - mining.maxDelay * DAY);
    const trace = await traceFix(history, fix, since, editsOf);
    if (!(await pathsOf(trace.culprit)).has(trace.path)) throw new Unsound('reviews leave the file out');
    return trace;
  }

  // Fixes are read from the newest back, and on until they are older than every chosen change. So none of a change's
  // fixes is missed, and the work depends on the limit, not on the length of the history.
  const fixes = distinct(all.filter((commit) => commit.parents.length === 1 && claimsFix(commit)));
  const traces: Trace[] = [];
  const culprits = (): Commit[] => newest(mining, distinct([...new Set(traces.map(({ culprit }) => culprit))]));
  const progress = trackProgress(mining, 'Changes', limit);
  let [floor, counted] = [(all.at(-1) as Commit).landed, 0];
  try {
    for (const batch of chunks(fixes, AT_ONCE * 8)) {
      const open = batch.filter(({ landed }) => landed >= floor);
      if (open.length === 0) break;
      traces.push(...(await sift(mining, 'fixes', open, (fix) => follow(fix, floor))));
      const chosen = culprits().filter(({ landed }) => landed <= ripe);
      for (; counted < chosen.length; counted++) progress.advance();
      if (chosen.length === limit) floor = (chosen.at(-1) as Commit).landed;
    }
  } finally {
    progress.close();
  }

  const byCulprit = groupBy(traces, ({ culprit }) => culprit);
  const faulty = culprits().map((culprit) => {
    // Of several fixes in one place, the later ones finish or undo the first.
    const first = (byCulprit.get(culprit) as Trace[]).filter(
      ({ path, start, end }, index, own) =>
        !own.slice(index + 1).some((other) => other.path === path && other.start <= end && other.end >= start),
    );
    const references = first.reverse().map(({ path, start, end, text, evidence, fix }) => {
      return { path, start_line: start, end_line: end, text, source: fix.id, evidence };
    });
    return changeOf(culprit, references);
  });

  function findClean(from: number, to: number, most: number): Promise<MinedChange[]> {
    const isBlamed = complaintsIn(all);
    const faultyWork = new Set([...byCulprit.keys()].map(workOf));
    const candidates = distinct(
      all.filter(({ landed, parents }) => landed >= from && landed <= to && parents.length === 1),
    )
      .filter((commit) => !faultyWork.has(workOf(commit)))
      .sort((a, b) => byText(a.id, b.id));
    return firstClean(mining, candidates, most, async (commit) => {
      const number = /\([#!](\d+)\)$/m.exec(commit.message)?.[1];
      if (isBlamed({ ...commit, number })) throw new Unsound('a later fix or revert names it');
      await requireUntouched(mining, store, commit.id, await editsOf(commit));
      if ((await pathsOf(commit)).size === 0) throw new Unsound('reviews leave the file out');
      return changeOf(commit, []);
    });
  }
  return { faulty: await Promise.all(faulty), findClean };
}

/** Without the copies that picking commits onto another branch makes. */
function distinct(commits: Commit[]): Commit[] {
  return [...groupBy(commits, workOf).values()].map((copies) => copies.at(-1) as Commit);
}
