import type { Identity } from '../common/identity.ts';
import type { Attributes } from './attributes.ts';
import type { FileOutcome, Finding, Severity, Side } from './finding.ts';
import type { Store } from './git/store.ts';
import type { Policy } from './policy.ts';

/** What every reviewer is given. All text in it has its secrets masked, with line numbers intact. */
export interface ReviewTask {
  input: ReviewInput;
  /** The source, selection and rules, by hash: a resumed review must have the same. */
  identity: Identity;
  /** The commit that the policy comes from, if not the base. A request that names it gets the same policy again. */
  policyCommit?: string;
  snapshot: Snapshot;
  /** The files to review. */
  files: TaskFile[];
  /** All the change's files, to look up, where `files` is only what a later push needs. */
  whole?: TaskFile[];
  /** The other changed files: skipped on purpose, or failed because they cannot be read. */
  leftOut: FileOutcome[];
  /** Found without a model: secrets that the change adds. */
  findings: Finding[];
  /** The messages of the reviewed commits, oldest first. */
  commitMessages: string;
  /** The team's instruction files that lie above the reviewed files. */
  guides?: Guide[];
  dismissals?: Dismissal[];
  /** What the user says about the change. */
  background: string;
  language: 'en' | 'zh';
  warnings: string[];
}

export interface Guide {
  path: string;
  /** It is about the files under this folder, or those that match `globs`. */
  folder: string;
  globs?: string[];
  text: string;
}

/** An earlier finding in a reviewed file, and why the team dismissed it. */
export interface Dismissal {
  path: string;
  finding: string;
  reason: string;
}

export interface ReviewInput {
  mode: 'workspace' | 'staged' | 'commit' | 'range' | 'patch' | 'scan';
  /** Full commit ids, or null where that side is no commit. */
  base: string | null;
  head: string | null;
}

export interface TaskFile {
  /** The path after the change, or before it for a deleted file. */
  path: string;
  oldPath: string;
  /** `whole` is a file in a scan, which has no hunks. */
  change: 'added' | 'modified' | 'renamed' | 'deleted' | 'whole';
  /** With three lines of context. */
  hunks: Hunk[];
  /** The file is known only from a patch's hunks, so the snapshot cannot read it. */
  hunksOnly?: boolean;
  /** What the model has to be told about the way this file is shown. */
  note?: string;
  rules: Rule[];
}

export interface Hunk {
  /** The number of the hunk's first line on each side; where it has none there, of the line that follows it. */
  oldStart: number;
  newStart: number;
  /** Each starts with a space, `+` or `-`, and has no line end. */
  lines: string[];
}

export interface Rule {
  name: string;
  layer: 'rule-file' | 'repository' | 'global' | 'built-in';
  prompt: string;
  /** The severity of findings under this rule. */
  severity?: Severity;
  owner?: string;
  agent?: string;
  /** Calls that the rule does not flag. */
  whitelist?: string[];
}

/** One frozen view of both sides. Credential, encrypted and ignored files and anything outside the repository are absent. */
export interface Snapshot {
  /** False when only a patch's hunks are known, so `list`, `read` and `search` find nothing. */
  readonly hasFiles: boolean;
  /** The paths on the right side. */
  list(): Promise<string[]>;
  /** The folders on the right side that are submodules. Their files are absent. */
  submodules(): Promise<string[]>;
  /**
   * Masked text, or undefined if there is no such file. Throws, with the cause, for one that is binary, too large or in
   * a submodule. It is decoded as declared, without embedded data, and of a notebook only the cells' source.
   */
  read(path: string, side?: Side): Promise<string | undefined>;
  /**
   * The true bytes as git stores them, which `git apply` expects, also of a changed credential file. Never for a model,
   * a log or a report. The left side is what stood at exactly this path before the change, as far as the
   * repository confirms it.
   */
  readBytes(path: string, side?: Side): Promise<Buffer | undefined>;
  /** What the .gitattributes files of the right side say of a path. */
  attributesOf(path: string): Promise<Attributes>;
  /** Searches the right side. Throws, with the cause, for a pattern that is invalid or takes too long. */
  search(query: SearchQuery, signal: AbortSignal): Promise<SearchResult>;
  /** Both sides as git trees of masked text, from which `exportRepository` builds a checkout. */
  maskedTrees(): Promise<{ store: Store; left: string; right: string }>;
  close(): Promise<void>;
}

export interface SearchQuery {
  text: string;
  /** Globs. None means every file. */
  patterns: string[];
  caseSensitive: boolean;
  regexp: boolean;
  limit: number;
}

export interface SearchResult {
  matches: { path: string; line: number; text: string }[];
  /** There were more than `limit`. */
  truncated: boolean;
}

/** Where commits are fetched from. */
export interface Remote {
  url: string;
  /** Offered to the server of `url`, if that asks for a login. */
  token?: string;
  /** `repo` is a clone of the same project, so its objects need no fetching. */
  isCloned: boolean;
  /** `url` is one of that clone's remotes, so the clone's own logins and transport settings apply. */
  isOwn: boolean;
  signal?: AbortSignal;
}

export type TaskInput =
  /** `branch` is the working tree against the merge base with the default branch. With no edits, it is that range. */
  | { mode: 'workspace' | 'staged' | 'branch' }
  | { mode: 'commit'; commit: string; policyCommit?: string }
  /**
   * From the merge base, or with `direct` from `from` itself, which needs no history and takes the policy from there.
   * `policyCommit` stands in for the team's branch, as the source of the policy. With `remote`, all three are full ids.
   */
  | { mode: 'range'; from: string; to: string; direct?: boolean; policyCommit?: string; remote?: Remote }
  /** `name` says where the patch came from, for messages. */
  | { mode: 'patch'; patch: Buffer; name: string }
  | { mode: 'scan'; paths?: string[] };

export interface TaskOptions {
  /** Any folder of a work tree, or a bare repository. A patch or a scan also takes a plain folder. */
  repo: string;
  include?: string[];
  exclude?: string[];
  /** A path, or what such a file holds. */
  ruleFile?: string | Policy;
  globalRuleFile?: string | Policy;
  /** Keys of `.review.yaml` to pass over, as when the user also passed that file as configuration. */
  configKeys?: string[];
  /** The decisions in the working tree count, and not only those from before the change. */
  trustsDecisions?: boolean;
  /** Names files that no reviewer may see, on either side. `read` gives a file's bytes. */
  withholds?(path: string, read: () => Promise<Buffer | undefined>): Promise<boolean>;
  background?: string;
  language?: 'en' | 'zh';
}

export type TaskRequest = TaskInput & TaskOptions;
