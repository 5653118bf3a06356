import type { Json } from '../../support/scripted-model/script.ts';
import {
  ADDED,
  BASE,
  EDITED,
  HEAD,
  jsonServer,
  pageOf,
  type Received,
  type Sent,
  TOKEN,
  type Trouble,
} from './support.ts';

const REQUEST = '/api/v4/projects/acme%2Fweb%2Fshop/merge_requests/7';
const DIFFS = [
  { old_path: 'old.go', new_path: 'a.go', diff: EDITED },
  { old_path: 'new.go', new_path: 'new.go', diff: ADDED },
];
const VERSION = { base_commit_sha: BASE, start_commit_sha: 'e'.repeat(40), head_commit_sha: HEAD };
export const LINE_CODE: Sent = [400, { message: '400 Bad request - Note {:line_code=>["must be a valid line code"]}' }];

/** A merge request with the limits of a real GitLab. `commands` are the quick actions that it would have run. */
export async function gitlab(trouble?: Trouble) {
  const state = { notes: [] as Json[], commands: [] as string[] };

  function isPlaceable({ old_path, new_path, old_line = '', new_line = '', base_sha, start_sha, head_sha }: Json) {
    if ([base_sha, start_sha, head_sha].join() !== Object.values(VERSION).join()) return false;
    if (old_path === 'new.go') return old_line === '' && new_line <= 80;
    return (
      `${old_path} ${new_path}` === 'old.go a.go' &&
      ['1:1', '2:', ':2', ':3', '3:4', '4:5'].includes(`${old_line}:${new_line}`)
    );
  }

  function serve({ route, query, headers, body }: Received): Sent {
    if (headers['private-token'] !== TOKEN) return [401, { message: '401 Unauthorized' }];
    if (route === 'GET /api/v4/user') return [200, { id: 1 }];
    const action = route.replace(REQUEST, '');
    if (action === 'GET /diffs' && Number(query.get('per_page')) > 30) return [500, {}];
    const discussions = state.notes.map((note) => ({ id: `d${note.id}`, notes: [note] }));
    const list = { 'GET /diffs': DIFFS, 'GET /notes': state.notes, 'GET /discussions': discussions }[action];
    if (list) {
      const { items, next } = pageOf(list, query, 20);
      return [200, items, { 'x-next-page': next }];
    }
    if (action === 'GET /versions') return [200, [VERSION, { ...VERSION, head_commit_sha: 'older' }]];
    if (action === 'GET /changes') return [200, { changes: DIFFS }];
    if (action === 'POST /discussions' && !isPlaceable(body.position)) return LINE_CODE;
    state.commands.push(...(body.body.match(/^\s*\/\w+/gm) ?? []));
    if (action.startsWith('POST'))
      return [201, state.notes.push({ ...body, id: state.notes.length, author: { id: 1 } })];
    return [
      200,
      Object.assign(
        state.notes.find(({ id }) => action === `PUT /notes/${id}`),
        body,
      ),
    ];
  }

  const server = await jsonServer(serve, trouble);
  const env = {
    GITLAB_TOKEN: TOKEN,
    CI_API_V4_URL: `${server.origin}/api/v4`,
    CI_PROJECT_PATH: 'acme/web/shop',
    CI_MERGE_REQUEST_IID: '7',
  };
  return { ...state, ...server, env };
}
