import { atLeast, type Comment, type Dropped, type FileOutcome, type Finding, SEVERITIES } from '../change/finding.ts';
import { isRepeat } from '../change/likeness.ts';
import type { ReviewTask } from '../change/task.ts';
import { byText, groupBy } from '../common/collections.ts';
import { FatalError, Interrupted, LimitError, messageOf } from '../common/errors.ts';
import { digest } from '../common/identity.ts';
import { plural } from '../common/text.ts';
import { NO_USAGE, type Usage } from '../models/usage.ts';
import type { ReviewResult } from './reviewer.ts';

export interface ResultParts {
  files: FileOutcome[];
  findings: Finding[];
  dropped?: Dropped[];
  /** Prose to show under the counts. */
  summary?: string;
  warnings?: string[];
  /** A stage may stand here several times. */
  failed_stages?: ReviewResult['failed_stages'];
  usage?: Usage;
  /** What ended the review early, if anything did: a signal's reason or another error. */
  stoppedBy?: unknown;
}

/** The outcome of a file whose review ended in `error`. */
export function failedFile(path: string, error: unknown): FileOutcome {
  return { path, status: 'failed', reason: messageOf(error), ...(error instanceof LimitError && { partial: true }) };
}

/** Gives a review its status, ids and order. A file of the task that `parts` does not account for is failed. */
export function buildResult(
  task: Pick<ReviewTask, 'files' | 'leftOut' | 'warnings'>,
  parts: ResultParts,
): ReviewResult {
  const outcomes = new Map(parts.files.map((file) => [file.path, file]));
  const files = [
    ...task.files.map(({ path }) => outcomes.get(path) ?? failedFile(path, parts.stoppedBy ?? 'was not reviewed')),
    ...task.leftOut,
  ].sort((a, b) => byText(a.path, b.path));
  const comments = identify(parts.findings);
  const failed_stages = [...groupBy(parts.failed_stages ?? [], ({ stage }) => stage)].map(([stage, failures]) => ({
    stage,
    count: failures.reduce((sum, { count }) => sum + count, 0),
  }));
  return {
    status: parts.stoppedBy instanceof Interrupted ? 'interrupted' : statusOf(files, parts),
    files,
    comments,
    dropped: parts.dropped ?? [],
    summary: [countsOf(files, comments.length), parts.summary].filter(Boolean).join('\n\n'),
    ...(parts.summary && { overview: parts.summary }),
    warnings: [...new Set([...task.warnings, ...(parts.warnings ?? [])])],
    ...(failed_stages.length > 0 && { failed_stages }),
    usage: parts.usage ?? NO_USAGE,
    ...(parts.stoppedBy instanceof FatalError && { fatal: parts.stoppedBy.message }),
  };
}

function statusOf(files: FileOutcome[], parts: ResultParts): ReviewResult['status'] {
  if (files.every((file) => file.status !== 'failed')) return 'complete';
  const progressed = parts.findings.length > 0 || files.some((file) => file.status === 'reviewed' || file.partial);
  return progressed ? 'partial' : 'failed';
}

/** The first line of every summary, so that a clean review never looks like one that did not run. */
export function countsOf(files: FileOutcome[], findings: number): string {
  const count = (status: FileOutcome['status']): number => files.filter((file) => file.status === status).length;
  return `${plural(findings, 'finding')}. ${plural(count('reviewed'), 'file')} reviewed, ${count('skipped')} skipped, ${count('failed')} failed.`;
}

/** An id comes from path, code, rule and category, so it survives rewording and moved lines. Twins get `-2`, `-3`. */
function identify(findings: Finding[]): Comment[] {
  const seen = new Map<string, number>();
  return findings
    .toSorted(
      (a, b) =>
        byText(a.path, b.path) ||
        a.start_line - b.start_line ||
        SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
        byText(a.content, b.content),
    )
    .map((finding) => {
      // A finding that quotes no code has only its words to tell it from the others.
      const code = finding.existing_code.replace(/\s+/g, ' ').trim() || finding.content;
      const base = digest([finding.path, code, finding.rule ?? '', finding.category], 12);
      const ordinal = (seen.get(base) ?? 0) + 1;
      seen.set(base, ordinal);
      const id = ordinal === 1 ? base : `${base}-${ordinal}`;
      // A finding that already has an id gets the new one, and the key comes first in the output either way.
      return Object.assign({ id }, finding, { id });
    });
}

/** The reverse of `buildResult`, so that a result can be changed or joined with others and built again. */
export function partsOf(result: ReviewResult, task: ReviewTask): Required<ResultParts> {
  const paths = new Set(task.files.map((file) => file.path));
  const fatal = result.fatal === undefined ? undefined : new FatalError(result.fatal);
  return {
    files: result.files.filter((file) => paths.has(file.path)),
    findings: result.comments.map(({ id: _, ...finding }) => finding),
    dropped: result.dropped,
    summary: result.overview ?? '',
    warnings: result.warnings,
    failed_stages: result.failed_stages ?? [],
    usage: result.usage,
    stoppedBy: result.status === 'interrupted' ? new Interrupted() : fatal,
  };
}

/** A repeat that is more severe, or falls under another rule, still says something new. */
export function addsNothing(finding: Finding, earlier: Finding): boolean {
  return finding.rule === earlier.rule && atLeast(earlier.severity, finding.severity) && isRepeat(earlier, finding);
}
