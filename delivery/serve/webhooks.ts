// What a forge's webhook says: that it is genuine, and which request it makes due. Nothing else of a payload is read.
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import * as z from 'zod';
import { digest } from '../../common/identity.ts';
import { isCommand } from '../follow/commands.ts';

export interface Received {
  header(name: string): string | undefined;
  /** The bytes as they were signed. */
  body: Buffer;
}

export interface Webhook {
  secretVariable: string;
  isGenuine(received: Received, secret: string): boolean;
  /** Undefined for an event that makes nothing due. Throws if the body is not the event that it claims to be. */
  read(received: Received): { id: string; project: string; pr: number; head?: string } | undefined;
}

const SIGNATURE_SECONDS = 300;
/** In place of a head, since closing a request ends its review as a push does. */
const CLOSED = 'closed';

export const sha256 = (data: string | Buffer): Buffer => createHash('sha256').update(data).digest();

/** It takes as long whatever the two have in common. */
export function isSame(given: string | undefined, expected: string): boolean {
  return timingSafeEqual(sha256(given ?? ''), sha256(expected));
}

export function isRecent(timestamp: string, seconds: number): boolean {
  return Math.abs(Date.now() / 1000 - Number(timestamp)) <= seconds;
}

const number = z.int().positive();
const optionalText = z.string().nullish();

const githubSchema = z.object({
  action: z.string(),
  repository: z.object({ full_name: z.string() }),
  number: number.optional(),
  pull_request: z.object({ number: number.optional(), head: z.object({ sha: optionalText }).optional() }).optional(),
  issue: z.object({ number, pull_request: z.object({}).nullish() }).optional(),
  comment: z.object({ body: optionalText }).optional(),
});

export const GITHUB_WEBHOOK: Webhook = {
  secretVariable: 'GITHUB_WEBHOOK_SECRET',
  isGenuine: ({ header, body }, secret) =>
    isSame(header('x-hub-signature-256'), `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`),
  read({ header, body }) {
    const event = header('x-github-event') ?? '';
    if (!['pull_request', 'issue_comment', 'pull_request_review_comment'].includes(event)) return undefined;
    const text = body.toString();
    // A form is what GitHub sends unless the hook is set to JSON.
    const json = text.startsWith('payload=') ? (new URLSearchParams(text).get('payload') ?? '') : text;
    const { action, repository, pull_request: pull, issue, comment, number } = githubSchema.parse(JSON.parse(json));
    const pr = issue?.pull_request ? issue.number : (pull?.number ?? number);
    if (!pr) return undefined;
    const due = { id: header('x-github-delivery') ?? digest(text), project: repository.full_name, pr };
    if (event !== 'pull_request') return action !== 'deleted' && isCommand(comment?.body ?? '') ? due : undefined;
    if (action === 'closed') return { ...due, head: CLOSED };
    if (['opened', 'reopened', 'synchronize'].includes(action)) return { ...due, head: pull?.head?.sha ?? undefined };
    return ['edited', 'ready_for_review'].includes(action) ? due : undefined;
  },
};

const gitlabSchema = z.object({
  project: z.object({ path_with_namespace: z.string() }),
  merge_request: z.object({ iid: number }).nullish(),
  object_attributes: z.object({
    iid: number.optional(),
    action: optionalText,
    oldrev: optionalText,
    last_commit: z.object({ id: optionalText }).nullish(),
    note: optionalText,
  }),
});

export const GITLAB_WEBHOOK: Webhook = {
  secretVariable: 'GITLAB_WEBHOOK_SECRET',
  /** A secret token is sent as it is. A signing token, `whsec_` and a key in base64, signs as in Standard Webhooks. */
  isGenuine({ header, body }, secret) {
    if (isSame(header('x-gitlab-token'), secret)) return true;
    const timestamp = header('webhook-timestamp') ?? '';
    const key = secret.startsWith('whsec_') ? Buffer.from(secret.slice('whsec_'.length), 'base64') : secret;
    const signed = createHmac('sha256', key)
      .update(`${header('webhook-id')}.${timestamp}.`)
      .update(body)
      .digest('base64');
    const signatures = (header('webhook-signature') ?? '').split(' ');
    return isRecent(timestamp, SIGNATURE_SECONDS) && signatures.some((one) => isSame(one, `v1,${signed}`));
  },
  read({ header, body }) {
    const text = body.toString();
    const payload = JSON.parse(text);
    if (!['merge_request', 'note'].includes(payload.object_kind)) return undefined;
    const { project, merge_request: commented, object_attributes: about } = gitlabSchema.parse(payload);
    const isNote = payload.object_kind === 'note';
    const pr = isNote ? commented?.iid : about.iid;
    if (!pr) return undefined;
    const id = header('webhook-id') ?? header('idempotency-key') ?? digest(text);
    const due = { id, project: project.path_with_namespace, pr };
    if (isNote) return isCommand(about.note ?? '') ? due : undefined;
    const action = about.action ?? '';
    if (['close', 'merge'].includes(action)) return { ...due, head: CLOSED };
    if (['open', 'reopen'].includes(action) || about.oldrev)
      return { ...due, head: about.last_commit?.id ?? undefined };
    return action === 'update' ? due : undefined;
  },
};
