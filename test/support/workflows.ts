// Enough of GitHub's and GitLab's runners to run the steps of action.yml and examples/ci.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { packagePath } from '../../common/package.ts';
import { scratch } from './cli.ts';
import type { Json } from './scripted-model/script.ts';

export const ACTION = parse(readFileSync(packagePath('action.yml'), 'utf8'));
export const recipe = (name: string) => parse(readFileSync(packagePath('examples', 'ci', `${name}.yml`), 'utf8'));

/** The part of GitHub's expressions that is also JavaScript, once its paths are looked up. */
export function evaluate(expression: string, context: Json) {
  const source = expression
    .replace(/^\$\{\{|}}$/g, '')
    .replace(/'[^']*'|\w+(\.[\w-]+)+/g, (token) =>
      token.startsWith("'") ? token : JSON.stringify(token.split('.').reduce((at, key) => at?.[key], context) ?? null),
    );
  const contains = (text: string | null, part: string) => (text ?? '').toLowerCase().includes(part);
  return new Function('contains', 'cancelled', `return (${source})`)(contains, () => false);
}

export const filled = (text: unknown, context: Json) =>
  String(text).replace(/\$\{\{.*?}}/g, (expression) => evaluate(expression, context) ?? '');

export async function bash(script: string, cwd: string, env: Json) {
  const child = spawn('bash', ['--noprofile', '--norc', '-eo', 'pipefail', '-c', script], {
    cwd,
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (log += data));
  return { code: (await once(child, 'close'))[0], log };
}

interface Job {
  context: Json;
  env: Json;
  workspace?: string;
  /** A copy of this project for the action to install. Without it, that step is left out and PATH must have `review`. */
  actionPath?: string;
}

/** Runs the shell steps, and those of our action. Other actions are left out. The code is that of the first failure. */
export async function runSteps(steps: Json[], { context, env, workspace = scratch(), actionPath }: Job) {
  const temp = context.runner?.temp ?? scratch();
  const [GITHUB_PATH, GITHUB_OUTPUT] = ['path', 'output'].map((name) => join(temp, name));
  for (const file of [GITHUB_PATH, GITHUB_OUTPUT]) writeFileSync(file, '');
  const outcome = { code: 0, log: '', outputs: {} as Json };

  async function run(step: Json, scope: Json, inherited: Json) {
    const fill = (values = {}) =>
      Object.fromEntries(Object.entries(values).map(([key, text]) => [key, filled(text, scope)]));
    if ((outcome.code && !step.if?.includes('cancelled()')) || (step.if && !evaluate(step.if, scope))) return;
    const variables = { ...inherited, ...fill(step.env) };
    if (step.uses?.startsWith('OWNER/reviewlab@')) {
      const defaults = Object.entries<Json>(ACTION.inputs).map(([name, input]) => [name, input.default ?? '']);
      const inputs = fill({ ...Object.fromEntries(defaults), ...step.with });
      for (const inner of ACTION.runs.steps) await run(inner, { ...scope, inputs }, variables);
    } else if (step.run && (actionPath || step.name !== 'Install')) {
      const PATH = readFileSync(GITHUB_PATH, 'utf8').replaceAll('\n', ':') + env.PATH;
      const cwd = filled(step['working-directory'] ?? workspace, scope);
      const { code, log } = await bash(filled(step.run, scope), cwd, {
        ...variables,
        PATH,
        GITHUB_PATH,
        GITHUB_OUTPUT,
        RUNNER_TEMP: temp,
      });
      outcome.code ||= code;
      outcome.log += log;
    }
  }

  const scope = { ...context, runner: { temp }, github: { ...context.github, action_path: actionPath } };
  for (const step of steps) await run(step, scope, env);
  for (const [, name, value] of readFileSync(GITHUB_OUTPUT, 'utf8').matchAll(/^(\w+)=(.*)/gm))
    outcome.outputs[name] = value;
  return outcome;
}
