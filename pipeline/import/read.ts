import { readdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { decodeText, readLimited } from '../../common/files.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { PullRequest } from '../../dataset/dataset.ts';
import { finderOf, gitPath, parsePrUrl, prKey } from '../../dataset/dataset.ts';
import { parseRecords } from '../../dataset/json.ts';
import { benchPrSchema } from '../../dataset/reviewbench.ts';
import type { ReviewResult } from '../../reviewers/reviewer.ts';
import { reviewResultSchema } from '../../reviewers/reviewer.ts';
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

const MOST_COMMENTS = 50_000;

const line = z.int32().min(0).nullable();
const label = z.string().nullish();

const commentSchema = z
  .object({
    path: z.string().transform(gitPath),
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
  comments: z.array(z.unknown()).max(MOST_COMMENTS).pipe(z.array(commentSchema)).nullable(),
  failed_stages: reviewResultSchema.shape.failed_stages,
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
  failed_stages?: ReviewResult['failed_stages'];
  comments: ImportedComment[];
}

/** The input of ReviewBench's judge, in our words. */
const findingsSchema = z
  .object({
    pr: benchPrSchema,
    findings: z.array(z.looseObject({ file: z.string(), message: z.string() })).max(MOST_COMMENTS),
  })
  .transform(({ pr, findings }) => ({
    pr_url: pr.pr_url,
    comments: findings.map((finding) => ({ ...finding, path: finding.file, content: finding.message })),
    manifest: { input: { resolved_head: pr.target_commit } },
  }));

function resultOf(given: unknown, source: string): ImportedResult {
  const isFindings = given instanceof Object && 'findings' in given && !('comments' in given);
  const data = isFindings ? validate(findingsSchema, given, source) : given;
  const { pr_url, status, comments, manifest, failed_stages } = validate(resultSchema, data, source);
  // As with our own reviews, one that found something before it failed, or went on without a stage, is partial.
  const partial = STATUSES[status] === 'failed' ? comments?.length : failed_stages?.length;
  return {
    source,
    pr_url: pr_url ?? undefined,
    head: manifest?.input?.resolved_head ?? undefined,
    status: partial ? 'partial' : STATUSES[status],
    failed_stages,
    comments: comments ?? [],
  };
}

/** Any fault is a `UsageError` that says where. */
export function parseResults(text: string, name: string): ImportedResult[] {
  return Array.from(parseRecords(text, name), ({ data, source }) => resultOf(data, source));
}

export interface Import {
  /** By the address that the run has for the pull request. */
  results: Map<string, ImportedResult>;
  /** Results for pull requests that the run does not have. */
  strangers: ImportedResult[];
}

async function filesOf(path: string): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = (await readdir(path, { recursive: true })).filter((name) => /\.jsonl?$/i.test(name));
  const shown = names.filter((name) => !/(^|[\\/])\./.test(name)).sort();
  if (shown.length === 0) throw new UsageError(`${path} holds no .json or .jsonl file`);
  return shown.map((name) => join(path, name));
}

/** The words of a name, so that `a__b__7`, `a-b-pr7` and `a/b/pull/7` are alike. */
function words(name: string): string {
  const parts = name.toLowerCase().split(/[^a-z0-9]+/);
  return ` ${parts.join(' ').replace(/ (?:pull|pr) ?(\d+)$/, ' $1')}`;
}

/** An OpenCodeReview file does not name its pull request, so its path or its reviewed commit has to. */
function inferPr(result: ImportedResult, path: string, prs: PullRequest[]): PullRequest[] {
  const name = words(resolve(path).replace(/\.\w+$/, ''));
  const byName = prs.filter((pr) => name.endsWith(words(pr.number ? `${pr.repo}/${pr.number}` : pr.pr_url)));
  return byName.length > 0 ? byName : prs.filter((pr) => pr.target_commit === result.head);
}

/** Reads result files and folders. `only` is the pull request of a result that names none. */
export async function readImport(paths: string[], prs: PullRequest[], only?: string): Promise<Import> {
  const withId = finderOf(prs);
  // Only where every id is an address can a result's be told from a mistake by its looks.
  const fits = (id: string): boolean => !!parsePrUrl(id) || prs.some(({ pr_url }) => !parsePrUrl(pr_url));
  const found: Import = { results: new Map(), strangers: [] };
  let [bytes, used] = [0, false];
  for (const path of (await Promise.all(paths.map(filesOf))).flat()) {
    const content = await readLimited(path, LIMITS.importBytes);
    bytes += content.length;
    if (bytes > LIMITS.importBytes) {
      throw new UsageError(`The files together are larger than the limit of ${formatBytes(LIMITS.importBytes)}`);
    }
    const results = parseResults(decodeText(content, path), path);
    for (const result of results) {
      const url = result.pr_url ?? only;
      if (url === undefined ? results.length > 1 : !fits(url)) {
        throw new UsageError(`${result.source}: pr_url must look like ${prs[0]?.pr_url}`);
      }
      used ||= prKey(url ?? '') === prKey(only ?? '');
      const [pr, other] = url === undefined ? inferPr(result, path, prs) : withId(url);
      if (other)
        throw new UsageError(`${result.source} could be ${pr?.pr_url} or ${other.pr_url}. Give it one as "pr_url".`);
      const earlier = pr && found.results.get(pr.pr_url);
      if (earlier)
        throw new UsageError(`${pr.pr_url} is there twice: ${earlier.source} and ${result.source}. Keep one.`);
      if (pr && result.head && result.head !== pr.target_commit) {
        throw new UsageError(
          `${result.source} reviewed another commit than ${pr.target_commit}, the target of ${pr.pr_url}`,
        );
      }
      if (pr) found.results.set(pr.pr_url, result);
      else found.strangers.push(result);
    }
  }
  if (only && !used)
    throw new UsageError(`--pr would have no effect: every result names another pull request than ${only}.`);
  if (found.results.size > 0) return found;
  throw new UsageError(
    'No result is for a pull request of this run. Give each a "pr_url", name its file OWNER__NAME__NUMBER.json, or pass --pr URL.',
  );
}
