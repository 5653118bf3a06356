// Does whatever is due on a pull request as it now stands, so that any event, or none, is a good reason to call it.
import PQueue from 'p-queue';
import { Interrupted, messageOf, UsageError } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { cutToBytes, linesOf } from '../../common/text.ts';
import { gateLine } from '../formats/words.ts';
import type { ResolvedOptions } from '../input.ts';
import { postedIn } from '../post/bodies.ts';
import type { Note, Status } from '../post/forge.ts';
import { publish } from '../post/publish.ts';
import { hasStatus } from '../post/request.ts';
import { readStored } from '../post/stored.ts';
import { checked } from '../post/target.ts';
import { incompleteness, type PrintedResult } from '../printed.ts';
import { type Access, findPullRequest, HOSTS, serviceOf } from '../pull-request.ts';
import { type ReviewHooks, type ReviewOptions, review } from '../review.ts';
import { isRerun } from './commands.ts';
import { readHistory, withReactions } from './history.ts';

export interface FollowOptions extends Omit<ReviewOptions, 'target' | 'trustDecisions'>, Partial<Access> {
  pr: string | number;
  /** A fork's request costs tokens at a stranger's wish, so by default each of its pushes waits for a `/review`. */
  forks?: 'on-request' | 'always';
  inlineLow?: boolean;
  /** False where a job's own outcome is the gate. */
  status?: boolean;
}

export interface FollowOutcome {
  /** `answered` is for comments alone, and `waiting` for a fork's request that nobody has asked to be reviewed. */
  outcome: 'reviewed' | 'answered' | 'unchanged' | 'waiting' | 'closed';
  result?: PrintedResult;
}

export const WAITING = 'Not reviewed: it comes from a fork. Someone with write access can comment /review.';
const UNDER_WAY: Status = { state: 'pending', description: 'The review is under way.' };
/** GitHub's limit is 140 characters. */
const DESCRIPTION_BYTES = 140;

function statusOf(result: PrintedResult): Status {
  const fault = gateLine(result) ?? incompleteness(result);
  return { state: fault ? 'failure' : 'success', description: fault ?? (linesOf(result.summary)[0] as string) };
}

/** All that a reader or the next review would notice of a result. */
function standingOf({ input, status, gate, comments, fixed, dismissed, followed }: PrintedResult): string {
  const ids = [comments, fixed, dismissed].map((list) => list?.map(({ id }) => id));
  return digest([input, status, gate, ids, followed?.covered, followed?.unchecked, followed?.answered]);
}

/**
 * Obeys the comments that wait, reviews what is new, posts, and sets the commit's status. It needs no clone and runs
 * none of the request's code. Calling it again repeats nothing. It rejects if a service fails or `signal` aborts.
 */
export async function follow(given: FollowOptions, hooks: ReviewHooks = {}): Promise<FollowOutcome> {
  const { signal = new AbortController().signal, onEvent, forks, inlineLow } = given;
  const warn = (message: string): void => onEvent?.({ type: 'warning', message: message.replace(/^warning: /, '') });
  const pullRequest = await findPullRequest({ ...given, signal, warn });
  const { host, service, target, proposal } = pullRequest;
  if (!proposal.isOpen) return { outcome: 'closed' };
  if (!pullRequest.talk)
    throw new UsageError(`Set ${host.tokenVariables[0]} to ${host.tokenNeeds}, for ${target.apiUrl}.`);
  const history = await readHistory(await pullRequest.talk());
  if (!history)
    throw new UsageError(`${host.name} does not say whose the token is, so no comment can be trusted as ours.`);

  // A status that is missing blocks a merge as a failed one does, so a token without that right is only warned of.
  const setStatus = async ({ state, description }: Status): Promise<void> => {
    if (given.status === false) return;
    await history.talk
      .setStatus(proposal.head, {
        state,
        description: cutToBytes(description.replace(/\P{ASCII}/gu, '?'), DESCRIPTION_BYTES),
      })
      .catch((error) =>
        hasStatus(error, 403, 404) ? warn(`Cannot set the commit's status. ${error.message}`) : Promise.reject(error),
      );
  };
  const earlier = history.stored?.result;
  const isNew = earlier?.input?.head !== proposal.head;
  const isAsked = history.commands.some(isRerun);
  if (proposal.isFork && forks !== 'always' && isNew && !isAsked) {
    await setStatus({ state: 'pending', description: WAITING });
    return { outcome: 'waiting' };
  }
  if (isNew || isAsked) await setStatus(UNDER_WAY);

  try {
    const resolved: ResolvedOptions = {
      ...given,
      pr: proposal.page ?? given.pr,
      signal,
      pullRequest,
      history,
      trustDecisions: false,
    };
    let isOutdated = false;
    const result = await review(resolved, {
      ...hooks,
      async onOpened(opened) {
        // A new target branch or rule brings unread code to a commit that may have passed.
        if (!isNew && !isAsked && opened.task.files.length > 0) await setStatus(UNDER_WAY);
        await hooks.onOpened?.(opened);
      },
      async onResult(found, task) {
        isOutdated = !signal.aborted && readStored(await history.talk.notes())?.hash !== history.stored?.hash;
        if (!isOutdated) await hooks.onResult?.(found, task);
      },
    });
    if (result.status === 'interrupted') throw signal.reason ?? new Interrupted();
    // Another run has posted since this one began, and its findings count too.
    if (isOutdated) return follow(given, hooks);
    const isIdle = earlier && result.usage.requests === 0 && standingOf(earlier) === standingOf(result);
    if (!isIdle) {
      const published = await publish(result, await host.open(service, target, proposal.head), service, inlineLow);
      // The review that was posted in the meantime has set the status too.
      if (!published) return { outcome: 'unchanged', result };
      if (published.error) warn(`Some findings are only in the summary. ${messageOf(published.error)}`);
    }
    await setStatus(statusOf(result));
    const isAnswer = !isNew && !isAsked && history.commands.length > 0;
    return { outcome: isIdle ? 'unchanged' : isAnswer ? 'answered' : 'reviewed', result };
  } catch (error) {
    // The error itself may name what a public page should not.
    const failed = { state: 'failure', description: 'The review failed. Its log has the cause.' } as const;
    if (!signal.aborted) await setStatus(failed).catch(() => {});
    throw error;
  }
}

interface Reading extends Access {
  /** The account that posts the reviews, if it is not the token's. On GitHub that of Actions is read too. */
  account?: string;
  signal?: AbortSignal;
}

async function storedOn(reading: Reading, pr: string | number, reactions = false): Promise<PrintedResult | undefined> {
  const talk = await HOSTS[reading.forge].talk(serviceOf(reading), checked({ ...reading, number: String(pr) }));
  const { account = reading.forge === 'github' ? 'github-actions[bot]' : undefined } = reading;
  const trusted = (notes: Note[]): Note[] =>
    notes.map((note) => ({
      ...note,
      isOurs: (note.isOurs && talk.knowsAccount) || (!!account && note.author?.name === account),
    }));
  const result = readStored(trusted(await talk.notes()))?.result;
  return result && reactions ? withReactions(result, postedIn(trusted(await talk.inline()))) : result;
}

/** The last result that was posted on a request. Of its files, it lists only those that failed. */
export function latestResult(reading: Reading & { pr: string | number }): Promise<PrintedResult | undefined> {
  return storedOn(reading, reading.pr);
}

/** The same for each request that was active since then, with its reactions as they are now. */
export async function followedResults(reading: Reading & { since: Date }): Promise<PrintedResult[]> {
  const numbers = await HOSTS[reading.forge].list(
    serviceOf(reading),
    checked({ ...reading, number: '1' }),
    reading.since,
  );
  const results = await new PQueue({ concurrency: 4 }).addAll(numbers.map((pr) => () => storedOn(reading, pr, true)));
  return results.filter((result) => result !== undefined);
}
