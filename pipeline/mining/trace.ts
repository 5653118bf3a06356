// Traces a fix back to the commit that it corrected. Blame alone is often wrong, so every doubt ends the trace.
import type { Store } from '../../change/git/store.ts';
import { block, paragraphs } from '../../change/render.ts';
import { outline } from '../../change/syntax.ts';
import { count, groupBy, sum } from '../../common/collections.ts';
import { cutToBytes } from '../../common/text.ts';
import { codeLines, excerpt, isProgram, likeness, maskedLines, showEdits, textAt, tokensOf, without } from './code.ts';
import {
  blame,
  type Commit,
  type Edit,
  type EditedFile,
  editsBetween,
  type History,
  type Origin,
  Unsound,
} from './history.ts';
import { accountOf, commitsNamedIn, speaksOfLooks } from './messages.ts';

/** A larger fix holds more than the repair, and nothing tells which of its lines were at fault. */
const FIX = { files: 3, edits: 6, removed: 15, added: 25 };
/** Lines of one reference lie no further apart than this. */
const GAP = 6;
const QUOTE_BYTES = 700;

/** An edit of a fix that changes how the code runs. Its lines hold only code. */
interface Repair extends Edit {
  file: EditedFile;
  /** The code of the whole file. */
  before: string[];
  after: string[];
  /** The lines before the fix that it speaks against: those that it replaces, or those around what it inserts. */
  suspects: { line: number; tokens: string[] }[];
}

export interface Trace {
  fix: Commit;
  culprit: Commit;
  /** In the culprit. */
  path: string;
  start: number;
  end: number;
  text: string;
  evidence: string;
}

const hasWord = (line = ''): boolean => /[\p{L}\p{N}]/u.test(line.replace(/\b(else|end|try|do|endif)\b/g, ''));

async function repairsIn(store: Store, fix: Commit, file: EditedFile, parses: boolean): Promise<Repair[]> {
  const before = await codeLines(await textAt(store, `${fix.id}^`, file.oldPath), file.oldPath, parses);
  const mended = await textAt(store, fix.id, file.path);
  const after = await codeLines(mended, file.path, parses);
  const definitions = parses && file.edits.some(({ removed }) => !removed[0]) ? await outline(file.path, mended) : [];
  return file.edits.flatMap(({ oldStart, newStart, ...edit }) => {
    const removed = before.slice(oldStart - 1, oldStart - 1 + edit.removed.length);
    const added = after.slice(newStart - 1, newStart - 1 + edit.added.length);
    if (tokensOf(removed).join(' ') === tokensOf(added).join(' ')) return [];
    const replaced = removed.flatMap((line, index) => (hasWord(line) ? oldStart + index : []));
    const above = before.slice(0, oldStart - 1).findLastIndex(hasWord) + 1;
    const below = before.findIndex((line, index) => index >= oldStart - 1 && hasWord(line)) + 1;
    // Nothing ties a new function to the ones that it is put between.
    const isNew = definitions.some(
      ({ name, startLine }) => name && startLine >= newStart && startLine < newStart + added.length,
    );
    const lines = replaced.length > 0 || isNew ? replaced : [above, below].filter(Boolean);
    const suspects = lines.map((line) => ({ line, tokens: tokensOf([before[line - 1] as string]) }));
    return { oldStart, newStart, removed, added, file, before, after, suspects };
  });
}

const INTERFACE = /\.([jt]sx|vue|svelte)$/;
const STYLE =
  /^\W*(<\w+\s+)?(class(Name)?|style|sx|[mp][trblxy]?|gap|top|left|color|display|(min|max)?(width|height)|(margin|padding|border|background|font|flex|justify|align|overflow)\w*)\s*[:=]/i;

/** How a page looks is a matter of taste, which no reviewer can tell from the code. */
function isCosmetic(fix: Commit, repairs: Repair[]): boolean {
  const lines = repairs.flatMap(({ removed, added }) => [...removed, ...added]).filter(hasWord);
  const isStyle = count(lines, (line) => STYLE.test(line)) > lines.length / 2;
  return repairs.every(({ file }) => INTERFACE.test(file.path)) && (isStyle || speaksOfLooks(fix));
}

async function repairsOf(store: Store, fix: Commit, parses: boolean): Promise<Repair[]> {
  const files = (await editsBetween(store, `${fix.id}^`, fix.id)).filter(
    ({ path, edits }) => isProgram(path) && edits[0],
  );
  const tooLarge = new Unsound('the fix is too large to tell which lines were at fault');
  if (files.some(({ added, deleted }) => added || deleted)) throw new Unsound('the fix adds or removes a whole file');
  if (files.length > FIX.files) throw tooLarge;
  const repairs: Repair[] = [];
  for (const file of files) repairs.push(...(await repairsIn(store, fix, file, parses)));
  if (repairs.length === 0) throw new Unsound('the fix changes only tests, settings, comments, wording or layout');
  if (isCosmetic(fix, repairs)) throw new Unsound('the fix changes only how a page looks');
  const size = (side: 'removed' | 'added'): number => sum(repairs, (repair) => repair[side].filter(hasWord).length);
  if (repairs.length > FIX.edits || size('removed') > FIX.removed || size('added') > FIX.added) throw tooLarge;
  return repairs;
}

interface Lead extends Origin {
  repair: Repair;
  tokens: string[];
}

/** The suspect lines, if one commit wrote them all. Insertions count only where the fix replaces nothing. */
async function leadsOf(store: Store, fix: Commit, repairs: Repair[], since: number): Promise<Lead[]> {
  const replacing = repairs.filter(({ removed }) => removed.some(hasWord));
  const leads: Lead[] = [];
  for (const [file, group] of groupBy(replacing.length > 0 ? replacing : repairs, ({ file }) => file)) {
    const suspects = group.flatMap((repair) => repair.suspects.map((suspect) => ({ ...suspect, repair })));
    if (suspects.length === 0) continue;
    const lines = suspects.map(({ line }) => line);
    const origins = await blame(store, { commit: `${fix.id}^`, path: file.oldPath, lines, since });
    for (const { line, ...suspect } of suspects) {
      const origin = origins.get(line);
      if (!origin) throw new Unsound('the faulty lines are too old, or at the edge of the clone');
      leads.push({ ...suspect, ...origin });
    }
  }
  if (leads.length === 0) throw new Unsound('the fix only adds new functions');
  if (new Set(leads.map(({ commit }) => commit)).size !== 1)
    throw new Unsound('several commits wrote the faulty lines');
  return leads;
}

/** A word that a commit takes out this often, and never puts in, is one that it renames. */
const RENAMED = 3;

/**
 * Tells whether a commit only carried a line over, by a rename, a move or a new layout. Then it removed a line much
 * like it, of which the fix would have changed the same. If the fix brings back what that had, the commit broke it.
 */
function inheritanceIn(files: EditedFile[]): (lead: Lead) => boolean {
  const edits = files.flatMap((file) => file.edits);
  const earlier = edits.flatMap(({ removed }) => removed.map((line) => tokensOf([line])));
  const kept = new Set(tokensOf(edits.flatMap(({ added }) => added)));
  const dropped = groupBy(
    earlier.flat().filter((token) => !kept.has(token)),
    String,
  );
  return ({ tokens, repair }) => {
    const [before, after] = [tokensOf(repair.removed), tokensOf(repair.added)];
    const [taken, given] = [without(before, after), without(after, before)];
    return earlier.some((old) => {
      if (likeness(old, tokens) < 0.5) return false;
      const [wrote, erased] = [without(tokens, old), without(old, tokens)];
      // Among many differences, one sign in common is chance.
      const share = (some: string[], others: string[]): boolean =>
        some.some((token) => (hasWord(token) || wrote.length + erased.length <= 2) && others.includes(token));
      if (share(erased, given)) return false;
      const names = erased.filter(hasWord);
      const isRename = names.length > 0 && names.every((name) => (dropped.get(name)?.length ?? 0) >= RENAMED);
      return isRename || !share(wrote, taken);
    });
  };
}

/** Whether the fix uses a name that came into the file after the culprit. Then the lines were right when written. */
async function restsOnLaterCode(store: Store, fix: Commit, { commit, path, repair }: Lead): Promise<boolean> {
  const namesAt = async (...at: [string, string]): Promise<Set<string>> =>
    new Set((await textAt(store, ...at)).match(/\w+/g));
  const [then, since] = [await namesAt(commit, path), await namesAt(`${fix.id}^`, repair.file.oldPath)];
  return tokensOf(repair.added).some((token) => token.length > 3 && since.has(token) && !then.has(token));
}

/** The masked code of neighbouring repairs of one file, before the fix and after it. */
async function quote(store: Store, fix: Commit, repairs: Repair[]): Promise<string> {
  const [first, last] = [repairs[0], repairs.at(-1)] as [Repair, Repair];
  const [oldEnd, newEnd] = [last.oldStart + last.removed.length, last.newStart + last.added.length];
  // An insertion is shown between the lines that lacked it.
  const above = Math.max(0, first.oldStart - (first.suspects[0]?.line ?? first.oldStart));
  const below = Math.max(0, (last.suspects.at(-1)?.line ?? 0) + 1 - oldEnd);
  const cut = async (commit: string, path: string, code: string[], start: number, end: number): Promise<string> => {
    const lines = await maskedLines(await textAt(store, commit, path), path);
    const shown = lines.filter((_, at) => at + 1 >= start - above && at + 1 < end + below && code[at]?.trim());
    const text = shown.map((line) => line.trim()).join('\n');
    return Buffer.byteLength(text) > QUOTE_BYTES ? `${cutToBytes(text, QUOTE_BYTES)} …` : text;
  };
  const wrong = await cut(`${fix.id}^`, first.file.oldPath, first.before, first.oldStart, oldEnd);
  const right = await cut(fix.id, first.file.path, first.after, first.newStart, newEnd);
  return `The faulty code:\n${wrong}\n\n${right ? `As mended:\n${right}` : 'The fix took it out.'}`;
}

/** Throws `Unsound`. Lines from before `since` are not followed. `editsOf` throws for a commit unfit for review. */
export async function traceFix(
  { store, commits }: History,
  fix: Commit,
  since: number,
  editsOf: (culprit: Commit) => Promise<EditedFile[]>,
): Promise<Trace> {
  // Parsing costs the most, and a first look without it ends most traces.
  await leadsOf(store, fix, await repairsOf(store, fix, false), since);
  const repairs = await repairsOf(store, fix, true);
  const leads = await leadsOf(store, fix, repairs, since);
  const culprit = commits.get((leads[0] as Lead).commit);
  if (!culprit) throw new Unsound('the faulty lines are too old, or at the edge of the clone');
  const named = commitsNamedIn(fix);
  if (named.length > 0 && !named.some((start) => culprit.id.startsWith(start)))
    throw new Unsound('the fix names another commit as the cause');

  const files = await editsOf(culprit);
  const isInherited = inheritanceIn(files);
  const isAdded = ({ path, line }: Lead): boolean =>
    files.some(
      (file) =>
        file.path === path &&
        file.edits.some(({ newStart, added }) => line >= newStart && line < newStart + added.length),
    );
  const own = leads.filter((lead) => isAdded(lead) && !isInherited(lead));
  if (own.length <= leads.length / 2) throw new Unsound('the commit only moved or reworded the faulty lines');

  // One fault is one reference, or a reviewer who names it once would miss its other places. It takes the largest.
  const near = (lead: Lead): Lead[] =>
    own.filter(({ path, line }) => path === lead.path && Math.abs(line - lead.line) <= GAP);
  const place = own.map(near).reduce((best, next) => (next.length > best.length ? next : best));
  const lines = place.map(({ line }) => line);
  for (const lead of new Map(place.map((lead) => [lead.repair, lead])).values()) {
    if (await restsOnLaterCode(store, fix, lead)) throw new Unsound('the fix rests on code that came later');
  }
  const beside = repairs.filter(({ file, oldStart }) =>
    place.some(
      ({ repair }) => repair.file === file && Math.abs(repair.oldStart - oldStart) <= GAP + repair.removed.length,
    ),
  );
  const quoted = await quote(
    store,
    fix,
    beside.filter(({ file }) => file === beside[0]?.file),
  );
  const text = paragraphs(`A later fix says: ${accountOf(fix)}`, quoted);
  const [{ path }, start, end] = [place[0] as Lead, Math.min(...lines), Math.max(...lines)];
  const mended = [...new Set(repairs.map(({ file }) => file))].map((file) =>
    showEdits(store, `${fix.id}^`, fix.id, file),
  );
  const written = files.find((file) => file.path === path) as EditedFile;
  const evidence = paragraphs(
    block('later_edits', (await Promise.all(mended)).join('\n')),
    block('edits_under_review', await showEdits(store, `${culprit.id}^`, culprit.id, written, start)),
    block('file_under_review', await excerpt(store, culprit.id, path, start, end)),
  );
  return { fix, culprit, path, start, end, text, evidence };
}
