import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { review, scratch } from '../../support/cli.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { push, saved, silent, under } from './support.ts';

async function archived(repo: ReturnType<typeof repository>, path: string, ...flags: string[]) {
  const args = ['rules', 'archive', '--input', saved(silent(1, ['a', 'z'])), '--min-runs', '1', ...flags];
  const { code, stdout, stderr } = await review(args, { cwd: repo.path });
  expect(code, stderr).toBe(0);
  const folder = scratch();
  writeFiles(folder, { patch: stdout });
  repo.git('apply', join(folder, 'patch'));
  expect(await review(args, { cwd: repo.path })).toMatchObject({ code: 0, stdout: '' });
  return readFileSync(join(repo.path, path), 'utf8');
}

const BLOCK = `# 规则 😀
rules:
  - name: a   # why«
    archived: true»
    prompt: One.

  # Stays.
  -   prompt: |
        name: a
      name: b
  -   prompt: Two.
      name: >-
        z«
      archived: true»
`;

// What stands between « and » is what the patch must add.
test.each([
  ['comments and block scalars', BLOCK],
  ['CRLF and a byte order mark', `\ufeff${BLOCK.replaceAll('\n', '\r\n')}`],
  ['lone CRs', BLOCK.replaceAll('\n', '\r')],
  ['no last line end', 'rules:\n- prompt: x\n  name: "a"«\n  archived: true»'],
  ['flow style', "rules: [{name: a«, archived: true», prompt: x}, { prompt: x, name: 'z'«, archived: true» }]\n"],
  ['JSON', '{\n\t"rules": [{\n\t\t"name": "a"«,\n\t\t"archived": true»,\n\t\t"prompt": "x"\n\t}]\n}\n'],
  [
    'an empty value',
    'rules:\n- name: a\n  archived:« true»\n  prompt: x\n- name: z\n  archived: «true »# later\n  prompt: x\n',
  ],
  [
    'a rule that another merges',
    'rules:\n- &base\n  name: a«\n  archived: true»\n  prompt: x\n- <<: *base\n  name: b«\n  archived: null»\n',
  ],
])('the patch keeps a file with %s as it is', async (_, marked) => {
  const repo = repository({ '.review.yaml': marked.replace(/«[^»]*»/g, '') });
  expect(await archived(repo, '.review.yaml')).toBe(marked.replace(/[«»]/g, ''));
});

test('the patch is for the file behind a link, or for a rule file', async () => {
  const repo = repository({
    'my rules/规则.yaml': 'rules: [{name: a, prompt: x}]',
    'more.yaml': 'rules: [{name: z, prompt: x}]',
  });
  symlinkSync('my rules/规则.yaml', join(repo.path, '.review.yaml'));
  expect(await archived(repo, 'my rules/规则.yaml')).toContain('archived: true');
  expect(await archived(repo, 'more.yaml', '--rule-file', 'more.yaml')).toContain('archived: true');
});

test('only a rule under 5% of enough runs is archived, and never a blocker rule or one to keep', async () => {
  const own = { blocker: { severity: 'blocker' }, kept: { archived: false }, gone: { archived: true } };
  const old = ['silent', 'twice', 'thrice', 'found-blocker', ...Object.keys(own)];
  const rules = [...old, 'new', 'unused'].map((name) => ({ name, prompt: 'x', ...own[name] }));
  const results = [
    ...silent(59, [...old, 'new']),
    push(60, old, [under('found-blocker', 9, { severity: 'blocker' })]),
    ...[1, 2, 3].map((number) => push(number, old, [under('thrice', 1)])),
    ...[1, 2, 2, 2].map((number) => push(number, old, [under('twice', 2)])),
  ];
  const cwd = repository({ '.review.yaml': JSON.stringify({ rules }) }).path;
  const { json, stderr } = await review(['rules', 'archive', '--input', saved(results), '--format', 'json'], { cwd });
  expect(json.rules).toMatchObject([
    { name: 'silent', action: 'archive', runs: 60, fired: 0 },
    { name: 'twice', action: 'archive', runs: 60, fired: 2 },
    { name: 'found-blocker', action: 'ask' },
    { name: 'blocker', action: 'ask' },
  ]);
  const patched = JSON.parse(json.patch.match(/^\+(\{.*)/m)[1]).rules;
  expect(patched.filter((rule) => rule.archived).map(({ name }) => name)).toEqual(['silent', 'twice', 'gone']);
  expect(stderr).toContain('SMTP_URL is not set');
});

test('an archived rule is not applied, and no longer hides the next layer or the checklist', async () => {
  const { path: cwd } = repository({
    '.review.yaml': 'rules: [{name: old, prompt: x, replace_builtin: true, agent: removed, archived: true}]',
    'global.yaml': 'rules: [{name: wide, prompt: x}]',
  });
  const { json } = await review('rules explain a.go --global-rule-file global.yaml --format json'.split(' '), { cwd });
  expect(json.rules).toMatchObject([
    { name: 'old', applies: false, reason: 'it is archived' },
    { name: 'wide', applies: true },
    { layer: 'built-in', applies: true },
  ]);
});
