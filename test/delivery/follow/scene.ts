import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { review, scratch } from '../../support/cli.ts';
import { startForge } from '../../support/forge.ts';
import { call, modelServer, type Seen } from '../../support/model-server.ts';
import { type Files, repository } from '../../support/repository.ts';

/** Lines of harmless code, none like another. */
export const filler = (name: string, count = 60) =>
  Array.from({ length: count }, (_, at) => `export const ${name}${at} = compute('${name}', ${at});\n`).join('');

/** Finds every added line that calls `bad`, and holds a finding for fixed once no such call of its kind is in sight. */
export function honest({ tools, messages }: Seen) {
  const { text } = messages[0];
  if (tools.includes('submit_recheck')) {
    const [before, now] = text.split('<code_now>');
    const verdicts = [...before.matchAll(/^\{"id".*/gm)].map(([line]) => {
      const { id, existing_code } = JSON.parse(line);
      const [kind] = /bad\w*\(/.exec(existing_code) ?? [''];
      const left = now.split('\n').find((row) => row.includes(kind));
      return { id, verdict: left ? 'open' : 'fixed', reason: 'I looked.', existing_code: left?.replace(/^\d+\|/, '') };
    });
    return call('submit_recheck', { verdicts });
  }
  if (tools.includes('submit_verification')) {
    const evidence = JSON.parse(/^\{"id".*/m.exec(text)[0]).existing_code;
    return call('submit_verification', { evidence, reason: 'It is so.', verdict: 'confirmed', confidence: 0.9 });
  }
  if (tools.includes('submit_groups')) return call('submit_groups', { groups: [] });
  const comments = [...text.matchAll(/<file path="(.*?)"([\s\S]*?)<\/file>/g)].flatMap(([, path, rows]) =>
    [...rows.matchAll(/^(\d+)\|\+(.*\bbad(\w*)\(.*)/gm)].map(([, line, existing_code, kind]) => ({
      ...{
        path,
        existing_code,
        start_line: Number(line),
        content: `${kind} goes wrong in ${path}.`,
        category: 'correctness',
      },
      ...{ severity: kind === 'Nit' ? 'low' : 'high', confidence: 0.9, ...(kind === 'Sql' && { rule: 'sql' }) },
    })),
  );
  return [...(comments.length > 0 ? [call('code_comment', { comments })] : []), call('task_done')];
}

/** Request 7 on a loopback forge. Every command runs on a fresh machine, with no clone and no cache. */
export async function followed(kind: 'github' | 'gitlab', main: Files = {}) {
  const repo = repository({ '.review.yaml': 'min_severity: high\n', ...main });
  repo.git('checkout', '-q', '-b', 'topic');
  const forge = await startForge(kind, join(repo.path, '.git'));
  onTestFinished(forge.close);
  const model = { script: honest as Parameters<typeof modelServer>[0], seen: [] as Seen[] };
  const server = await modelServer((request) => {
    model.seen.push(request);
    return model.script(request);
  });
  const command = (args: string[], env = {}) => {
    const home = scratch();
    return review(args, { cwd: home, home, env: { ...server.env(), ...forge.env(7), ...env } });
  };
  const head = () => repo.git('rev-parse', 'HEAD').trim();
  const remarks = () => forge.requests.get(7).remarks;
  return {
    ...{ repo, forge, model, command, remarks },
    push: (files?: Files, more = {}) => forge.push(7, files ? repo.commit(files) : head(), more),
    /** `shown` is what the reviewer was shown of the change. */
    async follow(...flags: string[]) {
      model.seen.length = 0;
      const { code, stdout, stderr } = await command(['follow', '--pr', '7', '--format', 'json', ...flags]);
      const shown = model.seen
        .filter(({ tools }) => tools.includes('code_comment'))
        .map(({ text }) => text)
        .join();
      const result = JSON.parse(stdout);
      const states = result.comments.map(({ content, state }) => `${content.split(' ')[0]} ${state}`);
      return { code, stderr, result, shown, states, files: shown.match(/(?<=<file path=").*?(?=")/g) ?? [] };
    },
    threads: () => remarks().filter(({ id, thread }) => id === thread),
    thread: (kind: string) =>
      remarks().findLast(({ id, thread, body }) => id === thread && body.includes(`${kind} goes`)),
    summary: () => remarks().find(({ by, body }) => by === 'bot' && body.includes('## Code review')),
    status: () =>
      forge.statuses
        .get(forge.requests.get(7).head)?.[0]
        .state.replace('failed', 'failure')
        .replace('running', 'pending'),
  };
}
