import * as z from 'zod';
import { type Finding, isPlaced, type Side } from '../../change/finding.ts';
import { type DiffLine, diffLines, numberOn } from '../../change/hunks.ts';
import type { Hunk } from '../../change/task.ts';
import type { PrintedComment } from '../printed.ts';
import type { Service } from './request.ts';
import type { Target, TargetFlags } from './target.ts';

/** A file of a pull request, with the hunks that the service shows. It shows none for a very large change. */
interface ChangedFile {
  path: string;
  oldPath: string;
  hunks: Hunk[];
}

/** Where an inline comment goes: lines of one hunk, on one side. */
interface Anchor {
  file: ChangedFile;
  side: Side;
  first: DiffLine;
  /** The numbers of its first and last line on that side. */
  start: number;
  end: number;
  /** They are all the finding's lines and hold exactly its quote, so a suggestion can replace them. */
  exact: boolean;
}

/**
 * The part of a finding's range that lies in one hunk, if any does. Where the diff is not `current`, or on the left
 * side, whose base may differ from the review's, a line number alone proves nothing: the quote has to be there.
 */
export function anchorOf(finding: Finding, files: ChangedFile[], current: boolean): Anchor | undefined {
  const { side, start_line: start, end_line: end, existing_code: quote } = finding;
  const file = files.find(({ path }) => path === finding.path);
  if (!file || !isPlaced(finding)) return undefined;
  const inRange = (line: DiffLine): boolean => numberOn(line, side) >= start && numberOn(line, side) <= end;
  const lines = file.hunks.map((hunk) => diffLines(hunk).filter(inRange)).find((part) => part.length > 0);
  if (!lines) return undefined;
  const shown = lines.map(({ text }) => text).join('\n');
  const [there, quoted] = [shown, quote].map((code) => code.replace(/\s+/g, '')) as [string, string];
  const holds = there && quoted && (there.includes(quoted) || quoted.includes(there));
  if (!holds && (!current || side === 'left')) return undefined;
  const exact = side === 'right' && lines.length === end - start + 1 && shown === quote;
  const first = lines[0] as DiffLine;
  return { file, side, first, start: numberOn(first, side), end: numberOn(first, side) + lines.length - 1, exact };
}

/** One inline comment. It holds every finding of one category on the same lines. */
export interface Thread {
  findings: PrintedComment[];
  anchor: Anchor;
  body: string;
}

export interface Author {
  id: number;
  name: string;
}

export interface Reactions {
  up: number;
  down: number;
}

/** A comment on a request. */
export interface Note {
  id: number;
  body: string;
  /** Unset once the account is gone. */
  author?: Author;
  /** It is this token's own. A marker in any other comment must hide nothing. */
  isOurs: boolean;
  /** Set on a comment on lines, and on its replies. */
  thread?: string;
  reactions(): Promise<Reactions>;
}

export interface Status {
  state: 'pending' | 'success' | 'failure';
  description: string;
}

/** The name of our commit status, which a branch's protection can require. */
export const STATUS_NAME = 'review';

/** The conversation on one pull or merge request. */
export interface Talk {
  /** False if the service will not say whose the token is, so that `isOurs` is only a guess. */
  knowsAccount: boolean;
  /** The comments on the request as a whole, oldest first. */
  notes(): Promise<Note[]>;
  /** Those in threads on lines, also resolved and outdated ones. */
  inline(): Promise<Note[]>;
  /** Without an id, adds a new note. */
  writeNote(body: string, id?: number): Promise<void>;
  reply(thread: string, body: string): Promise<void>;
  resolve(threads: string[]): Promise<void>;
  canWrite(author: Author): Promise<boolean>;
  /** Whether the account is in the team or group with this path. */
  isMember(author: Author, team: string): Promise<boolean>;
  /** Does nothing if the commit has this status already. */
  setStatus(commit: string, status: Status): Promise<void>;
}

/** One pull or merge request, as posting needs it. */
export interface Forge extends Talk {
  /** Whether its diff is that of the reviewed commit, so that the review's line numbers hold in it. */
  current: boolean;
  /** Its latest commit, if the review was of another. */
  unreviewedHead?: string;
  files: ChangedFile[];
  /** How many threads go in one request. */
  batchSize: number;
  /** The language tag of a block that replaces this many lines. */
  suggestionTag(lines: number): string;
  postInline(threads: Thread[]): Promise<void>;
}

/** One pull or merge request, as reviewing needs it. */
export interface Proposal {
  title: string;
  body?: string | null;
  page?: string;
  cloneUrl?: string;
  head: string;
  /** The target branch when the request was last compared with it. Even after the merge, this lacks the change. */
  base: string;
  /** The target branch now, unless it is gone. */
  tip?: string;
  isOpen: boolean;
  /** Its branch is in another project, to which anybody may be able to push. */
  isFork: boolean;
}

/** These go to git as arguments. */
export const commitIdSchema = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/, 'expected a commit id');

/** A kind of service that hosts pull requests. */
export interface Host {
  name: string;
  tokenVariables: string[];
  /** The token that it takes, in words. */
  tokenNeeds: string;
  headers(token: string): Record<string, string>;
  /** The API that the token is for: the one that the variables name, or else the public one. */
  api(variables: NodeJS.ProcessEnv): string;
  /** Where a server usually has its API. */
  apiOf(server: string): string;
  read(service: Service, target: Target): Promise<Proposal>;
  target(flags: TargetFlags, variables: NodeJS.ProcessEnv): Promise<Target>;
  /** The numbers of the project's requests that were active since then. */
  list(service: Service, project: Omit<Target, 'number'>, since: Date): Promise<number[]>;
  talk(service: Service, target: Target): Promise<Talk>;
  open(service: Service, target: Target, reviewedCommit: string | undefined): Promise<Forge>;
}
