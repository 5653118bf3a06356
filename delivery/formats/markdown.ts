import { paragraphs } from '../../change/render.ts';
import { printable } from '../../common/text.ts';
import { bySeverity, incompleteness, type PrintedComment, type PrintedResult, tiersOf } from '../printed.ts';
import { foldedTitle, gateLine, labelsOf, oneLine, placeOf, reasonsFor, STATES, shorten, usageLine } from './words.ts';

/** Invisible, and enough to keep a platform from seeing a mention, a reference or a command. */
export const BREAK = '\u200b';

/** GitLab runs a line like this as a quick action, and its idea of a code block is not quite Markdown's. */
const COMMAND = /^([ \t]*)(\/[a-z_]+(?:\s|$))/gim;
/** A fenced block, a span on one line, or an address, which would turn into a link. */
const CODE = /^[ \t]*```[^`\n]*\n([\s\S]*?)\n[ \t]*```[ \t]*$|`([^`\n]+)`|\b((?:https?:\/\/|www\.)[^\s`<>()]+)/gim;

function fenceFor(code: string, least: number): string {
  return '`'.repeat((code.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), least));
}

/** Any text as one span of code. */
export function codeSpan(text: string): string {
  const code = printable(text).replaceAll('\n', '\\n');
  const fence = fenceFor(code, 1);
  const pad = fence.length > 1 ? ' ' : '';
  return fence + pad + code + pad + fence;
}

/** Any text as a block that it cannot leave. The block must start a line. */
export function codeBlock(text: string, info = ''): string {
  const code = printable(text).replace(COMMAND, `$1${BREAK}$2`);
  const fence = fenceFor(code, 3);
  return `${fence}${info}\n${code && `${code}\n`}${fence}`;
}

function escapeProse(text: string, startsLine: boolean): string {
  const inline = text
    .replace(/[\\*~$]|(?<![\p{L}\d])_|_(?![\p{L}\d])|\](?=[([:\]])|(?<=\])\(/gu, '\\$&')
    .replace(/&(?=#?\w+;)|[<`]/g, (mark) => ({ '&': '&amp;', '<': '&lt;' })[mark] ?? '&#96;')
    .replace(/@|[#!](?=\d)/g, `$&${BREAK}`);
  return `${startsLine ? '\n' : ' '}${inline}`
    .replace(/\n[ \t]+/g, '\n')
    .replace(/(?<=\n)(?:[/#>=|:]|-(?! ))/g, '\\$&')
    .slice(1);
}

/**
 * Outside text as Markdown that reads the same, and can mention nobody, run no command and hold no markup but code
 * and lists. If it has several lines, it must stand as a paragraph of its own.
 */
export function escapeMarkdown(text: string): string {
  const source = printable(text).trim();
  let [markdown, done] = ['', 0];
  for (const match of source.matchAll(CODE)) {
    const [whole, block, span, address] = match;
    markdown += escapeProse(source.slice(done, match.index), done === 0);
    // Two spans that touched would be read with one longer fence between them.
    if (markdown.endsWith('`')) markdown += ' ';
    markdown += block === undefined ? codeSpan(span ?? address ?? '') : `\n${codeBlock(block)}\n`;
    done = match.index + whole.length;
  }
  return markdown + escapeProse(source.slice(done), done === 0);
}

/** Markdown goes where length is limited, so no one text may take all the room. */
const PART_BYTES = 4000;
const PHRASE_BYTES = 300;
const LIST_LENGTH = 10_000;
const SIDE_LIST_LENGTH = 3000;

const prose = (text: string): string => escapeMarkdown(shorten(text, PART_BYTES));
export const phrase = (text: string, maxBytes = PHRASE_BYTES): string =>
  escapeMarkdown(oneLine(shorten(text, maxBytes)));
const place = (comment: PrintedComment): string => codeSpan(shorten(placeOf(comment), 500));
const idOf = ({ id }: { id: string }): string => codeSpan(shorten(id, 80));
const quote = (code: string): string => codeBlock(shorten(code, PART_BYTES));

/** A finding's labels and words. */
export function remark(comment: PrintedComment): string {
  const { severity, content, note } = comment;
  const headline = `**${severity}** · ${phrase(labelsOf(comment).join(', '))} · ${idOf(comment)}`;
  return paragraphs(headline, prose(content), note && `Note: ${phrase(note)}`);
}

export function suggestion({ suggestion_code: code }: PrintedComment): string | undefined {
  if (code === undefined) return undefined;
  return code ? paragraphs('Suggested:', quote(code)) : 'Suggested: remove this code.';
}

/** A finding that stands away from its code, and so names its place and quotes it. */
export function entry(comment: PrintedComment): string {
  const { existing_code: code } = comment;
  return paragraphs(`### ${place(comment)}`, remark(comment), code && quote(code), suggestion(comment));
}

/** A folded finding, as an item of a list. */
export function foldedItem(comment: PrintedComment): string {
  return `- ${place(comment)} ${phrase(comment.content, PART_BYTES)} · ${idOf(comment)}`;
}

/** One collapsed block for the folded findings. */
export function foldedBlock(folded: PrintedComment[]): string | undefined {
  if (folded.length === 0) return undefined;
  const summary = `<details>\n<summary>${foldedTitle(folded)}</summary>`;
  return paragraphs(summary, folded.map(foldedItem).join('\n'), '</details>');
}

/** The first items, as many as fit in `room` characters once they are shown and set apart. */
export function fitting<T>(items: T[], show: (item: T) => string, room: number): T[] {
  let used = 0;
  const end = items.findIndex((item) => {
    used += show(item).length + 2;
    return used > room;
  });
  return end < 0 ? items : items.slice(0, end);
}

function listOf<T>(title: string, items: T[], show: (item: T) => string, room: number): string | undefined {
  if (items.length === 0) return undefined;
  const lines = fitting(items, show, room).map((item) => `- ${show(item)}`);
  if (lines.length < items.length) lines.push(`- and ${items.length - lines.length} more`);
  return paragraphs(`### ${title}`, lines.join('\n'));
}

const listing = (title: string, items: string[]): string | undefined =>
  listOf(title, items, (item) => phrase(item, PART_BYTES), LIST_LENGTH);

/** Findings that are shown elsewhere, under the ids that the gate and a dismissal know them by. */
export function index(title: string, comments: PrintedComment[]): string | undefined {
  const show = (one: PrintedComment): string =>
    [`**${one.severity}** ${place(one)}`, idOf(one), ...(one.state ? [STATES[one.state]] : [])].join(' · ');
  return listOf(title, bySeverity(comments), show, SIDE_LIST_LENGTH);
}

/** What was fixed or dismissed on a followed pull request, the latest first. */
export function history({ fixed = [], dismissed, followed }: PrintedResult): string {
  const show = ({ id, path, reason, by }: PrintedResult['dismissed'][number]): string =>
    `${codeSpan(shorten(path, 500))} · ${idOf({ id })} · ${phrase(by ? `${by}: ${reason}` : reason)}`;
  return paragraphs(
    listOf('Fixed', fixed.toReversed(), show, SIDE_LIST_LENGTH),
    followed && listOf('Dismissed', dismissed.toReversed(), show, SIDE_LIST_LENGTH),
  );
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
  const { leading, folded } = tiersOf(result);
  return `${paragraphs(opening(result), leading.map(entry).join('\n\n'), foldedBlock(folded), history(result), ending(result))}\n`;
}
