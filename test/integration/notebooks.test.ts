import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { models, study } from '../pipeline/optimize/support.ts';
import { plainRun, richRun } from '../reports/support.ts';
import { reviewlab, scratch, start } from '../support/cli.ts';
import { fromConda } from '../support/install.ts';
import { modelServer } from '../support/model-server.ts';
import { repository, writeFiles } from '../support/repository.ts';

const PATH = [fromConda('deno', 'jupyterlab', 'nbconvert'), process.env.PATH].join(delimiter);

/** Runs `reviewlab notebook` until JupyterLab answers, then stops it as Ctrl-C does. */
async function openAndClose(work, home) {
  const settings = {
    LabApp: { open_browser: false, extension_manager: 'readonly' },
  };
  writeFiles(home, { '.jupyter/jupyter_lab_config.json': JSON.stringify(settings) });
  const { child, output, finished } = start('reviewlab', ['notebook', '--work-dir', work, '--ip', '127.0.0.1'], {
    home,
    env: { PATH },
  });
  try {
    const address = /(http:\/\/127\.0\.0\.1:\d+)\/\S*(\?token=\w+)/;
    await vi.waitFor(() => expect(output.stderr).toMatch(address), { timeout: 120_000, interval: 200 });
    const [, origin, token] = address.exec(output.stderr);
    const { kernelspecs } = await (await fetch(`${origin}/api/kernelspecs${token}`)).json();
    expect(kernelspecs).toHaveProperty('deno');
  } finally {
    child.kill('SIGINT');
    expect((await finished).code).toBe(130);
  }
}

/** A cell that throws makes nbconvert fail. Gives the HTML that the cells showed, and the number of charts. */
function execute(work, home, name, run) {
  const cwd = join(work, 'notebooks');
  const env = { PATH, HOME: home, JUPYTER_PATH: join(work, '.cache', 'jupyter'), REVIEWLAB_NOTEBOOK_RUN: run };
  const flags = ['--to', 'notebook', '--execute', '--inplace', `${name}.ipynb`];
  execFileSync('jupyter', ['nbconvert', ...flags], { cwd, env, stdio: 'pipe' });
  const outputs = JSON.parse(readFileSync(join(cwd, `${name}.ipynb`), 'utf8')).cells.flatMap(
    (cell) => cell.outputs ?? [],
  );
  expect(outputs.filter((output) => output.output_type !== 'display_data')).toEqual([]);
  return {
    html: outputs.flatMap(({ data }) => data['text/html'] ?? []).join(''),
    charts: outputs.filter(({ data }) => data['image/svg+xml']).length,
  };
}

test.each([
  {
    name: 'the sample as `npm start` leaves it',
    make: plainRun,
    shows: { explore: 'no semantic score', compare: 'nothing to compare yet', stability: 'one repetition' },
  },
  {
    name: 'a run with variants and repetitions',
    make: richRun,
    shows: { explore: 'Incomplete: shaky', compare: 'rich/steady', stability: 'Spread between repetitions' },
  },
])('all three notebooks run on $name', { timeout: 400_000 }, async ({ make, shows }) => {
  const [work, home] = [scratch(), scratch()];
  await make(work);
  await openAndClose(work, home);
  for (const [name, words] of Object.entries(shows)) {
    const { html, charts } = execute(work, home, name);
    expect(html).toContain(words);
    expect(html).not.toContain('<img');
    expect(charts).toBeGreaterThan(0);
  }
});

test('the notebook of an optimisation plots its rounds and shows its test', { timeout: 400_000 }, async () => {
  const server = await modelServer(models(['LEAKS', 'Mind openLedger.']));
  const [{ optimize, work }, home] = [study(server.settings().base_url), scratch()];
  await openAndClose(work, home);
  expect(execute(work, home, 'optimize').html).toContain('Nothing has been optimised');
  await optimize('--rounds', '2');
  const { html, charts } = execute(work, home, 'optimize');
  for (const words of ['Copies the identifier', 'Outcome: gain', 'opt-test/project+1']) expect(html).toContain(words);
  expect(charts).toBeGreaterThanOrEqual(3);
});

test('the notebooks run without references, and with a reviewer that shares no pull request', {
  timeout: 400_000,
}, async () => {
  const [work, home] = [scratch(), scratch()];
  const repo = repository({ 'a.js': 'one();\n' }, { 'a.js': 'two();\n' });
  const [base, head] = repo.git('rev-list', '--reverse', 'HEAD').trim().split('\n');
  const changes = [{ id: 'one', repository: repo.path, base, head, references: [] }];
  writeFiles(home, { 'dataset.json': JSON.stringify({ schema_version: 1, name: 'team', changes }) });
  const flags = ['--work-dir', work, '--dataset-dir', home, '--reviewer', 'baseline', '--judge', 'lexical'];
  expect((await reviewlab(['all', '--run-id', 'clean', ...flags])).code).toBe(0);
  await openAndClose(work, home);
  expect(execute(work, home, 'stability').html).toContain('No rows.');

  // The second edit gets no further than a batch that the original has not reviewed.
  const server = await modelServer(models(['LEAKS', 'Take care.']));
  await study(server.settings().base_url).optimize('--rounds', '2', '--work-dir', work);
  expect(execute(work, home, 'compare', 'opt').html).toContain('share no PR');
});
