import * as z from 'zod';
import { type Comment, commentSchema, SEVERITIES } from '../change/finding.ts';
import { validate } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { decodeText, readLimited } from '../common/files.ts';
import { LIMITS } from '../common/limits.ts';
import { plural } from '../common/text.ts';
import { NO_USAGE } from '../models/usage.ts';
import { countsOf } from '../reviewers/result.ts';
import { type ReviewResult, reviewResultSchema } from '../reviewers/reviewer.ts';
import { sessionStartSchema } from '../reviewers/session/records.ts';
import { traceSchema } from './identity.ts';
import type { Target } from './post/target.ts';

const RESULT_VERSION = 1;

const { status, files, summary, warnings, failed_stages, usage } = reviewResultSchema.shape;

/** Thumbs on a finding's thread. */
const reactions = z.object({ up: z.int(), down: z.int() }).optional();

/** What the next review of a pull request goes on from. `review post` stores it in the summary. */
const followedSchema = z.object({
  /** The commit up to which earlier reviews had got, if this one went on from there. */
  since: z.string().nullable(),
  /** A hash of the stored result that this one follows. */
  follows: z.string().nullable(),
  /** A hash of each file, with its rules, that has been reviewed up to this commit. */
  covered: z.array(z.string()),
  /** The ids of open findings whose code changed, and on which the model has not yet given its verdict. */
  unchecked: z.array(z.string()),
  /** `seal` ties one about a secret to the file as it was. */
  dismissals: z.array(traceSchema.extend({ reason: z.string(), by: z.string(), seal: z.string().optional() })),
  /** The comments that have been obeyed or refused. */
  answered: z.array(z.string()),
  /** What is yet to be said to them. */
  replies: z.array(z.object({ to: z.string().regex(/^\w+$/), thread: z.string().optional(), text: z.string() })),
});
export type Followed = z.infer<typeof followedSchema>;

/** What `review --format json` prints, and what every other format and `review post` are made from. */
export const printedResultSchema = z.object({
  schema_version: z.literal(RESULT_VERSION, 'is not one that this release reads; upgrade reviewlab'),
  status,
  /** Null, like `input`, when the review failed before it began. */
  session_id: z.string().nullable(),
  input: sessionStartSchema.shape.input.nullable(),
  /** The request that was reviewed, to which `review post` posts unless it is told another. */
  pull_request: z.object({ api_url: z.string(), project: z.string(), number: z.int() }).optional(),
  files,
  /** The user's rules that applied to a reviewed file, and so could have had a finding. Older releases left it out. */
  rules: z
    .array(z.object({ name: z.string(), owner: z.string().optional(), severity: z.enum(SEVERITIES).optional() }))
    .optional(),
  comments: z.array(
    commentSchema.extend({
      /** Set with a suggestion: whether it can replace the placed lines as it stands. */
      fixable: z.boolean().optional(),
      /** On a followed pull request: whether an earlier review had it. */
      state: z.enum(['new', 'open']).optional(),
      reactions,
    }),
  ),
  /** The findings of a followed pull request that were fixed, each as it last stood, and as of which commit. */
  fixed: z.array(commentSchema.extend({ commit: z.string(), reason: z.string(), reactions })).optional(),
  /** Findings that a decision keeps quiet. They are not among `comments`. */
  dismissed: z
    .array(
      commentSchema
        .pick({ id: true, path: true, rule: true })
        .extend({ reason: z.string(), by: z.string().optional(), reactions }),
    )
    .default([]),
  /** The gate's threshold, and the ids of the findings that reached it. */
  gate: z.object({ fail_on: z.enum(SEVERITIES), reached: z.array(z.string()) }).optional(),
  summary,
  warnings,
  failed_stages,
  usage,
  /** What stopped the whole review, or kept it from starting. */
  error: z.string().optional(),
  followed: followedSchema.optional(),
});
export type PrintedResult = z.infer<typeof printedResultSchema>;
export type PrintedComment = PrintedResult['comments'][number];

/** The most severe first, and otherwise in the same order. */
export function bySeverity<T extends Pick<Comment, 'severity'>>(comments: T[]): T[] {
  return comments.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

/** What a reader gets in full, the most severe first, and the low findings that are folded. None at the gate is folded. */
export function tiersOf({ comments, gate }: PrintedResult): { leading: PrintedComment[]; folded: PrintedComment[] } {
  const reached = new Set(gate?.reached);
  const isFolded = ({ severity, id }: Comment): boolean => severity === 'low' && !reached.has(id);
  return { leading: bySeverity(comments.filter((comment) => !isFolded(comment))), folded: comments.filter(isFolded) };
}

/** The result of a review that never began. */
export function notStarted(status: 'failed' | 'interrupted', error: string): PrintedResult {
  return {
    schema_version: RESULT_VERSION,
    status,
    session_id: null,
    input: null,
    files: [],
    comments: [],
    dismissed: [],
    summary: 'Nothing was reviewed.',
    warnings: [],
    usage: NO_USAGE,
    error,
  };
}

/** One sentence that every format shows unless the review is complete, so that it cannot pass for a clean one. */
export function incompleteness(result: PrintedResult): string | undefined {
  if (result.status === 'complete') return undefined;
  const what = { partial: 'is incomplete', failed: 'failed', interrupted: 'was interrupted' }[result.status];
  const failed = result.files.filter((file) => file.status === 'failed').length;
  const cause = failed > 0 ? `${plural(failed, 'file')} not fully reviewed` : result.error;
  return `The review ${what}${cause ? `: ${cause}` : '.'}`;
}

export function toPrinted(
  { status, files, comments, summary, warnings, failed_stages, usage, fatal }: ReviewResult,
  { session_id, input }: Pick<PrintedResult, 'session_id' | 'input'>,
): PrintedResult {
  const head = { schema_version: RESULT_VERSION, status, session_id, input } as const;
  return { ...head, files, comments, dismissed: [], summary, warnings, failed_stages, usage, error: fatal };
}

export function printedTarget({ apiUrl, project, number }: Target): PrintedResult['pull_request'] {
  return { api_url: apiUrl, project, number: Number(number) };
}

export function withoutComments(result: PrintedResult, ids: Set<string>): PrintedResult {
  return { ...result, comments: result.comments.filter(({ id }) => !ids.has(id)) };
}

/** The counts of what is left once findings were dismissed or rejected, and then the reviewer's overview. */
export function summaryOf(
  { files, comments, dismissed, fixed = [] }: PrintedResult,
  overview = '',
  rejected = 0,
): string {
  const removed = Object.entries({ fixed: fixed.length, dismissed: dismissed.length, rejected }).map(([why, count]) =>
    count ? ` ${count} ${why}.` : '',
  );
  return [countsOf(files, comments.length) + removed.join(''), overview].filter(Boolean).join('\n\n');
}

/** Reads a result that `review --format json` saved. */
export async function readResult(path: string): Promise<PrintedResult> {
  const text = decodeText(await readLimited(path === '-' ? process.stdin : path, LIMITS.importBytes), path);
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    throw new UsageError(`${path} is not JSON. Save a result with: review --format json --output FILE`);
  }
  return validate(printedResultSchema, data, path);
}
