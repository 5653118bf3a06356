import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { atLeast, type Comment } from '../../change/finding.ts';
import { DECISIONS_FILE } from '../../change/policy.ts';
import { maskSecrets } from '../../change/secrets.ts';
import type { ReviewTask } from '../../change/task.ts';
import { byText } from '../../common/collections.ts';
import { parseData, validate } from '../../common/data-file.ts';
import { messageOf, UsageError } from '../../common/errors.ts';
import { readLimited, writeAtomic } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { printableJson } from '../../common/text.ts';
import { completeId } from '../history.ts';
import { pairUp, type Trace, traceAmong, traceSchema } from '../identity.ts';
import { type PrintedResult, withoutComments } from '../printed.ts';
import { createSeal, sealHolds } from './seal.ts';

const VERSION = 2;

const { id, ...trace } = traceSchema.shape;

const decisionSchema = z.strictObject({
  id,
  decision: z.enum(['accepted', 'dismissed']),
  reason: z.string().optional(),
  date: z.iso.date(),
  ...trace,
  /** Ties a dismissal to the secret that its finding masks. */
  seal: z.hash('sha256').optional(),
});
export type Decision = z.infer<typeof decisionSchema>;
export type Verdict = Pick<Decision, 'decision' | 'reason'>;

const fileSchema = z.strictObject({ schema_version: z.literal([1, VERSION]), decisions: z.array(decisionSchema) });

/** No file, or an empty one, holds no decision. A damaged or newer one is a `UsageError`. */
export function parseDecisions(bytes: Uint8Array | undefined): Decision[] {
  const data = bytes ? parseData(z.record(z.string(), z.unknown()), bytes, DECISIONS_FILE) : {};
  if (Object.keys(data).length === 0) return [];
  if (typeof data.schema_version === 'number' && data.schema_version > VERSION) {
    throw new UsageError(
      `${DECISIONS_FILE} has format version ${data.schema_version}, newer than the version ${VERSION} that this release reads. Upgrade reviewlab.`,
    );
  }
  return validate(fileSchema, data, DECISIONS_FILE).decisions;
}

/** Sorted by id, so that two branches seldom add their decisions at the same place. */
export function formatDecisions(decisions: Decision[]): string {
  const sorted = decisions.toSorted((a, b) => byText(a.id, b.id));
  return `${printableJson({ schema_version: VERSION, decisions: sorted })}\n`;
}

export async function readDecisions(root: string): Promise<Decision[]> {
  const path = join(root, DECISIONS_FILE);
  return parseDecisions(existsSync(path) ? await readLimited(path, LIMITS.configBytes) : undefined);
}

/** The dismissal that keeps each of these comments quiet: its code is as it was, and it has not become more severe. */
export function dismissedAmong<C extends Comment, D extends Trace & Verdict>(comments: C[], decisions: D[]): [C, D][] {
  return [...pairUp(comments, decisions, { unchanged: true })].filter(
    ([{ severity }, made]) => made.decision === 'dismissed' && atLeast(made.severity, severity),
  );
}

/** Moves dismissed findings out of `comments`. One that fails `holds` stays. */
export async function applyDecisions(
  result: PrintedResult,
  decisions: Decision[],
  holds: (comment: Comment, decision: Decision) => Promise<boolean>,
): Promise<PrintedResult> {
  const dismissed: PrintedResult['dismissed'] = [];
  for (const [comment, made] of dismissedAmong(result.comments, decisions)) {
    const { id, path, rule } = comment;
    if (await holds(comment, made)) dismissed.push({ id, path, reason: made.reason ?? '', rule });
  }
  return { ...withoutComments(result, new Set(dismissed.map(({ id }) => id))), dismissed };
}

/** The decisions with one more, which replaces an earlier one about the same finding. `all` is its whole review. */
export function decide(
  decisions: Decision[],
  comment: Comment,
  all: Comment[],
  verdict: Verdict & Pick<Decision, 'seal'>,
): Decision[] {
  const earlier = [...pairUp(all, decisions, { unchanged: true })].find(([{ id }]) => id === comment.id)?.[1];
  const { id, ...trace } = traceAmong(comment, all);
  const date = new Date().toISOString().slice(0, 10);
  return [...decisions.filter((decision) => decision !== earlier), { id, ...verdict, date, ...trace }];
}

/**
 * The filter that takes dismissed findings out of a task's result. Trusted decisions are the working tree's. Otherwise
 * they are those from before the change, which then cannot dismiss its own findings.
 */
export async function dismissalsFor(
  { snapshot, input }: ReviewTask,
  root: string,
  trusted: boolean,
  isExempt: (comment: Comment) => boolean = () => false,
): Promise<(result: PrintedResult) => Promise<PrintedResult>> {
  const decisions = trusted
    ? await readDecisions(root)
    : parseDecisions(await snapshot.readBytes(DECISIONS_FILE, 'left'));
  const origin = { root, commit: trusted ? 'HEAD' : input.base };
  const holds = async (comment: Comment, made: Decision): Promise<boolean> =>
    !isExempt(comment) && sealHolds(comment, made, snapshot, origin);
  return (result) => applyDecisions(result, decisions, holds);
}

/** Records one verdict on each finding, or on none. `all` is a finding's whole review. */
export async function recordVerdict(
  root: string,
  findings: { comment: Comment; all: Comment[] }[],
  { decision, reason }: Verdict,
): Promise<void> {
  const verdict = { decision, reason: reason && maskSecrets(reason) };
  const seals =
    decision === 'dismissed' ? await Promise.all(findings.map(({ comment }) => createSeal(comment, root))) : [];
  await updateDecisions(root, (decisions) =>
    findings.reduce(
      (sofar, { comment, all }, at) => decide(sofar, comment, all, { ...verdict, seal: seals[at] }),
      decisions,
    ),
  );
}

/** Takes back the decisions on these findings, whose ids may be cut short, and gives them. One unknown id undoes none. */
export async function undoDecisions(root: string, ids: string[]): Promise<Decision[]> {
  let undone: Decision[] = [];
  await updateDecisions(root, (decisions) => {
    const known = decisions.map(({ id }) => id);
    const chosen = ids.map((typed) => {
      const id = completeId(typed, known);
      if (!id) throw new UsageError(`${join(root, DECISIONS_FILE)} has no decision on "${typed}".`);
      return id;
    });
    undone = decisions.filter(({ id }) => chosen.includes(id));
    return decisions.filter((decision) => !undone.includes(decision));
  });
  return undone;
}

/** Reads, changes and replaces the working tree's file. Commands that run at once take turns. */
async function updateDecisions(root: string, change: (decisions: Decision[]) => Decision[]): Promise<void> {
  const path = join(root, DECISIONS_FILE);
  const { lock } = await import('proper-lockfile');
  const release = await lock(path, {
    realpath: false,
    stale: 5000,
    retries: { retries: 60, minTimeout: 20, maxTimeout: 200 },
  }).catch((error) => Promise.reject(new Error(`Cannot write ${path}: ${messageOf(error)}`)));
  try {
    const text = formatDecisions(change(await readDecisions(root)));
    // Never write a file that the next review would refuse, as for its size.
    parseDecisions(Buffer.from(text));
    await writeAtomic(path, text);
  } finally {
    await release();
  }
}
