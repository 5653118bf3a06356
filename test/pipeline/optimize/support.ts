// A dataset whose every change has the same kinds of lines, and models whose answers follow from words in the prompts.
import { join } from 'node:path';
import { reviewlab, scratch } from '../../support/cli.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { call } from '../../support/scripted-model/script.ts';

export const REFERENCE = 'The handle from openLedger is never released when saving fails.';

/** By line. Lines 1, 5 and 9 have a reference. */
const KINDS = { 1: 'plain', 5: 'leak', 9: 'race', 13: 'hidden' };

export function study(modelUrl: string, count = 12, batch = 1) {
  const numbers = Array.from({ length: count }, (_, index) => index + 1);
  const code = (n) =>
    Array.from({ length: 40 }, (_, line) => `const v${line + 1} = step(${n}, ${line + 1});\n`).join('');
  const repo = repository({ 'README.md': 'A project.\n' }, ...numbers.map((n) => ({ [`src/part${n}.js`]: code(n) })));
  const commits = repo.git('rev-list', '--reverse', 'HEAD').trim().split('\n');
  const entries = numbers.map((n) => ({
    githubPrUrl: `https://example.com/team/app/pull/${n}`,
    source_commit: commits[n - 1],
    target_commit: commits[n],
    comments: [1, 5, 9].map((line) => ({
      ...{ path: `src/part${n}.js`, from_line: line, to_line: line },
      note: `${KINDS[line]} in change #${n}#. ${line === 5 ? REFERENCE : ''}`,
    })),
  }));
  const [data, work] = [scratch(), scratch()];
  writeFiles(data, { 'positive_samples.json': JSON.stringify(entries) });
  const flags = [
    ...['--work-dir', work, '--run-id', 'opt', '--dataset-dir', data, '--repo-url', repo.path],
    ...[
      '--reviewer-base-url',
      modelUrl,
      '--reviewer-model',
      'reviewer',
      '--judge-base-url',
      modelUrl,
      '--judge-model',
      'judge',
    ],
    ...['--batch-prs', String(batch), '--validation-prs', '1'],
  ];
  const env = { CODE_REVIEW_REVIEWER_API_KEY: 'dummy', CODE_REVIEW_JUDGE_API_KEY: 'dummy' };
  const args = (...more) => ['optimize', ...flags, ...more];
  return {
    ...{ work, env, args },
    state: join(work, '.state', 'runs'),
    optimize: (...more) => reviewlab(args('--format', 'json', ...more), { env }),
    sql: async (query) => (await reviewlab(['sql', query, '--work-dir', work, '--format', 'json'])).json,
  };
}

/** Each word in the system prompt changes the comments, which are [line, issue, label]. */
const HABITS = {
  LEAKS: (comments) => [...comments, [5, 'leak', 'defect']],
  RACES: (comments) => [...comments, [9, 'race', 'defect']],
  STYLE: (comments) => [...comments, [5, 'leak', 'worth']],
  HASTY: (comments) => comments.filter(([, issue]) => issue !== 'hidden'),
  NITS: (comments) => [...comments, [20, 'spacing', 'nit']],
  TWICE: (comments) => [...comments, [24, 'plain', 'defect']],
  WORDY: (comments) => [...comments, [28, 'naming', 'worth'], [32, 'logging', 'worth']],
};

export const changeOf = (request): number => Number(/src\/part(\d+)\.js/.exec(request.text)?.[1]);

function reviewOf(request, knows: (word: string, change: number) => boolean) {
  const n = changeOf(request);
  const usual = [
    [1, 'plain', 'defect'],
    [13, 'hidden', 'defect'],
  ];
  const habits = Object.entries(HABITS).filter(([word]) => request.system.includes(word) && knows(word, n));
  const comments = habits
    .reduce((all, [, habit]) => habit(all), usual)
    .map(([line, issue, label]) => ({
      ...{ path: `src/part${n}.js`, start_line: line, existing_code: `const v${line} = step(${n}, ${line});` },
      ...{ content: `${issue} ${label} at${line} of${n}`, category: 'correctness', severity: 'low', confidence: 0.9 },
    }));
  return [call('code_comment', { comments }), call('task_done')];
}

function auditOf({ text }) {
  const rows = (tag) =>
    (new RegExp(`<${tag}>\n([^]*?)\n</${tag}>`).exec(text)?.[1].split('\n') ?? []).map((row) => JSON.parse(row));
  const issues = {};
  for (const { id, comment } of rows('comments')) {
    const [summary, label] = comment.split(' ');
    issues[summary] ??= {
      ids: [],
      summary,
      label,
      same_as: rows('known_issues').find(({ claim }) => claim === summary)?.id,
    };
    issues[summary].ids.push(id);
  }
  return call('submit_audit', { issues: Object.values(issues) });
}

/** An edit is text to add to the system prompt, or a function from that prompt to the tool's `prompts`. */
export function models(edits, knows = (_word: string, _change: number) => true) {
  return (request) => {
    const { tools, text } = request;
    if (tools.includes('submit_verdict')) return call('submit_verdict', { same_issue: true, reason: 'Same place.' });
    if (tools.includes('submit_audit')) return auditOf(request);
    if (!tools.includes('submit_edit')) return reviewOf(request, knows);
    const system = /<(prompt-\w+) name="system">\n([\s\S]*?)\n<\/\1>/.exec(text)[2];
    const edit = edits[text.match(/"rationale":/g)?.length ?? 0];
    const prompts = typeof edit === 'string' ? [{ name: 'system', text: `${system}\n${edit}` }] : edit(system);
    return call('submit_edit', { rationale: 'It overlooks things.', prompts });
  };
}
