// What the proposer is shown of a batch, and how it hands in an edit.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { block, paragraphs } from '../../change/render.ts';
import { maskSecrets } from '../../change/secrets.ts';
import { digest } from '../../common/identity.ts';
import { packagePath } from '../../common/package.ts';
import { cutToBytes, wellFormed } from '../../common/text.ts';
import type { Reference } from '../../dataset/dataset.ts';
import { commentOutcomes, referenceOutcomes } from '../../judge/analysis/outcomes.ts';
import { CAUSES } from '../../judge/analysis/types.ts';
import { labelsOf } from '../../judge/audit/figures.ts';
import type { Audit } from '../../judge/audit/types.ts';
import { casesOf, type JobCase } from '../../judge/cases.ts';
import { correction } from '../../judge/model-judge.ts';
import type { ScoredRun } from '../../judge/run.ts';
import type { Message, Model } from '../../models/model.ts';
import { parseArguments, toolSpec } from '../../models/tools.ts';
import { textOf } from '../../models/usage.ts';
import type { ModelCall } from '../../reviewers/reviewer.ts';
import { readSession, sessionPath } from '../../reviewers/session/store.ts';
import type { Templates } from './guards.ts';

const TRIES = 3;
/** In bytes: the most that one review takes, one comment or message beside the change, and one tool's result. */
const [REVIEW_ROOM, TEXT_ROOM, RESULT_ROOM] = [36_000, 1500, 600];
const BYTES_A_TOKEN = 3;

const editSchema = z.object({
  rationale: z.string().describe('the habit that you saw and how the edit mends it, in two sentences'),
  prompts: z.array(z.object({ name: z.string(), text: z.string().describe('the whole new text') })).min(1),
});
const SUBMIT = toolSpec('submit_edit', 'Hand in the changed prompts.', editSchema);

export interface Evidence {
  /** Audited, and with no jobs but the parent's on the batch. */
  run: ScoredRun;
  /** The run's folder of session logs. */
  sessions: string;
  templates: Templates;
  tried: { rationale: string; outcome: string; reason: string }[];
}

function cut(text: string, bytes: number): string {
  const kept = cutToBytes(text, Math.max(0, Math.floor(bytes)));
  return kept === text ? text : `${kept} [cut]`;
}

function jsonLines(rows: object[]): string {
  const short = (_: string, value: unknown): unknown =>
    typeof value === 'string' ? cut(maskSecrets(value), TEXT_ROOM) : (value ?? undefined);
  return rows.map((row) => JSON.stringify(row, short)).join('\n');
}

/** The last request of each conversation, which holds all the earlier ones. */
function conversationsOf({ job }: JobCase, sessions: string): ModelCall[] {
  const paths = existsSync(sessions) && job.session_id ? readdirSync(sessions) : [];
  const path = paths.map((folder) => sessionPath(job.session_id as string, join(sessions, folder))).find(existsSync);
  const calls = (path ? readSession(path).events : []).filter((event) => event.type === 'model_call');
  return [...new Map(calls.map((call) => [call.operation, call])).values()];
}

/** The lines of the change that a reference is about, since the change itself may be cut. */
function codeAt({ diffs }: ScoredRun, { pr_url, path, side, start_line, end_line }: Reference): string {
  const hunks = diffs.find((diff) => diff.pr_url === pr_url && diff.path === path)?.hunks ?? [];
  const rows = hunks.flatMap(({ lines, oldStart, newStart }) => {
    const [first, otherSide] = side === 'left' ? [oldStart, '+'] : [newStart, '-'];
    const own = lines.filter((line) => !line.startsWith(otherSide));
    return own.filter((_, index) => first + index >= start_line - 2 && first + index <= end_line + 2);
  });
  return rows.join('\n');
}

const rangeOf = (place: { start_line: number; end_line: number }): string => `${place.start_line}-${place.end_line}`;

function describeReview(run: ScoredRun, one: JobCase, conversations: ModelCall[], room: number): string {
  const { issueOf } = labelsOf(run.audit as Audit);
  const files = run.files.filter(({ job_id }) => job_id === one.job.job_id);
  const missed = referenceOutcomes(one, run.score, files).flatMap(({ outcome, reason }, index) => {
    const reference = one.positives[index] as Reference;
    const { path, content } = reference;
    if (outcome === 'matched') return [];
    return {
      path,
      lines: rangeOf(reference),
      reference: content,
      code: codeAt(run, reference),
      cause: CAUSES[outcome],
      reason,
    };
  });
  const outcomes = commentOutcomes(one, run.score);
  const comments = [...one.finals, ...one.dropped].map((comment, index) => ({
    ...{ path: comment.path, lines: rangeOf(comment), severity: comment.severity, comment: comment.content },
    outcome: outcomes[index]?.outcome ?? `dropped by ${comment.dropped_by}`,
    ...{ label: issueOf(comment)?.label, reason: issueOf(comment)?.reason ?? comment.drop_reason },
  }));
  const messages = conversations.flatMap(({ stage, request, reply }) =>
    [...request.messages, ...(reply ? [reply.message] : [])].map((message) => ({ stage, message })),
  );
  const steps = messages
    .filter(({ message }) => message.role !== 'user')
    .map(({ stage, message }) => `${stage}, ${message.role}: ${cut(textOf(message), RESULT_ROOM)}`);
  const shown = new Set(messages.flatMap(({ message }) => (message.role === 'user' ? message.text : [])));
  const told = paragraphs(
    block('missed', cut(jsonLines(missed), room * 0.35)),
    block('comments', cut(jsonLines(comments), room * 0.25)),
    block('did', cut(steps.join('\n'), room * 0.15)),
  );
  return block('review', paragraphs(told, block('shown', cut(paragraphs(...shown), room - Buffer.byteLength(told)))));
}

/** The prompts that these conversations held. Each strategy uses only some, and an edit to another does nothing. */
function inUse(templates: Templates, conversations: ModelCall[]): Templates {
  const sent = conversations.flatMap(({ request }) => [request.system, ...request.messages.map(textOf)]).join('\n');
  const used = Object.entries(templates).filter(([, text]) =>
    text.split(/\{\{.*?\}\}/).every((part) => sent.includes(part.trim())),
  );
  return used.length > 0 ? Object.fromEntries(used) : templates;
}

/** The most tokens that the reviews of a batch take in a request. */
export function evidenceTokens({ contextTokens }: Model, reviews: number): number {
  return Math.min((reviews * REVIEW_ROOM) / BYTES_A_TOKEN, contextTokens / 2);
}

/** Asks for one edit. Without an answer in form, `edits` is empty and `rationale` says why. Rejects as the model does. */
export async function propose(
  model: Model,
  { run, sessions, templates, tried }: Evidence,
  signal: AbortSignal,
): Promise<{ rationale: string; edits: Templates }> {
  await model.measure?.(signal);
  const reviews = casesOf(run, run.score.protocol).map((one) => [one, conversationsOf(one, sessions)] as const);
  const room = (evidenceTokens(model, reviews.length) * BYTES_A_TOKEN) / reviews.length;
  const offered = inUse(
    templates,
    reviews.flatMap(([, conversations]) => conversations),
  );
  // A prompt is shown unescaped, since it is to be written back. It cannot contain its own hash, so cannot close the tag.
  const tag = `prompt-${digest(offered, 8)}`;
  const text = paragraphs(
    ...Object.entries(offered).map(([name, template]) => `<${tag} name="${name}">\n${template}\n</${tag}>`),
    block('tried', jsonLines(tried.slice(-12))),
    ...reviews.map(([one, conversations]) => describeReview(run, one, conversations, room)),
  );
  const system = readFileSync(packagePath('pipeline', 'optimize', 'prompts', 'proposer.md'), 'utf8');
  let messages: Message[] = [{ role: 'user', text }];
  for (let tries = 1; ; tries++) {
    const reply = await model.complete({ system, tools: [SUBMIT], messages }, signal);
    const call = reply.stop === 'end' && reply.message.toolCalls.find(({ name }) => name === SUBMIT.name);
    const read = call ? parseArguments(editSchema, call) : { error: `The reply has no whole call of ${SUBMIT.name}.` };
    if ('value' in read) {
      const edits = read.value.prompts.map(({ name, text }) => [
        name.replace(/\.md$/, ''),
        wellFormed(text).replaceAll('\r\n', '\n').trim(),
      ]);
      return { rationale: wellFormed(read.value.rationale), edits: Object.fromEntries(edits) };
    }
    if (tries === TRIES) return { rationale: `No edit in ${TRIES} tries. ${read.error}`, edits: {} };
    messages = [...messages, ...correction(reply, read.error)];
  }
}
