import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../common/package.ts';
import { scratch } from '../../support/cli.ts';
import { call, modelServer, type Script } from '../../support/model-server.ts';
import { repository } from '../../support/repository.ts';

const comment = {
  path: 'new.go',
  existing_code: 'code 2',
  content: 'It crashes.',
  category: 'correctness',
  severity: 'blocker',
};
const findsBlocker: Script = ({ tools }) =>
  tools.includes('code_comment')
    ? [call('code_comment', { comments: [comment] }), call('task_done')]
    : call('approve_all_comments');

/** A checkout whose last commit adds new.go, and a shell in it that has `review` and a scripted model. */
async function runner(script: Script) {
  const repo = repository({ 'a.go': 'package a\n' });
  const base = repo.git('rev-parse', 'HEAD').trim();
  repo.commit({ 'new.go': 'code 1\ncode 2\n' });
  const remote = scratch();
  repo.git('init', '-q', '--bare', '-b', 'main', remote);
  repo.git('remote', 'add', 'origin', remote);
  repo.git('push', '-q', 'origin', `${base}:refs/heads/main`);
  const [home, model] = [scratch(), await modelServer(script)];
  const program = `"${process.execPath}" "${packagePath('dist', 'review.js')}" "$@"`;
  const shim = `#!/bin/sh\nexec ${program}\n`;
  writeFileSync(join(home, 'review'), shim, { mode: 0o755 });
  async function shell(commands: string) {
    const env = {
      PATH: `${home}:${process.env.PATH}`,
      HOME: home,
      ...model.env(),
    };
    return (await once(spawn('sh', ['-ec', commands], { cwd: repo.path, env, stdio: 'ignore' }), 'close'))[0];
  }
  return { repo, base, shell };
}

test('the hook stops a blocker on an old or new branch, and lets the rest through', async () => {
  const { repo, base, shell } = await runner(findsBlocker);
  repo.git('remote', 'set-head', 'origin', '--auto');
  const [, hook] = readFileSync(packagePath('docs', 'ci.md'), 'utf8')
    .split('\n## Pre-push hook\n')[1]
    .split(/^```\w*\n/m);
  writeFileSync(join(repo.path, '.git/hooks/pre-push'), hook, { mode: 0o755 });
  const codes = [];
  for (const refs of ['main', 'main:topic', `${base}:refs/heads/quiet`, ':quiet'])
    codes.push(await shell(`git push origin ${refs}`));
  expect(codes).toEqual([1, 1, 0, 0]);
});
