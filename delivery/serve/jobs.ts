// The work that deliveries lead to. A queue may be shared or outlive its settings, so each job is checked against ours.
import * as z from 'zod';
import { messageOf } from '../../common/errors.ts';
import { countsOf } from '../../reviewers/result.ts';
import type { FollowOutcome } from '../follow/follow.ts';
import { digestOf } from '../post/chat.ts';
import { incompleteness, type PrintedResult } from '../printed.ts';
import { type Access, HOSTS, serviceOf } from '../pull-request.ts';
import { type FeishuApp, labelOf, type Project, type Question, questionSchema, reply, subjectOf } from './feishu.ts';
import { FORGE_NAMES, type Io, type ServedForge, servedAs } from './forges.ts';
import type { Delivery } from './queue.ts';

/** One request, with the way to it. */
export interface Asked extends Access {
  pr: number;
  signal: AbortSignal;
  onEvent(event: { type: string; message?: string }): void;
}

export interface Library {
  follow(asked: Asked): Promise<FollowOutcome>;
  latestResult(asked: Asked): Promise<PrintedResult | undefined>;
}

export interface Workplace extends Library {
  forges: ServedForge[];
  feishu?: FeishuApp;
  log(message: string): void;
}

const projectSchema = z.object({ forge: z.enum(FORGE_NAMES), project: z.string() });
const jobSchema = z.discriminatedUnion('kind', [
  projectSchema.extend({ kind: z.literal('follow'), pr: z.int().positive() }),
  projectSchema.extend({ kind: z.literal('catch up'), since: z.number() }),
  questionSchema.extend({ kind: z.literal('answer') }),
]);

const keyOf = (request: Project & { pr: number }): string => `${labelOf(request).toLowerCase()}#${request.pr}`;

export function toFollow(id: string, request: Project & { pr: number }, head?: string): Delivery {
  return { id, key: keyOf(request), job: { kind: 'follow', ...request }, head };
}

export function toAnswer(question: Question): Delivery {
  return { id: question.message, key: `feishu:${question.message}`, job: { kind: 'answer', ...question } };
}

/** A forge does not repeat what it could not deliver, so at each start we ask what happened since the last delivery. */
export function toCatchUp(project: Project, since: number): Delivery {
  const key = `${labelOf(project)} since ${new Date(since).toISOString()}`;
  return { id: String(Date.now()), key, job: { kind: 'catch up', ...project, since } };
}

export async function runJob(
  data: unknown,
  signal: AbortSignal,
  place: Workplace,
  markDue: (delivery: Delivery) => Promise<unknown>,
): Promise<void> {
  signal.throwIfAborted();
  const { forges, feishu, log } = place;
  const job = jobSchema.parse(data);
  const io: Io = { signal, log };

  function forgeOf(wanted: Project): ServedForge {
    const forge = forges.find((one) => one.name === wanted.forge && servedAs(one, wanted.project));
    if (!forge) throw new Error(`${labelOf(wanted)} is not served here.`);
    return forge;
  }

  async function accessTo({ forge, project }: Project): Promise<Access & { signal: AbortSignal }> {
    const { apiUrl, tokenFor } = forgeOf({ forge, project });
    return { forge, project, apiUrl, token: await tokenFor(project, io), signal };
  }

  async function reach(request: Project & { pr: number }): Promise<Asked> {
    const onEvent: Asked['onEvent'] = ({ type, message }) => {
      if (type === 'warning') log(`${keyOf(request)}: warning: ${message}`);
    };
    return { ...(await accessTo(request)), pr: request.pr, onEvent };
  }

  async function latestOf(request: Project & { pr: number }): Promise<string> {
    const name = `${request.project}${request.forge === 'github' ? '#' : '!'}${request.pr}`;
    try {
      const result = await place.latestResult(await reach(request));
      if (!result) return `${name} has not been reviewed yet.`;
      const site = forgeOf(request)
        .apiUrl.replace(/\/api\/v\d$/, '')
        .replace('//api.', '//');
      const [home, pulls] = request.forge === 'github' ? ['', 'pull'] : ['/-', 'merge_requests'];
      const pages = `${site}/${request.project}${home}`;
      const commit = result.input?.head ? ` at ${result.input.head.slice(0, 8)}` : '';
      return `${name}${commit}\n${digestOf(result, { page: `${pages}/${pulls}/${request.pr}`, blobs: `${pages}/blob` })}`;
    } catch (error) {
      signal.throwIfAborted();
      // Somebody is waiting, so they are told now. The cause may name our servers, and stays in the log.
      log(`${keyOf(request)}: cannot read the result for a chat: ${messageOf(error)}`);
      return `Cannot read ${name}. Check the number, or ask again later.`;
    }
  }

  if (job.kind === 'follow') {
    const { outcome, result } = await place.follow(await reach(job));
    if (result?.status === 'failed' || result?.status === 'interrupted') {
      throw new Error(result.error ?? incompleteness(result));
    }
    log(`${keyOf(job)}: ${outcome}${result ? `. ${countsOf(result.files, result.comments.length)}` : ''}`);
  } else if (job.kind === 'catch up') {
    const { forge, project, since } = job;
    const access = await accessTo(job);
    const changed = await HOSTS[forge].list(serviceOf(access, log), access, new Date(since));
    await Promise.all(changed.map((pr) => markDue(toFollow(`caught up at ${Date.now()}`, { forge, project, pr }))));
  } else {
    if (!feishu) throw new Error('Feishu is not set up here.');
    const subject = subjectOf(job, feishu);
    await reply(job, typeof subject === 'string' ? subject : await latestOf(subject), feishu, io);
  }
}
