import { isAbsolute, posix, relative, sep } from 'node:path';
import * as z from 'zod';
import { CATEGORIES, type Finding, SEVERITIES } from '../finding.ts';
import { linesOn } from '../lines.ts';
import type { ReviewTask, TaskFile } from '../task/task.ts';

export const answerSchema = z.object({
  comments: z.array(
    z.object({
      path: z.string().describe('relative to the repository, as it is after the change'),
      start_line: z.int(),
      end_line: z.int(),
      content: z.string(),
      severity: z.enum(SEVERITIES),
      category: z.enum(CATEGORIES),
      side: z.enum(['left', 'right']).optional().describe('left for removed code, with its old line numbers'),
      rule: z.string().optional().describe('name of the rule that it falls under'),
    }),
  ),
});
export type Answered = z.infer<typeof answerSchema>['comments'][number];

/** The CLI refuses a later draft. */
export const ANSWER_JSON_SCHEMA = z.toJSONSchema(answerSchema, { target: 'draft-7', io: 'input' });

/** A comment keeps its lines only if they exist in a reviewed file. `checkout` is where the CLI ran. */
export async function place(comment: Answered, task: ReviewTask, checkout: string): Promise<Finding> {
  const { start_line, end_line, side = 'right', rule, ...said } = comment;
  const named = isAbsolute(comment.path) ? relative(checkout, comment.path).replaceAll(sep, '/') : comment.path;
  const file = fileNamed(posix.normalize(named), task);
  const finding = {
    ...said,
    path: file?.path ?? named,
    side: file?.change === 'deleted' ? 'left' : side,
    ...(file?.rules.some(({ name }) => name === rule) && { rule }),
  };
  const [first, last] = [Math.min(start_line, end_line), Math.max(start_line, end_line)];
  const known = file ? await linesOn(task, file.path, finding.side) : [];
  const lines = [...known].flatMap(([number, text]) => (number >= first && number <= last ? text : []));
  if (lines.length === last - first + 1) {
    return { ...finding, start_line: first, end_line: last, existing_code: lines.join('\n') };
  }
  const cause = file ? 'which the file does not have' : 'in a file that is not under review';
  const note = `Claude Code named lines ${first}-${last}, ${cause}.`;
  return { ...finding, start_line: 0, end_line: 0, existing_code: '', note };
}

function fileNamed(path: string, { files }: ReviewTask): TaskFile | undefined {
  return files.find((file) => file.path === path) ?? files.find((file) => file.oldPath === path);
}
