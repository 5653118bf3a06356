import { readFileSync } from 'node:fs';
import { packagePath } from '../../common/package.ts';

/** The first code block under a heading of docs/ci.md. */
export function ciExample(heading: string) {
  const page = readFileSync(packagePath('docs', 'ci.md'), 'utf8');
  return page.split(`\n## ${heading}\n`)[1].split(/^```\w*\n/m)[1];
}
