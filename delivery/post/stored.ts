// The result that the next review goes on from, kept hidden in our own comments, so that a runner needs no cache.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { UsageError } from '../../common/errors.ts';
import { digest } from '../../common/identity.ts';
import { LIMITS } from '../../common/limits.ts';
import { linesOf } from '../../common/text.ts';
import { type Followed, type PrintedResult, printedResultSchema } from '../printed.ts';
import { BODY_LIMIT, SUMMARY_MARKER } from './bodies.ts';
import type { Note } from './forge.ts';

const VERSION = 1;
/** The summary needs most of its room for readers. What does not fit goes into further notes. */
const IN_SUMMARY = 20_000;
const PIECE = /^<!-- reviewlab:state v(\d+) (\w+) (\d+) ([\w+/=]*) -->$/;

export type FollowedResult = PrintedResult & { followed: Followed };

export interface Stored {
  hash: string;
  result: FollowedResult;
}

interface Piece {
  line: string;
  version: number;
  hash: string;
  index: number;
  data: string;
}

/** A piece opens its note, or follows the summary's marker: no text from a model can stand there. */
function pieceOf({ body, isOurs }: Note): Piece | undefined {
  const [first = '', second = ''] = linesOf(body);
  const [line, version, hash = '', index, data = ''] = PIECE.exec(first === SUMMARY_MARKER ? second : first) ?? [];
  if (!line || !isOurs) return undefined;
  return { line, version: Number(version), hash, index: Number(index), data };
}

export function summaryIn(notes: Note[]): Note | undefined {
  return notes.find(({ body, isOurs }) => isOurs && linesOf(body)[0] === SUMMARY_MARKER);
}

/** The hidden line of the summary, which a result that follows nothing must leave there. */
export function storedLine(notes: Note[]): string | undefined {
  const summary = summaryIn(notes);
  return summary && pieceOf(summary)?.line;
}

/** Undefined if nothing is stored, or it is damaged: the request is then reviewed from nothing. */
export function readStored(notes: Note[]): Stored | undefined {
  const summary = summaryIn(notes);
  const first = summary && pieceOf(summary);
  if (!first) return undefined;
  if (first.version > VERSION) throw new UsageError('A newer release reviewed this request. Upgrade reviewlab.');
  const pieces = notes.flatMap((note) => pieceOf(note) ?? []).filter(({ hash }) => hash === first.hash);
  const text = [...new Map(pieces.sort((a, b) => a.index - b.index).map(({ index, data }) => [index, data])).values()];
  if (digest(text.join(''), 16) !== first.hash) return undefined;
  const json = brotliDecompressSync(Buffer.from(text.join(''), 'base64'), { maxOutputLength: LIMITS.importBytes });
  return { hash: first.hash, result: printedResultSchema.required({ followed: true }).parse(JSON.parse(`${json}`)) };
}

/** The summary's hidden line, and the bodies of the notes that hold the rest. Files that are in order are only counted. */
export function pack(result: PrintedResult): { hash: string; line: string; further: string[] } {
  const kept = { ...result, files: result.files.filter(({ status }) => status === 'failed') };
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9 };
  const text = brotliCompressSync(JSON.stringify(kept), { params }).toString('base64');
  const hash = digest(text, 16);
  const parts = [
    text.slice(0, IN_SUMMARY),
    ...(text.slice(IN_SUMMARY).match(new RegExp(`.{1,${BODY_LIMIT}}`, 'g')) ?? []),
  ];
  const [line, ...rest] = parts.map((data, at) => `<!-- reviewlab:state v${VERSION} ${hash} ${at + 1} ${data} -->`);
  const further = rest.map((hidden) => `${hidden}\n\nThis holds data for the next code review. Please keep it.`);
  return { hash, line: line as string, further };
}

/** Our further notes that the summary no longer points to. Writing over only those, a kill leaves the stored result whole. */
export function spareNotes(notes: Note[], kept: (string | undefined)[]): Note[] {
  return notes.filter((note) => {
    const piece = pieceOf(note);
    return piece && piece.index > 1 && !kept.includes(piece.hash);
  });
}
