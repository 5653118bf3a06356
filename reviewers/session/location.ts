import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../../common/errors.ts';
import { userFolders } from '../../common/folders.ts';

// An id is its start time in UTC and a random ending. The sessions of one benchmark job share a series, which
// prefixes their ids and gives them a folder of their own, so a large study does not bury the everyday reviews.
const SESSION_ID = /^(?:job-([0-9a-f]+)-)?\d{8}-\d{6}-\d{3}[0-9a-f]{4}$/;

function folderOf(series?: string): string {
  return join(userFolders().state, 'sessions', ...(series ? ['jobs', series] : []));
}

/** Ids sort by time, and compare with this. */
export function stampOf(time: Date): string {
  return time.toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-');
}

/** A series is a string of hex digits. */
export function newSessionId(time: Date, series?: string): string {
  return `${series ? `job-${series}-` : ''}${stampOf(time)}${randomBytes(2).toString('hex')}`;
}

export function sessionPath(id: string): string {
  const match = SESSION_ID.exec(id);
  if (!match) throw noSuchSession(id);
  return join(folderOf(match[1]), `${id}.jsonl`);
}

export function noSuchSession(id: string): UsageError {
  return new UsageError(`There is no session "${id}". See the ids with: review session list`);
}

/** Oldest first. */
export function sessionIds(series?: string): string[] {
  try {
    return readdirSync(folderOf(series))
      .flatMap((name) => (name.endsWith('.jsonl') ? name.slice(0, -'.jsonl'.length) : []))
      .filter((id) => SESSION_ID.test(id))
      .sort();
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw new Error(`Cannot list the sessions: ${messageOf(error)}`);
  }
}
