#!/usr/bin/env node
import { requireCompiled } from '../common/compiled.ts';
import { packagePath, VERSION } from '../common/package.ts';

// Editors and hooks ask for the version often, so it is answered before anything else loads.
if (process.argv.length === 3 && process.argv[2] === '--version') process.stdout.write(`${VERSION}\n`);
else {
  const { main } = requireCompiled<typeof import('./daily/program.ts')>(packagePath('dist', 'review-program.cjs'));
  process.exitCode = await main(process.argv.slice(2));
}
