// Whether a finding is one that was seen before. Posting, dismissals, later pushes and statistics all ask here.
import * as z from 'zod';
import { type Comment, commentSchema, isPlaced } from '../change/finding.ts';
import { linesOn } from '../change/hunks.ts';
import { wordOverlap } from '../change/likeness.ts';
import { squeeze } from '../change/place.ts';
import type { ReviewTask } from '../change/task.ts';
import { groupBy } from '../common/collections.ts';
import { digest } from '../common/identity.ts';
import { linesOf } from '../common/text.ts';
import type { Reviewer } from '../reviewers/reviewer.ts';

const RADIUS = 3;

const { id, path, side, category, rule, severity, content, surroundings } = commentSchema.shape;

/** What is kept of a finding to know it again. It holds no code. Decisions and hidden markers store it. */
export const traceSchema = z.strictObject({
  id,
  path,
  side: side.default('right'),
  category: category.optional(),
  rule,
  severity,
  content,
  surroundings,
  /** A hash of each quoted line. Version 1 decisions have none, and go by the id. */
  lines: z.string().optional(),
  /** What the other findings on this code said, to tell this one from them. */
  twins: z.array(z.strictObject({ severity, content })).optional(),
});

/** A version 1 marker knows neither path nor rule, and has one hash of the quote and its `place`. */
export type Trace = z.infer<typeof traceSchema> & { place?: string };

const hashOf = ({ path, side, category }: Comment, ...parts: unknown[]): string =>
  digest([path, side, category, ...parts], 10);
const quoteOf = ({ existing_code }: Comment): string[] => linesOf(existing_code).flatMap((line) => squeeze(line) || []);
const hashesOf = (comment: Comment, lines: string[]): string => lines.map((line) => hashOf(comment, line)).join();
const listed = (hashes = ''): string[] => (hashes ? hashes.split(',') : []);

export function traceOf(comment: Comment): Trace {
  const { id, path, side, category, rule, severity, content, surroundings } = comment;
  return {
    id,
    path,
    side,
    category,
    rule,
    severity,
    content,
    surroundings,
    lines: hashesOf(comment, quoteOf(comment)),
  };
}

/** The lines that hold code, without indentation: reformatting is no change. */
type Code = { number: number; text: string }[];

function codeIn(lines: Map<number, string>): Code {
  return [...lines].map(([number, text]) => ({ number, text: squeeze(text) })).filter(({ text }) => text);
}

function surroundingsOf(code: Code, comment: Comment): Comment['surroundings'] {
  const own = code.filter(({ number }) => number >= comment.start_line && number <= comment.end_line);
  if (!own[0]) return undefined;
  const texts = (from: number, to: number): string[] => code.slice(Math.max(0, from), to).map(({ text }) => text);
  const around = (start: number): string => texts(start - RADIUS, start + own.length + RADIUS).join('\n');
  const start = code.indexOf(own[0]);
  const copies = [...code.keys()].filter((at) => own.every(({ text }, index) => code[at + index]?.text === text));
  // Copies whose neighbours are equal too differ only by their order, which holds while none is added or removed.
  const alike = copies.filter((at) => around(at) === around(start));
  return {
    hash: digest([around(start), alike.indexOf(start), alike.length], 12),
    copies: copies.length,
    above: hashesOf(comment, texts(start - RADIUS, start)),
    below: hashesOf(comment, texts(start + own.length, start + own.length + RADIUS)),
  };
}

/** Gives each placed comment its `surroundings` in the task's code. */
export async function surrounded<T extends Comment>(task: ReviewTask, comments: T[]): Promise<T[]> {
  const found = new Map<T, Comment['surroundings']>();
  for (const group of groupBy(comments.filter(isPlaced), ({ path, side }) => side + path).values()) {
    const [{ path, side }] = group as [T];
    const code = codeIn(await linesOn(task, path, side));
    for (const comment of group) found.set(comment, surroundingsOf(code, comment));
  }
  return comments.map((comment) => ({ ...comment, surroundings: found.get(comment) }));
}

/** The finding that left this trace, on its code if that is unchanged, or else unplaced. `path` is its file's name now. */
export async function findingOf(task: ReviewTask, trace: Trace, path = trace.path): Promise<Comment> {
  const { id, side, category = 'correctness', rule, severity, content } = trace;
  const bare = { id, path, side, start_line: 0, end_line: 0, severity, category, content, existing_code: '', rule };
  const lines = await linesOn(task, path, side);
  const [code, quote] = [codeIn(lines), listed(trace.lines)];
  const hashes = code.map(({ text }) => hashOf({ ...bare, path: trace.path }, text));
  for (const [at, { number: start_line }] of code.entries()) {
    const end_line = code[at + quote.length - 1]?.number;
    if (!quote[0] || !end_line || !quote.every((hash, index) => hashes[at + index] === hash)) continue;
    const own = [...lines].flatMap(([number, text]) => (number >= start_line && number <= end_line ? text : []));
    const placed = { ...bare, start_line, end_line, existing_code: own.join('\n') };
    const finding = { ...placed, surroundings: surroundingsOf(code, placed) };
    if (isSameCopy(finding, trace)) return finding;
  }
  return bare;
}

export function withSurroundings(reviewer: Reviewer): Reviewer {
  return {
    identity: reviewer.identity,
    async review(task, control) {
      const result = await reviewer.review(task, control);
      return { ...result, comments: await surrounded(task, result.comments) };
    },
  };
}

// Findings on equal code share an id and differ by an ordinal, which shifts whenever one of them comes or goes.
// So a trace is never looked up by ordinal: it finds its own by place, then by wording, and claims at most one.

export const withoutOrdinal = (id: string): string => id.replace(/-\d+$/, '');

const isUnique = ({ surroundings }: Trace): boolean => (surroundings?.copies ?? 1) === 1;

/** Code that occurs once in its file is the same wherever it has moved. A copy is known by its neighbours. */
const isSameCopy = (a: Trace, b: Trace): boolean =>
  a.surroundings?.hash === b.surroundings?.hash || (isUnique(a) && isUnique(b));

/**
 * By how many lines two overlapping quotes of unchanged code differ. Each has its neighbours, which must hold what only
 * the other quotes. Where the code has copies, all the neighbours must agree.
 */
function slipOf(a: Trace, b: Trace): number | undefined {
  const [first, second] = [a, b].map(({ lines, surroundings }) => {
    const [above, own] = [listed(surroundings?.above), listed(lines)];
    const all = [...above, ...own, ...listed(surroundings?.below)];
    return { length: own.length, at: (index: number): string | undefined => all[index + above.length] };
  }) as [Quote, Quote];
  const margin = isUnique(a) && isUnique(b) ? 0 : RADIUS;
  for (let shift = -RADIUS; shift <= RADIUS; shift++) {
    const [start, end] = [Math.min(0, shift), Math.max(first.length, shift + second.length)];
    if (end - start >= first.length + second.length) continue;
    const agrees = (index: number): boolean => {
      const [one, other] = [first.at(index), second.at(index - shift)];
      return one === other || ((index < start || index >= end) && !(one && other));
    };
    const indexes = Array.from({ length: end - start + 2 * margin }, (_, index) => index + start - margin);
    if (indexes.every(agrees)) return Math.abs(shift) + Math.abs(shift + second.length - first.length);
  }
  return undefined;
}
type Quote = { length: number; at(index: number): string | undefined };

/** Words this alike may be one remark. */
const LIKE_WORDS = 0.3;
/** Enough to decide between two rewordings, and too little to outweigh the same words. */
const SAME_SEVERITY_BONUS = 0.3;

/** What each sign adds to a likeness: words decide between two quotes of unchanged code, which beat any `edited` one. */
const FITS = { edited: 0, requoted: 2, same: 2.1 };
type Fit = keyof typeof FITS;

function fitOf(comment: Comment, now: Trace, then: Trace): Fit | undefined {
  const [lines, earlier] = [listed(now.lines), listed(then.lines)];
  const isNested = (): boolean =>
    lines.every((one) => earlier.includes(one)) || earlier.every((o) => lines.includes(o));
  const isShared = lines.some((line) => earlier.includes(line));
  if (then.place) {
    if (!isShared || !isNested()) return undefined;
    const place = hashOf(comment, quoteOf(comment), comment.surroundings?.hash ?? comment.start_line);
    return place === then.place ? 'same' : 'edited';
  }
  const sameQuote = withoutOrdinal(now.id) === withoutOrdinal(then.id) || (isShared && now.lines === then.lines);
  if (!(sameQuote || isShared) || now.side !== then.side) return undefined;
  const likeWords = wordOverlap(now.content, then.content) >= LIKE_WORDS;
  if (now.rule !== then.rule) return likeWords ? 'edited' : undefined;
  // A quote that places nothing may be any copy, or no code at all, so only its words tie such a finding to a trace.
  if (!isPlaced(comment)) return sameQuote && !then.surroundings && likeWords ? 'same' : undefined;
  if (sameQuote && isSameCopy(now, then)) return 'same';
  const slip = sameQuote ? undefined : slipOf(now, then);
  if (slip !== undefined && (slip <= 1 || likeWords)) return 'requoted';
  const knowsNeighbours = now.surroundings?.above !== undefined && then.surroundings?.above !== undefined;
  return likeWords || (!knowsNeighbours && !sameQuote && isNested()) ? 'edited' : undefined;
}

type Said = Pick<Comment, 'severity' | 'content'>;

function likeness(a: Said, b: Said): number {
  return wordOverlap(a.content, b.content) + (a.severity === b.severity ? SAME_SEVERITY_BONUS : 0);
}

/**
 * The earlier self of each comment that has one. A model rewords, regrades, and quotes more or less. With `unchanged`,
 * the code must be as it was. A comment that is as like one of a trace's twins is not its own.
 */
export function pairUp<C extends Comment, T extends Trace>(
  comments: C[],
  traces: T[],
  { unchanged = false } = {},
): Map<C, T> {
  const byPath = groupBy(traces, ({ path, place }) => (place ? undefined : path));
  const candidates = comments.flatMap((comment) => {
    const now = traceOf(comment);
    return [...(byPath.get(comment.path) ?? []), ...(byPath.get(undefined) ?? [])].flatMap((trace) => {
      const fit = fitOf(comment, now, trace);
      if (!fit || (unchanged && fit === 'edited')) return [];
      const score = likeness(comment, trace);
      const isTwin = trace.content !== comment.content && trace.twins?.some((twin) => likeness(comment, twin) >= score);
      return isTwin ? [] : { comment, trace, score: score + FITS[fit] };
    });
  });
  const pairs = new Map<C, T>();
  const claimed = new Set<T>();
  for (const { comment, trace } of candidates.sort((a, b) => b.score - a.score)) {
    if (pairs.has(comment) || claimed.has(trace)) continue;
    pairs.set(comment, trace);
    claimed.add(trace);
  }
  return pairs;
}

/** A finding's trace, with what the others of its review said about the same code. */
export function traceAmong(comment: Comment, all: Comment[]): Trace {
  const trace = traceOf(comment);
  const twins = all
    .filter((other) => other.id !== comment.id && pairUp([other], [trace], { unchanged: true }).size > 0)
    .map(({ severity, content }) => ({ severity, content }));
  return { ...trace, ...(twins.length > 0 && { twins }) };
}
