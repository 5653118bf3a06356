import { type Comment, SEVERITIES, type Severity } from '../../change/finding.ts';
import { paragraphs } from '../../change/render.ts';
import { groupBy } from '../../common/collections.ts';
import { cutToBytes, linesOf, plural } from '../../common/text.ts';
import {
  codeBlock,
  codeSpan,
  ending,
  entry,
  fitting,
  foldedBlock,
  foldedItem,
  history,
  index,
  opening,
  phrase,
  remark,
  suggestion,
} from '../formats/markdown.ts';
import { severityCounts } from '../formats/words.ts';
import { type Trace, traceOf, traceSchema } from '../identity.ts';
import { type PrintedComment, type PrintedResult, tiersOf } from '../printed.ts';
import type { Note } from './forge.ts';

// Hidden markers open every body, where no text from a model can be. They are a stored format: later runs read them.
export const SUMMARY_MARKER = '<!-- reviewlab:summary -->';
const MARKER = /^<!-- reviewlab:finding v2 ([\w+/=]+) -->$/;
const MARKER_V1 = new RegExp(`^<!-- reviewlab:finding v1 (${SEVERITIES.join('|')}) \\w+ (\\w+) \\w+ ([\\w,]+) -->$`);
/** Version 1 has a finding's id and words only where readers see them. */
const REMARK = /^\*\*\w+\*\* · .* · `(.+)`\r?\n\r?\n(.*)/gm;
const WORDS_BYTES = 400;

/** Opens a reply of ours. `to` names the comment that it answers, or is `CLOSED`. */
export const replyMarker = (to: string): string => `<!-- reviewlab:reply ${to} -->`;
export const CLOSED = 'closed';

export const hasReply = (notes: Note[], to: string): boolean =>
  notes.some(({ isOurs, body }) => isOurs && body.startsWith(replyMarker(to)));

function markerOf(comment: Comment): string {
  const trace = { ...traceOf(comment), content: cutToBytes(comment.content, WORDS_BYTES) };
  return `<!-- reviewlab:finding v2 ${Buffer.from(JSON.stringify(trace)).toString('base64')} -->`;
}

export function readMarkers(body: string): Trace[] {
  const found: Trace[] = [];
  for (const line of linesOf(body)) {
    const [, encoded] = MARKER.exec(line) ?? [];
    const [, severity, place, lines] = MARKER_V1.exec(line) ?? [];
    if (lines) {
      const [, id = `${place}`, content = ''] = [...body.matchAll(REMARK)][found.length] ?? [];
      found.push({ id, path: '', side: 'right', severity: severity as Severity, content, lines, place });
      continue;
    }
    try {
      found.push(traceSchema.parse(JSON.parse(Buffer.from(encoded ?? '', 'base64').toString())));
    } catch {
      break;
    }
  }
  return found;
}

/** A thread that we began. */
export interface Posted {
  first: Note;
  thread: string;
  traces: Trace[];
  /** We have said there that all its findings are fixed or dismissed. */
  isClosed: boolean;
}

export function postedIn(inline: Note[]): Posted[] {
  return [...groupBy(inline, ({ thread }) => thread as string)].flatMap(([thread, notes]) => {
    const [first] = notes as [Note];
    const traces = first.isOurs ? readMarkers(first.body) : [];
    return traces.length > 0 ? { first, thread, traces, isClosed: hasReply(notes, CLOSED) } : [];
  });
}

/** What is said in a thread once none of its findings is open. */
export function closingBody(
  { traces }: Posted,
  { comments, fixed = [], dismissed }: PrintedResult,
): string | undefined {
  const endings = traces.map(({ id }) => {
    if (comments.some((open) => open.id === id)) return undefined;
    const [fix, quiet] = [fixed.find((one) => one.id === id), dismissed.find((one) => one.id === id)];
    if (fix) return `Fixed as of ${codeSpan(fix.commit.slice(0, 12))}. ${phrase(fix.reason, 1000)}`;
    return quiet && `Dismissed${quiet.by ? ` by ${phrase(quiet.by)}` : ''}: ${phrase(quiet.reason, 1000)}`;
  });
  return endings.every(Boolean) ? paragraphs(replyMarker(CLOSED), ...new Set(endings)) : undefined;
}

/** GitHub refuses a body of more than 65,536 characters. */
export const BODY_LIMIT = 60_000;

/** A suggestion that the reader can apply, unless showing it safely would change it. */
function applicable({ suggestion_code: code, fixable }: PrintedComment, tag: string | undefined): string | undefined {
  if (!tag || code === undefined || fixable === false) return undefined;
  const block = codeBlock(code, tag);
  return block.includes(code) && block.length < BODY_LIMIT / 2 ? block : undefined;
}

export function threadBody(findings: PrintedComment[], suggestionTag?: string): string {
  const distinct = findings.filter(({ content }, at) => findings.findIndex((f) => f.content === content) === at);
  return paragraphs(
    findings.map(markerOf).join('\n'),
    ...distinct.flatMap((finding) => [remark(finding), applicable(finding, suggestionTag) ?? suggestion(finding)]),
  );
}

function scope({ input, followed }: PrintedResult, latest?: string): string | undefined {
  const [base, head, now, since] = [input?.base, input?.head, latest, followed?.since].map(
    (commit) => commit && codeSpan(commit.slice(0, 12)),
  );
  const onward = since && since !== head ? `, going on from ${since}` : '';
  const reviewed = head && `Reviewed ${head}${base ? ` against ${base}` : ''}${onward}.`;
  return now ? `**${reviewed} The latest commit, ${now}, is not covered.**` : reviewed || undefined;
}

const COMMANDS =
  'With write access, comment `/review` to review again, or `/review dismiss ID REASON`. In a thread, leave out the id.';

/**
 * The summary, with the findings that are not inline. `latest` is the request's head, if that was not reviewed, and
 * `hidden` is the line with the stored result.
 */
export function summaryBody(result: PrintedResult, rest: PrintedComment[], latest?: string, hidden?: string): string {
  const counts = severityCounts(result.comments);
  const split =
    counts && `By severity: ${counts}. Inline: ${result.comments.length - rest.length}. Below: ${rest.length}.`;
  const inline = result.comments.filter((comment) => !rest.includes(comment));
  const markers = [SUMMARY_MARKER, ...(hidden ? [hidden] : [])].join('\n');
  const first = paragraphs(markers, opening(result, scope(result, latest), split), index('Inline', inline));
  const last = paragraphs(history(result), ending(result), result.followed && COMMANDS);
  const { leading, folded } = tiersOf({ ...result, comments: rest });
  const room = BODY_LIMIT - first.length - last.length;
  const entries = fitting(leading, entry, room).map(entry);
  const full = entries.join('\n\n');
  const lines = fitting(folded, foldedItem, entries.length < leading.length ? 0 : room - full.length);
  const leftOut = rest.length - entries.length - lines.length;
  const more = `**${plural(leftOut, 'more finding')} left out for length.** The saved result has them all.`;
  return paragraphs(first, full, foldedBlock(lines), leftOut > 0 && more, last);
}
