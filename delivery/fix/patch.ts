import { diffArrays } from 'diff';
import type { Comment } from '../../change/finding.ts';
import { quotePath } from '../../change/git/paths.ts';
import { MASK } from '../../change/secrets.ts';
import { INEXACT } from '../../change/suggestion.ts';
import type { Snapshot } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import { bySeverity, type PrintedResult } from '../printed.ts';
import { type Edit, editFor, type FixRefusal, type FixTarget, readSource } from './edit.ts';
import { syntaxCheck } from './syntax.ts';

/** New lines, as bytes, for those from `start` to `end`. */
export interface Replacement {
  start: number;
  end: number;
  lines: string[];
}

interface Row {
  mark: ' ' | '+' | '-';
  text: string;
  secret?: boolean;
}

const CONTEXT = 3;

/** A name as git writes it: in quotes, with octal escapes, unless it is plain. */
const quoted = (name: string): string => (/^[!#-[\]-~]+$/.test(name) ? name : quotePath(name));

/** The whole file as a diff. Each replacement is compared alone, so no change can slide to other lines. */
function rowsOf({ raw, shown }: Pick<FixTarget, 'raw' | 'shown'>, replacements: Replacement[]): Row[] {
  const rows = raw.map((text, at): Row[] => [{ mark: ' ', text, secret: shown[at]?.includes(MASK) }]);
  for (const { start, end, lines } of replacements) {
    rows.fill([], start, end);
    rows[start - 1] = diffArrays(raw.slice(start - 1, end), lines).flatMap(({ added, removed, value }) =>
      value.map((text): Row => ({ mark: added ? '+' : removed ? '-' : ' ', text })),
    );
  }
  return rows.flat();
}

function hunkText(rows: Row[], oldStart: number, newStart: number): string {
  const range = (start: number, absent: string): string => {
    const count = rows.filter(({ mark }) => mark !== absent).length;
    return `${count ? start : start - 1},${count}`;
  };
  const lines = rows.map(
    ({ mark, text }) => mark + text + (text.endsWith('\n') ? '' : '\n\\ No newline at end of file\n'),
  );
  return `@@ -${range(oldStart, '+')} +${range(newStart, '-')} @@\n${lines.join('')}`;
}

/** One file's part of a patch, as bytes. Its context stops short of any line that holds a secret. */
export function filePatch(path: string, source: Pick<FixTarget, 'raw' | 'shown'>, replacements: Replacement[]): string {
  const rows = rowsOf(source, replacements);
  const changes = (some: Row[]): boolean => some.some(({ mark }) => mark !== ' ');
  const kept = rows.map(
    ({ secret }, at) => !secret && changes(rows.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1)),
  );
  let [hunks, oldLine, newLine] = ['', 1, 1];
  for (const [at, { mark }] of rows.entries()) {
    if (kept[at] && !kept[at - 1]) {
      const end = kept.indexOf(false, at);
      const hunk = rows.slice(at, end < 0 ? undefined : end);
      if (changes(hunk)) hunks += hunkText(hunk, oldLine, newLine);
    }
    if (mark !== '+') oldLine++;
    if (mark !== '-') newLine++;
  }
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  return hunks && `diff --git ${a} ${b}\n--- ${a}\n+++ ${b}\n${hunks}`;
}

export interface Fix {
  /** For `git apply` at the root of the reviewed code. Empty if no suggestion can be applied. */
  patch: Buffer;
  applied: Comment[];
  skipped: { comment: Comment; reason: string }[];
}

interface Choice extends Pick<Fix, 'skipped'> {
  path: string;
  source: FixTarget | FixRefusal;
  taken: Map<Comment, Replacement & Edit>;
}

/** Why the patch or service at hand cannot carry an edit that is right in itself, if it cannot. */
type Obstacle = (edit: Replacement & Edit, source: FixTarget) => string | undefined;

/** For each file, the suggestions that are right alone and together, the most severe first. One file is in memory at a time. */
async function* choose(comments: Comment[], snapshot: Snapshot, obstacle: Obstacle): AsyncGenerator<Choice> {
  for (const [path, group] of groupBy(comments, ({ path }) => path)) {
    const source = await readSource(snapshot, path);
    const check = syntaxCheck(path, 'raw' in source ? source.raw : []);
    const { taken, skipped }: Pick<Choice, 'taken' | 'skipped'> = { taken: new Map(), skipped: [] };

    async function conflictOf(edit: Replacement): Promise<string | undefined> {
      const [rival] = [...taken].find(([, other]) => other.start <= edit.end && edit.start <= other.end) ?? [];
      if (rival) return `it overlaps ${rival.id}`;
      const alone = await check([edit]);
      if (alone || taken.size === 0) return alone;
      const together = await check([...taken.values(), edit]);
      return together && `together with the file's other fixes, ${together}`;
    }

    for (const comment of bySeverity(group)) {
      const made = editFor(comment, source);
      if ('refused' in made) skipped.push({ comment, reason: made.refused });
      else if ('raw' in source) {
        const edit = { start: comment.start_line, end: comment.end_line, ...made };
        const reason = obstacle(edit, source) ?? (await conflictOf(edit));
        if (reason) skipped.push({ comment, reason });
        else taken.set(comment, edit);
      }
    }
    yield { path, source, taken, skipped };
  }
}

const hasCode = (comment: Comment): boolean => comment.suggestion_code !== undefined;

/** Says of each suggestion whether it can be applied, for the formats and services that offer to do so. */
export async function markFixable(result: PrintedResult, snapshot: Snapshot): Promise<PrintedResult> {
  const obstacle: Obstacle = ({ literal }) => (literal ? undefined : 'a service would write it as UTF-8');
  const suggested = result.comments.filter(hasCode);
  const fixable = new Map(suggested.map((comment) => [comment, false]));
  for await (const { taken } of choose(suggested, snapshot, obstacle)) {
    for (const comment of taken.keys()) fixable.set(comment, true);
  }
  return { ...result, comments: result.comments.map((comment) => ({ ...comment, fixable: fixable.get(comment) })) };
}

/** No file is written. Of findings that were `chosen`, each one that is left out gets a reason. */
export async function buildFix(all: Comment[], snapshot: Snapshot, chosen = false): Promise<Fix> {
  // Git needs a line of context after a change, though none before it.
  const obstacle: Obstacle = ({ end }, { shown }) =>
    shown[end]?.includes(MASK) ? 'the patch would show the masked secret on the next line' : undefined;
  const suggested = all.filter((comment) => hasCode(comment) || comment.note?.includes(INEXACT));
  const bare = chosen ? all.filter((comment) => !suggested.includes(comment)) : [];
  const fix: Omit<Fix, 'patch'> = {
    applied: [],
    skipped: bare.map((comment) => ({ comment, reason: 'it has no suggestion' })),
  };
  let patch = '';
  for await (const { path, source, taken, skipped } of choose(suggested, snapshot, obstacle)) {
    fix.applied.push(...taken.keys());
    fix.skipped.push(...skipped);
    if ('raw' in source) patch += filePatch(path, source, [...taken.values()]);
  }
  return { ...fix, patch: Buffer.from(patch, 'latin1') };
}
