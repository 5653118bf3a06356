// Builds dist/. All code sits directly in it, so the package root is always one folder up.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { knownModels } from './known-models.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

// These load on every review, and a bundle starts several times faster than their module trees.
const BUNDLED = [
  '@anthropic-ai/sdk',
  '@modelcontextprotocol/server',
  'openai',
  'commander',
  'diff',
  'env-paths',
  'ignore',
  'log-update',
  'p-queue',
  'picomatch',
  'simple-git',
  'string-width',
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
writeFileSync('dist/known-models.json', JSON.stringify(knownModels()));

const ESM = {
  ...FOR_NODE,
  outdir: 'dist',
  splitting: true,
  format: 'esm',
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
};

// Each also runs alone, as `npx zx dist/stage-score.js --run-id ID`.
const STAGES = Object.fromEntries(
  ['prepare', 'review', 'score', 'audit', 'report'].map((name) => [`stage-${name}`, `scripts/${name}.ts`]),
);

await Promise.all([
  build({
    ...ESM,
    entryPoints: {
      ...STAGES,
      index: 'index.ts',
      reviewlab: 'scripts/reviewlab.ts',
      notebook: 'scripts/notebook-api.ts',
    },
  }),
  // These start often. Built apart, they share no chunk with the benchmark, and load fewer.
  build({
    ...ESM,
    entryPoints: { review: 'scripts/daily/main.ts', 'claude-guard': 'reviewers/claude/guard-hook.ts' },
    chunkNames: 'review-[hash]',
    minifyWhitespace: true,
    lineLimit: 200,
  }),
  // Every job of `review serve` loads this. Built with `review`, it would cut that into more chunks.
  build({
    ...ESM,
    entryPoints: { 'serve-thread': 'delivery/serve/thread-entry.ts' },
    chunkNames: 'serve-[hash]',
    minifyWhitespace: true,
    lineLimit: 200,
  }),
  // The HTML report inlines this script and its styles.
  build({ entryPoints: ['reports/html/viewer.ts'], outdir: 'dist', bundle: true, minify: true, format: 'iife' }),
]);
