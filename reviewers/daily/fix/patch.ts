import { structuredPatch } from 'diff';
import { groupBy } from '../../../common/collections.ts';
import { type Comment, SEVERITIES } from '../../finding.ts';
import type { Snapshot } from '../../task/task.ts';
import type { PrintedResult } from '../printed.ts';
import { editFor, readSource, type Source } from './edit.ts';

export interface Fix {
  /** For `git apply` at the root of the reviewed code. Empty if no suggestion can be applied. */
  patch: Buffer;
  applied: Comment[];
  skipped: { comment: Comment; reason: string }[];
}

/** The comments that have a suggestion, with their file. One file is in memory at a time. */
async function* byFile(comments: Comment[], snapshot: Snapshot): AsyncGenerator<[string, Comment[], Source?]> {
  const suggested = comments.filter((comment) => comment.suggestion_code !== undefined);
  for (const [path, group] of groupBy(suggested, ({ path }) => path))
    yield [path, group, await readSource(snapshot, path)];
}

/** Says of each suggestion whether it can be applied, for the formats and services that offer to do so. */
export async function markFixable(result: PrintedResult, snapshot: Snapshot): Promise<PrintedResult> {
  const fixable = new Map<Comment, boolean>();
  for await (const [, comments, source] of byFile(result.comments, snapshot)) {
    for (const comment of comments) fixable.set(comment, 'lines' in editFor(comment, source));
  }
  return { ...result, comments: result.comments.map((comment) => ({ ...comment, fixable: fixable.get(comment) })) };
}

/** Where suggestions overlap, the most severe is taken. No file is written. */
export async function buildFix(all: Comment[], snapshot: Snapshot): Promise<Fix> {
  const fix: Omit<Fix, 'patch'> = { applied: [], skipped: [] };
  let patch = '';
  for await (const [path, comments, source] of byFile(all, snapshot)) {
    const taken: { comment: Comment; lines: string[] }[] = [];
    for (const comment of comments.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))) {
      const edit = editFor(comment, source);
      const rival = taken.find(
        ({ comment: other }) => other.start_line <= comment.end_line && comment.start_line <= other.end_line,
      );
      if ('refused' in edit) fix.skipped.push({ comment, reason: edit.refused });
      else if (rival) fix.skipped.push({ comment, reason: `it overlaps ${rival.comment.id}` });
      else taken.push({ comment, lines: edit.lines });
    }
    if (!source || taken.length === 0) continue;
    const after = [...source.raw];
    for (const { comment, lines } of taken.sort((a, b) => b.comment.start_line - a.comment.start_line)) {
      after.splice(comment.start_line - 1, comment.end_line - comment.start_line + 1, ...lines);
      fix.applied.push(comment);
    }
    patch += filePatch(path, source.raw.join(''), after.join(''));
  }
  return { ...fix, patch: Buffer.from(patch, 'latin1') };
}

/** A name as git writes it: in quotes, with octal escapes, unless it is plain. */
function quoted(name: string): string {
  if (/^[!#-[\]-~]+$/.test(name)) return name;
  const escaped = Buffer.from(name)
    .toString('latin1')
    .replace(/[^ !#-[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
  return `"${escaped}"`;
}

function filePatch(path: string, before: string, after: string): string {
  const { hunks } = structuredPatch('', '', before, after, '', '', { context: 3 });
  if (hunks.length === 0) return '';
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const range = (start: number, count: number): string => `${count ? start : start - 1},${count}`;
  const body = hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
  return `diff --git ${a} ${b}\n--- ${a}\n+++ ${b}\n${body.join('\n')}\n`;
}
