import { printableJson } from '../../../common/text.ts';
import type { Severity } from '../../finding.ts';
import type { PrintedComment, PrintedResult } from '../printed.ts';
import { failureText, messageOf, onNewLines } from './words.ts';

const LEVELS: Record<Severity, string> = { blocker: 'ERROR', high: 'ERROR', medium: 'WARNING', low: 'INFO' };

function toDiagnostic(comment: PrintedComment): object {
  // Without columns, a range covers whole lines.
  const range = onNewLines(comment)
    ? { start: { line: comment.start_line }, end: { line: comment.end_line } }
    : undefined;
  return {
    message: messageOf(comment),
    location: { path: comment.path, range },
    severity: LEVELS[comment.severity],
    code: { value: comment.rule ?? comment.category },
    suggestions: comment.fixable ? [{ range, text: comment.suggestion_code }] : undefined,
  };
}

/** Reviewdog's diagnostic format. It has no place for a status, so an incomplete review is an error of its own. */
export function formatRdjson(result: PrintedResult): string {
  const diagnostics = result.comments.map(toDiagnostic);
  const message = failureText(result);
  if (message) {
    const location = { path: result.files.find((file) => file.status === 'failed')?.path ?? '.' };
    diagnostics.push({ message, location, severity: 'ERROR', code: { value: 'review-incomplete' } });
  }
  return `${printableJson({ source: { name: 'reviewlab' }, diagnostics })}\n`;
}
