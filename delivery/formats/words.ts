// The phrases that several formats share. They are plain text, and each format escapes them in its own way.

import { type Comment, type FileOutcome, isPlaced, SEVERITIES } from '../../change/finding.ts';
import { groupBy } from '../../common/collections.ts';
import { cutToBytes, plural, thousands } from '../../common/text.ts';
import type { Usage } from '../../models/usage.ts';
import { incompleteness, type PrintedComment, type PrintedResult } from '../printed.ts';

const PATHS_NAMED = 20;

export function shorten(text: string, maxBytes: number): string {
  const kept = cutToBytes(text, maxBytes);
  return kept === text ? text : `${kept}…`;
}

/** A path as part of an address. The round trip through bytes mends half a surrogate pair, which cannot be encoded. */
export function uriOf(path: string): string {
  return Buffer.from(path).toString().split('/').map(encodeURIComponent).join('/');
}

/** Such as "1 blocker, 3 low". */
export function severityCounts(comments: Comment[]): string {
  const groups = groupBy(comments, ({ severity }) => severity);
  return SEVERITIES.flatMap((level) => (groups.has(level) ? `${groups.get(level)?.length} ${level}` : [])).join(', ');
}

/** Whether a finding's lines are those of the file as it is after the change. */
export function onNewLines(comment: Comment): boolean {
  return isPlaced(comment) && comment.side === 'right';
}

export function placeOf({ path, side, start_line: start, end_line: end }: Comment): string {
  if (start === 0) return `${path} (unplaced)`;
  return `${path}:${start}${end > start ? `-${end}` : ''}${side === 'left' ? ' (before the change)' : ''}`;
}

export const oneLine = (text: string): string => text.replace(/\s+/g, ' ').trim();

export const foldedTitle = (folded: Comment[]): string => plural(folded.length, 'low finding');

export const STATES = { new: 'new', open: 'still open' };

export function labelsOf({ category, rule, confidence, state }: PrintedComment): string[] {
  return [
    ...(state === 'open' ? [STATES.open] : []),
    category,
    ...(rule ? [`rule ${rule}`] : []),
    ...(confidence === undefined ? [] : [`confidence ${confidence}`]),
  ];
}

/** For formats that point into the new file. Away from its own lines, a finding says where it is and quotes its code. */
export function messageOf(comment: Comment, atOwnLines: boolean): string {
  const { content, note, existing_code: code, suggestion_code: suggested } = comment;
  const parts = atOwnLines
    ? [content, note]
    : [`At ${placeOf(comment)}: ${content}`, note, code, suggested && `Suggested:\n${suggested}`];
  return parts.filter(Boolean).join('\n\n');
}

export function usageLine(usage: Usage): string {
  const cached = usage.cached_input_tokens > 0 ? ` (${thousands(usage.cached_input_tokens)} cached)` : '';
  const cost = usage.cost_usd === undefined ? '' : `, $${usage.cost_usd.toFixed(usage.cost_usd < 1 ? 4 : 2)}`;
  const tokens = `${thousands(usage.input_tokens)} input${cached} and ${thousands(usage.output_tokens)} output tokens`;
  return `${plural(usage.requests, 'request')}, ${usage.estimated ? 'about ' : ''}${tokens}${cost}`;
}

/** Where there are many, the deepest folders that make the list short stand for their files. None goes unmentioned. */
function namesOf(paths: string[]): string[] {
  const split = paths.map((path) => path.split('/'));
  let names = paths;
  let depth = split.reduce((most, { length }) => Math.max(most, length), 0);
  while (names.length > PATHS_NAMED && --depth > 0) {
    names = [...groupBy(split, (parts) => parts.slice(0, Math.min(depth, parts.length - 1)).join('/'))].flatMap(
      ([folder, group]) =>
        folder && group.length > 1 ? `${folder}/ (${plural(group.length, 'file')})` : group.map((p) => p.join('/')),
    );
  }
  return names;
}

/** One line for each reason that files have this status. */
export function reasonsFor(files: FileOutcome[], status: FileOutcome['status']): string[] {
  const chosen = files.filter((file) => file.status === status);
  return [...groupBy(chosen, (file) => file.reason ?? '')].map(
    ([reason, group]) => `${namesOf(group.map(({ path }) => path)).join(', ')}: ${reason}`,
  );
}

export function skippedLines({ files }: PrintedResult): string[] {
  return reasonsFor(files, 'skipped').map((line) => `Skipped ${line}`);
}

/** That the review is not complete, and why. Undefined if it is. */
export function failureText(result: PrintedResult): string | undefined {
  const headline = incompleteness(result);
  return headline && [headline, ...reasonsFor(result.files, 'failed')].join('\n');
}

export function gateLine({ gate }: PrintedResult): string | undefined {
  if (!gate?.reached.length) return undefined;
  return `${plural(gate.reached.length, 'finding')} reached the gate (${gate.fail_on} or above).`;
}
