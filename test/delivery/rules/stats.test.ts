import { join } from 'node:path';
import { expect, test } from 'vitest';
import { review, scratch } from '../../support/cli.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { followed } from '../follow/scene.ts';
import { push, saved, under } from './support.ts';

const POLICY = `rules:
  - {name: sql, prompt: Bind values., owner: data}
  - {name: logs, prompt: Log no names., files: "*.py"}
  - {name: old, prompt: Use tabs., archived: true}
`;
const on = (day: number) => ({ session_id: `2001010${day}-000000-0000000` });
const stats = (cwd: string, ...flags: string[]) => review(['rules', 'stats', '--format', 'json', ...flags], { cwd });
const checkout = () => repository({ '.review.yaml': POLICY }).path;

test('the pushes of a request are one run, in any order, and the latest word on a finding holds', async () => {
  const [mended, refused, open] = [1, 2, 3].map((line) => under('sql', line));
  const last = push(1, ['logs'], [{ ...open, reactions: { up: 1, down: 0 } }], {
    ...on(2),
    fixed: [{ ...mended, commit: 'c', reason: 'Bound.', reactions: { up: 2, down: 0 } }],
    dismissed: [{ ...refused, reason: 'Safe.', reactions: { up: 0, down: 4 } }],
  });
  const first = push(1, ['sql', 'old'], [mended, refused, open, under('go', 4)], on(1));
  const accepted = under('sql', 5);
  const [cwd, folder] = [checkout(), saved([last, first, push(2, ['sql']), push(3, ['sql'], [accepted])])];
  await review(['accept', accepted.id, '--input', join(folder, '3/result.json')], { cwd });
  const { json } = await stats(cwd, '--input', folder, join(folder, '0/result.json'));
  expect(json).toMatchObject({ days: null, runs: 3 });
  expect(json.rules).toMatchObject([
    { name: 'sql', owner: 'data', runs: 3, fired: 2, findings: 4, accepted: 1, fixed: 1, dismissed: 1 },
    { name: 'logs', runs: 1, fired: 0, acceptance: null, rare: true },
  ]);
  expect(json.rules[0]).toMatchObject({ acceptance: 2 / 3, reactions: { up: 3, down: 4 } });
  expect((await review(['rules', '--input', folder], { cwd })).stdout).toMatch(
    /sql +3 +2 +4 +1 +1 +1 +67% +\+3 -4 +data/,
  );
});

test('what cannot be counted is named, and does not make a rule look quiet', async () => {
  const folder = saved([push(1, ['sql']), push(2, [], [], { rules: undefined })]);
  writeFiles(folder, { 'cut.json': '{"schema_ver', 'notes.txt': 'x' });
  const { json, stderr } = await stats(checkout(), '--input', folder);
  expect(json.runs).toBe(1);
  expect(stderr).toMatch(/cut.json is not JSON.*1 result with no list of rules/s);
  for (const input of [join(folder, 'cut.json'), join(folder, 'none'), scratch()]) {
    expect(await stats(checkout(), '--input', input)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(input),
    });
  }
});

test('results are chosen by project and by age', async () => {
  const other = { pull_request: { api_url: 'https://git.invalid/api', project: 'acme/site', number: 1 } };
  const [cwd, input] = [
    checkout(),
    saved([push(1, ['sql'], [], on(1)), push(2, ['sql'], [], { session_id: '9999' }), push(1, ['sql'], [], other)]),
  ];
  expect((await stats(cwd, '--input', input)).stderr).toContain('acme/shop, acme/site. Choose one with --project');
  expect((await stats(cwd, '--input', input, '--project', 'Acme/Shop')).json.runs).toBe(2);
  expect((await stats(cwd, '--input', input, '--project', 'acme/shop', '--days', '30')).json.runs).toBe(1);
});

test.each(['github', 'gitlab'] as const)('%s gives the fixes, dismissals and reactions of a request', async (kind) => {
  const pr = await followed(kind, { '.review.yaml': POLICY });
  pr.push({ 'a.ts': 'badSql(one);\n', 'b.ts': 'badSql(two);\n', 'c.py': 'log(1)\n' });
  await pr.follow();
  const [, second] = pr.threads();
  pr.push({ 'a.ts': 'bound(one);\n' });
  pr.forge.comment(7, 'dev', '/review dismiss It is a constant.', { thread: second.id });
  await pr.follow();
  second.thumbs = { up: 1, down: 2 };
  const { json } = await pr.command(['rules', 'stats', '--repo', pr.repo.path, '--forge', kind, '--format', 'json']);
  expect(json.rules).toMatchObject([
    { name: 'sql', runs: 1, fired: 1, findings: 2, fixed: 1, dismissed: 1, reactions: { up: 1, down: 2 } },
    { name: 'logs', runs: 1, fired: 0 },
  ]);

  // On a laptop the clone names the project, and the token goes only to a server that the user named.
  const { apiUrl, token } = pr.forge.access;
  pr.repo.git('remote', 'add', 'origin', `${pr.forge.origin}/acme/shop.git`);
  const local = { cwd: pr.repo.path, env: { [`${kind.toUpperCase()}_TOKEN`]: token } };
  const args = ['rules', 'stats', '--forge', kind];
  expect(await review(args, local)).toMatchObject({ code: 2, stderr: expect.stringContaining(`--api-url ${apiUrl}`) });
  expect((await review([...args, '--api-url', apiUrl], local)).stdout).toMatch(/^1 run on pull requests/);

  for (const remark of pr.remarks()) remark.by = 'guard';
  expect((await review([...args, '--api-url', apiUrl], local)).stderr).toContain('--account');
  expect((await review([...args, '--api-url', apiUrl, '--account', 'guard'], local)).stdout).toMatch(/^1 run on/);
});
