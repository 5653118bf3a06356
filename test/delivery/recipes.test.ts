import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../common/package.ts';
import { sourcesFor } from '../../delivery/pull-request.ts';
import { scratch } from '../support/cli.ts';
import { FORGE_TOKEN, PROJECT, startForge } from '../support/forge.ts';
import { modelServer } from '../support/model-server.ts';
import { repository, writeFiles } from '../support/repository.ts';
import { ACTION, bash, evaluate, filled, recipe, runSteps } from '../support/workflows.ts';
import { honest } from './follow/scene.ts';

const { follow: FOLLOW } = recipe('github-review').jobs;
const POLICY = 'rules:\n  - name: logs\n    prompt: Log no names.\n';

/** Request 7 on a loopback forge, and a runner whose PATH has the built `review`, led to a scripted model. */
async function runner(kind: 'github' | 'gitlab') {
  const repo = repository({ '.review.yaml': POLICY });
  repo.git('checkout', '-q', '-b', 'topic');
  const [forge, model, home] = [await startForge(kind, join(repo.path, '.git')), await modelServer(honest), scratch()];
  onTestFinished(forge.close);
  const command = (name: string, script: string) =>
    writeFileSync(join(home, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  // These flags come last, so that they win over a recipe's.
  const program = `exec "${process.execPath}" "${packagePath('dist', 'review.js')}" "$@"`;
  command('review', `[ "$1" = follow ] && ${program} --reviewer-base-url ${model.origin}/v1\n${program} --min-runs 1`);
  const { GITHUB_TOKEN, GITHUB_REF, ...ci } = forge.env(7);
  const env = { PATH: `${home}:${process.env.PATH}`, HOME: home, CI: 'true', ...model.env(), ...ci };
  const context = { github: { token: FORGE_TOKEN, repository: PROJECT }, secrets: { DEEPSEEK_API_KEY: 'dummy' } };
  const onEvent = (event: object, steps = FOLLOW.steps) => {
    writeFiles(home, { event: JSON.stringify(event) });
    return runSteps(steps, { context, env: { ...env, GITHUB_EVENT_PATH: join(home, 'event') } });
  };
  const onGitlab = (job: string, variables = {}, cwd = scratch()) =>
    bash(recipe('gitlab')[job].script.join('\n'), cwd, {
      ...env,
      GITLAB_CI: 'true',
      DEEPSEEK_API_KEY: 'dummy',
      tool: home,
      ...variables,
    });
  const push = (text: string, more = {}) => forge.push(7, repo.commit({ 'a.ts': text }), more);
  const status = () => forge.statuses.get(forge.requests.get(7).head)[0].state;
  return { repo, forge, model, home, env, context, command, onEvent, onGitlab, push, status };
}

const pull = (full_name = PROJECT) => ({ pull_request: { number: 7, head: { repo: { full_name } } } });
const said = (body: string) => ({ action: 'created', comment: { body } });
const ISSUE = { issue: { number: 7, pull_request: {} } };

test.each([
  ['a push', true, 'pull_request_target', { action: 'synchronize', ...pull() }],
  ["a fork's push", true, 'pull_request_target', { action: 'opened', ...pull('other/shop') }],
  ['a push, where that event is not allowed', true, 'pull_request', { action: 'opened', ...pull() }],
  ["a fork's push, without secrets", false, 'pull_request', { action: 'opened', ...pull('other/shop') }],
  ['a new target', true, 'pull_request_target', { action: 'edited', changes: { base: {} }, ...pull() }],
  ['a new title', false, 'pull_request_target', { action: 'edited', changes: { title: {} }, ...pull() }],
  ['a command', true, 'issue_comment', { ...said('/review'), ...ISSUE }],
  ['a stray comment', false, 'issue_comment', { ...said('Thanks'), ...ISSUE }],
  ['a command on an issue', false, 'issue_comment', { ...said('/review'), issue: { number: 7 } }],
  ['a reply', true, 'pull_request_review_comment', { ...said('/review dismiss No.'), ...pull() }],
  ['a reply without secrets', false, 'pull_request_review_comment', { ...said('/review'), ...pull('other/shop') }],
])('the GitHub job for %s runs: %s', (_, runs, event_name, event) => {
  const context = { github: { event_name, event, repository: PROJECT } };
  expect(Boolean(evaluate(FOLLOW.if, context))).toBe(runs);
  expect(filled(FOLLOW.concurrency.group, context)).toBe('review-7');
});

test('no job can cancel a review, pass for its status, check out a request or put an expression in a script', () => {
  const { jobs, concurrency } = recipe('github-review');
  expect([Object.keys(jobs), concurrency, FOLLOW.concurrency['cancel-in-progress']]).toEqual([
    ['follow'],
    undefined,
    false,
  ]);
  expect(JSON.stringify([FOLLOW.steps, ACTION.runs.steps])).not.toContain('actions/checkout');
  const steps = [...ACTION.runs.steps, ...FOLLOW.steps, ...recipe('github-quiet-rules').jobs.archive.steps];
  expect(steps.filter(({ run }) => run?.includes('${{'))).toEqual([]);
});

test.each([
  ['GITHUB_API_URL', 'https://api.github.com'],
  ['CI_API_V4_URL', 'https://gitlab.com/api/v4'],
])('a job with no checkout finds the public server in %s', (name, apiUrl) => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const other of ['GITHUB_API_URL', 'GITHUB_SERVER_URL', 'CI_API_V4_URL', 'CI_SERVER_URL']) vi.stubEnv(other, '');
  expect(sourcesFor({ project: PROJECT }, undefined, undefined)).toEqual([]);
  vi.stubEnv(name, apiUrl);
  expect(sourcesFor({ project: PROJECT }, undefined, undefined)).toMatchObject([{ apiUrl, isTrusted: true }]);
});

test("the action holds a fork's request until it is asked, then gates it, and passes it once fixed", async () => {
  const { forge, model, onEvent, push, status } = await runner('github');
  push('badCall(1);\n', { isFork: true });
  expect([(await onEvent(pull())).code, status(), model.requests.length]).toEqual([3, 'pending', 0]);
  forge.comment(7, 'dev', '/review');
  const asked = await onEvent(ISSUE);
  expect([asked.code, status()]).toEqual([4, 'failure']);
  expect(JSON.parse(readFileSync(asked.outputs.result, 'utf8')).gate.fail_on).toBe('high');

  push('goodCall(1);\n', { isFork: true });
  const [step] = FOLLOW.steps;
  const fixed = await onEvent(pull(), [{ ...step, with: { ...step.with, forks: 'always' } }]);
  expect([fixed.code, status()]).toEqual([0, 'success']);
});

test("the action's inputs arrive as they were written", async () => {
  const { command, onEvent } = await runner('github');
  command('review', `printf '[%s]' "$@"`);
  const inputs = { model: 'a/b c', args: '--exclude\n  *\n\n--background=$(date) "x" \\n\n' };
  const { log } = await onEvent(pull(), [{ uses: FOLLOW.steps[0].uses, with: inputs }]);
  expect(log).toContain('[follow][--model=a/b c][--exclude][*][--background=$(date) "x" \\n][--format]');
});

test("the GitLab job fails at the gate, and reviews a fork's request from the default branch", async () => {
  const { forge, onGitlab, push } = await runner('gitlab');
  push('badCall(1);\n');
  expect((await onGitlab('follow')).code).toBe(4);
  push('goodCall(1);\n', { isFork: true });
  expect((await onGitlab('follow')).code).toBe(3);
  forge.comment(7, 'dev', '/review');
  expect((await onGitlab('follow', { CI_MERGE_REQUEST_IID: undefined, REVIEW_MR: '7' })).code).toBe(0);
});

test.each(['github', 'gitlab'] as const)('the scheduled job on %s proposes a patch once', async (kind) => {
  const { repo, home, env, context, command, onEvent, onGitlab, push } = await runner(kind);
  const remote = join(home, 'shop.git');
  repo.git('clone', '-q', '--bare', '-b', 'main', repo.path, remote);
  repo.git('-C', remote, 'config', 'receive.advertisePushOptions', 'true');
  command('shop.git/hooks/post-receive', `echo "pushed $GIT_PUSH_OPTION_0" >> ${home}/asked`);
  command(
    'gh',
    `[ "$2" = list ] && { grep -sc -e "$4" ${home}/asked || [ $? = 1 ] || echo 0; exit; }\necho "$@" "$(cat)" >> ${home}/asked`,
  );
  const scheduled = async () => {
    const workspace = scratch();
    repo.git('clone', '-q', remote, workspace);
    const user = {
      CI_PROJECT_URL: join(home, 'shop'),
      GITLAB_USER_NAME: 'Test',
      GITLAB_USER_EMAIL: 'test@example.invalid',
    };
    const { code, log } = await (kind === 'gitlab'
      ? onGitlab('quiet-rules', user, workspace)
      : runSteps(recipe('github-quiet-rules').jobs.archive.steps, { context, env, workspace }));
    expect(code, log).toBe(0);
    return repo.git('-C', remote, 'for-each-ref', '--format=%(refname)', 'refs/heads/quiet-rules-*').trim();
  };
  expect(await scheduled()).toBe('');
  push('goodCall(1);\n');
  await (kind === 'gitlab' ? onGitlab('follow') : onEvent(pull()));
  const branch = await scheduled();
  expect(repo.git('-C', remote, 'show', `${branch}:.review.yaml`)).toBe(
    POLICY.replace('logs\n', '$&    archived: true\n'),
  );
  const asked = readFileSync(join(home, 'asked'), 'utf8');
  expect(asked).toMatch(kind === 'gitlab' ? 'merge_request.create' : /pr create.* {4}logs: fired in 0 of 1 run/s);
  expect([await scheduled(), readFileSync(join(home, 'asked'), 'utf8')]).toEqual([branch, asked]);
});
