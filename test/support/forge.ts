import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { diffLines } from '../../change/hunks.ts';
import { readHunks } from '../../change/patch/file.ts';
import type { Json } from './scripted-model/script.ts';

export const FORGE_TOKEN = 'forge-token-0123456789';
export const PROJECT = 'acme/shop';
/** `bot` is the token's account. `visitor` can only read, and `guard` alone is in the team acme/security. */
const ACCOUNTS = ['bot', 'dev', 'visitor', 'guard', 'other-bot'];
const WRITERS = ['bot', 'dev', 'guard'];

interface Remark {
  id: number;
  by: string;
  body: string;
  /** The id of its thread's first remark, if it is on lines. */
  thread?: number;
  path?: string;
  line?: number;
  resolved?: boolean;
  thumbs?: { up: number; down: number };
}

interface Request {
  head: string;
  target: string;
  state: 'open' | 'merged';
  isFork: boolean;
  remarks: Remark[];
}

type Route = [RegExp, (match: [string, string], body: Json, query: URLSearchParams) => Json];
class Refusal extends Error {
  constructor(readonly status: number) {
    super(`Refused with ${status}`);
  }
}
const refuse = (status: number) => {
  throw new Refusal(status);
};

/**
 * GitHub or GitLab in front of a real repository, whose commits it offers at `cloneUrl`. Diffs come from git, and a
 * comment is taken only on a line that they show. `denied` holds patterns of routes that the token may not use.
 */
export async function startForge(kind: 'github' | 'gitlab', gitDir: string, cloneUrl = gitDir) {
  const git = (...args: string[]) =>
    execFileSync('git', ['--git-dir', gitDir, ...args], { encoding: 'utf8', maxBuffer: 2 ** 28 }).trimEnd();
  const requests = new Map<number, Request>();
  const statuses = new Map<string, { state: string; description: string }[]>();
  const [writes, denied]: [string[], RegExp[]] = [[], []];
  let lastId = 1000;

  const at = (number: string | number) => requests.get(Number(number)) ?? refuse(404);
  const baseOf = ({ target, head }: Request) => git('merge-base', target, head);
  const filesOf = (request: Request) =>
    git('diff', '-M', '--no-prefix', baseOf(request), request.head)
      .split(/^diff --git /m)
      .slice(1)
      .map((part) => {
        const [from, to] = part.split(/[ \n]/, 2);
        return { from, to, patch: part.includes('\n@@') ? part.slice(part.indexOf('\n@@') + 1) : '' };
      });
  const shows = (files: Json[], path: string, side: 'oldLine' | 'newLine', line: number) =>
    files.some(
      ({ to, patch }) =>
        to === path &&
        readHunks(patch)
          .flatMap(diffLines)
          .some((row) => row[side] === line),
    );
  function add(number: string | number, by: string, body: string, more: Partial<Remark> = {}) {
    if (body.length > 65_536) refuse(422);
    const id = ++lastId;
    const remark = { id, by, body, ...(more.path && { thread: id }), ...more };
    at(number).remarks.push(remark);
    return remark;
  }
  const remarkOf = (id: string | number) =>
    [...requests.values()].flatMap(({ remarks }) => remarks).find((one) => one.id === Number(id)) ?? refuse(404);
  const edit = (id: string, body: string) =>
    remarkOf(id).by !== 'bot' || body.length > 65_536 ? refuse(403) : Object.assign(remarkOf(id), { body });
  const setStatus = (sha: string, { state, description }: Json) =>
    statuses.set(sha, [{ state, description }, ...(statuses.get(sha) ?? [])]);

  const userOf = (name: string) => {
    const isBot = name.endsWith('bot');
    return { id: ACCOUNTS.indexOf(name) + 1, login: isBot ? `${name}[bot]` : name, type: isBot ? 'Bot' : 'User' };
  };
  const commentOf = ({ id, by, body, thread, thumbs }: Remark) => ({
    ...{ id, body, user: userOf(by), ...(thread !== id && { in_reply_to_id: thread }) },
    reactions: { '+1': thumbs?.up ?? 0, '-1': thumbs?.down ?? 0 },
  });
  const graphql = (_: string[], { query, variables }: Json) => {
    if (query.includes('viewer')) return { data: { viewer: { login: 'bot[bot]' } } };
    if (query.startsWith('mutation')) {
      if (denied.some((pattern) => pattern.test(query))) return { data: null, errors: [{ message: 'Not accessible' }] };
      writes.push('resolve');
      remarkOf(variables.id.slice(2)).resolved = true;
      return { data: {} };
    }
    const firsts = at(variables.pull_number).remarks.filter(({ id, thread }) => id === thread);
    const from = Number(variables.after ?? 0);
    const nodes = firsts.slice(from, from + 2).map(({ id, resolved = false }) => ({
      ...{ id: `T_${id}`, isResolved: resolved, comments: { nodes: [{ fullDatabaseId: `${id}` }] } },
    }));
    const pageInfo = { hasNextPage: from + 2 < firsts.length, endCursor: `${from + 2}` };
    return { data: { repository: { pullRequest: { reviewThreads: { nodes, pageInfo } } } } };
  };
  const GITHUB: Route[] = [
    [/^GET \/user$/, () => refuse(403)],
    [/^POST \/api\/graphql$/, graphql],
    [/^GET \/pulls$/, () => [...requests.keys()].map((number) => ({ number, updated_at: new Date().toISOString() }))],
    [
      /^GET \/pulls\/(\d+)$/,
      ([n]) => ({
        ...{
          title: 'A change',
          html_url: `${origin}/${PROJECT}/pull/${n}`,
          state: at(n).state === 'open' ? 'open' : 'closed',
        },
        head: { sha: at(n).head, repo: { id: at(n).isFork ? 2 : 1 } },
        base: { sha: git('rev-parse', at(n).target), ref: at(n).target, repo: { id: 1, clone_url: cloneUrl } },
      }),
    ],
    [/^GET \/branches\/(.+)$/, ([name]) => ({ commit: { sha: git('rev-parse', name) } })],
    [
      /^GET \/pulls\/(\d+)\/files$/,
      ([n]) => filesOf(at(n)).map(({ from, to, patch }) => ({ filename: to, previous_filename: from, patch })),
    ],
    [
      /^GET \/(pulls|issues)\/(\d+)\/comments$/,
      ([list, n]) =>
        at(n)
          .remarks.filter(({ thread }) => !thread === (list === 'issues'))
          .map(commentOf),
    ],
    [
      /^POST \/pulls\/(\d+)\/reviews$/,
      ([n], { comments }) => {
        const files = filesOf(at(n));
        if (
          !comments.every(({ path, side, line }: Json) =>
            shows(files, path, side === 'LEFT' ? 'oldLine' : 'newLine', line),
          )
        )
          refuse(422);
        return { added: comments.map(({ body, path, line }: Json) => add(n, 'bot', body, { path, line })) };
      },
    ],
    [
      /^POST \/pulls\/(\d+)\/comments\/(\d+)\/replies$/,
      ([n, id], { body }) => add(n, 'bot', body, { thread: remarkOf(id).id }),
    ],
    [/^POST \/issues\/(\d+)\/comments$/, ([n], { body }) => add(n, 'bot', body)],
    [/^PATCH \/issues\/comments\/(\d+)$/, ([id], { body }) => edit(id, body)],
    [
      /^GET \/collaborators\/(.+)\/permission$/,
      ([name]) => ({ permission: WRITERS.includes(name) ? 'write' : 'read' }),
    ],
    [/^GET \/orgs\/acme\/teams\/security\/memberships\/guard$/, () => ({ state: 'active' })],
    [
      /^GET \/commits\/(\w+)\/statuses$/,
      ([sha]) => (statuses.get(sha) ?? []).map((one) => ({ ...one, context: 'review' })),
    ],
    [/^POST \/statuses\/(\w+)$/, ([sha], body) => (body.description.length > 140 ? refuse(422) : setStatus(sha, body))],
  ];

  const noteOf = ({ id, by, body, thread }: Remark) => ({
    id,
    body,
    author: { id: userOf(by).id, username: by },
    ...(thread && { position: {} }),
  });
  const GITLAB: Route[] = [
    [/^GET \/user$/, () => ({ id: 1, username: 'bot' })],
    [/^GET $/, () => ({ http_url_to_repo: cloneUrl })],
    [/^GET \/merge_requests$/, () => [...requests.keys()].map((iid) => ({ iid }))],
    [
      /^GET \/merge_requests\/(\d+)$/,
      ([n]) => ({
        ...{ title: 'A change', web_url: `${origin}/${PROJECT}/-/merge_requests/${n}`, target_branch: at(n).target },
        ...{
          state: at(n).state === 'open' ? 'opened' : 'merged',
          source_project_id: at(n).isFork ? 2 : 1,
          target_project_id: 1,
        },
        diff_refs: { base_sha: baseOf(at(n)), head_sha: at(n).head },
      }),
    ],
    [/^GET \/repository\/branches\/(.+)$/, ([name]) => ({ commit: { id: git('rev-parse', name) } })],
    [
      /^GET \/merge_requests\/(\d+)\/versions$/,
      ([n]) => [{ base_commit_sha: baseOf(at(n)), start_commit_sha: baseOf(at(n)), head_commit_sha: at(n).head }],
    ],
    [
      /^GET \/merge_requests\/(\d+)\/diffs$/,
      ([n]) => filesOf(at(n)).map(({ from, to, patch }) => ({ old_path: from, new_path: to, diff: patch })),
    ],
    [
      /^GET \/merge_requests\/(\d+)\/discussions$/,
      ([n]) =>
        at(n)
          .remarks.filter(({ id, thread = id }) => id === thread)
          .map(({ id }) => ({
            id: `d${id}`,
            notes: at(n)
              .remarks.filter((one) => (one.thread ?? one.id) === id)
              .map(noteOf),
          })),
    ],
    [
      /^POST \/merge_requests\/(\d+)\/discussions$/,
      ([n], { body, position: { new_path: path, old_line, new_line } }) =>
        shows(filesOf(at(n)), path, new_line ? 'newLine' : 'oldLine', new_line ?? old_line)
          ? add(n, 'bot', body, { path, line: new_line ?? old_line })
          : refuse(400),
    ],
    [
      /^POST \/merge_requests\/(\d+)\/discussions\/d(\d+)\/notes$/,
      ([n, id], { body }) => add(n, 'bot', body, { thread: remarkOf(id).id }),
    ],
    [
      /^PUT \/merge_requests\/\d+\/discussions\/d(\d+)$/,
      ([id], _, query) => Object.assign(remarkOf(id), { resolved: query.get('resolved') === 'true' }),
    ],
    [/^GET \/merge_requests\/(\d+)\/notes$/, ([n]) => at(n).remarks.toReversed().map(noteOf)],
    [/^POST \/merge_requests\/(\d+)\/notes$/, ([n], { body }) => add(n, 'bot', body)],
    [/^PUT \/merge_requests\/\d+\/notes\/(\d+)$/, ([id], { body }) => edit(id, body)],
    [
      /^GET \/merge_requests\/\d+\/notes\/(\d+)\/award_emoji$/,
      ([id]) =>
        Object.entries(remarkOf(id).thumbs ?? {}).flatMap(([way, count]) =>
          Array(count).fill({ name: `thumbs${way}` }),
        ),
    ],
    [
      /^GET \/members\/all\/(\d+)$/,
      ([id]) => ({ access_level: WRITERS.includes(`${ACCOUNTS[Number(id) - 1]}`) ? 30 : 20 }),
    ],
    [/^GET \/groups\/acme%2Fsecurity\/members\/4$/, () => ({ access_level: 30 })],
    [
      /^GET \/repository\/commits\/(\w+)\/statuses$/,
      ([sha]) =>
        (statuses.get(sha) ?? []).slice(0, 1).map(({ state, description }) => ({ status: state, description })),
    ],
    [
      /^POST \/statuses\/(\w+)$/,
      ([sha], body) =>
        body.state === 'running' && statuses.get(sha)?.[0]?.state === 'running' ? refuse(400) : setStatus(sha, body),
    ],
  ];

  const server = createServer(async (incoming, response) => {
    const { pathname, searchParams: query } = new URL(incoming.url as string, 'http://localhost');
    const path = pathname.replace(/^\/api\/v\d/, '').replace(/^\/(repos\/acme\/shop|projects\/acme%2Fshop)/, '');
    const [route, sent] = [`${incoming.method} ${path}`, await text(incoming).catch(() => '')];
    let [status, answer] = [200, undefined as Json];
    try {
      if (!`${incoming.headers.authorization ?? incoming.headers['private-token']}`.endsWith(FORGE_TOKEN)) refuse(401);
      if (denied.some((pattern) => pattern.test(route))) refuse(403);
      const [pattern, serve] = (kind === 'github' ? GITHUB : GITLAB).find(([one]) => one.test(route)) ?? refuse(404);
      answer = serve(pattern.exec(route)?.slice(1) as [string, string], sent && JSON.parse(sent), query);
      if (!/^GET|graphql/.test(route)) writes.push(route);
      const size = Number(query.get('per_page') ?? 20);
      if (Array.isArray(answer)) answer = answer.slice((Number(query.get('page') ?? 1) - 1) * size).slice(0, size);
    } catch (error) {
      [status, answer] = [error instanceof Refusal ? error.status : 418, { message: `${error}` }];
    }
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as Json).port}`;
  const apiUrl = `${origin}/api/${kind === 'github' ? 'v3' : 'v4'}`;

  return {
    ...{ origin, requests, statuses, writes, denied, comment: add },
    access: { forge: kind, apiUrl, project: PROJECT, token: FORGE_TOKEN },
    /** What a CI job for this request has. */
    env: (number: number): Record<string, string> =>
      kind === 'github'
        ? {
            GITHUB_TOKEN: FORGE_TOKEN,
            GITHUB_API_URL: apiUrl,
            GITHUB_REPOSITORY: PROJECT,
            GITHUB_REF: `refs/pull/${number}/merge`,
          }
        : {
            GITLAB_TOKEN: FORGE_TOKEN,
            CI_API_V4_URL: apiUrl,
            CI_PROJECT_PATH: PROJECT,
            CI_MERGE_REQUEST_IID: `${number}`,
          },
    /** Opens the request, or moves its head. */
    push(number: number, head: string, more: Partial<Request> = {}) {
      const request = requests.get(number) ?? { target: 'main', state: 'open', isFork: false, remarks: [] };
      requests.set(number, Object.assign(request, { head }, more) as Request);
    },
    close: () => void server.close().closeAllConnections(),
  };
}
