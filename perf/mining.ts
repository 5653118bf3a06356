// `dataset build` runs with its defaults on synthetic histories, in which every tenth commit is a fix.
// Soundness is not measured here. For that, a model reads references drawn at random from a real repository, each with
// the diff around it. A sound one is a real fault that the change brought in, at those lines, and can be recognised
// from its text.

import { join } from 'node:path';
import { createBare } from '../change/git/repository.ts';
import { barePlace, feedGit } from '../change/git/run.ts';
import { built, inScratch, measure, printTable } from './measure.ts';

const FILES = 500;

/** Twelve commits a day. Each writes a function, and every tenth mends the one from five commits before. */
async function* history(commits: number): AsyncGenerator<string> {
  for (let n = 0; n < commits; n++) {
    const isFix = n % 10 === 9;
    const id = isFix ? n - 5 : n;
    const message = isFix ? `Fix reading past the last row in sum${id}` : `Add sum${id}`;
    const code = `export function sum${id}(rows) {\n  for (let i = 0; i ${isFix ? '<' : '<='} rows.length; i++) add(rows[i], ${id});\n}\n`;
    yield `commit refs/heads/main\ncommitter a <a> ${1e9 + n * 7200} +0000\ndata ${message.length}\n${message}\n`;
    yield `M 100644 inline src/${id % FILES}/f${id}.js\ndata ${code.length}\n${code}\n`;
  }
}

/** `dataset build` with its defaults, on histories of growing length. */
export async function mining(): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const commits of [100, 3000, 30_000]) {
    await inScratch(async (home) => {
      const repo = join(home, 'repo');
      createBare(repo);
      await feedGit(barePlace(repo), ['fast-import', '--quiet'], history(commits));
      const command = built('reviewlab', 'dataset', 'build', 'out', '--repo', repo, '--format', 'json');
      const { seconds, megabytes, stdout } = await measure(command, { home, memory: true });
      const [dev, test] = JSON.parse(stdout).splits;
      rows.push([commits, dev.references + test.references, `${seconds.toFixed(1)} s`, `${Math.round(megabytes)} MB`]);
    });
  }
  printTable(['Commits', 'References', 'Time', 'Memory'], rows);
}
