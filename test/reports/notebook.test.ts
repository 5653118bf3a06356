import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reviewlab, scratch } from '../support/cli.ts';
import { writeFiles } from '../support/repository.ts';

const withoutPrograms = (work) => reviewlab(['notebook', '--work-dir', work], { env: { PATH: scratch() } });

test('it names what to install, and never overwrites an edited notebook', async () => {
  const work = scratch();
  const { code, stderr } = await withoutPrograms(work);
  expect(code).toBe(2);
  expect(stderr).toContain('conda install -c conda-forge jupyterlab deno');
  const notebook = join(work, 'notebooks', 'explore.ipynb');
  expect(JSON.parse(readFileSync(notebook, 'utf8')).metadata.kernelspec.name).toBe('deno');
  writeFileSync(notebook, 'edited');
  expect((await withoutPrograms(work)).stderr).toContain('conda install');
  expect(readFileSync(notebook, 'utf8')).toBe('edited');
});

test("a file of the user's own that has the helper's name is left alone", async () => {
  const work = scratch();
  writeFiles(work, { 'notebooks/helper.ts': 'mine' });
  const { code, stderr } = await withoutPrograms(work);
  expect([code, readFileSync(join(work, 'notebooks', 'helper.ts'), 'utf8')]).toEqual([2, 'mine']);
  expect(stderr).toContain("is not reviewlab's helper");
});
