import { randomBytes } from 'node:crypto';
import { closeSync, fstatSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, UsageError } from '../../common/errors.ts';
import { userFolders } from '../../common/files.ts';
import type { AssistantMessage } from '../../models/model.ts';
import type { ReviewEvent } from '../reviewer.ts';
import {
  createUnpacker,
  SESSION_VERSION,
  type SessionEnd,
  type SessionStart,
  sessionEndSchema,
  sessionStartSchema,
  storedRecordSchema,
} from './records.ts';

// An id is its start time in UTC and a random ending.
const SESSION_ID = /^\d{8}-\d{6}-\d{3}[0-9a-f]{4}$/;

function userSessions(): string {
  return join(userFolders().state, 'sessions');
}

/** Ids sort by time, and compare with this. */
export function stampOf(time: Date): string {
  return time.toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-');
}

export function newSessionId(time: Date): string {
  return `${stampOf(time)}${randomBytes(2).toString('hex')}`;
}

/** A session outside the user's own folder, such as a benchmark job's, is named by its path in place of its id. */
export function sessionPath(id: string, folder = userSessions()): string {
  if (id.endsWith('.jsonl')) return resolve(id);
  if (!SESSION_ID.test(id)) throw noSuchSession(id);
  return join(folder, `${id}.jsonl`);
}

function noSuchSession(id: string): UsageError {
  return new UsageError(`There is no session "${id}". See the ids with: review session list`);
}

/** Oldest first. */
export function sessionIds(folder = userSessions()): string[] {
  try {
    return readdirSync(folder)
      .flatMap((name) => (name.endsWith('.jsonl') ? name.slice(0, -'.jsonl'.length) : []))
      .filter((id) => SESSION_ID.test(id))
      .sort();
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw new Error(`Cannot list the sessions: ${messageOf(error)}`);
  }
}

export interface SessionOutline {
  start: SessionStart;
  /** Absent while the review runs, and after it was killed. */
  end?: SessionEnd;
}

export interface Session extends SessionOutline {
  /** As the reviewer emitted them, each request whole. */
  events: (ReviewEvent & { time: string })[];
}

const NEWLINE = 10;

/** Throws a `UsageError` for a session that is missing, damaged or newer than this release. A torn end is no damage. */
export function readSession(id: string): Session {
  const [first, ...lines] = withFile(id, (fd) => splitLines(readFileSync(fd)));
  const session: Session = { start: parseStart(id, first), events: [] };
  const unpacker = createUnpacker();
  for (const [index, line] of lines.entries()) {
    const data = parseJson(line);
    if (data === undefined && (index === lines.length - 1 || !line.trim())) continue;
    try {
      const record = storedRecordSchema.parse(data);
      if (record.type === 'model_call') {
        const request = unpacker.request(record.request);
        const reply = record.reply && {
          ...record.reply,
          message: unpacker.part<AssistantMessage>(record.reply.message),
        };
        session.events.push({ ...record, request, reply });
      } else if (record.type === 'tool_execution') {
        session.events.push({ ...record, result: unpacker.part<string>(record.result) });
      } else if (record.type === 'session_end') session.end = record;
      else if (record.type !== 'session_start') session.events.push(record);
    } catch {
      throw damaged(id, index + 2);
    }
  }
  return session;
}

/** Reads only the two ends of the file, so its cost does not grow with the conversation. Throws as `readSession` does. */
export function sessionOutline(id: string): SessionOutline {
  return withFile(id, (fd) => ({
    start: parseStart(id, lineAt(fd, 'start')),
    end: sessionEndSchema.safeParse(parseJson(lineAt(fd, 'end'))).data,
  }));
}

function withFile<T>(id: string, use: (fd: number) => T): T {
  let fd: number | undefined;
  try {
    fd = openSync(sessionPath(id), 'r');
    return use(fd);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') throw noSuchSession(id);
    throw new UsageError(`Cannot read session ${id}: ${messageOf(error)}`);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function lineAt(fd: number, side: 'start' | 'end'): string | undefined {
  const { size } = fstatSync(fd);
  for (let wanted = 16_384; ; wanted *= 8) {
    const bytes = Buffer.alloc(Math.min(wanted, size));
    readSync(fd, bytes, 0, bytes.length, side === 'start' ? 0 : size - bytes.length);
    const lines = splitLines(bytes);
    if (lines.length > 1 || wanted >= size) return lines.at(side === 'start' ? 0 : -1);
  }
}

/** Splits before decoding, because a whole file can be longer than the longest string. Blank lines at the end go. */
function splitLines(bytes: Buffer): string[] {
  const decoder = new TextDecoder();
  const lines: string[] = [];
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    lines.push(decoder.decode(bytes.subarray(start, end)));
    start = end;
  }
  return lines.slice(0, lines.findLastIndex((line) => line.trim()) + 1);
}

function parseJson(line = ''): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

function parseStart(id: string, line?: string): SessionStart {
  const data = parseJson(line) as { schema_version?: unknown } | undefined;
  const version = data?.schema_version;
  if (typeof version === 'number' && version > SESSION_VERSION) {
    throw new UsageError(
      `Session ${id} has format version ${version}, newer than the version ${SESSION_VERSION} that this release reads. Upgrade reviewlab.`,
    );
  }
  const start = sessionStartSchema.safeParse(data);
  if (!start.success) throw damaged(id, 1);
  return start.data;
}

function damaged(id: string, line: number): UsageError {
  return new UsageError(`Session ${id} is damaged at line ${line} of ${sessionPath(id)}`);
}

interface SessionFilter {
  /** Only reviews of this repository. */
  root?: string;
  since?: Date;
  limit?: number;
  /** Told why a file was passed over. One bad file never hides the others. */
  onUnreadable?(message: string): void;
}

/** The everyday reviews, newest first. Opens no more files than the filter needs. */
export function listSessions({ root, since, limit = Infinity, onUnreadable }: SessionFilter = {}): SessionOutline[] {
  const oldest = since ? stampOf(since) : '';
  const found: SessionOutline[] = [];
  for (const id of sessionIds().reverse()) {
    if (found.length >= limit || id < oldest) break;
    try {
      const outline = sessionOutline(id);
      if (root === undefined || outline.start.root === root) found.push(outline);
    } catch (error) {
      onUnreadable?.(messageOf(error));
    }
  }
  return found;
}
