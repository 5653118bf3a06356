import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { EXIT, UsageError } from '../../common/errors.ts';
import { writeAtomic } from '../../common/files.ts';
import { packagePath } from '../../common/package.ts';
import { findProgram, runProgram } from '../../common/process.ts';
import { SECRET_VARIABLE } from '../../models/settings.ts';
import { workFolders } from '../../pipeline/folders.ts';
import { openScoredRun } from '../../pipeline/store/scores.ts';
import type { CommandLab } from './command.ts';

const HELPER = 'helper.ts';

/** Each program that it takes, with its package on conda-forge and its makers' own way to install it. */
const PROGRAMS = [
  { command: 'jupyter-lab', conda: 'jupyterlab', otherwise: 'pip install jupyterlab' },
  { command: 'deno', conda: 'deno', otherwise: 'npm install -g deno' },
];

const KERNEL = {
  argv: ['deno', 'jupyter', '--kernel', '--conn', '{connection_file}'],
  display_name: 'Deno',
  language: 'typescript',
  env: { DENO_NO_UPDATE_CHECK: '1' },
};

/** Jupyter saves into the folder that it opens, so it gets copies. A notebook that is there already is the user's. */
async function copyNotebooks(folder: string): Promise<void> {
  const source = packagePath('notebooks');
  for (const file of (await readdir(source)).filter((name) => /\.(ipynb|json|ts)$/.test(name))) {
    const [text, target] = [await readFile(join(source, file), 'utf8'), join(folder, file)];
    const present = existsSync(target) ? await readFile(target, 'utf8') : undefined;
    if (file !== HELPER) {
      if (present === undefined) await writeAtomic(target, text);
    } else if (present !== undefined && !present.startsWith(text.slice(0, 40))) {
      throw new UsageError(`${target} is not reviewlab's helper. Rename it, or choose another --work-dir.`);
    } else if (present !== text) {
      const api = JSON.stringify(pathToFileURL(packagePath('dist', 'notebook.js')).href);
      await writeAtomic(
        target,
        text.replace("'../dist/notebook.js'", () => api),
      );
    }
  }
}

function requirePrograms(): void {
  const missing = PROGRAMS.filter(({ command }) => !findProgram(command, process.env.PATH));
  if (missing.length === 0) return;
  const names = missing.map(({ conda }) => conda);
  throw new UsageError(
    [
      `The notebooks need ${names.join(' and ')} on PATH. Install with:`,
      `  conda install -c conda-forge ${names.join(' ')}`,
      'or with:',
      ...missing.map(({ otherwise }) => `  ${otherwise}`),
    ].join('\n'),
  );
}

export async function notebook({
  options,
  signal,
  log,
}: CommandLab<{ workDir: string; runId?: string; ip?: string; port?: number }>): Promise<number> {
  const { workDir, runId, ip, port } = options;
  if (runId) await openScoredRun(workDir, runId, {}, { signal, log });
  const folder = resolve(workDir, 'notebooks');
  await copyNotebooks(folder);
  log(`The notebooks are in ${folder}`);
  requirePrograms();

  // A kernel description of our own spares the user `deno jupyter --install`, and leaves their Jupyter as it is.
  const jupyterData = join(workFolders(workDir).cache, 'jupyter');
  await writeAtomic(join(jupyterData, 'kernels', 'deno', 'kernel.json'), JSON.stringify(KERNEL));
  const JUPYTER_PATH = [jupyterData, process.env.JUPYTER_PATH].filter(Boolean).join(delimiter);
  const passed = Object.entries(process.env).filter(([name]) => !SECRET_VARIABLE.test(name));
  // Root is the usual user in a container, and Jupyter refuses it unasked. The flag changes nothing for anyone else.
  const flags = ['--allow-root', ...(ip ? [`--ip=${ip}`] : []), ...(port ? [`--port=${port}`] : [])];
  const jupyter = {
    command: findProgram('jupyter-lab', process.env.PATH) as string,
    args: [...flags, 'explore.ipynb'],
    cwd: folder,
    env: { ...Object.fromEntries(passed), JUPYTER_PATH, REVIEWLAB_NOTEBOOK_RUN: runId },
    maxBytes: Infinity,
    onOutput: (text: string) => process.stdout.write(text),
    onErrorOutput: (text: string) => process.stderr.write(text),
    // SIGINT would leave its kernels running.
    closesItself: true,
  };
  try {
    return (await runProgram(jupyter, signal)).code === 0 ? EXIT.ok : EXIT.failed;
  } catch (error) {
    if (signal.aborted) return EXIT.interrupted;
    throw error;
  }
}
