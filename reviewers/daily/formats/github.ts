import { printable } from '../../../common/text.ts';
import type { Comment, Severity } from '../../finding.ts';
import type { PrintedResult } from '../printed.ts';
import { failureText, messageOf, onNewLines, usageLine } from './words.ts';

const LEVELS: Record<Severity, string> = { blocker: 'error', high: 'error', medium: 'warning', low: 'notice' };

/** Escaped so that no text can end its command or start another. */
function command(level: string, properties: Record<string, string | number>, message: string): string {
  const encode = (text: string, special: RegExp): string => printable(text).replace(special, encodeURIComponent);
  const list = Object.entries(properties).map(([key, value]) => `${key}=${encode(String(value), /[%\n:,]/g)}`);
  return `::${level} ${list.join(',')}::${encode(message, /[%\n]/g)}\n`;
}

function annotation(comment: Comment): string {
  const { path: file, start_line: line, end_line: endLine, severity, id } = comment;
  const title = `${severity} ${comment.rule ?? comment.category} (${id})`;
  return command(
    LEVELS[severity],
    onNewLines(comment) ? { file, line, endLine, title } : { file, title },
    messageOf(comment),
  );
}

/** Workflow commands for GitHub Actions. A failure comes first, since a step shows only ten errors. */
export function formatGithub(result: PrintedResult): string {
  const failure = failureText(result);
  return [
    ...(failure ? [command('error', { title: 'Review incomplete' }, failure)] : []),
    ...result.comments.map(annotation),
    ...result.warnings.map((warning) => command('warning', { title: 'Review' }, warning)),
    command('notice', { title: 'Review' }, `${result.summary}\n${usageLine(result.usage)}`),
  ].join('');
}
