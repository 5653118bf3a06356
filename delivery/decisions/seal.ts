// A finding quotes a secret masked, so its id stays the same when another secret takes that place. The dismissal of
// such a finding is therefore sealed: it holds only for the secret that it was made for.
// A plain hash would let anyone test guesses. A seal is a MAC under a random key that never leaves the machine that made
// it. Other machines compare the secret with the one in the commit that brought the seal.
import { createHmac, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Comment } from '../../change/finding.ts';
import { git, gitText } from '../../change/git/run.ts';
import { maskFile } from '../../change/masked.ts';
import { DECISIONS_FILE } from '../../change/policy.ts';
import { MASK } from '../../change/secrets.ts';
import type { Snapshot } from '../../change/task.ts';
import { UsageError } from '../../common/errors.ts';
import { readLimited, userFolders, writeAtomic } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { linesOf } from '../../common/text.ts';
import { onNewLines } from '../formats/words.ts';
import type { Decision } from './store.ts';

/** Where the decisions were read. Without a commit, their history is unknown. */
interface SealOrigin {
  root: string;
  commit: string | null;
}

const keyPath = (seal: string): string => join(userFolders().state, 'seals', seal);
const sealOf = (secrets: string, key: Buffer): string => createHmac('sha256', key).update(secrets).digest('hex');
const absent = (): undefined => undefined;

/** A finding about a credential file quotes nothing, and stands for all of it. */
const coversFile = ({ rule, existing_code }: Comment): boolean => rule === 'secrets' && existing_code === '';

export function needsSeal(comment: Comment): boolean {
  return onNewLines(comment) && (coversFile(comment) || comment.existing_code.includes(MASK));
}

/** What the finding's quote hides in this version of its file. Undefined if the quoted code is not there. */
async function secretsIn(bytes: Buffer | undefined, comment: Comment): Promise<string | undefined> {
  if (!bytes) return undefined;
  if (coversFile(comment)) return linesOf(bytes.toString('latin1')).join('\n');
  const quoted = linesOf(comment.existing_code).filter((line) => line.includes(MASK));
  const isQuoted = (line = ''): boolean => quoted.some((part) => line.includes(part.trim()));
  const { lines, secrets } = await maskFile(bytes, comment.path);
  if (!lines.some(isQuoted)) return undefined;
  return secrets.flatMap(({ line, value }) => (isQuoted(lines[line - 1]) ? value : [])).join('\n');
}

/** The seal for dismissing this finding, if it needs one. Throws a `UsageError` unless the working tree has its code. */
export async function createSeal(comment: Comment, root: string): Promise<string | undefined> {
  if (!needsSeal(comment)) return undefined;
  const secrets = await secretsIn(
    await readLimited(join(root, comment.path), LIMITS.sourceFileBytes).catch(absent),
    comment,
  );
  if (secrets === undefined) {
    throw new UsageError(
      `${comment.id} is about a secret that the working tree lacks. Check out the reviewed code first.`,
    );
  }
  const key = randomBytes(32);
  const seal = sealOf(secrets, key);
  await writeAtomic(keyPath(seal), key, { secret: true });
  return seal;
}

/** A file as it was in the first commit whose decisions hold this seal. */
async function asSealed(path: string, seal: string, { root: cwd, commit }: SealOrigin): Promise<Buffer | undefined> {
  if (!commit) return undefined;
  const search = ['log', '--reverse', '--no-textconv', '--no-show-signature', '--format=%H %P', `-S${seal}`];
  const [first = ''] = linesOf(await gitText({ cwd }, [...search, commit, '--', DECISIONS_FILE]));
  const [found, parent] = first.split(' ');
  // The oldest commit of a shallow clone only seems to add everything.
  return parent ? git({ cwd }, ['cat-file', 'blob', `${found}:${path}`]) : undefined;
}

/** Whether the reviewed code hides the same secrets as when the decision was made. In doubt it does not. */
export async function sealHolds(
  comment: Comment,
  { seal }: Decision,
  code: Snapshot,
  origin: SealOrigin,
): Promise<boolean> {
  if (!needsSeal(comment)) return true;
  const secrets = await secretsIn(await code.readBytes(comment.path).catch(absent), comment);
  if (!seal || secrets === undefined) return false;
  const key = await readFile(keyPath(seal)).catch(absent);
  if (key) return sealOf(secrets, key) === seal;
  return secrets === (await secretsIn(await asSealed(comment.path, seal, origin).catch(absent), comment));
}
