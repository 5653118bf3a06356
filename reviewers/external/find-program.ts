import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, resolve } from 'node:path';

/** The full path of a program: one with a slash starts from `cwd`, and a bare name is looked up on PATH. */
export function findProgram(program: string, path = '', cwd = '.'): string | undefined {
  // A relative entry of PATH could lead into the reviewed repository.
  const folders = /[\\/]/.test(program) ? [cwd] : path.split(delimiter).filter(isAbsolute);
  const names = process.platform === 'win32' ? [`${program}.exe`, program] : [program];
  return folders.flatMap((folder) => names.map((name) => resolve(folder, name))).find(canRun);
}

function canRun(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
