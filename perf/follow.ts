// A pull request adds 100 of our own source files. Each of 20 later pushes edits a returning line of one file, which
// fixes a finding and brings in that function's callers. Every push is followed on a fresh machine, so no cache helps.

import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { encode } from 'gpt-tokenizer/encoding/o200k_base';
import { packagePath } from '../common/package.ts';
import { startForge } from '../test/support/forge.ts';
import { call, type Script } from '../test/support/scripted-model/script.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { built, inScratch, measure, median, printTable } from './measure.ts';
import { git } from './pull-requests.ts';

const FILES = 100;
const PUSHES = 20;

/** Objects to the first line that returns in each file that it is shown for the first time, and calls any edit a fix. */
const script: Script = ({ tools, messages: [first] }) => {
  const text = first?.text ?? '';
  if (tools.includes('submit_recheck')) {
    const ids = text.match(/(?<=^\{"id":")c-\d+/gm) ?? [];
    return call('submit_recheck', { verdicts: ids.map((id) => ({ id, verdict: 'fixed', reason: 'It was changed.' })) });
  }
  if (!tools.includes('code_comment')) return call(tools.at(-1) as string, { groups: [] });
  const comments = [...text.matchAll(/<file path="(.*?)"([\s\S]*?)<\/file>/g)].flatMap(([, path, rows = '']) => {
    const [, line, existing_code] =
      (!rows.includes('Reviewed before') && /^(\d+)\|\+( +return .*;)$/m.exec(rows)) || [];
    const words = { content: 'This result may surprise a caller.', severity: 'low', category: 'maintainability' };
    return line ? { path, existing_code, start_line: Number(line), ...words } : [];
  });
  return [...(comments.length > 0 ? [call('code_comment', { comments })] : []), call('task_done')];
};

/** What one-file pushes cost on a request that adds 100 of our own source files, each followed on a fresh machine. */
export async function follow(): Promise<void> {
  await inScratch(async (folder) => {
    const tracked = await git(packagePath(), 'ls-files', 'change', 'models', 'reviewers');
    const paths = tracked
      .split('\n')
      .filter((path) => path.endsWith('.ts'))
      .slice(0, FILES);
    const commit = async (): Promise<string> => {
      await git(folder, 'add', '-A');
      await git(folder, '-c', 'user.name=T', '-c', 'user.email=t@example.invalid', 'commit', '--allow-empty', '-qm.');
      return (await git(folder, 'rev-parse', 'HEAD')).trim();
    };
    await git(folder, 'init', '-qb', 'main');
    await commit();
    await git(folder, 'checkout', '-qb', 'topic');
    for (const path of paths) await cp(packagePath(path), join(folder, path));

    let [requests, tokens] = [0, 0];
    const forge = await startForge('github', join(folder, '.git'));
    const model = await startModelServer((seen) => {
      [requests, tokens] = [requests + 1, tokens + encode(seen.text + JSON.stringify(seen.body.tools)).length];
      return script(seen);
    });
    const push = async (): Promise<{ requests: number; tokens: number; seconds: number }> => {
      [requests, tokens] = [0, 0];
      forge.push(7, await commit());
      const env = { ...model.env(), ...forge.env(7) };
      const { seconds } = await inScratch((home) => measure(built('review', 'follow'), { home, env }));
      return { requests, tokens, seconds };
    };

    const first = await push();
    const later: (typeof first)[] = [];
    // An edit of a line that returns fixes a finding, and brings in the function's callers.
    for (const path of paths.filter((_, at) => at % (FILES / PUSHES) === 0)) {
      const text = await readFile(join(folder, path), 'utf8');
      await writeFile(join(folder, path), `${text.replace(/^( +return )(.*);$/m, '$1checked($2);')}// Edited.\n`);
      later.push(await push());
    }
    forge.close();
    await model.close();

    const all = (key: keyof typeof first): number[] => later.map((one) => one[key]);
    const row = (name: string, pick: (key: keyof typeof first) => number): (string | number)[] => [
      ...[name, pick('requests'), pick('tokens'), `${((100 * pick('tokens')) / first.tokens).toFixed(1)}%`],
      `${pick('seconds').toFixed(1)} s`,
    ];
    printTable(
      ['Push', 'Requests', 'Input tokens', 'Of the first', 'Wall'],
      [
        row(`The first, of ${paths.length} files`, (key) => first[key]),
        row(`One file, median of ${later.length}`, (key) => median(all(key))),
        row('One file, worst', (key) => Math.max(...all(key))),
      ],
    );
  });
}
