import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

// This file and every built chunk sit one folder below the package root.
const root = fileURLToPath(new URL('..', import.meta.url));

/** The path of a file that ships with the package. The package is read-only: never write there. */
export function packagePath(...parts: string[]): string {
  return join(root, ...parts);
}

export const VERSION: string = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')).version;
