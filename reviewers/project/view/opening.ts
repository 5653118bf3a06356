import { cutToBytes } from '../../../common/text.ts';
import type { Message } from '../../../models/model.ts';
import type { ReviewTask } from '../../task/task.ts';
import type { Work } from '../work.ts';
import { withFunctions } from './functions.ts';
import { maxPieceTokens, type Piece } from './pieces.ts';
import { block, paragraphs, renderPieces, renderRules } from './render.ts';

const FILE_LIST_BYTES = 1200;
const COMMIT_MESSAGE_BYTES = 4000;

export function languageOf(task: ReviewTask): string {
  return task.language === 'zh' ? 'Simplified Chinese (简体中文)' : 'English';
}

/**
 * How every conversation about some code begins, from stable to changing so that providers can cache it: what all groups
 * of the review share, then what all rounds of this group share. The stage's own instruction follows.
 */
export async function openingOf(work: Work, pieces: Piece[]): Promise<Message[]> {
  const { task, options, source, models } = work;
  const shown =
    options.context === 'function' ? await withFunctions(source, pieces, maxPieceTokens(models.reviewer)) : pieces;
  const code = paragraphs(renderRules(pieces.map(({ file }) => file)), renderPieces(shown));
  const background = block('background', task.background);
  const overview =
    task.input.mode === 'scan'
      ? background
      : work.prompts.render('change', {
          context: paragraphs(background, block('commit_messages', commitMessages(task)), changedFiles(task)),
        });
  return [overview, code].filter(Boolean).map((text) => ({ role: 'user', text, shared: true }));
}

function commitMessages({ commitMessages: all }: ReviewTask): string {
  const shown = cutToBytes(all, COMMIT_MESSAGE_BYTES);
  return shown === all ? all : `${shown}\n(the rest is left out)`;
}

function changedFiles({ files, leftOut }: ReviewTask): string {
  if (files.length + leftOut.length < 2) return '';
  const paths: string[] = [];
  let bytes = 0;
  for (const { path } of files) {
    bytes += Buffer.byteLength(path) + 1;
    if (bytes > FILE_LIST_BYTES) break;
    paths.push(path);
  }
  if (paths.length < files.length) paths.push(`and ${files.length - paths.length} more`);
  if (leftOut.length > 0) paths.push(`and ${leftOut.length} that changed too but are not under review`);
  return block('changed_files', paths.join('\n'));
}
