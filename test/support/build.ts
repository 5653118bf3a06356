import { execFileSync } from 'node:child_process';

/** Tests drive the built commands, so every test run starts from a fresh build. */
export default function build() {
  execFileSync(process.execPath, ['tools/build.mjs'], { stdio: 'inherit' });
}
