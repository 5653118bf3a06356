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

test('Jupyter may run as root, listens where it is told, and its address is shown', async () => {
  const bin = scratch();
  for (const name of ['jupyter-lab', 'deno'])
    writeFileSync(join(bin, name), '#!/bin/sh\necho "$@" >&2\n', { mode: 0o755 });
  const open = (...flags) => reviewlab(['notebook', ...flags], { env: { PATH: bin } });
  expect(await open()).toMatchObject({ code: 0, stderr: expect.stringContaining('\n--allow-root explore.ipynb') });
  expect((await open('--ip', '127.0.0.1', '--port', '8890')).stderr).toContain('--ip=127.0.0.1 --port=8890');
});
