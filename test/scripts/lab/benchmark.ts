import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { openStudy } from '../../../pipeline/store/study.ts';
import { type RunOptions, scratch, start } from '../../support/cli.ts';
import { call, type Script } from '../../support/model-server.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { prepareRun, runHere } from './set-up.ts';

export const REFERENCE = 'The divisor can be zero, and the quotient is then infinite.';
export const LATER = 'fixedAfterTheReview';
export const prUrl = (number: number) => `https://github.com/acme/calc/pull/${number}`;

/** Finds the one defect of each pull request, in words of its own. */
export const finder: Script = ({ tools, text, turn }) => {
  if (!tools.includes('code_comment')) return call('approve_all_comments');
  const comment = {
    path: /part\d+\.js/.exec(text)?.[0],
    content: 'With a zero divisor the quotient is infinite.',
    existing_code: 'return total / count;',
    category: 'correctness',
    severity: 'high',
  };
  return turn === 1 ? [call('code_comment', { comments: [comment] }), call('task_done')] : call('task_done');
};

/** A work folder, and a dataset of pull requests to one real repository whose last commit fixes them all. */
export function benchmark(prs = 2) {
  const repo = repository({ 'README.md': 'A calculator.\n' });
  const code = (body: string) => `export function mean(total, count) {\n  ${body}\n}\n`;
  const entries = Array.from({ length: prs }, (_, index) => {
    const path = `part${index + 1}.js`;
    return {
      githubPrUrl: prUrl(index + 1),
      project_main_language: 'JavaScript',
      source_commit: repo.git('rev-parse', 'HEAD').trim(),
      target_commit: repo.commit({ [path]: code('return total / count;') }, 'Add a mean'),
      comments: [{ note: REFERENCE, path, side: 'right', from_line: 2, to_line: 2 }],
    };
  });
  repo.commit(Object.fromEntries(entries.map(({ comments }) => [comments[0].path, code(`return ${LATER}();`)])), LATER);

  const home = scratch();
  const write = (files: Record<string, string | Buffer>) => writeFiles(home, files);
  const saveDataset = () => write({ 'dataset/positive_samples.json': JSON.stringify(entries) });
  saveDataset();
  mkdirSync(join(home, 'mirror/acme'), { recursive: true });
  symlinkSync(repo.path, join(home, 'mirror/acme/calc'));

  /** A command line, split at spaces. The work folder is the current one. */
  const begin = (line: string, env?: RunOptions['env']) => start('reviewlab', line.split(' '), { home, env });
  return {
    home,
    entries,
    write,
    saveDataset,
    begin,
    /** The flags that only the first command on a run needs. */
    source: '--dataset-dir dataset --repo-url mirror/{owner}/{name}',
    prepare: (runId = 'r') => prepareRun(home, runId, join(home, 'mirror/{owner}/{name}')),
    database: (runId: string) => join(home, '.state/runs', runId, 'run.duckdb'),
    run: (line: string, env?: RunOptions['env']) => runHere(line.split(' '), home, env),
    /** In this process, since starting the command costs more than the query. */
    async sql(query: string) {
      const study = await openStudy(home);
      return study.select(query).finally(study.close);
    },
  };
}

/** One line of an import that holds `copies` of a pull request's reference. */
export function importLine(number: number, copies = 1) {
  const comment = { path: `part${number}.js`, start_line: 2, end_line: 2, content: REFERENCE };
  return `${JSON.stringify({ pr_url: prUrl(number), comments: Array(copies).fill(comment) })}\n`;
}
