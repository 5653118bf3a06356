import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

// Outside the checkout, so that neither node_modules nor a packed tarball ever holds these programs.
const root = process.env.REVIEWLAB_TEST_TOOLS ?? join(homedir(), '.cache', 'reviewlab-test-tools');

function installOnce(packages: string[], command: (folder: string) => string[]) {
  const folder = join(root, packages.join('+').replace(/[^\w.+-]/g, '_'));
  const done = `${folder}.done`;
  if (!existsSync(done)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(root, { recursive: true });
    const [program, ...args] = command(folder);
    execFileSync(program as string, [...args, ...packages], { stdio: ['ignore', 2, 2] });
    writeFileSync(done, '');
  }
  return folder;
}

/** Installs programs from conda-forge with micromamba, once, and gives the folder that holds them. */
export function fromConda(...packages: string[]) {
  const create = (folder: string) => ['micromamba', 'create', '-qy', '-p', folder, '-c', 'conda-forge'];
  return join(installOnce(packages, create), 'bin');
}

/** Installs npm packages, once, and gives their node_modules folder. */
export function fromNpm(...packages: string[]) {
  return join(
    installOnce(packages, (folder) => ['npm', 'install', '--no-audit', '--no-fund', '--prefix', folder]),
    'node_modules',
  );
}
