import type { Octokit } from '@octokit/rest';
import * as z from 'zod';
import { readHunks } from '../../change/patch/file.ts';
import { plural } from '../../common/text.ts';
import type { Forge, Host, Proposal, Thread } from './forge.ts';
import { commitIdSchema } from './forge.ts';
import { expected, hasStatus, ifMissing, type Service, transportTo } from './request.ts';
import { githubApi, githubApiOf, githubTarget, type Target } from './target.ts';

const BATCH_SIZE = 30;
const PAGES = { per_page: 100 };

const pullSchema = z.object({ head: z.object({ sha: z.string() }), merge_commit_sha: z.string().nullish() });
const fileSchema = z.object({
  filename: z.string(),
  previous_filename: z.string().nullish(),
  patch: z.string().nullish(),
});
const userSchema = z.object({ login: z.string(), type: z.string().optional() });
const commentSchema = z.object({ id: z.number(), body: z.string(), user: userSchema.nullish() });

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

/** Tells this token's comments from those of others, whose copy of a marker must hide nothing. */
async function ownership(
  service: Service,
  { users }: Octokit['rest'],
): Promise<(user: z.infer<typeof userSchema>) => boolean> {
  try {
    const me = expected(service, userSchema, (await users.getAuthenticated()).data, 'the account');
    return ({ login }) => login === me.login;
  } catch (error) {
    // The token of an Actions job or an app is no user's: it writes as a bot.
    if (hasStatus(error, 403)) return ({ type }) => type !== 'User';
    // A gateway that does not pass this route leaves only the markers to go by.
    if (hasStatus(error, 404)) return () => true;
    throw error;
  }
}

function repositoryOf({ project }: Target): { owner: string; repo: string } {
  const [owner = '', ...name] = project.split('/');
  return { owner, repo: name.join('/') };
}

async function open(service: Service, target: Target, reviewed: string | undefined): Promise<Forge> {
  const { rest, paginate } = await clientOf(service, target.apiUrl);
  const repository = repositoryOf(target);
  const asPull = { ...repository, pull_number: Number(target.number) };
  const asIssue = { ...repository, issue_number: asPull.pull_number };

  const pull = expected(service, pullSchema, (await rest.pulls.get(asPull)).data, 'the pull request');
  const listed = await paginate(rest.pulls.listFiles, { ...asPull, ...PAGES });
  const files = expected(service, z.array(fileSchema), listed, 'the files');
  const isOurs = await ownership(service, rest);
  const ours = (comments: unknown): z.infer<typeof commentSchema>[] =>
    expected(service, z.array(commentSchema), comments, 'the comments').filter(({ user }) => !user || isOurs(user));

  // A job's default checkout is a merge commit that stands for the head, but takes no comments.
  const commit = reviewed && reviewed !== pull.merge_commit_sha ? reviewed : pull.head.sha;
  return {
    current: reviewed === pull.head.sha,
    unreviewedHead: commit === pull.head.sha ? undefined : pull.head.sha,
    files: files.map(({ filename: path, previous_filename, patch }) => ({
      path,
      oldPath: previous_filename ?? path,
      hunks: readHunks(patch ?? ''),
    })),
    batchSize: BATCH_SIZE,
    suggestionTag: () => 'suggestion',
    inlineBodies: async () =>
      ours(await paginate(rest.pulls.listReviewComments, { ...asPull, ...PAGES })).map(({ body }) => body),
    async postInline(threads) {
      await rest.pulls.createReview({
        ...asPull,
        commit_id: commit,
        event: 'COMMENT',
        body: `${plural(threads.length, 'new comment')}. The summary in the conversation says what was reviewed.`,
        comments: threads.map(wireComment),
      });
    },
    notes: async () => ours(await paginate(rest.issues.listComments, { ...asIssue, ...PAGES })),
    async writeNote(body, id) {
      if (id === undefined) await rest.issues.createComment({ ...asIssue, body });
      else await rest.issues.updateComment({ ...repository, comment_id: id, body });
    },
  };
}

const commitSchema = z.object({ sha: commitIdSchema });
const proposalSchema = z.object({
  title: z.string(),
  body: z.string().nullish(),
  html_url: z.string().optional(),
  head: commitSchema,
  base: commitSchema.extend({ ref: z.string(), repo: z.object({ clone_url: z.string().optional() }).nullish() }),
});

async function read(service: Service, target: Target): Promise<Proposal> {
  const { rest } = await clientOf(service, target.apiUrl);
  const repository = repositoryOf(target);
  const { data } = await rest.pulls.get({ ...repository, pull_number: Number(target.number) });
  const { title, body, html_url: page, head, base } = expected(service, proposalSchema, data, 'the pull request');
  const branch = await rest.repos.getBranch({ ...repository, branch: base.ref }).catch(ifMissing(() => undefined));
  const tip = commitSchema.safeParse(branch?.data?.commit).data?.sha;
  return { title, body, page, cloneUrl: base.repo?.clone_url, head: head.sha, base: base.sha, tip };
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
  open,
};
