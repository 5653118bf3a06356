// What every format is read into.

import { byText, groupBy } from '../common/collections.ts';
import { digest } from '../common/identity.ts';

export type Split = 'dev' | 'test';

/** A labelled review comment. Negative ones are known to be incorrect. */
export interface Reference {
  /** Stable across loads. Where a dataset's order counts, the ids of a pull request sort in that order. */
  ref_id: string;
  pr_url: string;
  positive: boolean;
  path: string;
  side: 'left' | 'right';
  start_line: number;
  end_line: number;
  content: string;
  category: string;
  /** How much context it takes to see: diff, file or repository level. */
  context: string;
  origin: 'human' | 'model' | 'tool' | 'unknown';
  severity?: string | null;
  /** Where it came from: a review comment, a fixing commit, or its producer's name. */
  source?: string | null;
}

/** A change to review, which need not have been a pull request. Holds no reference, so it is safe to hand to a job. */
export interface PullRequest {
  /** Its address, or else any id. */
  pr_url: string;
  /** OWNER/NAME, a longer path on a forge with subgroups, or a local folder's name. */
  repo: string;
  /** 0 where it has none. */
  number: number;
  language: string;
  source_commit: string;
  target_commit: string;
  /** Absent where its repository decides. */
  split?: Split | null;
  /** Nobody had to fix it, so every comment on it is a false alarm. */
  clean?: boolean | null;
}

/** The datasets that `--dataset` names. Each has a format of its name. */
export const KNOWN_DATASETS = ['aacr', 'sample', 'reviewbench'] as const;
export type KnownDataset = (typeof KNOWN_DATASETS)[number];

export const FORMATS = [...KNOWN_DATASETS, 'own'] as const;
export type Format = (typeof FORMATS)[number];

export interface Dataset {
  /** A label for people and queries. What the program does depends on the format alone. */
  name: string;
  format: Format;
  /** Of the content, so two runs can tell whether they used the same data. */
  hash: string;
  prs: PullRequest[];
  references: Reference[];
  /** Where each repository is, if the dataset says so itself. */
  repositories?: Record<string, string>;
}

export function byPlace(a: PullRequest, b: PullRequest): number {
  return byText(a.repo, b.repo) || a.number - b.number || byText(a.pr_url, b.pr_url);
}

/** An id comes from the comment's own content. Comments that are alike in everything get `-2`, `-3`. */
export function withIds(references: Omit<Reference, 'ref_id'>[]): Reference[] {
  const seen = new Map<string, number>();
  return references.map((reference) => {
    const id = digest(reference, 16);
    const ordinal = (seen.get(id) ?? 0) + 1;
    seen.set(id, ordinal);
    return { ref_id: ordinal === 1 ? id : `${id}-${ordinal}`, ...reference };
  });
}

/** A path as git gives it, from one that a person or another program wrote. */
export function gitPath(path: string): string {
  return path.replaceAll('\\', '/').replace(/^(\.\/)+/, '');
}

// Names become folders and git arguments, so none starts with a dash or is only dots.
const PULL_REQUEST = /^https?:\/\/([\w.:-]+)\/(\w[\w.-]*\/(?!\.+\/)[\w.][\w.-]*)\/pull\/([1-9]\d{0,8})(?:[/?#].*)?$/;

/** Reads the address of a GitHub pull request, or of one of its tabs. */
export function parsePrUrl(url: string): { pr_url: string; repo: string; number: number } | undefined {
  const [, host, repo, number] = PULL_REQUEST.exec(url.trim()) ?? [];
  if (!repo) return undefined;
  return { pr_url: `https://${host}/${repo}/pull/${number}`, repo, number: Number(number) };
}

/** As GitHub, Gitea, Bitbucket, Azure DevOps and GitLab write it. */
const NUMBERED = /^https?:\/\/(.+?\/(?:pulls?|pull-?requests?|merge_requests)\/([1-9]\d{0,8}))([/?#].*)?$/;

/** The number in an address that ends with one, else 0. */
export function numberOf(id: string): number {
  const [, , number, rest = '/'] = NUMBERED.exec(id) ?? [];
  return rest === '/' ? Number(number ?? 0) : 0;
}

/** Equal for two ways to write one pull request's address, such as that of one of its tabs. */
export function prKey(url: string): string {
  return url.trim().replace(NUMBERED, 'https://$1').toLowerCase();
}

/** Finds the changes that a user means: the one with that very id, else those of that pull request. */
export function finderOf<Pr extends PullRequest>(prs: Pr[]): (id: string) => Pr[] {
  const [byId, byKey] = [groupBy(prs, (pr) => pr.pr_url), groupBy(prs, (pr) => prKey(pr.pr_url))];
  // Two ids that both go on after the number, as with a commit, name two changes of one pull request.
  return (id) => byId.get(id) ?? byKey.get(prKey(id))?.filter((pr) => pr.number || numberOf(id)) ?? [];
}

/** A short name for tables and messages. */
export function prName({ pr_url, repo }: Pick<PullRequest, 'pr_url' | 'repo'>): string {
  const [number, commit] = [numberOf(pr_url), /(?<![0-9a-f])([0-9a-f]{10})[0-9a-f]{30}$/.exec(pr_url)?.[1]];
  if (number) return `${repo}#${number}`;
  return commit ? `${repo}@${commit}` : pr_url;
}
