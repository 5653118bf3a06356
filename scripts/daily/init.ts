import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { EXIT, UsageError } from '../../common/errors.ts';
import { packagePath } from '../../common/package.ts';
import { fill } from '../../common/template.ts';
import { locate } from '../../reviewers/task/location.ts';
import { POLICY_FILE } from '../../reviewers/task/policy.ts';
import { log } from './streams.ts';

export async function init({ repo = '.' }: { repo?: string }): Promise<number> {
  const path = join((await locate(repo)).root, POLICY_FILE);
  const schema = pathToFileURL(packagePath('schemas', 'policy.schema.json')).href;
  const starter = fill(await readFile(packagePath('reviewers', 'daily', 'starter.yaml'), 'utf8'), { schema });
  await writeFile(path, starter, { flag: 'wx' }).catch((error) => {
    throw error.code === 'EEXIST' ? new UsageError(`${path} already exists, and is left as it is.`) : error;
  });
  log(`Wrote ${path}. Edit it, try it with "review --preview", and commit it.`);
  return EXIT.ok;
}
