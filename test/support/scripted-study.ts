// A reviewer and a judge whose answers depend on the question alone, so that runs can be compared exactly.
import { digest } from '../../common/identity.ts';
import { type Answer, call, type Json, type Seen } from './scripted-model/script.ts';

const FILE = /<file path="([^"]+)"[^>]*>([\s\S]*?)<\/file>/g;
const ADDED = /^ *(\d+)\|\+(.*\S.*)$/gm;

function addedLines({ text }: Seen): { path: string; line: number; code: string }[] {
  return [...text.matchAll(FILE)].flatMap(([, path = '', body = '']) =>
    [...body.matchAll(ADDED)].map(([, line, code = '']) => ({ path, line: Number(line), code })),
  );
}

export function answerStudy(request: Seen): Answer {
  const { tools, text } = request;
  if (tools.includes('submit_verdict')) {
    return { calls: [call('submit_verdict', { same_issue: digest(text) > '4', reason: 'Scripted.' })] };
  }
  if (tools.includes('submit_groups')) return { calls: [call('submit_groups', { groups: [] })] };
  if (tools.includes('approve_all_comments')) return { calls: [call('approve_all_comments')] };
  if (!tools.includes('code_comment')) return { text: 'Look at every change.' };
  const comments = addedLines(request)
    .filter(({ line }) => line % 5 === 0)
    .map(({ path, line, code }) => ({
      ...{ path, start_line: line, existing_code: code, category: 'correctness', severity: 'medium' },
      content: digest([path, line], 24),
    }));
  return { calls: [...(comments.length > 0 ? [call('code_comment', { comments })] : []), call('task_done')] };
}

/** What a request pays for: the review of a file, or a verdict. */
export function subjectOf(request: Seen): string {
  const lines = addedLines(request);
  return request.tools.includes('submit_verdict') || lines.length === 0 ? digest(request.text) : digest(lines);
}

/** The part of a report that no disturbance may change. Time, tokens and attempts show what it cost. */
export function scoresOf(report: Json): Json {
  const reviewers = Object.entries<Json>(report.reviewers).map(
    ([name, { jobs, undecided, micro, completed_only, macro }]) => [
      name,
      { jobs, undecided, micro, completed_only, macro },
    ],
  );
  return { complete: report.complete, reviewers: Object.fromEntries(reviewers) };
}
