import type { Comment } from '../../finding.ts';
import { codeBlock, codeSpan, escapeMarkdown } from '../post/markdown.ts';
import { incompleteness, type PrintedResult } from '../printed.ts';
import { gateLine, labelsOf, placeOf, reasonsFor, usageLine } from './words.ts';

const inline = (text: string): string => escapeMarkdown(text.replaceAll('\n', ' '));

function finding(comment: Comment): (string | undefined)[] {
  const { existing_code: code, suggestion_code: suggestion, note } = comment;
  return [
    `### ${comment.severity}: ${codeSpan(placeOf(comment))}`,
    `${inline(labelsOf(comment).join(', '))}, id ${codeSpan(comment.id)}`,
    escapeMarkdown(comment.content),
    note && `Note: ${inline(note)}`,
    code && codeBlock(code),
    suggestion ? `Suggested:\n\n${codeBlock(suggestion)}` : undefined,
    suggestion === '' ? 'Suggested: remove this code.' : undefined,
  ];
}

function list(title: string, items: string[]): string | undefined {
  return items.length > 0 ? `### ${title}\n\n${items.map((item) => `- ${inline(item)}`).join('\n')}` : undefined;
}

export function formatMarkdown(result: PrintedResult): string {
  const blocks = [
    '## Code review',
    ...[incompleteness(result), gateLine(result)].map((line) => line && `**${inline(line)}**`),
    escapeMarkdown(result.summary),
    list('Not reviewed', reasonsFor(result.files, 'failed')),
    ...result.comments.flatMap(finding),
    list('Skipped', reasonsFor(result.files, 'skipped')),
    list('Warnings', result.warnings),
    `${inline(usageLine(result.usage))}.`,
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
