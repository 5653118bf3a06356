import { atLeast } from '../../change/finding.ts';
import { chunks, groupBy } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { linesOf, printable } from '../../common/text.ts';
import { pairUp, type Trace } from '../identity.ts';
import { type PrintedComment, type PrintedResult, tiersOf } from '../printed.ts';
import { BODY_LIMIT, type Posted, postedIn, summaryBody, threadBody } from './bodies.ts';
import { closeThreads, isOvertaken, sendReplies, writeSummary } from './conversation.ts';
import { anchorOf, type Forge, type Host, type Thread } from './forge.ts';
import { hasStatus, isUncertain, type Service, ServiceError, writeOnce } from './request.ts';
import { type TargetFlags, tokenIn } from './target.ts';

/** A 422 also stands for spam or an unknown commit, and then no choice of comments would pass. */
const NOT_ABOUT_A_LINE = /spam|abuse|too quickly|commit_?o?id|pending review|locked/i;
const FAILED_BATCHES = 3;
/** GitHub allows about 500 writes an hour, so the search for refused comments has to end. */
const REFUSED_REVIEWS = 120;

interface PostPlan {
  /** What is new and can go inline. */
  threads: Thread[];
  /** What goes in the summary. */
  rest: PrintedComment[];
}

function threadOf(findings: PrintedComment[], forge: Forge): Thread | undefined {
  const [lead] = findings as [PrintedComment];
  const anchor = anchorOf(lead, forge.files, forge.current);
  if (!anchor) return undefined;
  const exact = anchor.exact && findings.every(({ existing_code }) => existing_code === lead.existing_code);
  const body = threadBody(findings, exact ? forge.suggestionTag(anchor.end - anchor.start + 1) : undefined);
  return body.length <= BODY_LIMIT ? { findings, anchor, body } : undefined;
}

/**
 * The findings that these threads hold. A followed review has given each its thread's id, and there one that has come
 * back after its thread was closed needs a new thread.
 */
function alreadyPosted({ comments, followed }: PrintedResult, threads: Posted[]): Map<PrintedComment, Trace> {
  const traces = threads.flatMap(({ traces, isClosed }) => (followed && isClosed ? [] : traces));
  if (!followed) return pairUp(comments, traces);
  const byId = new Map(traces.map((trace) => [trace.id, trace]));
  return new Map(
    comments.flatMap((comment) => (byId.has(comment.id) ? [[comment, byId.get(comment.id) as Trace]] : [])),
  );
}

/** Decides where each finding goes, given the threads that earlier runs left. */
function planPost(result: PrintedResult, forge: Forge, earlier: Posted[], inlineLow = false): PostPlan {
  const posted = alreadyPosted(result, earlier);
  // A milder comment on the same code must not hide a finding, so that one is shown again, in the summary.
  const rest = [...posted].flatMap(([comment, earlier]) =>
    atLeast(earlier.severity, comment.severity) ? [] : comment,
  );
  const { leading, folded } = tiersOf({ ...result, comments: result.comments.filter((one) => !posted.has(one)) });
  const fresh = inlineLow ? [...leading, ...folded] : leading;
  if (!inlineLow) rest.push(...folded);
  const threads: Thread[] = [];
  for (const findings of groupBy(fresh, (c) =>
    [c.path, c.side, c.start_line, c.end_line, c.category].join('\0'),
  ).values()) {
    const thread = threadOf(findings, forge);
    if (thread) threads.push(thread);
    else rest.push(...findings);
  }
  return { threads, rest };
}

interface Published {
  /** Counts of findings. */
  inline: number;
  earlier: number;
  inSummary: number;
  /** Set if inline comments failed for another reason than their position. The summary has their findings. */
  error?: unknown;
}

function isBadPosition(error: unknown): error is ServiceError {
  return hasStatus(error, 400, 422) && !NOT_ABOUT_A_LINE.test(error.message);
}

/** The inline comments of one run, as far as they have got. */
interface Delivery {
  forge: Forge;
  service: Service;
  posted: Set<Thread>;
  refusals: number;
}

/** Posts the threads in one request. False if the service refuses the position of any. */
async function accepts(threads: Thread[], delivery: Delivery): Promise<boolean> {
  const { forge, service, posted } = delivery;
  const missing = (): Thread[] => threads.filter((thread) => !posted.has(thread));
  const stored = async (): Promise<boolean> => {
    const open = postedIn(await forge.inline()).filter(({ isClosed }) => !isClosed);
    const openings = new Set(open.map(({ first }) => linesOf(first.body)[0]));
    for (const thread of threads) if (openings.has(linesOf(thread.body)[0])) posted.add(thread);
    return missing().length === 0;
  };
  try {
    await writeOnce(() => forge.postInline(missing()), stored, service.signal);
    for (const thread of threads) posted.add(thread);
    return true;
  } catch (error) {
    if (!isBadPosition(error)) throw error;
    if (++delivery.refusals === 1) service.log(`warning: ${error.message}. What it refuses goes in the summary.`);
    return false;
  }
}

/**
 * GitHub refuses a whole review for a bad line without naming it. Each thread in turn is left out, so that the rest
 * still make one review. If that fails, several are bad, and each half is tried in the same way.
 */
async function postBatch(batch: Thread[], delivery: Delivery): Promise<void> {
  if ((await accepts(batch, delivery)) || batch.length === 1) return;
  for (const suspect of batch) {
    if (
      delivery.refusals >= REFUSED_REVIEWS ||
      (await accepts(
        batch.filter((thread) => thread !== suspect),
        delivery,
      ))
    )
      return;
  }
  if (batch.length === 2) return;
  for (const half of chunks(batch, Math.ceil(batch.length / 2))) await postBatch(half, delivery);
}

/**
 * Posts what is new inline, closes and answers, and last writes the one summary, which stores what has been done.
 * Running it again repeats nothing. Undefined if a later review has been posted already.
 */
export async function publish(
  result: PrintedResult,
  forge: Forge,
  service: Service,
  inlineLow?: boolean,
): Promise<Published | undefined> {
  if (await isOvertaken(result, forge)) return undefined;
  const before = postedIn(await forge.inline());
  const { threads, rest } = planPost(result, forge, before, inlineLow);
  const findingsOf = (some: Thread[]): PrintedResult['comments'] => some.flatMap(({ findings }) => findings);
  const earlier = result.comments.length - rest.length - findingsOf(threads).length;
  const errors: ServiceError[] = [];
  const delivery: Delivery = { forge, service, posted: new Set(), refusals: 0 };
  for (const batch of chunks(threads, forge.batchSize)) {
    await postBatch(batch, delivery).catch((error) => {
      if (!(error instanceof ServiceError)) throw error;
      errors.push(error);
    });
    // A server error can be about one comment. Any other would meet the next batch too.
    if (errors.length >= FAILED_BATCHES || !errors.every(isUncertain)) break;
  }
  rest.push(...findingsOf(threads.filter((thread) => !delivery.posted.has(thread))));
  await closeThreads(result, before, forge, service);
  await sendReplies(result, forge, service);
  await writeSummary(result, rest, forge, service);
  return { inline: result.comments.length - earlier - rest.length, earlier, inSummary: rest.length, error: errors[0] };
}

interface Posting extends TargetFlags, Pick<Service, 'signal' | 'log'> {
  /** The environment, which holds the token and may name the request. */
  variables: NodeJS.ProcessEnv;
  inlineLow?: boolean;
}

/** Opens the request for `use`, which gets a way to add advice to an error that it does not throw. */
async function withForge<T>(
  host: Host,
  { input, pull_request: reviewed }: PrintedResult,
  { variables, signal, log, ...flags }: Posting,
  use: (forge: Forge, service: Service, advised: (error: unknown) => unknown) => Promise<T>,
): Promise<T> {
  const token = tokenIn(variables, host.tokenVariables);
  if (!token) throw new UsageError(`Set ${host.tokenVariables[0]} to ${host.tokenNeeds}.`);
  const target = await host.target(
    { apiUrl: flags.apiUrl, project: flags.project ?? reviewed?.project, pr: flags.pr ?? reviewed?.number.toString() },
    variables,
  );
  // A file must not choose where the token goes.
  if (reviewed && reviewed.api_url !== target.apiUrl && !flags.apiUrl && !flags.project) {
    throw new UsageError(
      `The result is of a request at ${reviewed.api_url}, not ${target.apiUrl}. If ${host.tokenVariables[0]} is for that server, name it with --api-url.`,
    );
  }
  const service = { name: host.name, headers: host.headers(token), secrets: [token], signal, log };
  const advised = (error: unknown): unknown => {
    if (!(error instanceof ServiceError)) return error;
    const denied = hasStatus(error, 401, 403, 404) && error.waitMs === undefined;
    const check = `Check that ${target.project} has request ${target.number}, and that you use ${host.tokenNeeds}. `;
    return new Error(`${error.message}\n${denied ? check : ''}Posting the same file again repeats nothing.`);
  };
  try {
    return await use(await host.open(service, target, input?.head ?? undefined), service, advised);
  } catch (error) {
    throw advised(error);
  }
}

/** Posts a result to the request that the flags or the environment name. */
export function postResult(host: Host, result: PrintedResult, posting: Posting): Promise<Published | undefined> {
  return withForge(host, result, posting, async (forge, service, advised) => {
    const published = await publish(result, forge, service, posting.inlineLow);
    return published && { ...published, error: advised(published.error) };
  });
}

/** What `postResult` would write, as text for a terminal. Without a token it contacts nothing. */
export async function previewPost(host: Host, result: PrintedResult, posting: Posting): Promise<string> {
  if (!tokenIn(posting.variables, host.tokenVariables)) {
    posting.log(
      `Without ${host.tokenVariables[0]} the request's diff cannot be read, so every finding is shown in the summary.`,
    );
    return `${summaryBody(result, result.comments)}\n`;
  }
  return withForge(host, result, posting, async (forge) => {
    const { threads, rest } = planPost(result, forge, postedIn(await forge.inline()), posting.inlineLow);
    const inline = threads.map(({ anchor: { file, start }, body }) => `--- ${file.path}:${start}\n${body}\n\n`);
    return printable(`${inline.join('')}--- summary\n${summaryBody(result, rest, forge.unreviewedHead)}\n`);
  });
}
