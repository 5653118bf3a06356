import type { Gitlab } from '@gitbeaker/rest';
import * as z from 'zod';
import { readHunks } from '../../change/patch/file.ts';
import type { Forge, Host, Proposal, Thread } from './forge.ts';
import { commitIdSchema } from './forge.ts';
import { expected, ifMissing, type Service, transportTo } from './request.ts';
import { gitlabApi, gitlabApiOf, gitlabTarget, type Target } from './target.ts';

/** Older servers answer 500 to a larger page. */
const DIFFS_A_PAGE = 30;
const PAGES = { perPage: 100 };

const versionSchema = z.object({
  base_commit_sha: z.string(),
  start_commit_sha: z.string(),
  head_commit_sha: z.string(),
});
const diffSchema = z.object({ old_path: z.string(), new_path: z.string(), diff: z.string().nullish() });
const userSchema = z.object({ id: z.number() });
const noteSchema = z.object({ id: z.number(), body: z.string(), author: userSchema.partial().nullish() });

/** A range needs a code for each end, so a thread sits on its first line. An unchanged line needs both numbers. */
function positionOf({ anchor: { file, first } }: Thread, version: z.infer<typeof versionSchema>): object {
  return {
    position_type: 'text',
    base_sha: version.base_commit_sha,
    start_sha: version.start_commit_sha,
    head_sha: version.head_commit_sha,
    old_path: file.oldPath,
    new_path: file.path,
    ...(first.mark !== '+' && { old_line: first.oldLine }),
    ...(first.mark !== '-' && { new_line: first.newLine }),
  };
}

export async function clientOf(service: Service, apiUrl: string): Promise<Gitlab> {
  const { Gitlab } = await import('@gitbeaker/rest');
  const send = transportTo(service);
  const requesterFn = (resource: { url: string }): Gitlab['requester'] => {
    // The client puts /api/v4 after the host, but a gateway may serve the API anywhere.
    const root = apiUrl + resource.url.replace('/api/v4', '').replace(/\/$/, '');
    const by =
      (method: string): Gitlab['requester']['get'] =>
      async (endpoint, { searchParams = {}, body } = {}) => {
        const url = new URL(`${root}/${endpoint}`);
        if (searchParams.perPage) url.searchParams.set('per_page', String(searchParams.perPage));
        if (searchParams.page) url.searchParams.set('page', String(searchParams.page));
        const { status, headers, data } = await send(method, url.href, body);
        return { status, headers, body: data as never };
      };
    return { get: by('GET'), post: by('POST'), put: by('PUT'), patch: by('PATCH'), delete: by('DELETE') };
  };
  return new Gitlab({ host: '', requesterFn });
}

async function open(
  service: Service,
  { apiUrl, project, number }: Target,
  reviewed: string | undefined,
): Promise<Forge> {
  const { MergeRequests, MergeRequestDiscussions, MergeRequestNotes, Users, requester } = await clientOf(
    service,
    apiUrl,
  );
  const iid = Number(number);
  const path = `projects/${encodeURIComponent(project)}/merge_requests/${iid}`;

  const versions = await MergeRequests.allDiffVersions(project, iid);
  const [version] = expected(service, z.tuple([versionSchema], z.unknown()), versions, 'the versions');
  // GitLab before 15.7 has only the unpaged list. The client's own method for it prints a warning.
  const listed = await MergeRequests.allDiffs(project, iid, { perPage: DIFFS_A_PAGE }).catch(
    ifMissing(async () => Object((await requester.get(`${path}/changes`)).body).changes),
  );
  const diffs = expected(service, z.array(diffSchema), listed, 'the files');
  const me = await Users.showCurrentUser().then(
    (user) => expected(service, userSchema, user, 'the account'),
    ifMissing(() => undefined),
  );
  const isOurs = ({ author }: z.infer<typeof noteSchema>): boolean => !me || (author?.id ?? me.id) === me.id;

  const head = version.head_commit_sha;
  return {
    current: reviewed === head,
    unreviewedHead: reviewed && reviewed !== head ? head : undefined,
    files: diffs.map(({ new_path, old_path, diff }) => ({
      path: new_path,
      oldPath: old_path,
      hunks: readHunks(diff ?? ''),
    })),
    batchSize: 1,
    suggestionTag: (lines) => `suggestion:-0+${lines - 1}`,
    async inlineBodies() {
      const all = await MergeRequestDiscussions.all(project, iid, PAGES);
      const discussions = expected(service, z.array(z.object({ notes: z.array(noteSchema) })), all, 'the threads');
      return discussions.flatMap(({ notes }) => notes.filter(isOurs).map(({ body }) => body));
    },
    async postInline(threads) {
      for (const thread of threads) {
        // The client's own method flattens a position into a form, and cuts a path at any `&` in it.
        await requester.post(`${path}/discussions`, {
          body: { body: thread.body, position: positionOf(thread, version) },
        });
      }
    },
    // The summary is a plain note, since an open thread can block the merge.
    async notes() {
      const all = await MergeRequestNotes.all(project, iid, PAGES);
      return expected(service, z.array(noteSchema), all, 'the notes').filter(isOurs);
    },
    async writeNote(body, id) {
      if (id === undefined) await MergeRequestNotes.create(project, iid, body);
      else await MergeRequestNotes.edit(project, iid, id, { body });
    },
  };
}

const proposalSchema = z.object({
  title: z.string(),
  description: z.string().nullish(),
  web_url: z.string().optional(),
  target_branch: z.string(),
  diff_refs: z.object(
    { base_sha: commitIdSchema, head_sha: commitIdSchema },
    'is not ready, as just after a request is opened; try again',
  ),
});
const branchSchema = z.object({ commit: z.object({ id: commitIdSchema }) });
const projectSchema = z.object({ http_url_to_repo: z.string() });

async function read(service: Service, { apiUrl, project, number }: Target): Promise<Proposal> {
  const { MergeRequests, Branches, Projects } = await clientOf(service, apiUrl);
  const request = expected(service, proposalSchema, await MergeRequests.show(project, Number(number)), 'the request');
  const [branch, home] = await Promise.all(
    [Branches.show(project, request.target_branch), Projects.show(project)].map((asked) =>
      asked.catch(ifMissing(() => undefined)),
    ),
  );
  return {
    title: request.title,
    body: request.description,
    page: request.web_url,
    cloneUrl: projectSchema.safeParse(home).data?.http_url_to_repo,
    head: request.diff_refs.head_sha,
    base: request.diff_refs.base_sha,
    tip: branchSchema.safeParse(branch).data?.commit.id,
  };
}

export const GITLAB: Host = {
  name: 'GitLab',
  tokenVariables: ['GITLAB_TOKEN'],
  tokenNeeds: 'an access token with the api scope (CI_JOB_TOKEN cannot post)',
  headers: (token) => ({ 'private-token': token }),
  api: gitlabApi,
  apiOf: gitlabApiOf,
  read,
  target: gitlabTarget,
  open,
};
