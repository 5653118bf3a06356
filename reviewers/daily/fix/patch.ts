import { groupBy } from '../../../common/collections.ts';
import type { Comment } from '../../finding.ts';
import { MASK } from '../../task/secrets.ts';
import type { Snapshot } from '../../task/task.ts';
import { bySeverity, type PrintedResult } from '../printed.ts';
import { editFor, readSource, type Source } from './edit.ts';
import { filePatch, type Replacement } from './unified.ts';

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

/** Why a patch cannot hold this suggestion beside those already `taken`, if it cannot. */
function obstacle(
  { start_line: start, end_line: end }: Comment,
  taken: Comment[],
  source?: Source,
): string | undefined {
  const rival = taken.find((other) => other.start_line <= end && start <= other.end_line);
  if (rival) return `it overlaps ${rival.id}`;
  // Git needs a line of context after a change, though none before it.
  return source?.shown[end]?.includes(MASK) ? 'the patch would show the masked secret on the next line' : undefined;
}

/** Where suggestions overlap, the most severe is taken. No file is written. */
export async function buildFix(all: Comment[], snapshot: Snapshot): Promise<Fix> {
  const fix: Omit<Fix, 'patch'> = { applied: [], skipped: [] };
  let patch = '';
  for await (const [path, comments, source] of byFile(all, snapshot)) {
    const taken = new Map<Comment, Replacement>();
    for (const comment of bySeverity(comments)) {
      const edit = editFor(comment, source);
      const reason = 'refused' in edit ? edit.refused : obstacle(comment, [...taken.keys()], source);
      if (reason) fix.skipped.push({ comment, reason });
      else if ('lines' in edit) taken.set(comment, { start: comment.start_line, end: comment.end_line, ...edit });
    }
    fix.applied.push(...taken.keys());
    if (source) patch += filePatch(path, source, [...taken.values()]);
  }
  return { ...fix, patch: Buffer.from(patch, 'latin1') };
}
