// A whole review of small, synthetic Go files, with a model that answers at once. Its searches are for literal text: a
// regular expression with no plain text in it has to mask every file, and takes longer. Memory is our own process's
// peak in /proc, without git.

import { execFileSync } from 'node:child_process';
import { chunks } from '../common/collections.ts';
import { call, type Script } from '../test/support/scripted-model/script.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { built, inScratch, measure, printTable } from './measure.ts';
import { git } from './pull-requests.ts';

const SIZES = [
  { changed: 200, files: 200 },
  { changed: 2000, files: 2000 },
  { changed: 20_000, files: 20_000 },
  { changed: 10, files: 5000, searches: true },
  { changed: 10, files: 50_000, searches: true },
  { changed: 10, files: 500_000, searches: true },
  { changed: 2000, files: 50_000 },
];

/** Time and memory of a whole review, as the change and the repository grow, against a model that answers at once. */
export async function size(): Promise<void> {
  const rows = [];
  for (const { changed, files, searches = false } of SIZES) {
    const server = await startModelServer((request) => {
      server.requests.length = 0;
      return script(searches)(request);
    });
    const { seconds, megabytes } = await inScratch(async (home) => {
      await createRepository(home, files, changed);
      const line = built('review', '--repo', 'repository.git', '--commit', 'main', '--budget-tokens', '1000000000');
      return measure(line, { home, env: server.env(), memory: true });
    }).finally(server.close);
    rows.push([changed, files, searches ? 'yes' : 'no', `${seconds.toFixed(1)} s`, `${Math.round(megabytes)} MB`]);
  }
  printTable(['Changed files', 'Files in the repository', 'Model searches it', 'Wall', 'Peak memory'], rows);
}

/** Groups files by ten, and reads and comments on one file of each group. */
function script(searches: boolean): Script {
  return ({ tools, text, turn }) => {
    if (tools.includes('approve_all_comments')) return call('approve_all_comments');
    if (tools.includes('submit_groups'))
      return call('submit_groups', { groups: chunks(text.match(/^\S+\.go/gm) ?? [], 10) });
    const path = /<file path="(.+?)"/.exec(text)?.[1];
    const lookups = [call('code_search', { search_text: 'Step7x7(' }), call('file_find', { query_name: 'file7.go' })];
    if (turn === 1) return [call('file_read', { file_path: path }), ...(searches ? lookups : [])];
    const comment = {
      path,
      content: 'This is off by one.',
      existing_code: 'total += 1',
      category: 'correctness',
      severity: 'low',
    };
    return [call('code_comment', { comments: [comment] }), call('task_done')];
  };
}

async function createRepository(folder: string, files: number, changed: number): Promise<void> {
  const data = (text: string): string => `data ${text.length}\n${text}\n`;
  const file = (n: number, step: number): string => {
    const functions = Array.from(
      { length: 8 },
      (_, f) => `func Step${n}x${f}(total int) int {\n\ttotal += ${f === 4 ? step : 9}\n\treturn total\n}\n`,
    );
    return `M 644 inline pkg${n % 500}/file${n}.go\n${data(`package p\n\n${functions.join('\n')}`)}`;
  };
  const commit = (count: number, step: number): Buffer[] => [
    Buffer.from(`commit refs/heads/main\ncommitter Test <test@example.invalid> 0 +0000\n${data('Change')}`),
    ...Array.from({ length: count }, (_, n) => Buffer.from(file(n, step))),
  ];
  await git(folder, 'init', '-q', '--bare', 'repository.git');
  const input = Buffer.concat([...commit(files, 0), ...commit(changed, 1)]);
  execFileSync('git', ['--git-dir', 'repository.git', 'fast-import', '--quiet', '--depth=0'], { cwd: folder, input });
}
