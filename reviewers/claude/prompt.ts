import { readFileSync } from 'node:fs';
import { packagePath } from '../../common/package.ts';
import { fill } from '../../common/template.ts';
import { languageOf } from '../project/view/opening.ts';
import { block, paragraphs, renderRules } from '../project/view/render.ts';
import type { Export } from '../task/export.ts';
import type { ReviewTask } from '../task/task.ts';

const read = (name: string): string =>
  readFileSync(packagePath('reviewers', 'claude', 'prompts', `${name}.md`), 'utf8');

export const PROMPTS = { review: read('review'), change: read('change'), scan: read('scan') };

/** The same rules, commit messages, background and language as the project reviewer is given. */
export function promptFor(task: ReviewTask, exported: Export): string {
  const { base, head, note = '' } = exported;
  return fill(PROMPTS.review, {
    subject: paragraphs(
      (task.input.mode === 'scan' ? PROMPTS.scan : fill(PROMPTS.change, { base, head })).trim(),
      note,
    ),
    files: block('files', task.files.map(({ path }) => path).join('\n')),
    rules: renderRules(task.files),
    context: paragraphs(block('background', task.background), block('commit_messages', task.commitMessages)),
    language: languageOf(task),
  });
}
