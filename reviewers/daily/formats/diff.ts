import type { Comment } from '../../finding.ts';
import { numberOn } from '../../lines.ts';
import { type DiffLine, diffLines } from '../../task/hunks.ts';
import type { TaskFile } from '../../task/task.ts';
import type { PrintedResult } from '../printed.ts';
import type { Paint } from './terminal.ts';
import { closingText, findingText, remarkLines, suggestionLines } from './text.ts';

const LINE_STYLES = { '+': 'green', '-': 'red', ' ': undefined } as const;

function covers({ side, start_line: start, end_line: end }: Comment, line: DiffLine): boolean {
  return start > 0 && numberOn(line, side) >= start && numberOn(line, side) <= end;
}

/** A file's hunks, with each finding under the last of its lines. Those that it pins are taken out of `loose`. */
function fileText(file: TaskFile, loose: Set<Comment>, paint: Paint): string {
  const hunks = file.hunks.map(diffLines);
  const lines = hunks.flat();
  const pins = [...loose]
    .filter((comment) => comment.path === file.path)
    .map((comment) => ({ comment, line: lines.findLast((line) => covers(comment, line)) }));
  const pinned = (line: DiffLine): string[] =>
    pins.flatMap(({ comment, line: at }) => {
      if (at !== line) return [];
      loose.delete(comment);
      return [...remarkLines(comment, paint), ...suggestionLines(comment, paint)].map((text) => `    ┃ ${text}`);
    });
  const range = (hunk: DiffLine[], key: 'oldLine' | 'newLine', absent: string): string =>
    `${hunk[0]?.[key]},${hunk.filter(({ mark }) => mark !== absent).length}`;
  return [
    paint(`--- ${file.change === 'added' ? '/dev/null' : `a/${file.oldPath}`}`, 'bold'),
    paint(`+++ ${file.change === 'deleted' ? '/dev/null' : `b/${file.path}`}`, 'bold'),
    ...hunks.flatMap((hunk) => [
      paint(`@@ -${range(hunk, 'oldLine', '+')} +${range(hunk, 'newLine', '-')} @@`, 'cyan'),
      ...hunk.flatMap((line) => [paint(line.mark + line.text, LINE_STYLES[line.mark]), ...pinned(line)]),
    ]),
  ].join('\n');
}

/** The reviewed change with its findings in place. One that lies outside the hunks follows them, with its code. */
export function formatDiff(result: PrintedResult, paint: Paint, files: TaskFile[]): string {
  const loose = new Set<Comment>(result.comments);
  const diffs = files.filter((file) => file.hunks.length > 0).map((file) => fileText(file, loose, paint));
  const rest = [...loose].map((comment) => findingText(comment, paint));
  return `${[...diffs, ...rest, closingText(result, paint)].join('\n\n')}\n`;
}
