import type { Octokit } from '@octokit/rest';
import * as z from 'zod';
import { readHunks } from '../../change/patch/file.ts';
import { plural } from '../../common/text.ts';
import type { Forge, Host, Note, Proposal, Talk, Thread } from './forge.ts';
import { commitIdSchema, STATUS_NAME } from './forge.ts';
import { expected, hasStatus, ifMissing, isUncertain, type Service, transportTo } from './request.ts';
import { githubApi, githubApiOf, githubTarget, type Target } from './target.ts';

const BATCH_SIZE = 30;
const PAGES = { per_page: 100 };

const pullSchema = z.object({ head: z.object({ sha: z.string() }), merge_commit_sha: z.string().nullish() });
const fileSchema = z.object({
  filename: z.string(),
  previous_filename: z.string().nullish(),
  patch: z.string().nullish(),
});
const userSchema = z.object({ id: z.number().default(0), login: z.string(), type: z.string().optional() });
const commentSchema = z.object({
  id: z.number(),
  body: z.string(),
  user: userSchema.nullish(),
  in_reply_to_id: z.number().nullish(),
  reactions: z.object({ '+1': z.number(), '-1': z.number() }).optional(),
});
const threadsSchema = z.object({
  repository: z.object({
    pullRequest: z.object({
      reviewThreads: z.object({
        pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
        nodes: z.array(
          z.object({
            id: z.string(),
            isResolved: z.boolean(),
            comments: z.object({ nodes: z.array(z.object({ fullDatabaseId: z.coerce.string() })) }),
          }),
        ),
      }),
    }),
  }),
});

const THREADS = `query($owner: String!, $repo: String!, $pull_number: Int!, $after: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $pull_number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor } nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
  } } }
}`;
const RESOLVE = 'mutation($id: ID!) { resolveReviewThread(input: { threadId: $id }) { thread { id } } }';

function wireComment({ anchor, body }: Thread): { path: string; body: string } {
  const [{ file, start, end }, side] = [anchor, anchor.side.toUpperCase()];
  const lines = { line: end, side, ...(start < end && { start_line: start, start_side: side }) };
  return { path: file.path, body, ...lines };
}

export async function clientOf(service: Service, apiUrl: string): Promise<Octokit> {
  const { Octokit } = await import('@octokit/rest');
  const client = new Octokit({ baseUrl: apiUrl });
  const send = transportTo(service);
  client.hook.wrap('request', (_, options) => {
    const { method, url, body } = client.request.endpoint.parse(options);
    return send(method, url, body);
  });
  return client;
}

/** Whose comments are this token's. `login` is unset where that can only be guessed. */
async function accountOf(
  service: Service,
  { rest, graphql }: Octokit,
): Promise<{ login?: string; owns(user?: z.infer<typeof userSchema> | null): boolean }> {
  const named = (data: unknown): Awaited<ReturnType<typeof accountOf>> => {
    const { login } = expected(service, userSchema, data, 'the account');
    return { login, owns: (user) => user?.login === login };
  };
  try {
    return named((await rest.users.getAuthenticated()).data);
  } catch (error) {
    // A gateway that does not pass this route leaves only the markers to go by.
    if (hasStatus(error, 404)) return { owns: () => true };
    if (!hasStatus(error, 403)) throw error;
  }
  // The token of an Actions job or an app is no user's. It writes as a bot, which only GraphQL names.
  try {
    const { viewer } = await graphql<{ viewer: { login: string } }>('{ viewer { login } }');
    return named({ login: viewer.login.replace(/(\[bot\])?$/, '[bot]') });
  } catch (error) {
    service.signal.throwIfAborted();
    if (isUncertain(error)) throw error;
    return { owns: (user) => user?.type !== 'User' };
  }
}

function repositoryOf({ project }: Pick<Target, 'project'>): { owner: string; repo: string } {
  const [owner = '', ...name] = project.split('/');
  return { owner, repo: name.join('/') };
}

async function talk(service: Service, target: Target, given?: Octokit): Promise<Talk> {
  const client = given ?? (await clientOf(service, target.apiUrl));
  const { rest, paginate, graphql } = client;
  const repository = repositoryOf(target);
  const asPull = { ...repository, pull_number: Number(target.number) };
  const asIssue = { ...repository, issue_number: asPull.pull_number };
  const account = await accountOf(service, client);
  const notesOf = (comments: unknown, isInline: boolean): Note[] =>
    expected(service, z.array(commentSchema), comments, 'the comments').map(
      ({ id, body, user, in_reply_to_id: first, reactions }) => ({
        ...{ id, body, isOurs: account.owns(user), thread: isInline ? String(first ?? id) : undefined },
        author: user ? { id: user.id, name: user.login } : undefined,
        reactions: async () => ({ up: reactions?.['+1'] ?? 0, down: reactions?.['-1'] ?? 0 }),
      }),
    );
  return {
    knowsAccount: account.login !== undefined,
    notes: async () => notesOf(await paginate(rest.issues.listComments, { ...asIssue, ...PAGES }), false),
    inline: async () => notesOf(await paginate(rest.pulls.listReviewComments, { ...asPull, ...PAGES }), true),
    async writeNote(body, id) {
      if (id === undefined) await rest.issues.createComment({ ...asIssue, body });
      else await rest.issues.updateComment({ ...repository, comment_id: id, body });
    },
    async reply(thread, body) {
      await rest.pulls.createReplyForReviewComment({ ...asPull, comment_id: Number(thread), body });
    },
    async resolve(threads) {
      for (let after: string | null | undefined; after !== null; ) {
        const page = expected(service, threadsSchema, await graphql(THREADS, { ...asPull, after }), 'the threads');
        const { nodes, pageInfo } = page.repository.pullRequest.reviewThreads;
        for (const { id, isResolved, comments } of nodes) {
          if (!isResolved && threads.includes(comments.nodes[0]?.fullDatabaseId ?? '')) await graphql(RESOLVE, { id });
        }
        after = pageInfo.hasNextPage ? pageInfo.endCursor : null;
      }
    },
    canWrite: ({ name: username }) =>
      rest.repos.getCollaboratorPermissionLevel({ ...repository, username }).then(
        ({ data }) => ['admin', 'write'].includes(data.permission),
        ifMissing(() => false),
      ),
    async isMember({ name: username }, team) {
      const [org = '', team_slug] = team.split('/');
      if (!team_slug) return false;
      // A token that may not read the organisation's members proves no membership.
      const { data } = await rest.teams.getMembershipForUserInOrg({ org, team_slug, username }).catch((error) => {
        if (hasStatus(error, 403, 404)) return { data: undefined };
        throw error;
      });
      return data?.state === 'active';
    },
    async setStatus(sha, { state, description }) {
      const all = await paginate(rest.repos.listCommitStatusesForRef, { ...repository, ref: sha, ...PAGES });
      const latest = all.find(({ context }) => context === STATUS_NAME);
      if (latest?.state === state && latest.description === description) return;
      await rest.repos.createCommitStatus({ ...repository, sha, state, description, context: STATUS_NAME });
    },
  };
}

async function open(service: Service, target: Target, reviewed: string | undefined): Promise<Forge> {
  const client = await clientOf(service, target.apiUrl);
  const { rest, paginate } = client;
  const asPull = { ...repositoryOf(target), pull_number: Number(target.number) };
  const pull = expected(service, pullSchema, (await rest.pulls.get(asPull)).data, 'the pull request');
  const listed = await paginate(rest.pulls.listFiles, { ...asPull, ...PAGES });
  const files = expected(service, z.array(fileSchema), listed, 'the files');

  // A job's default checkout is a merge commit that stands for the head, but takes no comments.
  const commit = reviewed && reviewed !== pull.merge_commit_sha ? reviewed : pull.head.sha;
  return {
    ...(await talk(service, target, client)),
    current: reviewed === pull.head.sha,
    unreviewedHead: commit === pull.head.sha ? undefined : pull.head.sha,
    files: files.map(({ filename: path, previous_filename, patch }) => ({
      path,
      oldPath: previous_filename ?? path,
      hunks: readHunks(patch ?? ''),
    })),
    batchSize: BATCH_SIZE,
    suggestionTag: () => 'suggestion',
    async postInline(threads) {
      await rest.pulls.createReview({
        ...asPull,
        commit_id: commit,
        event: 'COMMENT',
        body: `${plural(threads.length, 'new comment')}. The summary in the conversation says what was reviewed.`,
        comments: threads.map(wireComment),
      });
    },
  };
}

const commitSchema = z.object({ sha: commitIdSchema });
const repoSchema = z.object({ id: z.number(), clone_url: z.string() }).partial().nullish();
const proposalSchema = z.object({
  title: z.string(),
  body: z.string().nullish(),
  html_url: z.string().optional(),
  state: z.string().optional(),
  head: commitSchema.extend({ repo: repoSchema }),
  base: commitSchema.extend({ ref: z.string(), repo: repoSchema }),
});

async function read(service: Service, target: Target): Promise<Proposal> {
  const { rest } = await clientOf(service, target.apiUrl);
  const repository = repositoryOf(target);
  const { data } = await rest.pulls.get({ ...repository, pull_number: Number(target.number) });
  const {
    title,
    body,
    html_url: page,
    state,
    head,
    base,
  } = expected(service, proposalSchema, data, 'the pull request');
  const branch = await rest.repos.getBranch({ ...repository, branch: base.ref }).catch(ifMissing(() => undefined));
  const tip = commitSchema.safeParse(branch?.data?.commit).data?.sha;
  const kind = { isOpen: state !== 'closed', isFork: head.repo === null || head.repo?.id !== base.repo?.id };
  return { title, body, page, cloneUrl: base.repo?.clone_url, head: head.sha, base: base.sha, tip, ...kind };
}

async function list(service: Service, project: Omit<Target, 'number'>, since: Date): Promise<number[]> {
  const { rest, paginate } = await clientOf(service, project.apiUrl);
  const query = { ...repositoryOf(project), state: 'all', sort: 'updated', direction: 'desc', ...PAGES } as const;
  return paginate(rest.pulls.list, query, ({ data }, done) => {
    const active = data.filter(({ updated_at }) => new Date(updated_at) >= since);
    if (active.length < data.length) done();
    return active.map(({ number }) => number);
  });
}

export const GITHUB: Host = {
  name: 'GitHub',
  tokenVariables: ['GITHUB_TOKEN', 'GH_TOKEN'],
  tokenNeeds: 'a token with pull-requests: write (that of a job for a fork is read-only)',
  headers: (token) => ({ authorization: `Bearer ${token}`, accept: 'application/vnd.github+json' }),
  api: githubApi,
  apiOf: githubApiOf,
  read,
  target: githubTarget,
  list,
  talk,
  open,
};
