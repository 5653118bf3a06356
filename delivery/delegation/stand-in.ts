// A coding agent takes the place of the model in our own reviewer. So that it gets the same prompt, and its findings
// the same treatment, the reviewer itself runs twice with a stand-in: once to listen, and once to give the answers.
import { randomUUID } from 'node:crypto';
import type { FileOutcome } from '../../change/finding.ts';
import type { ReviewTask } from '../../change/task.ts';
import type { Model, ModelRequest, ToolCall } from '../../models/model.ts';
import { FALLBACK_LIMITS } from '../../models/settings.ts';
import { NO_USAGE } from '../../models/usage.ts';
import type { Draft } from '../../reviewers/project/find.ts';
import { type ProjectOptions, withDefaults } from '../../reviewers/project/options.ts';
import { createProjectReviewer } from '../../reviewers/project/reviewer.ts';
import { buildResult, partsOf } from '../../reviewers/result.ts';
import type { Reviewer } from '../../reviewers/reviewer.ts';
import { severityCut, withRules } from '../../reviewers/rules.ts';
import type { ReviewerEnvironment } from '../../reviewers/spec.ts';

export const DELEGATED = { type: 'delegated' };
export const COMMENT_TOOL = 'code_comment';

/** The stages that would need a model of ours. */
const WITHOUT_MODEL = { plan: false, reflect: false, dedup: false, summary: false, timeout: 0 };

/** `answer` gives the findings of each conversation that looks for some. Any other request gets an empty reply. */
function reviewerWith(options: Partial<ProjectOptions>, answer: (request: ModelRequest) => Draft[]): Reviewer {
  const call = (name: string, args: object): ToolCall => ({ id: randomUUID(), name, arguments: JSON.stringify(args) });
  const model: Model = {
    contextTokens: FALLBACK_LIMITS.context_tokens,
    maxOutputTokens: FALLBACK_LIMITS.max_output_tokens,
    identity: DELEGATED,
    async complete(request) {
      const looks = request.tools.some(({ name }) => name === COMMENT_TOOL);
      const comments = looks ? answer(request) : [];
      const toolCalls = [
        ...(comments.length > 0 ? [call(COMMENT_TOOL, { comments })] : []),
        ...(looks ? [call('task_done', { state: 'DONE' })] : []),
      ];
      const message = { role: 'assistant', text: '', toolCalls } as const;
      return { message, stop: 'end', usage: NO_USAGE, retries: 0, warnings: [] };
    },
  };
  return createProjectReviewer({
    options: withDefaults({ ...options, ...WITHOUT_MODEL }),
    models: { reviewer: model, reflection: model },
  });
}

/** The requests that a model would get under the default strategy, and the files that are in them whole. */
export async function requestsFor(
  task: ReviewTask,
  { options: { context, effort, prompts } = {} }: ReviewerEnvironment,
  signal: AbortSignal,
): Promise<{ requests: ModelRequest[]; paths: string[] }> {
  const requests: ModelRequest[] = [];
  const listener = reviewerWith({ context, effort, prompts }, (request) => {
    if (request.messages.every(({ role }) => role === 'user')) requests.push(request);
    return [];
  });
  const { files } = await listener.review(task, { signal, emit() {} });
  signal.throwIfAborted();
  return { requests, paths: files.filter(({ status }) => status === 'reviewed').map(({ path }) => path) };
}

/** Reports an agent's findings. `unseen` gives the outcome of a file that the agent cannot have reviewed. */
export function reviewerOf(
  drafts: Draft[],
  { options: { min_confidence, drop_below } = {}, gate }: ReviewerEnvironment,
  unseen: (path: string) => FileOutcome | undefined,
): Reviewer {
  const outcomeOf = (file: FileOutcome): FileOutcome => unseen(file.path) ?? file;
  const reviewer: Reviewer = {
    identity: DELEGATED,
    async review(task, control) {
      // One conversation takes them all, since a finding is placed wherever its quote stands. No prompt is read.
      const waiting = [...drafts];
      const speaker = reviewerWith({ min_confidence, effort: 'low', context: 'diff' }, () => waiting.splice(0));
      const result = await speaker.review(task, {
        signal: control.signal,
        emit: (event) => event.type === 'review_item' && control.emit({ ...event, file: outcomeOf(event.file) }),
      });
      const parts = partsOf(result, task);
      return buildResult(task, { ...parts, files: parts.files.map(outcomeOf) });
    },
  };
  return withRules(reviewer, severityCut(drop_below, gate));
}
