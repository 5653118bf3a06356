import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { review } from '../../support/cli.ts';
import { call, modelServer, TEST_KEY } from '../../support/model-server.ts';
import { repository } from '../../support/repository.ts';
import { benchmark, finder } from './benchmark.ts';

const VARIANTS = `variants:
  winner:
    strategy: rounds
    effort: low
    context: diff
    min_confidence: 0.3
    prompts: mine
    rules: [{ name: zero, prompt: Check every divisor. }]
  plain: {}
  patterns: { type: baseline }`;
const POLICY = `# Ours.\r\nplan: true # for now\r\neffort:  high\r\nexclude: [ "docs/**" ]\r\nrules:\r\n- name: sql # keep\r\n  files: "*.sql"\r\n  prompt: >\r\n    Bind\r\n    values.\r\n`;

async function measured() {
  const lab = benchmark(1);
  const server = await modelServer(finder);
  lab.write({ 'v.yaml': VARIANTS, 'mine/system.md': 'Review like a mathematician.\r\n' });
  await lab.run(`all --run-id r ${lab.source} --variants v.yaml --judge lexical`, server.env());
  rmSync(join(lab.home, 'mine'), { recursive: true });
  rmSync(join(lab.home, 'v.yaml'));
  return { lab, server };
}

test('after promote, review sends the requests of the measured variant, whatever a person has set', async () => {
  const { lab, server } = await measured();
  const sent = server.requests.filter(({ system }) => system.includes('mathematician')).map(({ body }) => body);
  expect(sent.length).toBeGreaterThan(0);

  const repo = repository({ 'README.md': 'A calculator.\n', '.review.yaml': POLICY });
  const promote = (more = '') => lab.run(`promote r/winner --repo ${repo.path}${more}`);
  expect((await promote(' --dry-run')).stdout).toContain('strategy: rounds');
  expect(repo.git('status', '--porcelain')).toBe('');
  const { model } = server.settings();
  expect((await promote()).stdout).toContain(`measured with the reviewer model ${model}`);
  const text = readFileSync(join(repo.path, '.review.yaml'), 'utf8');
  expect(text.startsWith(POLICY.replace('plan', '# plan').replace('high', 'low'))).toBe(true);
  expect(text).toContain(`r/winner, with the model ${model}`);
  expect(text).not.toMatch(new RegExp(`${TEST_KEY}|127\\.0\\.0\\.1`));
  repo.commit({});
  expect((await promote(' --format json')).json.files).toEqual([]);

  const code = readFileSync(join(lab.home, 'mirror/acme/calc/part1.js'), 'utf8');
  repo.commit({ 'part1.js': code.replace(/return .*/, 'return total / count;') }, 'Add a mean');
  lab.write({
    '.config/reviewlab/config.yaml':
      'strategy: sweep\nplan: true\nprompts: own\nagents: {project: {context: function}}',
    '.config/reviewlab/own/system.md': 'My way.',
  });
  const run = (...flags: string[]) =>
    review(['HEAD', '--repo', repo.path, '--no-cache', ...flags], {
      home: lab.home,
      env: { ...server.env(), CODE_REVIEW_EFFORT: 'high' },
    });
  const start = server.requests.length;
  expect(await run()).toMatchObject({ code: 0, stderr: expect.stringContaining('CODE_REVIEW_EFFORT is ignored') });
  const again = server.requests.slice(start).map(({ body }) => JSON.stringify(body));
  const benchmarked = server.requests.slice(0, start).map(({ body }) => JSON.stringify(body));
  expect(benchmarked).toEqual(expect.arrayContaining(again));
  expect(again).toEqual(expect.arrayContaining(sent.map((body) => JSON.stringify(body))));
  expect(await lab.sql("SELECT requests FROM jobs WHERE reviewer = 'winner'")).toEqual([{ requests: again.length }]);

  const before = server.requests.length;
  await run('--prompts', '.config/reviewlab/own');
  expect(server.requests[before].system).toContain('My way.');
});

test("a score's cuts go along, and no folder of the team's is overwritten", async () => {
  const { lab } = await measured();
  const theirs = '.review-prompts/winner/system.md';
  const repo = repository({
    '.review.json': '{"prompts": ".review-prompts/winner", "min_severity": "high"}',
    [theirs]: 'Ours.',
  });
  const promote = (line: string) => lab.run(`promote ${line} --repo ${repo.path} --format json`);
  const policy = () => JSON.parse(readFileSync(join(repo.path, '.review.json'), 'utf8'));
  await lab.run('score --run-id r --judge lexical --min-severity medium --min-confidence 0.4');
  expect((await promote('r/winner')).json.notes.join()).toMatch(/gate stays at high.*no longer used/);
  expect(policy()).toMatchObject({ drop_below: 'medium', min_confidence: 0.4, prompts: '.review-prompts/winner-2' });
  expect(readFileSync(join(repo.path, theirs), 'utf8')).toBe('Ours.');

  await promote('r@score-1/plain');
  const defaults = { strategy: 'ranked', effort: 'medium', context: 'function', group: true, reflect: true };
  expect(policy()).toEqual({
    ...defaults,
    min_severity: 'high',
    rules: [{ name: 'zero', prompt: 'Check every divisor.' }],
  });

  const other = repository({ '.review.yaml': 'x: &low low\n<<: {plan: true}\n' });
  for (const [line, cause] of [
    ['r/patterns', 'only the project reviewer'],
    ['r/nobody', 'winner, plain'],
    ['winner', 'RUN/REVIEWER'],
    ['r/winner', 'cannot be edited safely'],
  ]) {
    expect(await lab.run(`promote ${line} --repo ${other.path}`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  }
  expect(existsSync(join(other.path, '.review-prompts'))).toBe(false);
});

test("a benchmarked repository's own tuning changes no variant, and a rule file's does", async () => {
  const lab = benchmark(1);
  const repo = repository(
    { '.review.yaml': 'strategy: single\nprompts: gone\n' },
    { 'part1.js': 'return total / count;\n' },
  );
  const [target_commit, source_commit] = repo.git('rev-list', 'HEAD').split('\n');
  Object.assign(lab.entries[0], { source_commit, target_commit });
  lab.saveDataset();
  lab.write({ 'team/policy.yaml': 'strategy: rounds\nprompts: p', 'team/p/system.md': 'Ours.' });
  lab.write({
    'v.yaml': 'variants: {plain: {}, team: {rules: team/policy.yaml}}',
    '.config/reviewlab/config.yaml': 'min_confidence: 0.1',
  });
  const server = await modelServer(finder);
  const line = `all --run-id r --dataset-dir dataset --repo-url ${repo.path} --variants v.yaml --judge lexical --format json`;
  const { json } = await lab.run(line, server.env());
  expect(json).toMatchObject({
    complete: true,
    settings: { plain: { strategy: 'ranked', min_confidence: 0.1 }, team: { strategy: 'rounds' } },
  });
  expect(json.settings.team).not.toHaveProperty('min_confidence');
  expect(await lab.sql('SELECT reviewer, name, text FROM prompts')).toEqual([
    { reviewer: 'team', name: 'system', text: 'Ours.' },
  ]);
});

test("the policy's prompts and cuts hold for the cache, a resume and a delegated review", async () => {
  const comment = { path: 'a.js', existing_code: 'two();', category: 'correctness', severity: 'low', content: 'Odd.' };
  const server = await modelServer(() => [call('code_comment', { comments: [comment] }), call('task_done')]);
  const repo = repository({
    '.review.yaml': 'drop_below: medium\nprompts: p',
    'p/system.md': 'First.',
    'a.js': 'one();\n',
  });
  repo.git('checkout', '-qb', 'topic');
  repo.commit({ 'a.js': 'two();\n' });
  const options = { cwd: repo.path, home: benchmark(0).home, env: server.env() };
  const run = (...args: string[]) => review([...args, '--format', 'json'], options);
  const { json: first } = await run('HEAD');
  expect([first.status, first.comments]).toEqual(['complete', []]);
  expect((await run('HEAD', '--fail-on', 'low', '--no-reflect')).code).toBe(4);

  repo.git('checkout', '-q', 'main');
  repo.commit({ 'p/system.md': 'Second.' });
  repo.git('checkout', '-q', 'topic');
  const asked = server.requests.length;
  expect((await run('session', 'resume', first.session_id)).code).toBe(0);
  expect(server.requests).toHaveLength(asked);
  await run('HEAD');
  expect(server.requests.slice(asked).map(({ system }) => system.split('\n')[0])).toEqual(['Second.']);

  const { session_id, prompt } = (await run('delegate', 'HEAD')).json;
  expect(prompt).toContain('Second.');
  const stdin = JSON.stringify({
    comments: [comment, { ...comment, severity: 'high', content: 'Never defined anywhere.', category: 'security' }],
  });
  const submitted = await review(['submit', session_id, '--format', 'json'], { ...options, stdin });
  expect(submitted.json.comments.map(({ severity }) => severity)).toEqual(['high']);
});
