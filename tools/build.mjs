// Builds dist/. All code sits directly in it, so the package root is always one folder up.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

// These load on every review, and a bundle starts several times faster than their module trees.
const BUNDLED = [
  '@anthropic-ai/sdk',
  'openai',
  'commander',
  'diff',
  'env-paths',
  'ignore',
  'p-queue',
  'picomatch',
  'simple-git',
  'yaml',
  'zod',
];

const GRAMMARS = [
  ...['c', 'cpp', 'go', 'java', 'javascript', 'php', 'python', 'rust', 'typescript'].map(
    (name) => `tree-sitter-${name}/tree-sitter-${name}.wasm`,
  ),
  'tree-sitter-c-sharp/tree-sitter-c_sharp.wasm',
  'tree-sitter-typescript/tree-sitter-tsx.wasm',
];

const FOR_NODE = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  logLevel: 'warning',
};

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist/grammars', { recursive: true });
for (const grammar of GRAMMARS) copyFileSync(`node_modules/${grammar}`, `dist/grammars/${basename(grammar)}`);

const program = resolve('dist/review-program.cjs');
await Promise.all([
  build({
    ...FOR_NODE,
    entryPoints: { reviewlab: 'scripts/reviewlab.ts', notebook: 'scripts/notebook-api.ts' },
    outdir: 'dist',
    splitting: true,
    format: 'esm',
    // Bundled CommonJS packages call require() for Node's own modules.
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
    },
  }),
  // These start often, so each is one file.
  build({
    ...FOR_NODE,
    entryPoints: {
      review: 'scripts/review.ts',
      'claude-guard': 'reviewers/claude/guard-hook.ts',
      compiled: 'common/compiled.ts',
    },
    outdir: 'dist',
    format: 'esm',
  }),
  // What `review` loads through common/compiled.ts. A script run that way has require(), but no import().
  build({
    ...FOR_NODE,
    entryPoints: ['scripts/daily/program.ts'],
    outfile: program,
    format: 'cjs',
    minifyWhitespace: true,
    lineLimit: 200,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'bundleUrl' },
  }),
  // The HTML report inlines this script and its styles.
  build({ entryPoints: ['reports/html/viewer.ts'], outdir: 'dist', bundle: true, minify: true, format: 'iife' }),
]);

// V8 compiles a function only at its first call unless told otherwise, and takes bytecode only under the same flags.
const { bytecodePath, compile } = await import('../dist/compiled.js');
setFlagsFromString('--no-lazy');
const script = compile(program);
setFlagsFromString('--lazy');
writeFileSync(bytecodePath(program), script.createCachedData());
