import { groupBy } from '../common/collections.ts';
import { digest, type Identity } from '../common/identity.ts';
import { cutToBytes } from '../common/text.ts';
import { readFiles } from './files.ts';
import type { Store } from './git/store.ts';
import { readDismissals, readGuides } from './knowledge.ts';
import type { OpenPolicy } from './policy.ts';
import { maskSecrets } from './secrets.ts';
import { type FileSelection, openSelection } from './select.ts';
import { createSnapshot } from './snapshot.ts';
import type { ReviewTask, TaskRequest } from './task.ts';

export interface OpenedTask {
  task: ReviewTask;
  policy: OpenPolicy;
  /** The folder that the task's paths are relative to. */
  root: string;
  /** Holds the true objects, unmasked, until the snapshot is closed. */
  store: Store;
}

const MAX_MESSAGE_BYTES = 16_000;

function identityOf({ input, files, policyCommit }: FileSelection): Identity {
  const reviewed = files.filter(({ verdict }) => verdict === 'review');
  const uses = reviewed.flatMap(({ path, rules }) => rules.map((rule) => ({ path, rule })));
  const rules = [...groupBy(uses, ({ rule }) => rule)].map(([rule, group]) => [rule, group.map(({ path }) => path)]);
  const blobs = reviewed.map(({ before, after }) => [before?.id, after?.id]);
  const paths = reviewed.map(({ path }) => path);
  return {
    source: digest([input, blobs, ...(policyCommit ? [policyCommit] : [])], 16),
    selection: digest(paths, 16),
    rules: digest(rules, 16),
  };
}

async function buildTask(request: TaskRequest, selection: FileSelection): Promise<ReviewTask> {
  const { input, source, policyCommit } = selection;
  const language = request.language ?? 'en';
  const background = maskSecrets(request.background ?? '');
  const [{ files, findings, warnings }, messages = []] = await Promise.all([
    readFiles(selection, language),
    source.messages?.(),
  ]);
  const log = [...new Set(messages.flatMap((message) => message.trim() || []))].join('\n\n');
  const snapshot = createSnapshot(selection);
  const paths = files.map(({ path }) => path);
  const [guides, dismissals] = await Promise.all([
    readGuides(selection, snapshot, paths),
    readDismissals(selection, snapshot, paths, request.trustsDecisions),
  ]);
  return {
    input,
    identity: { ...identityOf(selection), background: digest(background, 16), language },
    policyCommit,
    snapshot,
    guides,
    dismissals,
    files,
    leftOut: selection.files.flatMap(({ path, verdict, reason }) =>
      verdict === 'review' ? [] : [{ path, status: verdict, reason }],
    ),
    findings,
    commitMessages: cutToBytes(maskSecrets(log), MAX_MESSAGE_BYTES),
    background,
    language,
    warnings: [...selection.warnings, ...warnings],
  };
}

/** Turns an input into what every reviewer is given. Bad input is a `UsageError`. The caller closes `task.snapshot`. */
export async function openTask(request: TaskRequest): Promise<OpenedTask> {
  const selection = await openSelection(request);
  const { policy, root, store } = selection;
  try {
    return { task: await buildTask(request, selection), policy, root, store };
  } catch (error) {
    await store.close();
    throw error;
  }
}
