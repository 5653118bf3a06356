import * as z from 'zod';
import { validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { parseJson } from '../../dataset/json.ts';
import type { AttemptStatus } from '../store/rows.ts';

/** The words of OpenCodeReview and of `review --format json`. */
const STATUSES = {
  success: 'completed',
  complete: 'completed',
  completed: 'completed',
  completed_with_warnings: 'completed',
  skipped: 'completed',
  partial: 'partial',
  completed_with_errors: 'partial',
  interrupted: 'partial',
  failed: 'failed',
  error: 'failed',
} as const satisfies Record<string, AttemptStatus>;

const line = z.int32().min(0).nullable();
const label = z.string().nullish();

const commentSchema = z
  .object({
    path: z.string().transform((path) => path.replaceAll('\\', '/').replace(/^(\.\/)+/, '')),
    // Required, or a file that calls it something else would score as all unplaced.
    start_line: line,
    end_line: line.optional(),
    content: z.string(),
    side: z
      .string()
      .toLowerCase()
      .pipe(z.enum(['left', 'right']))
      .nullish(),
    severity: label,
    category: label,
    existing_code: label,
    suggestion_code: label,
    confidence: z.number().min(0).max(1).nullish(),
  })
  .transform((comment) => {
    const start = comment.start_line ?? comment.end_line ?? 0;
    const end = start && (comment.end_line || start);
    return {
      ...comment,
      side: comment.side ?? 'right',
      start_line: Math.min(start, end),
      end_line: Math.max(start, end),
    };
  });
export type ImportedComment = z.infer<typeof commentSchema>;

const resultSchema = z.object({
  pr_url: label,
  status: z.enum(Object.keys(STATUSES) as (keyof typeof STATUSES)[]).default('completed'),
  comments: z.array(commentSchema).nullable(),
  manifest: z.object({ input: z.object({ resolved_head: label }).nullish() }).nullish(),
});

/** One review of one pull request. */
export interface ImportedResult {
  /** The file, and the line if it has several results. */
  source: string;
  pr_url?: string;
  /** The reviewed commit. */
  head?: string;
  status: AttemptStatus;
  comments: ImportedComment[];
}

function resultOf(data: unknown, source: string): ImportedResult {
  const { pr_url, status, comments, manifest } = validate(resultSchema, data, source);
  return {
    source,
    pr_url: pr_url ?? undefined,
    head: manifest?.input?.resolved_head ?? undefined,
    status: STATUSES[status],
    comments: comments ?? [],
  };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Reads JSON Lines, one JSON result, or a JSON list of results. Any fault is a `UsageError` that says where. */
export function parseResults(text: string, name: string): ImportedResult[] {
  const content = text.trim();
  if (!content) throw new UsageError(`${name} is empty`);
  const lineEnd = content.search(/[\r\n]/);
  const spansLines = lineEnd >= 0 && !isJson(content.slice(0, lineEnd)) && (name.endsWith('.json') || isJson(content));
  if (lineEnd < 0 || spansLines) {
    const data = parseJson(text, name);
    return Array.isArray(data)
      ? data.map((item, index) => resultOf(item, `${name}, item ${index + 1}`))
      : [resultOf(data, name)];
  }
  const results: ImportedResult[] = [];
  let [number, position] = [1, 0];
  // Not split(): a file of nothing but line ends would become a list many times its size.
  for (const { 0: row, index } of text.matchAll(/\S[^\r\n]*/g)) {
    for (; position < index; position++) if (text[position] === '\n') number++;
    position += row.length;
    const source = `${name}, line ${number}`;
    results.push(resultOf(parseJson(row, source), source));
  }
  return results;
}
