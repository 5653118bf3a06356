import { cutToBytes, plural } from '../../../common/text.ts';
import { SEVERITIES } from '../../finding.ts';
import { gateLine, labelsOf, placeOf, reasonsFor, usageLine } from '../formats/words.ts';
import { incompleteness, type PrintedComment, type PrintedResult } from '../printed.ts';
import { codeBlock, codeSpan, escapeMarkdown } from './markdown.ts';
import { markerOf, SUMMARY_MARKER } from './markers.ts';

/** GitHub refuses a body of more than 65,536 characters. */
export const BODY_LIMIT = 60_000;
const PART_BYTES = 4000;
const ITEMS_LISTED = 10;

export function shorten(text: string, maxBytes: number): string {
  const kept = cutToBytes(text, maxBytes);
  return kept === text ? text : `${kept}…`;
}

export function bySeverity<T extends PrintedComment>(comments: T[]): T[] {
  return comments.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

/** Such as "1 blocker, 3 low". */
export function severityCounts(comments: PrintedComment[]): string {
  const counts = SEVERITIES.map(
    (level) => [comments.filter(({ severity }) => severity === level).length, level] as const,
  );
  return counts.flatMap(([count, level]) => (count > 0 ? `${count} ${level}` : [])).join(', ');
}

const paragraphs = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('\n\n');
const prose = (text: string): string => escapeMarkdown(shorten(text, PART_BYTES));
const phrase = (text: string): string => escapeMarkdown(shorten(text, 300).replace(/\s+/g, ' '));
const quote = (code: string): string => codeBlock(shorten(code, PART_BYTES));

/** With a `tag`, the suggestion is one that the reader can apply, unless showing it safely would change it. */
function suggestion({ suggestion_code: code, fixable }: PrintedComment, tag?: string): string | undefined {
  if (code === undefined) return undefined;
  const block = codeBlock(code, tag);
  if (tag && fixable !== false && block.includes(code) && block.length < BODY_LIMIT / 2) return block;
  return code ? paragraphs('Suggested:', quote(code)) : 'Suggested: remove this code.';
}

function headline(comment: PrintedComment): string {
  return `**${comment.severity}** · ${phrase(labelsOf(comment).join(', '))} · ${codeSpan(shorten(comment.id, 80))}`;
}

function explanation({ content, note }: PrintedComment): string {
  return paragraphs(prose(content), note && `Note: ${phrase(note)}`);
}

export function threadBody(findings: PrintedComment[], suggestionTag?: string): string {
  const distinct = findings.filter(
    (finding, index) => findings.findIndex((f) => f.content === finding.content) === index,
  );
  return paragraphs(
    findings.map(markerOf).join('\n'),
    ...distinct.map((finding) =>
      paragraphs(headline(finding), explanation(finding), suggestion(finding, suggestionTag)),
    ),
  );
}

function listing(title: string, items: string[]): string | undefined {
  if (items.length === 0) return undefined;
  const more = items.length > ITEMS_LISTED ? [`and ${items.length - ITEMS_LISTED} more`] : [];
  return paragraphs(
    `### ${title}`,
    [...items.slice(0, ITEMS_LISTED), ...more].map((item) => `- ${phrase(item)}`).join('\n'),
  );
}

function scope({ input }: PrintedResult, latest?: string): string | undefined {
  const [base, head, now] = [input?.base, input?.head, latest].map((commit) => commit && codeSpan(commit.slice(0, 12)));
  const reviewed = head && `Reviewed ${head}${base ? ` against ${base}` : ''}.`;
  return now ? `**${reviewed} The latest commit, ${now}, is not covered.**` : reviewed || undefined;
}

/** The summary, with the findings that are not inline. `latest` is the request's head, if that was not reviewed. */
export function summaryBody(result: PrintedResult, rest: PrintedComment[], latest?: string): string {
  const inline = result.comments.length - rest.length;
  const counts = severityCounts(result.comments);
  let body = paragraphs(
    SUMMARY_MARKER,
    '## Code review',
    ...[incompleteness(result), gateLine(result)].map((line) => line && `**${phrase(line)}**`),
    scope(result, latest),
    prose(result.summary),
    counts && `By severity: ${counts}. Inline: ${inline}. Below: ${rest.length}.`,
    listing('Not reviewed', reasonsFor(result.files, 'failed')),
  );
  const ending = paragraphs(
    listing('Skipped', reasonsFor(result.files, 'skipped')),
    listing('Warnings', result.warnings),
    `${usageLine(result.usage)}.`,
  );
  let leftOut = rest.length;
  for (const comment of bySeverity(rest)) {
    const entry = paragraphs(
      `### ${codeSpan(shorten(placeOf(comment), 500))}`,
      headline(comment),
      explanation(comment),
      comment.existing_code && quote(comment.existing_code),
      suggestion(comment),
    );
    if (body.length + entry.length + ending.length > BODY_LIMIT) break;
    body = paragraphs(body, entry);
    leftOut--;
  }
  const more =
    leftOut > 0 && `**${plural(leftOut, 'more finding')} left out for length.** The saved result has them all.`;
  return paragraphs(body, more, ending);
}
