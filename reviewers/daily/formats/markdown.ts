import { incompleteness, type PrintedComment, type PrintedResult } from '../printed.ts';
import { codeBlock, codeSpan, escapeMarkdown } from './escape.ts';
import { gateLine, labelsOf, placeOf, reasonsFor, shorten, usageLine } from './words.ts';

/** Markdown goes where length is limited, so no one text may take all the room. */
const PART_BYTES = 4000;
const PHRASE_BYTES = 300;
const ITEMS_LISTED = 10;

export const paragraphs = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('\n\n');
const prose = (text: string): string => escapeMarkdown(shorten(text, PART_BYTES));
const phrase = (text: string): string => escapeMarkdown(shorten(text, PHRASE_BYTES).replace(/\s+/g, ' '));
const quote = (code: string): string => codeBlock(shorten(code, PART_BYTES));

/** A finding's labels and words. */
export function remark(comment: PrintedComment): string {
  const { severity, id, content, note } = comment;
  const headline = `**${severity}** · ${phrase(labelsOf(comment).join(', '))} · ${codeSpan(shorten(id, 80))}`;
  return paragraphs(headline, prose(content), note && `Note: ${phrase(note)}`);
}

export function suggestion({ suggestion_code: code }: PrintedComment): string | undefined {
  if (code === undefined) return undefined;
  return code ? paragraphs('Suggested:', quote(code)) : 'Suggested: remove this code.';
}

/** A finding that stands away from its code, and so names its place and quotes it. */
export function entry(comment: PrintedComment): string {
  const { existing_code: code } = comment;
  return paragraphs(
    `### ${codeSpan(shorten(placeOf(comment), 500))}`,
    remark(comment),
    code && quote(code),
    suggestion(comment),
  );
}

function listing(title: string, items: string[]): string | undefined {
  if (items.length === 0) return undefined;
  const more = items.length > ITEMS_LISTED ? [`and ${items.length - ITEMS_LISTED} more`] : [];
  const lines = [...items.slice(0, ITEMS_LISTED), ...more].map((item) => `- ${phrase(item)}`);
  return paragraphs(`### ${title}`, lines.join('\n'));
}

/** What comes before the findings, with any failure first. `facts` are Markdown. */
export function opening(result: PrintedResult, ...facts: (string | undefined)[]): string {
  return paragraphs(
    '## Code review',
    ...[incompleteness(result), gateLine(result)].map((line) => line && `**${phrase(line)}**`),
    ...facts,
    prose(result.summary),
    listing('Not reviewed', reasonsFor(result.files, 'failed')),
  );
}

export function ending({ files, warnings, usage }: PrintedResult): string {
  return paragraphs(
    listing('Skipped', reasonsFor(files, 'skipped')),
    listing('Warnings', warnings),
    `${usageLine(usage)}.`,
  );
}

export function formatMarkdown(result: PrintedResult): string {
  return `${[opening(result), ...result.comments.map(entry), ending(result)].join('\n\n')}\n`;
}
