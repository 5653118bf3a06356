// Runs what the manual prints: the numbered steps of research.md line by line, and the query for the views.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../common/package.ts';
import { project } from '../../pipeline/mining/support.ts';
import { models } from '../../pipeline/optimize/support.ts';
import { review, scratch } from '../../support/cli.ts';
import { call, modelServer } from '../../support/model-server.ts';
import { writeFiles } from '../../support/repository.ts';
import { runHere } from './set-up.ts';

const ADVICE = 'Follow every early return';
const leaky = (n) =>
  `export function load${n}(path) {\n  const file = open${n}(path);\n  if (file.empty) return null;\n  return file.readAndClose();\n}\n`;

/** Twelve changes that each leak a file, and the fix of each. Six on a side are the fewest that can show a gain. */
function shop() {
  const repo = project();
  for (let n = 1; n <= 12; n++) {
    repo.commit({ [`src/part${n}.js`]: leaky(n) }, `Load part ${n}`);
    repo.edit(`src/part${n}.js`, 'return null', 'return file.close()', `Fix leaking the handle of empty part ${n}`);
  }
  repo.wait(100);
  repo.git('config', 'user.name', 'Test');
  repo.git('config', 'user.email', 'test@example.invalid');
  return repo;
}

/** Judge, audit and proposer. That adds the advice, and after it only makes edits that are refused without a review. */
const others = models([ADVICE, ...Array(3).fill(() => [{ name: 'system', text: 'No placeholders.' }])]);

/** The reviewer sees the leak only with the advice. */
function answer(request) {
  if (!request.tools.includes('code_comment')) return others(request);
  const path = /src\/part\d+\.js/.exec(request.text)?.[0];
  if (!path || !request.system.includes(ADVICE)) return call('task_done');
  const finding = { path, existing_code: 'if (file.empty) return null;', content: 'leak defect' };
  const comments = [{ ...finding, category: 'correctness', severity: 'medium', confidence: 0.9 }];
  return [call('code_comment', { comments }), call('task_done')];
}

test("the page leads from a team's repository to a promoted variant that review uses", async () => {
  const [repo, home, server] = [shop(), scratch(), await modelServer(answer)];
  const work = join(home, 'work');
  symlinkSync(repo.path, join(home, 'shop'));
  const { base_url } = server.settings();
  writeFiles(home, { 'work/.keep': '' });
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1' };
  for (const role of ['REVIEWER', 'JUDGE'])
    for (const [key, value] of Object.entries({ BASE_URL: base_url, MODEL: 'scripted', API_KEY: 'dummy' }))
      env[`CODE_REVIEW_${role}_${key}`] = value;

  let cwd = work;
  async function run(line: string) {
    const [command, ...args] = line.replace(/ +#.*/, '').split(' ');
    if (command === 'cd') {
      cwd = join(cwd, args[0]);
      return '';
    }
    if (!command.startsWith('review')) return execSync(line, { cwd, env, encoding: 'utf8' });
    const { code, stdout, stderr } = await (command === 'review'
      ? review(args, { cwd, env })
      : runHere(args, cwd, env));
    expect(code, `${line}\n${stderr}`).toBe(0);
    return stdout;
  }

  const steps = readFileSync(packagePath('docs', 'research.md'), 'utf8')
    .split(/^## /m)
    .filter((text) => /^\d/.test(text));
  const printed = [];
  for (const step of steps) {
    for (const [, name, language, block] of step.matchAll(/(?:`([^`\n]+)`:\n\n)?^```(sh|yaml)\n([^`]*)```/gm)) {
      if (language === 'yaml') writeFileSync(join(work, name), block);
      else for (const line of block.trim().split('\n')) printed.push(await run(line));
    }
  }

  const [page, output] = [steps.join(''), printed.join('')];
  expect(existsSync(join(work, /Open `(.+?)`/.exec(page)[1]))).toBe(true);
  expect(output).toMatch(/F1 of final\/edited is 100.0 points higher .* more than noise/);
  expect(output).toContain(`reviewlab promote ${/`(opt-test\/.+?)`/.exec(page)[1]}`);
  expect(repo.git('status', '--porcelain')).toBe('');

  repo.commit({ 'src/part13.js': leaky(13) });
  const { json } = await review(['HEAD', '--format', 'json'], { cwd: repo.path, env });
  expect(json.comments).toMatchObject([{ path: 'src/part13.js', start_line: 3 }]);
});

test("benchmarking.md names every view, and its query gives each one's description", async () => {
  const page = readFileSync(packagePath('docs', 'benchmarking.md'), 'utf8').split('\n## SQL views\n')[1];
  const sql = async (query) => (await runHere(['sql', query, '--format', 'json'])).json;
  const views = (await sql('SHOW TABLES')).map(({ name }) => name).sort();
  const described = await sql(/"(.+duckdb_views.+)"/.exec(page)[1]);
  expect(described.map(({ view_name }) => view_name).sort()).toEqual(views);
  expect(views.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
