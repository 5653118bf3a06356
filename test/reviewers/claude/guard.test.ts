import { execFileSync, spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { packagePath } from '../../../common/package.ts';
import { refusal } from '../../../reviewers/claude/guard.ts';
import { scratch } from '../../support/cli.ts';
import { writeFiles } from '../../support/repository.ts';

test.each([
  'git diff abc123 def456',
  'git diff HEAD~1..HEAD --stat -U10 -- src/a.go "docs/my notes.md" \'*.ts\' 目录/文件.go',
  'git show HEAD^:pkg/a.go',
  "git log --oneline -n 5 -S'open(' --format='%h %s'",
  'git log -L10,20:a.c\n',
])('allows %s', (command) => expect(refusal(command)).toBeUndefined());

test.each([
  '',
  'cat a.go',
  'git status',
  'git -C .. diff',
  'git -c diff.external=x diff',
  'GIT_EXTERNAL_DIFF=x git diff',
  'git diff | head',
  'git diff; touch x',
  'git diff\ntouch x',
  'git diff > x',
  'git diff $(touch x)',
  'git diff "$HOME"',
  'git diff `touch x`',
  'git diff *',
  'git diff {a,b}',
  "git diff 'a",
  'git diff --output=x',
  'git diff --out""put=x',
  'git diff --out\\put=x',
  'git diff --outp=x',
  'git diff --no-index a b',
  'git diff --ext-diff',
  'git diff -pOorder',
  'git diff /outside/a a.go',
  'git diff -- a.go src/../../a.go',
  'git diff ~/a a.go',
])('denies %j', (command) => expect(refusal(command)).toBeTypeOf('string'));

test('a shell reads an allowed command as plain words, with nothing expanded', () => {
  const folder = scratch();
  writeFiles(folder, { expanded: '' });
  const pieces = fc.constantFrom(...'a \'"*$;|&`\\{},~=#()<>?\n', '$V', ' a', '"a b"', "'*'");
  const allowed = fc
    .array(pieces, { maxLength: 5 })
    .map((parts) => parts.join(''))
    .filter((tail) => !refusal(`git diff ${tail}`));
  fc.assert(
    fc.property(allowed, (tail) => {
      const env = { PATH: process.env.PATH, V: 'expanded' };
      const printed = execFileSync('sh', ['-c', `printf %s ${tail}`], { cwd: folder, env, encoding: 'utf8' });
      expect(printed.replace(/['"\s]/g, '')).toBe(tail.replace(/['"\s]/g, ''));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('the built hook only ever denies, and fails on input that it cannot read', () => {
  const run = (input) =>
    spawnSync(process.execPath, [packagePath('dist', 'claude-guard.js')], { input, encoding: 'utf8' });
  const asked = (command) => JSON.stringify({ tool_input: { command } });
  expect(run(asked('git diff'))).toMatchObject({ status: 0, stdout: '' });
  expect(run(asked('ls'))).toMatchObject({ status: 2, stderr: expect.stringContaining('Only git diff') });
  expect(run('{').status).not.toBe(0);
});
