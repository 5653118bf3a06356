import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { packagePath, VERSION } from '../../common/package.ts';
import { scratch } from '../support/cli.ts';
import { fromConda, fromNpm } from '../support/install.ts';
import { repository, writeFiles } from '../support/repository.ts';
import { ACTION, bash, recipe, runSteps } from '../support/workflows.ts';

const linters = () => ({ PATH: `${fromConda('actionlint', 'shellcheck')}:${process.env.PATH}` });

test("the GitHub recipes, with their use of the action, and the action's own steps pass actionlint", () => {
  const repo = repository({ 'README.md': '' });
  cpSync(packagePath('action.yml'), join(repo.path, 'action.yml'));
  const names = readdirSync(packagePath('examples', 'ci')).filter((name) => name.startsWith('github-'));
  const workflows = names.map((name) =>
    stringify(recipe(name.replace('.yml', ''))).replace('OWNER/reviewlab@COMMIT', './'),
  );
  // It does not read the steps of a composite action, so they stand in a workflow too.
  const inputs = Object.fromEntries(Object.keys(ACTION.inputs).map((name) => [name, { type: 'string' }]));
  const steps = { 'runs-on': 'ubuntu-latest', steps: ACTION.runs.steps };
  workflows.push(stringify({ on: { workflow_call: { inputs } }, jobs: { steps } }));
  writeFiles(repo.path, Object.fromEntries(workflows.map((text, at) => [`.github/workflows/${at}.yml`, text])));
  const { status, stdout, stderr } = spawnSync('actionlint', ['-verbose'], {
    cwd: repo.path,
    env: linters(),
    encoding: 'utf8',
  });
  expect([status, stdout, stderr]).toEqual([0, '', expect.stringContaining('0 errors in 3 files')]);
});

/** The project's tracked files as they are now, and an environment with Node 24 and npm 12. */
function fresh() {
  const source = repository();
  const files = execFileSync('git', ['ls-files', '-z'], { cwd: packagePath(), encoding: 'utf8' }).split('\0');
  for (const file of files.filter(Boolean)) cpSync(packagePath(file), join(source.path, file));
  const commit = source.commit({});
  const PATH = [join(fromNpm('npm@12.2.3'), '.bin'), fromConda('nodejs=24'), process.env.PATH].join(':');
  return { path: source.path, commit, env: { ...process.env, PATH, TMPDIR: scratch() } };
}

const VERSIONS = 'echo "npm $(npm --version), review $(review --version)"';
const INSTALLED = { code: 0, log: expect.stringContaining(`npm 12.2.3, review ${VERSION}`) };

test('the action installs under npm 12', { timeout: 900_000 }, async () => {
  const [{ path, env }, workspace] = [fresh(), scratch()];
  writeFileSync(join(workspace, '.npmrc'), 'offline=true\ncache=empty\n');
  const steps = [recipe('github-quiet-rules').jobs.archive.steps[0], { run: VERSIONS }];
  expect(await runSteps(steps, { context: {}, env, workspace, actionPath: path })).toMatchObject(INSTALLED);
});

test('the GitLab recipe installs under npm 12', { timeout: 900_000 }, async () => {
  const { path, commit, env } = fresh();
  const script = [...recipe('gitlab')['.reviewlab'].before_script, VERSIONS].join('\n');
  const variables = { ...env, REVIEWLAB_URL: `file://${path}`, REVIEWLAB_COMMIT: commit };
  expect(await bash(script, scratch(), variables)).toMatchObject(INSTALLED);
});
