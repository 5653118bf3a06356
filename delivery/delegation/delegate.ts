// A review whose reviewer is the coding agent that asks for it: `delegate` hands over, and `submit` takes the findings.
import * as z from 'zod';
import type { FileOutcome } from '../../change/finding.ts';
import { findSecrets, maskSecrets, maskSpans } from '../../change/secrets.ts';
import { describeIssues } from '../../common/data-file.ts';
import { LimitError, UsageError } from '../../common/errors.ts';
import { differences } from '../../common/identity.ts';
import { plural } from '../../common/text.ts';
import { parseArguments } from '../../models/tools.ts';
import { type Draft, draftSchema } from '../../reviewers/project/find.ts';
import { failedFile } from '../../reviewers/result.ts';
import { environmentUnder } from '../../reviewers/routing/router.ts';
import {
  keepComments,
  keptComments,
  markFetched,
  pagesLeft,
  readHandover,
  saveHandover,
} from '../../reviewers/session/handover.ts';
import { canResume } from '../../reviewers/session/resume.ts';
import { beginSession } from '../../reviewers/session/run.ts';
import { invocationOf } from '../input.ts';
import type { PrintedResult } from '../printed.ts';
import { examine, type ReviewHooks, type ReviewOptions, withChange } from '../review.ts';
import { type Channel, COMMAND_LINE, framed, PAGE_SIZE, paginate } from './pages.ts';
import { keepPatch, thawed } from './patch.ts';
import { DELEGATED, requestsFor, reviewerOf } from './stand-in.ts';

export interface HandedPage {
  session_id: string;
  prompt: string;
  page: number;
  pages: number;
}

/** Starts a session, and resolves to the first page of its prompt. `pageSize` is in bytes. */
export async function delegate(
  given: ReviewOptions & { pageSize?: number },
  channel = COMMAND_LINE,
): Promise<HandedPage> {
  const { pageSize = PAGE_SIZE.usual } = given;
  if (pageSize < PAGE_SIZE.least) throw new UsageError(`A page needs at least ${plural(PAGE_SIZE.least, 'byte')}.`);
  return withChange(given, async (options, config, opened) => {
    const { task, root } = opened;
    const { requests, paths } = await requestsFor(task, environmentUnder(opened.policy, config), options.signal);
    const patch = options.patch === undefined ? {} : await keepPatch(options.patch, opened);
    const invocation = invocationOf(options, task);
    const { session_id } = await beginSession({ identity: DELEGATED }, task, { ...options, root, invocation });
    const flags = { ...invocation.flags, language: task.language, staged: options.staged };
    await saveHandover(session_id, { ...paginate(requests, paths, pageSize), flags, ...patch });
    return pageOf(session_id, 1, channel);
  });
}

/** From then on, the page counts as handed over. */
export async function pageOf(id: string, page: number, channel = COMMAND_LINE): Promise<HandedPage> {
  const handover = await readHandover(id);
  const [{ session_id }, pages] = [handover.start, handover.pages.length];
  if (handover.pages[page - 1] === undefined) throw new UsageError(`Session ${id} has ${plural(pages, 'page')}.`);
  await markFetched(session_id, page);
  return { session_id, prompt: framed(handover, page, channel), page, pages };
}

const CHANGED: Record<string, string> = { source: 'the code', selection: 'the list of files', rules: 'the rules' };

/**
 * Takes JSON text with the arguments of `code_comment`, and resolves as `review` does. Submissions to one session add
 * up. Rejects with a `UsageError` if a comment is invalid, keeping the others, or if the code has changed since.
 */
export async function submit(
  id: string,
  submission: string,
  given: ReviewOptions = {},
  hooks: ReviewHooks = {},
  channel: Channel = COMMAND_LINE,
): Promise<PrintedResult> {
  const { start, pages, ends, flags, patch, frozen } = await readHandover(id);
  const { session_id } = start;
  await accept(session_id, submission, ends.length > 0);
  const drafts = await keptComments(session_id, draftSchema);
  const unseen = unseenIn(new Map(ends), await pagesLeft(session_id, pages.length), (page) =>
    channel.page(session_id, page),
  );
  const input = canResume(start.input)
    ? { resume: session_id }
    : { ...flags, patch: patch === undefined ? undefined : Buffer.from(patch, 'base64') };

  return withChange({ ...input, ...given }, async ({ resume: _, ...options }, config, reopened) => {
    const opened = frozen ? thawed(frozen, reopened) : reopened;
    const changed = differences(start.identity.task, opened.task.identity).map(
      (name) => CHANGED[name] ?? `the ${name}`,
    );
    if (changed.length > 0) {
      throw new UsageError(
        `Session ${session_id} was handed over before a change to ${changed.join(' and ')}. Undo that and submit again, or start a new review.`,
      );
    }
    const environment = environmentUnder(opened.policy, config);
    const result = await examine(options, config, opened, hooks, {
      delegated: {
        reviewer: reviewerOf(drafts, { ...environment, gate: options.failOn ?? environment.gate }, unseen),
        start,
      },
    });
    await hooks.onResult?.(result, opened.task);
    return result;
  });
}

/** A file needs the pages before its own too, since they hold its instructions and rules. */
function unseenIn(
  ends: Map<string, number>,
  left: number[],
  howToGet: (page: number) => string,
): (path: string) => FileOutcome | undefined {
  const [first = Infinity] = left;
  const runs = left.flatMap((page, index) => {
    if (left[index - 1] === page - 1) return [];
    const last = left.find((later, at) => at >= index && left[at + 1] !== later + 1);
    return last === page ? `${page}` : `${page} to ${last}`;
  });
  const which = left.length === 1 ? `page ${first} is` : `pages ${runs.join(', ')} are`;
  return (path) => {
    const end = ends.get(path);
    if (end === undefined) return failedFile(path, 'could not be handed over');
    if (end < first) return undefined;
    return failedFile(
      path,
      new LimitError(`not handed over in full: ${which} left; ${howToGet(first)}, then submit again`),
    );
  };
}

/** Keeps the valid comments, and then throws for any others. */
async function accept(id: string, submission: string, hasFiles: boolean): Promise<void> {
  const call = { id, name: 'the submission', arguments: submission };
  const parsed = parseArguments(z.object({ comments: z.array(z.unknown()) }), call);
  if ('error' in parsed) throw new UsageError(`${parsed.error.replace(/\.$/, '')}. Send {"comments": [...]} again.`);
  const results = parsed.value.comments.map((comment) => draftSchema.safeParse(comment));
  if (!hasFiles && results.length > 0) throw new UsageError('No file was handed over, so send {"comments": []}.');
  await keepComments(id, await Promise.all(results.flatMap(({ data }) => (data ? masked(data) : []))));
  const problems = results.flatMap(({ error }, index) => (error ? `comments[${index}]: ${describeIssues(error)}` : []));
  if (problems.length > 0) {
    throw new UsageError(`Correct these comments and submit them again. Any others are kept.\n${problems.join('\n')}`);
  }
}

/** An agent reads the real files with its own tools, so it may repeat a secret that we never showed it. */
async function masked(draft: Draft): Promise<Draft> {
  const code = async (text: string): Promise<string> => maskSpans(text, await findSecrets(text, draft.path, true));
  return {
    ...draft,
    content: maskSecrets(draft.content),
    existing_code: await code(draft.existing_code),
    suggestion_code: draft.suggestion_code && (await code(draft.suggestion_code)),
  };
}
