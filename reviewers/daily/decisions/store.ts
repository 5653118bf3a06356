import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../common/errors.ts';
import { readLimited, writeAtomic } from '../../../common/files.ts';
import { LIMITS } from '../../../common/limits.ts';
import { DECISIONS_FILE } from '../../task/policy.ts';
import type { Snapshot } from '../../task/task.ts';
import { type Decision, formatDecisions, parseDecisions } from './file.ts';

async function workingCopy(root: string): Promise<Buffer | undefined> {
  const path = join(root, DECISIONS_FILE);
  return existsSync(path) ? readLimited(path, LIMITS.configBytes) : undefined;
}

export async function readDecisions(root: string): Promise<Decision[]> {
  return parseDecisions(await workingCopy(root));
}

/**
 * The decisions that hold for a review. Trusted ones are the working tree's. Otherwise they are those from before
 * the change, which then cannot dismiss its own findings.
 */
export async function decisionsFor(snapshot: Snapshot, root: string, trusted: boolean): Promise<Decision[]> {
  return trusted ? readDecisions(root) : parseDecisions(await snapshot.readBytes(DECISIONS_FILE, 'left'));
}

/** Reads, changes and replaces the working tree's file. Commands that run at once take turns. */
export async function updateDecisions(root: string, change: (decisions: Decision[]) => Decision[]): Promise<void> {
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
