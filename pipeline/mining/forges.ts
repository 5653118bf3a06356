// Reads a project's merged requests and their review threads, from GitHub or GitLab, into one shape.
import * as z from 'zod';
import type { Side } from '../../change/finding.ts';
import { groupBy } from '../../common/collections.ts';
import { commitIdSchema } from '../../delivery/post/forge.ts';
import { clientOf as githubClient } from '../../delivery/post/github.ts';
import { clientOf as gitlabClient } from '../../delivery/post/gitlab.ts';
import { expected, type Service } from '../../delivery/post/request.ts';

export interface Person {
  name: string;
  isBot: boolean;
}

export interface Merged {
  url: string;
  number: number;
  author: Person;
  landed: number;
  /** Its last commit. */
  head: string;
  /** A commit of the target branch from before the merge, and the threads on lines of code, oldest first. */
  read(): Promise<{ base: string; threads: Thread[] }>;
}

export interface Thread {
  url: string;
  author: Person;
  body: string;
  replies: { author: Person; body: string }[];
  /** The head when it was written. */
  seen: string;
  path: string;
  side: Side;
  start: number;
  end: number;
  /** The commit whose line numbers these are, where the forge has moved them on since. */
  numberedAt?: string;
  /** The text of its last line, where the forge tells it. */
  quote?: string;
}

/** Gives the page of that number, from 1, with the requests that were last active first. Past the end, nothing. */
export type Archive = (page: number) => Promise<Merged[] | undefined>;

export const PAGE_SIZE = 100;
const BOT =
  /\[bot\]$|(^|[-_.])(ro)?bot\d*$|^(project|group)_\d+_bot|^(copilot|gitlabduo|coderabbit(ai)?|sonar(qube|cloud))$/i;

const time = z.iso.datetime({ offset: true }).transform((text) => Math.floor(Date.parse(text) / 1000));
const line = z.int().positive().nullish();
const commit = z.object({ sha: commitIdSchema });

/** A deleted account is null. */
const githubUser = z
  .object({ login: z.string(), type: z.string().optional() })
  .nullish()
  .transform(
    (user): Person => ({ name: user?.login ?? 'ghost', isBot: user?.type === 'Bot' || BOT.test(user?.login ?? '') }),
  );
const pullSchema = z.object({
  number: z.int(),
  html_url: z.string(),
  user: githubUser,
  merged_at: time.nullish(),
  head: commit,
  base: commit,
});
const commentSchema = z.object({
  id: z.number(),
  in_reply_to_id: z.number().nullish(),
  html_url: z.string(),
  user: githubUser,
  body: z.string(),
  path: z.string(),
  diff_hunk: z.string().nullish(),
  subject_type: z.string().nullish(),
  original_commit_id: commitIdSchema,
  original_start_line: line,
  original_line: line,
  side: z.string().nullish(),
  start_side: z.string().nullish(),
});

function githubThreads(comments: z.infer<typeof commentSchema>[]): Thread[] {
  const replies = groupBy(comments, ({ in_reply_to_id }) => in_reply_to_id);
  return comments.flatMap((comment): Thread | [] => {
    const { html_url: url, user: author, body, path, original_line: end, side, start_side } = comment;
    if (comment.in_reply_to_id || !end || comment.subject_type === 'file') return [];
    return {
      ...{ url, author, body, path, end, seen: comment.original_commit_id },
      replies: (replies.get(comment.id) ?? []).map(({ user, body }) => ({ author: user, body })),
      side: side === 'LEFT' ? 'left' : 'right',
      start: Math.min(end, ((start_side ?? side) === side && comment.original_start_line) || end),
      quote: comment.diff_hunk
        ?.split('\n')
        .findLast((text) => /^[ +-]/.test(text))
        ?.slice(1),
    };
  });
}

export async function githubArchive(service: Service, apiUrl: string, project: string): Promise<Archive> {
  const { rest, paginate } = await githubClient(service, apiUrl);
  const [owner = '', repo = ''] = project.split('/');
  const asked = { owner, repo, per_page: PAGE_SIZE };
  return async (page) => {
    const { data } = await rest.pulls.list({ ...asked, page, state: 'closed', sort: 'updated', direction: 'desc' });
    const pulls = expected(service, pullSchema.array(), data, 'the pull requests');
    if (pulls.length === 0) return undefined;
    return pulls.flatMap(({ number, html_url: url, user: author, merged_at: landed, head, base }) => {
      const read: Merged['read'] = async () => {
        const comments = await paginate(rest.pulls.listReviewComments, { ...asked, pull_number: number });
        return {
          base: base.sha,
          threads: githubThreads(expected(service, commentSchema.array(), comments, 'the comments')),
        };
      };
      return landed ? { url, number, author, landed, head: head.sha, read } : [];
    });
  };
}

const gitlabUser = z
  .object({ username: z.string(), bot: z.boolean().optional() })
  .nullish()
  .transform(
    (user): Person => ({ name: user?.username ?? 'ghost', isBot: !!user?.bot || BOT.test(user?.username ?? '') }),
  );
const requestSchema = z.object({
  iid: z.int(),
  web_url: z.string(),
  author: gitlabUser,
  merged_at: time.nullish(),
  updated_at: time,
  sha: commitIdSchema.nullish(),
});
const versionSchema = z.object({
  head_commit_sha: commitIdSchema.nullish(),
  base_commit_sha: commitIdSchema.nullish(),
  created_at: time,
});
const linesSchema = z.object({ old_line: line, new_line: line });
const noteSchema = z.object({
  id: z.number(),
  body: z.string(),
  author: gitlabUser,
  system: z.boolean().optional(),
  created_at: time,
  position: linesSchema
    .extend({
      base_sha: commitIdSchema.nullish(),
      head_sha: commitIdSchema.nullish(),
      new_path: z.string().nullish(),
      line_range: z.object({ start: linesSchema.nullish(), end: linesSchema.nullish() }).nullish(),
    })
    .nullish(),
});

/** GitLab moves a note's position on to each push that leaves its lines alone. The versions tell what its writer saw. */
function gitlabThread(
  url: string,
  notes: z.infer<typeof noteSchema>[],
  versions: z.infer<typeof versionSchema>[],
): Thread | [] {
  const [note, ...replies] = notes.filter(({ system }) => !system);
  const { new_path: path, new_line, old_line, head_sha, base_sha, line_range } = note?.position ?? {};
  const end = new_line ?? old_line;
  if (!note || !path || !end || !head_sha || !base_sha) return [];
  const key = new_line ? 'new_line' : 'old_line';
  // Only the length of a range is taken, since its own numbers are not always moved on.
  const [first, last] = [line_range?.start?.[key], line_range?.end?.[key]];
  const known = versions.filter(({ created_at }) => created_at <= note.created_at);
  const isSeen = known.some(({ head_commit_sha }) => head_commit_sha === head_sha);
  return {
    ...{ url: `${url}#note_${note.id}`, author: note.author, body: note.body, replies, path, end },
    seen: isSeen ? head_sha : (known[0]?.head_commit_sha ?? head_sha),
    side: new_line ? 'right' : 'left',
    start: first && last && first < last ? Math.max(1, end - (last - first)) : end,
    numberedAt: new_line ? head_sha : base_sha,
  };
}

export async function gitlabArchive(service: Service, apiUrl: string, project: string): Promise<Archive> {
  const { MergeRequests, MergeRequestDiscussions, requester } = await gitlabClient(service, apiUrl);
  const list = `projects/${encodeURIComponent(project)}/merge_requests?state=merged&order_by=updated_at&sort=desc`;
  return async (page) => {
    const { body } = await requester.get(`${list}&per_page=${PAGE_SIZE}&page=${page}`);
    const requests = expected(service, requestSchema.array(), body, 'the merge requests');
    if (requests.length === 0) return undefined;
    return requests.flatMap(({ iid: number, web_url: url, author, merged_at, updated_at, sha: head }) => {
      const read: Merged['read'] = async () => {
        const pushed = await MergeRequests.allDiffVersions(project, number);
        const versions = expected(service, versionSchema.array(), pushed, 'the versions').sort(
          (a, b) => b.created_at - a.created_at,
        );
        const found = await MergeRequestDiscussions.all(project, number, { perPage: PAGE_SIZE });
        const discussions = expected(
          service,
          z.object({ notes: noteSchema.array() }).array(),
          found,
          'the discussions',
        );
        const threads = discussions.flatMap(({ notes }) => gitlabThread(url, notes, versions));
        // One without a diff has no base, and is then an empty change.
        return { base: versions[0]?.base_commit_sha ?? (head as string), threads };
      };
      return head ? { url, number, author, landed: merged_at ?? updated_at, head, read } : [];
    });
  };
}
