import type { Gitlab } from '@gitbeaker/rest';
import * as z from 'zod';
import { readHunks } from '../../change/patch/file.ts';
import { count } from '../../common/collections.ts';
import type { Forge, Host, Note, Proposal, Talk, Thread } from './forge.ts';
import { commitIdSchema, STATUS_NAME } from './forge.ts';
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
const userSchema = z.object({ id: z.number(), username: z.string().default('') });
const noteSchema = z.object({
  id: z.number(),
  body: z.string(),
  author: userSchema.nullish(),
  position: z.unknown().optional(),
});
const discussionsSchema = z.array(z.object({ id: z.coerce.string(), notes: z.array(noteSchema) }));
/** A developer's, the least that may push. */
const WRITE_ACCESS = 30;
const STATES = { pending: 'running', success: 'success', failure: 'failed' } as const;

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
        for (const [name, value] of Object.entries(searchParams)) {
          if (value !== undefined) url.searchParams.set(name.replace(/[A-Z]/g, '_$&').toLowerCase(), String(value));
        }
        const { status, headers, data } = await send(method, url.href, body);
        return { status, headers, body: data as never };
      };
    return { get: by('GET'), post: by('POST'), put: by('PUT'), patch: by('PATCH'), delete: by('DELETE') };
  };
  return new Gitlab({ host: '', requesterFn });
}

async function talk(service: Service, { apiUrl, project, number }: Target): Promise<Talk> {
  const client = await clientOf(service, apiUrl);
  const { MergeRequestDiscussions, MergeRequestNotes, Commits } = client;
  const iid = Number(number);
  const me = await client.Users.showCurrentUser().then(
    (user) => expected(service, userSchema, user, 'the account'),
    ifMissing(() => undefined),
  );
  const noteOf = ({ id, body, author }: z.infer<typeof noteSchema>, thread?: string): Note => ({
    ...{ id, body, thread, isOurs: !me || author?.id === me.id },
    author: author ? { id: author.id, name: author.username } : undefined,
    async reactions() {
      const awards = await client.MergeRequestNoteAwardEmojis.all(project, iid, id, PAGES);
      const named = (emoji: string): number => count(awards, ({ name }) => name.startsWith(emoji));
      return { up: named('thumbsup'), down: named('thumbsdown') };
    },
  });
  const accessOf = (member: Promise<{ access_level?: unknown }>): Promise<number> =>
    member.then(
      ({ access_level }) => Number(access_level),
      ifMissing(() => 0),
    );
  const inherited = { includeInherited: true };
  return {
    knowsAccount: me !== undefined,
    notes: async () =>
      expected(service, z.array(noteSchema), await MergeRequestNotes.all(project, iid, PAGES), 'the notes')
        .filter(({ position }) => !position)
        .sort((a, b) => a.id - b.id)
        .map((note) => noteOf(note)),
    inline: async () =>
      expected(service, discussionsSchema, await MergeRequestDiscussions.all(project, iid, PAGES), 'the threads')
        .filter(({ notes }) => notes[0]?.position)
        .flatMap(({ id, notes }) => notes.map((note) => noteOf(note, id))),
    // The summary is a plain note, since an open thread can block the merge.
    async writeNote(body, id) {
      if (id === undefined) await MergeRequestNotes.create(project, iid, body);
      else await MergeRequestNotes.edit(project, iid, id, { body });
    },
    async reply(thread, body) {
      await client.requester.post(`${pathOf(project, iid)}/discussions/${thread}/notes`, { body: { body } });
    },
    async resolve(threads) {
      for (const thread of threads) await MergeRequestDiscussions.resolve(project, iid, thread, true);
    },
    canWrite: async ({ id }) => (await accessOf(client.ProjectMembers.show(project, id, inherited))) >= WRITE_ACCESS,
    // Members of a parent group would be inherited, and they are not the team.
    isMember: async ({ id }, team) => (await accessOf(client.GroupMembers.show(team, id))) > 0,
    async setStatus(commit, { state, description }) {
      const [latest] = await Commits.allStatuses(project, commit, { name: STATUS_NAME, ...PAGES });
      // GitLab refuses to start what is running, whatever the words.
      if (latest?.status === STATES[state] && (state === 'pending' || latest.description === description)) return;
      await Commits.editStatus(project, commit, STATES[state], { name: STATUS_NAME, description });
    },
  };
}

const pathOf = (project: string, iid: number): string =>
  `projects/${encodeURIComponent(project)}/merge_requests/${iid}`;

async function open(service: Service, target: Target, reviewed: string | undefined): Promise<Forge> {
  const { MergeRequests, requester } = await clientOf(service, target.apiUrl);
  const [project, iid] = [target.project, Number(target.number)];
  const path = pathOf(project, iid);

  const versions = await MergeRequests.allDiffVersions(project, iid);
  const [version] = expected(service, z.tuple([versionSchema], z.unknown()), versions, 'the versions');
  // GitLab before 15.7 has only the unpaged list. The client's own method for it prints a warning.
  const listed = await MergeRequests.allDiffs(project, iid, { perPage: DIFFS_A_PAGE }).catch(
    ifMissing(async () => Object((await requester.get(`${path}/changes`)).body).changes),
  );
  const diffs = expected(service, z.array(diffSchema), listed, 'the files');

  const head = version.head_commit_sha;
  return {
    ...(await talk(service, target)),
    current: reviewed === head,
    unreviewedHead: reviewed && reviewed !== head ? head : undefined,
    files: diffs.map(({ new_path, old_path, diff }) => ({
      path: new_path,
      oldPath: old_path,
      hunks: readHunks(diff ?? ''),
    })),
    batchSize: 1,
    suggestionTag: (lines) => `suggestion:-0+${lines - 1}`,
    async postInline(threads) {
      for (const thread of threads) {
        // The client's own method flattens a position into a form, and cuts a path at any `&` in it.
        await requester.post(`${path}/discussions`, {
          body: { body: thread.body, position: positionOf(thread, version) },
        });
      }
    },
  };
}

const proposalSchema = z.object({
  title: z.string(),
  description: z.string().nullish(),
  web_url: z.string().optional(),
  state: z.string().optional(),
  source_project_id: z.number().nullish(),
  target_project_id: z.number().optional(),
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
    isOpen: !['closed', 'merged'].includes(request.state ?? ''),
    isFork: request.source_project_id !== request.target_project_id,
  };
}

async function list(service: Service, { apiUrl, project }: Omit<Target, 'number'>, since: Date): Promise<number[]> {
  const { MergeRequests } = await clientOf(service, apiUrl);
  const active = await MergeRequests.all({ projectId: project, updatedAfter: since.toISOString(), ...PAGES });
  return active.map(({ iid }) => iid);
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
  list,
  talk,
  open,
};
