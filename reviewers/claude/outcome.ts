import { describeIssues } from '../../common/data-file.ts';
import { FatalError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import type { Exit } from '../external/subprocess.ts';
import { type Answered, answerSchema } from './answer.ts';
import { type Access, MAX_TURNS } from './invocation.ts';
import type { CliResult } from './stream.ts';

const DETAIL_CHARACTERS = 500;
const NO_LOGIN = /not logged in|run \/login/i;
const NO_BALANCE = /credit balance|insufficient balance|spend limit/i;

/** The error for a status that no retry can cure, if it is one. */
export function fatalFor(status: number | null | undefined, { endpoint }: Access): FatalError | undefined {
  if (status === 402) return new FatalError('The account that Claude Code uses has no balance left (402).');
  if (status !== 401) return undefined;
  return new FatalError(
    endpoint
      ? `${endpoint.base_url} refused the key of Claude Code (401). Check CODE_REVIEW_CLAUDE_API_KEY, or the reviewer's key.`
      : 'Claude Code has no valid login. Run "claude auth login", or set CODE_REVIEW_CLAUDE_BASE_URL, _MODEL and _API_KEY.',
  );
}

/** The comments of a run that succeeded: exit 0, no error and a valid answer. Any other run throws its cause. */
export function commentsOf(exit: Exit, result: CliResult | undefined, access: Access): Answered[] {
  if (!result) {
    throw new Error(
      `Claude Code ended (${exit.code}) without a result. ${exit.stderr.slice(-DETAIL_CHARACTERS)}`.trim(),
    );
  }
  if (result.subtype === 'error_max_turns') throw new Error(`Claude Code gave no answer in ${MAX_TURNS} turns.`);
  if (result.is_error || exit.code !== 0) {
    const said = [result.result, ...result.errors].join(' ').trim().slice(0, DETAIL_CHARACTERS);
    const status = NO_LOGIN.test(said) ? 401 : NO_BALANCE.test(said) ? 402 : result.api_error_status;
    const cause = status ? `HTTP ${status}` : result.subtype === 'success' ? `exit ${exit.code}` : result.subtype;
    throw fatalFor(status, access) ?? new Error(`Claude Code failed (${cause}). ${said}`.trim());
  }
  if (result.structured_output == null) throw new Error('Claude Code answered in prose, with no structured output.');
  const answer = answerSchema.safeParse(result.structured_output);
  if (!answer.success) throw new Error(`The answer of Claude Code breaks its schema: ${describeIssues(answer.error)}`);
  return answer.data.comments;
}

export function denialWarnings(result: CliResult | undefined): string[] {
  const denials = result?.permission_denials ?? [];
  const shown = denials
    .slice(0, 5)
    .map((denial) => `${denial.tool_name} ${JSON.stringify(denial.tool_input)}`.slice(0, 200));
  return denials.length > 0
    ? [`Claude Code was denied ${plural(denials.length, 'tool call')}: ${shown.join('; ')}`]
    : [];
}
