import { stripVTControlCharacters } from 'node:util';
import { UsageError } from '../../../common/errors.ts';
import { unquotePath } from '../git/paths.ts';
import type { Hunk } from '../task.ts';
import { COMMIT_START, commitMessage } from './mail.ts';
import { confined, nameInMarker, pathInGitHeader, pathInMarkers } from './names.ts';

export interface FilePatch {
  path: string;
  oldPath: string;
  added: boolean;
  deleted: boolean;
  copied: boolean;
  binary: boolean;
  oldMode?: string;
  mode?: string;
  /** The blob ids of the `index` line, often shortened. */
  oldId?: string;
  id?: string;
  /** Unlike a task's hunks, these lines hold one byte in each character and keep their line ends. */
  hunks: Hunk[];
}

export interface Patch {
  files: FilePatch[];
  messages: string[];
  /** It ends inside a hunk's last line, so either its last line end or more is lost. */
  unterminated: boolean;
}

interface Cursor {
  lines: string[];
  at: number;
  /** The current line, without a carriage return. */
  peek(offset?: number): string;
  fail(problem: string): never;
}

const HUNK_HEADER = /^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@/;
const GIT_FIELD =
  /^(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index) (.*)/s;
const BINARY = /^Binary files (.*) differ$/s;
const EMPTY_BLOB = /^(0+$|e69de29|473a0f4)/;
const CUT = 'the patch is cut short or damaged';

function textOf(bytes: Buffer, name: string): string {
  const text = bytes.toString('latin1').replace(/^\xef\xbb\xbf/, '');
  if (/^(\xff\xfe|\xfe\xff)/.test(text)) {
    throw new UsageError(`${name} is UTF-16 text. Save it as UTF-8, for example with git diff --output=FILE.`);
  }
  if (/\r./.test(text) && !text.includes('\n'))
    throw new UsageError(`${name} has CR alone as its line end. Save it with LF.`);
  // Only colour puts an escape at the start of a line. In a hunk, a mark comes first.
  return `\n${text}`.includes('\n\x1b[') ? stripVTControlCharacters(text) : text;
}

/** Takes exactly the lines that the header declares, so none of them can pass for a file header. */
function readHunk(cursor: Cursor, savedAsCrlf: boolean): Hunk {
  const header = HUNK_HEADER.exec(cursor.peek()) ?? cursor.fail(`${CUT}: this hunk header cannot be read`);
  let [oldCount, newCount] = [Number(header[2] ?? 1), Number(header[4] ?? 1)];
  const [oldStart, newStart] = [Number(header[1]) + (oldCount ? 0 : 1), Number(header[3]) + (newCount ? 0 : 1)];
  if (!oldStart || !newStart) cursor.fail(`${CUT}: this hunk starts at line 0`);
  const lines: string[] = [];
  cursor.at++;
  while (oldCount > 0 || newCount > 0) {
    const raw = cursor.lines[cursor.at] ?? cursor.fail(`${CUT}: it ends inside a hunk`);
    // Editors, mailers and diff.suppressBlankEmpty drop the space of an empty context line.
    const line = (cursor.peek() === '' ? ' ' : '') + (savedAsCrlf ? cursor.peek() : raw);
    if (line[0] !== '+') oldCount--;
    if (line[0] !== '-') newCount--;
    if (!/^[ +-]/.test(line) || oldCount < 0 || newCount < 0) {
      cursor.fail(`${CUT}: a hunk has fewer lines than its header declares`);
    }
    const lacksEnd = cursor.peek(1).startsWith('\\');
    lines.push(lacksEnd ? line : `${line}\n`);
    cursor.at += lacksEnd ? 2 : 1;
  }
  return { oldStart, newStart, lines };
}

function atMarkers(cursor: Cursor): boolean {
  return cursor.peek().startsWith('--- ') && cursor.peek(1).startsWith('+++ ');
}

function readHunks(cursor: Cursor): Hunk[] {
  const savedAsCrlf = cursor.lines[cursor.at + 1]?.endsWith('\r') ?? false;
  cursor.at += 2;
  const hunks: Hunk[] = [];
  let oldEnd = 0;
  do {
    const hunk = readHunk(cursor, savedAsCrlf);
    if (hunk.oldStart < oldEnd) cursor.fail(`${CUT}: the hunk above overlaps an earlier one`);
    oldEnd = hunk.oldStart + hunk.lines.filter((line) => line[0] !== '+').length;
    hunks.push(hunk);
    while (cursor.at < cursor.lines.length && cursor.peek().trim() === '') cursor.at++;
  } while (cursor.peek().startsWith('@'));
  if (/^[ +-]/.test(cursor.peek()) && !/^-- ?$/.test(cursor.peek()) && !atMarkers(cursor)) {
    cursor.fail(`${CUT}: a hunk has more lines than its header declares`);
  }
  return hunks;
}

/** Reads one file, from its `diff --git` line or else from its `---` or `Binary files` line. */
function readFile(cursor: Cursor): FilePatch {
  const fields: Record<string, string | undefined> = {};
  const names = /^diff --git (.*)/s.exec(cursor.peek())?.[1];
  if (names) {
    for (cursor.at++; GIT_FIELD.test(cursor.peek()); cursor.at++) {
      const [, key = '', value] = GIT_FIELD.exec(cursor.peek()) ?? [];
      fields[key] = value;
    }
  }
  const binaryNames = BINARY.exec(cursor.peek())?.[1]?.replace(' and ', ' ');
  const [, oldId, id, sameMode] = /^(\w+)\.\.(\w+)(?: (\d{6}))?/.exec(fields.index ?? '') ?? [];
  const [from, to] = [fields['rename from'] ?? fields['copy from'], fields['rename to'] ?? fields['copy to']];
  const markers = atMarkers(cursor) ? ([cursor.peek().slice(4), cursor.peek(1).slice(4)] as const) : undefined;
  const named = to
    ? unquotePath(to)
    : (pathInGitHeader(names ?? binaryNames ?? '') ?? (markers && pathInMarkers(...markers)));
  const path = confined(named ?? '') || cursor.fail(`${CUT}: a file has no name`);
  const binary = !!binaryNames || cursor.peek() === 'GIT binary patch';
  const needsNoHunks = fields.index
    ? [oldId, id].every((side) => EMPTY_BLOB.test(side ?? ''))
    : fields['new mode'] || (to && fields['similarity index'] === '100%');
  if (!markers && !binary && !needsNoHunks) cursor.fail(`${CUT}: a file has a header and no hunks`);
  if (binary) cursor.at++;
  return {
    path,
    oldPath: (from && confined(unquotePath(from))) || path,
    added: 'new file mode' in fields || (!!markers && !nameInMarker(markers[0])),
    deleted: 'deleted file mode' in fields || (!!markers && !nameInMarker(markers[1])),
    copied: 'copy from' in fields,
    binary,
    oldMode: fields['old mode'] ?? fields['deleted file mode'] ?? sameMode,
    mode: fields['new mode'] ?? fields['new file mode'] ?? sameMode,
    oldId,
    id,
    hunks: markers ? readHunks(cursor) : [],
  };
}

/** Skips a commit's header and message, in which a quoted hunk is only text. */
function readMessage(cursor: Cursor): string {
  const lines: string[] = [];
  do {
    lines.push(cursor.peek());
    cursor.at++;
  } while (cursor.at < cursor.lines.length && !/^diff --/.test(cursor.peek()) && !COMMIT_START.test(cursor.peek()));
  return commitMessage(lines);
}

/** Parses a unified diff. Empty, cut or other input is a `UsageError` that starts with `name` and quotes nothing. */
export function parsePatch(bytes: Buffer, name: string): Patch {
  const lines = textOf(bytes, name).split('\n');
  const terminated = lines.at(-1) === '';
  if (terminated) lines.pop();
  const cursor: Cursor = {
    lines,
    at: 0,
    peek: (offset = 0) => (lines[cursor.at + offset] ?? '').replace(/\r$/, ''),
    fail(problem) {
      throw new UsageError(`${name}, line ${Math.min(cursor.at + 1, lines.length)}: ${problem}`);
    },
  };
  const patch: Patch = { files: [], messages: [], unterminated: false };
  while (cursor.at < lines.length) {
    const line = cursor.peek();
    if (line.startsWith('diff --git ') || atMarkers(cursor) || BINARY.test(line)) {
      patch.files.push(readFile(cursor));
      patch.unterminated = !terminated && cursor.at === lines.length && /^[ +-]/.test(cursor.peek(-1));
    } else if (COMMIT_START.test(line)) patch.messages.push(readMessage(cursor));
    else if (/^diff --(cc|combined) /.test(line)) {
      cursor.fail(
        'this is the combined diff of a merge. Review the merge with --commit, or diff it against one parent.',
      );
    } else if (line.startsWith('@@ -')) cursor.fail(`${CUT}: a hunk belongs to no file`);
    else if (/^Only in .*: /.test(line))
      cursor.fail('the diff names a file without its content. Make it with diff -ruN.');
    else if (++cursor.at === lines.length && patch.files.length > 0 && /^(di?f?f?$|diff |--- )/.test(line)) {
      cursor.fail(`${CUT}: it ends inside a file's header`);
    }
  }
  if (patch.files.length > 0) return patch;
  if (lines.some((line) => line.trim())) throw new UsageError(`${name} is not a unified diff`);
  throw new UsageError(`${name} is empty. If it comes from git diff, that failed or found no change.`);
}
