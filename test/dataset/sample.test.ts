import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { linesOf } from '../../common/text.ts';
import { readDataset } from '../../dataset/formats.ts';
import { buildSample, SAMPLE_FOLDER } from '../../dataset/sample.ts';
import { scratch } from '../support/cli.ts';
import { writeFiles } from '../support/repository.ts';

const { prs, references } = await readDataset(SAMPLE_FOLDER, 'sample');

function git(template, pr, ...args) {
  const folder = template.replace(join('{owner}', '{name}'), pr.repo);
  return execFileSync('git', [`--git-dir=${folder}`, ...args], { encoding: 'utf8', env: { PATH: process.env.PATH } });
}

function expectCommits(template) {
  for (const pr of prs) expect(git(template, pr, 'rev-parse', `pull-${pr.number}`).trim()).toBe(pr.target_commit);
}

test('the sample has its range of cases, and says that a model labelled it', async () => {
  const template = await buildSample(scratch());
  expect(prs.length).toBeGreaterThanOrEqual(8);
  expect(new Set(prs.map((pr) => pr.repo)).size).toBe(3);
  expect(new Set(prs.map((pr) => pr.language)).size).toBe(3);
  expect(new Set(references.map((reference) => reference.origin))).toEqual(new Set(['model']));
  expect(references.some((reference) => !reference.positive)).toBe(true);
  const clean = prs.filter((pr) => !references.some((one) => one.positive && one.pr_url === pr.pr_url));
  const moved = prs.filter(
    (pr) => git(template, pr, 'merge-base', pr.source_commit, pr.target_commit).trim() !== pr.source_commit,
  );
  expect([clean.length, moved.length]).toEqual([1, 1]);
});

test('every reference lies on lines that its pull request changes', async () => {
  const template = await buildSample(scratch());
  for (const { pr_url, path, side, start_line, end_line } of references) {
    const pr = prs.find((one) => one.pr_url === pr_url);
    const diff = git(template, pr, 'diff', '-U0', `${pr.source_commit}...${pr.target_commit}`, '--', path);
    const range = side === 'left' ? /^@@ -(\d+)(?:,(\d+))?/ : /^@@ \S+ \+(\d+)(?:,(\d+))?/;
    const inside = linesOf(diff).some((line) => {
      const [, first, count = 1] = range.exec(line) ?? [];
      return start_line >= Number(first) && end_line < Number(first) + Number(count);
    });
    expect(inside, `${pr_url} ${path}:${start_line}`).toBe(true);
  }
});

test("the user's git settings and a hook's variables change no commit id", async () => {
  const home = scratch();
  writeFiles(home, {
    '.gitconfig': '[core]\nautocrlf = true\n[commit]\ngpgsign = true\n[i18n]\ncommitEncoding = latin1\n',
  });
  const elsewhere = scratch();
  const variables = { HOME: home, TZ: 'Asia/Tokyo', GIT_DEFAULT_HASH: 'sha256', GIT_OBJECT_DIRECTORY: elsewhere };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  expectCommits(await buildSample(scratch()));
  expect(readdirSync(elsewhere)).toEqual([]);
});

test('builds that race, beside the draft of a killed one, all give whole repositories', async () => {
  const [name] = readdirSync(join(await buildSample(scratch()), '..', '..', '..'));
  const cache = scratch();
  mkdirSync(join(cache, 'sample-repositories', `${name}.draft-killed`, 'sample'), { recursive: true });
  const templates = await Promise.all([1, 2, 3].map(() => buildSample(cache)));
  expect(new Set(templates).size).toBe(1);
  expectCommits(templates[0]);
});
