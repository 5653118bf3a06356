// Many pull requests on the loopback GitHub, each with two pushes that add a defect. It needs no test runner.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { startForge } from '../../support/forge.ts';
import { type Answer, call, type Seen } from '../../support/scripted-model/script.ts';

const PUSHES = [1, 2];
const codeOf = (name: string) => `export const ${name} = (db, name) => db.query('select ' + name);`;
const wordsOf = (name: string) => `The query of ${name} is open to injection.`;

export const defectsOf = (pr: number) => PUSHES.map((push) => wordsOf(`q${pr}x${push}`));

export function reportDefects({ tools, text }: Seen): Answer {
  if (tools.includes('submit_groups')) return { calls: [call('submit_groups', { groups: [] })] };
  if (!tools.includes('code_comment')) return { text: 'Nothing to add.' };
  const comments = [...text.matchAll(/<file path="(q\d+x\d)\.js"/g)].map(([, name = '']) => ({
    ...{ path: `${name}.js`, existing_code: codeOf(name), content: wordsOf(name) },
    ...{ severity: 'medium', category: 'security', confidence: 0.95 },
  }));
  return { calls: [call('code_comment', { comments }), call('task_done')] };
}

/** Makes the repository, and gives the id of each branch. */
function commitsIn(gitDir: string, requests: number): Record<string, string> {
  const git = (args: string[], input?: string) =>
    execFileSync('git', ['--git-dir', gitDir, ...args], { input, encoding: 'utf8' });
  const commit = (name: string, parent?: string) =>
    `commit refs/heads/${name}\ncommitter a <a> 0 +0000\ndata 0\n${parent ? `from refs/heads/${parent}\n` : ''}` +
    `M 100644 inline ${name}.js\ndata <<END\n${codeOf(name)}\nEND\n`;
  const pushes = Array.from({ length: requests }, (_, index) => `q${index + 1}x`).map(
    (name) => commit(`${name}1`, 'main') + commit(`${name}2`, `${name}1`),
  );
  git(['init', '-q', '--bare', '-b', 'main']);
  git(['fast-import', '--quiet'], commit('main') + pushes.join(''));
  const branches = git(['for-each-ref', '--format=%(refname:short) %(objectname)']).split('\n');
  return Object.fromEntries(branches.map((line) => line.split(' ')));
}

/** Only with `lists` does the forge say which requests have changed. */
export async function startShop(gitDir: string, requests: number, { lists = false } = {}) {
  const ids = commitsIn(gitDir, requests);
  const forge = await startForge('github', gitDir);
  const onStored: (() => void)[] = [];
  const front = createServer((incoming, response) => {
    const { url = '', method, headers } = incoming;
    if (!lists && url.includes('/pulls?')) return response.end('[]');
    const passed = request(forge.origin + url, { method, headers, agent: false }, (answer) => {
      if (method === 'POST' && url.endsWith('/reviews')) onStored.shift()?.();
      answer.pipe(response.writeHead(answer.statusCode as number, answer.headers));
    });
    incoming.pipe(passed).on('error', () => response.destroy());
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const apiUrl = `http://127.0.0.1:${(front.address() as AddressInfo).port}/api/v3`;
  return {
    env: { GITHUB_TOKEN: forge.access.token, GITHUB_API_URL: apiUrl },
    push(pr: number, push: number) {
      const head = ids[`q${pr}x${push}`] as string;
      forge.push(pr, head);
      return head;
    },
    postedOn(pr: number) {
      const { remarks = [], head = '' } = forge.requests.get(pr) ?? {};
      const bodies = (onLines: boolean): string[] =>
        remarks.filter(({ path }) => !!path === onLines).map(({ body }) => body);
      return { inline: bodies(true), summaries: bodies(false), status: forge.statuses.get(head)?.[0]?.state };
    },
    /** Calls back when the next inline comment is stored, before its sender is told. */
    onceStored: (callback: () => void) => void onStored.push(callback),
    close() {
      front.close().closeAllConnections();
      forge.close();
    },
  };
}
