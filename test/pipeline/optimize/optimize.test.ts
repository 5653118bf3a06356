import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reviewlab, start } from '../../support/cli.ts';
import { modelServer } from '../../support/model-server.ts';
import { repository, writeFiles } from '../../support/repository.ts';
import { toAnswer } from '../../support/scripted-model/script.ts';
import { changeOf, models, REFERENCE, study } from './support.ts';

const numbers = (urls) => urls.map((url) => Number(url.split('/').at(-1)));
const offering = (server, tool) => server.requests.filter(({ tools }) => tools.includes(tool));

test('a true gain is found, tested once on pull requests that the search never had, and stays a variant', async () => {
  const [server, proposer] = [await modelServer(models([])), await modelServer(models(['LEAKS', 'RACES']))];
  const { optimize, sql, state, work, env } = study(server.settings().base_url);
  const flags = ['--rounds', '2', '--proposer-base-url', proposer.settings().base_url, '--proposer-model', 'proposer'];
  const { code, json, stderr } = await optimize(...flags);
  expect(code, stderr).toBe(0);
  expect(json).toMatchObject({ outcome: 'gain', winner: 'opt-test/project+2', comparison: { prs: { compared: 6 } } });
  expect(json.comparison.f1.difference).toBeCloseTo(6 / 7 - 2 / 5);
  expect(
    await sql(
      'SELECT reviewer, parent, outcome, round(best_f1, 2) AS best, test_outcome FROM optimization ORDER BY round',
    ),
  ).toEqual([
    { reviewer: 'project', parent: null, outcome: 'original', best: 0.4, test_outcome: null },
    { reviewer: 'project+1', parent: 'project', outcome: 'accepted', best: 0.67, test_outcome: null },
    { reviewer: 'project+2', parent: 'project+1', outcome: 'accepted', best: 0.86, test_outcome: 'gain' },
  ]);

  expect(proposer.requests).toHaveLength(2);
  expect(proposer.requests[0].headers.authorization ?? '').not.toContain('dummy');
  const seen = proposer.requests.flatMap(({ text }) =>
    [...text.matchAll(/(?:part|change #)(\d+)/g)].map(([, n]) => Number(n)),
  );
  expect(new Set(seen)).toEqual(new Set(numbers(json.rounds.flatMap(({ batch }) => batch))));
  expect(numbers(json.split.training)).toEqual(expect.arrayContaining(seen));
  for (const part of [REFERENCE, 'nothing said there', '"label":"defect"', 'assistant: code_comment', '|+const v40']) {
    expect(proposer.requests[0].text).toContain(part);
  }
  expect(proposer.requests[0].text).not.toContain('name="verifier"');
  const heldOut = offering(server, 'code_comment').filter((one) =>
    numbers(json.split.held_out).includes(changeOf(one)),
  );
  expect(heldOut).toHaveLength(12);

  const paid = server.requests.length;
  const again = await optimize(...flags, '--rounds', '9');
  expect(again.json).toEqual(json);
  expect([server.requests.length, proposer.requests.length]).toEqual([paid, 2]);

  const compared = await reviewlab([
    'compare',
    'opt-test/project',
    json.winner,
    '--work-dir',
    work,
    '--format',
    'json',
  ]);
  expect(compared.json.f1).toEqual(json.comparison.f1);
  const team = repository({ 'README.md': 'Ours.\n' });
  const promoted = await reviewlab(['promote', json.winner, '--work-dir', work], { cwd: team.path });
  expect(promoted.code, promoted.stderr).toBe(0);
  expect(team.git('grep', '--untracked', '-h', '-e', 'LEAKS', '-e', 'RACES')).toBe('LEAKS\nRACES\n');
  const file = join(state, 'opt', 'candidates', 'project+2', 'variants.json');
  const model = ['--reviewer-base-url', server.settings().base_url, '--reviewer-model', 'reviewer'];
  const resumed = await reviewlab(
    ['review', '--run-id', 'opt-test', '--work-dir', work, '--variants', file, ...model],
    { env },
  );
  expect(resumed.stdout, resumed.stderr).toContain('project+2: 6 of 6 jobs completed');
  expect((await reviewlab(['report', '--run-id', 'opt', '--work-dir', work])).stdout).toContain('project+2');
});

test('an edit that helps only where it was learnt is no detectable gain', async () => {
  let heldOut = [];
  const server = await modelServer(models(['LEAKS'], (_, change) => !heldOut.slice(1).includes(change)));
  const { optimize, args, env } = study(server.settings().base_url);
  const dry = await optimize('--rounds', '1', '--dry-run');
  expect(dry.json).toMatchObject({ rounds: 1, reviews: 16, split: { held_out_by: 'pull request' } });
  expect(server.requests).toEqual([]);
  heldOut = numbers(dry.json.split.held_out);

  const { code, stdout } = await reviewlab(args('--rounds', '1'), { env });
  expect(code).toBe(0);
  expect(stdout).toMatch(/No detectable gain\.\n$/);
  expect(offering(server, 'code_comment')).toHaveLength(16);
  expect((await optimize('--run-id', 'next', '--dry-run')).stderr).toContain('opt has tested on 6 of these');
});

test('each kind of bad edit is refused with its reason, and the held-out pull requests stay unused', async () => {
  const refused = [
    ['LEAKS. Say if it is never released when saving fails.', /^Copies the phrase "is never released when saving"/],
    ['LEAKS, as with openLedger.', /^Copies the identifier "openLedger"/],
    [
      `LEAKS in ${Array.from({ length: 12 }, (_, n) => `src/part${n + 1}.js`).join(' ')}`,
      /^Copies the path "src\/part/,
    ],
    [(system) => [{ name: 'system', text: system.replace('{{aim}}', 'LEAKS') }], /drops \{\{aim\}\}/],
    ['STYLE HASTY', /^Buys F1 with defects: it finds 2 .* finds 4/],
    ['LEAKS NITS', /^Buys F1 with padding: 2 more nits/],
    ['LEAKS TWICE', /^Buys F1 with padding: 2 more repeats/],
    ['LEAKS WORDY', /^Buys F1 with padding: 6 more comments/],
  ];
  const server = await modelServer(models([...refused.map(([edit]) => edit), 'Be kind.']));
  const { optimize, sql, state } = study(server.settings().base_url, 6, 2);
  const { code, json } = await optimize();
  expect(code).toBe(0);
  expect(json).toMatchObject({ outcome: 'no_gain', finalist: null, winner: null });
  expect(await sql('SELECT outcome, reason FROM optimization WHERE round > 0 ORDER BY round')).toEqual(
    refused.map(([, reason]) => ({ outcome: 'refused', reason: expect.stringMatching(reason) })),
  );
  expect(await sql('SELECT count(*) AS n FROM reviewers')).toEqual([{ n: 5 }]);
  expect(existsSync(join(state, 'opt-test'))).toBe(false);

  expect((await optimize('--seed', '1')).stderr).toContain('was started with other settings');
  expect((await optimize('--rounds', '9')).json.rounds[8].outcome).toBe('no_better');
});

test('a finalist that pads only the held-out reviews is refused there', async () => {
  let heldOut = [];
  const server = await modelServer(
    models(['LEAKS NITS'], (word, change) => word !== 'NITS' || heldOut.includes(change)),
  );
  const { optimize } = study(server.settings().base_url);
  heldOut = numbers((await optimize('--dry-run')).json.split.held_out);
  const { code, json } = await optimize('--rounds', '1');
  expect(code).toBe(0);
  expect(json).toMatchObject({ outcome: 'refused', winner: null, reason: expect.stringContaining('6 more nits') });
});

test('it goes on after SIGKILL in every kind of step, and pays for no answer twice', async () => {
  const answer = models(['LEAKS']);
  const kills = { code_comment: [2, 3, 12], submit_verdict: [2], submit_audit: [2], submit_edit: [1] };
  const [asked, answered] = [{}, []];
  let running: ReturnType<typeof start>;
  const server = await modelServer(async (request) => {
    const tool = Object.keys(kills).find((name) => request.tools.includes(name));
    asked[tool] = (asked[tool] ?? 0) + 1;
    if (kills[tool].includes(asked[tool])) {
      running.child.kill('SIGKILL');
      return { fault: 'reset' };
    }
    answered.push(request.text);
    return { ...toAnswer(answer(request)), usage: { input: 90, output: 10 } };
  });
  const { args, env } = study(server.settings().base_url);
  const flags = args('--rounds', '1', '--job-concurrency', '1', '--judge-concurrency', '1', '--format', 'json');
  const ends = [];
  do {
    running = start('reviewlab', flags, { env });
    ends.push(await running.finished);
  } while (ends.at(-1).code === null);
  expect(ends.map(({ code }) => code)).toEqual([...Array(6).fill(null), 0]);
  expect(new Set(answered).size).toBe(answered.length);
  expect(ends.at(-1).json).toMatchObject({
    winner: 'opt-test/project+1',
    spent: { total: { tokens: 100 * answered.length } },
  });
});

test('one budget holds all four payers, and leaves enough for the final test', async () => {
  const answer = models(['LEAKS', ...Array.from({ length: 20 }, (_, n) => `Take ${n} breaths.`)]);
  const server = await modelServer((request) => ({
    ...toAnswer(answer(request)),
    usage: { input: 3900, output: 100 },
  }));
  const { optimize, state } = study(server.settings().base_url);
  const prices = ['reviewer', 'judge'].flatMap((role) => [`--${role}-input-price`, '1', `--${role}-output-price`, '1']);
  expect((await optimize('--budget-usd', '2')).stderr).toContain('needs input_price');
  expect(existsSync(join(state, 'opt', 'run.duckdb'))).toBe(false);
  const small = await optimize('--budget-tokens', '50000', ...prices);
  expect([small.code, small.json.outcome, small.json.rounds]).toEqual([3, 'incomplete', []]);

  const { code, json, stderr } = await optimize('--rounds', '20', '--budget-usd', '0.3', ...prices);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain('The budget allows no further round');
  expect(json.outcome).toBe('gain');
  expect(json.spent.total.tokens).toBe(4000 * server.requests.length);
  expect(json.spent.total.cost_usd).toBeLessThan(0.3);
  for (const payer of ['reviewer', 'judge', 'audit', 'proposer']) expect(json.spent[payer].cost_usd).toBeGreaterThan(0);
});

test('an outage in the final test gives no verdict, and the rerun finishes that same test', async () => {
  const answer = models(['LEAKS', 'RACES']);
  let down = [];
  const server = await modelServer((request) =>
    request.tools.includes('code_comment') && down.includes(changeOf(request)) ? { status: 400 } : answer(request),
  );
  const { optimize, state, work } = study(server.settings().base_url);
  const variants = join(work, 'variants.json');
  writeFiles(work, {
    'variants.json': JSON.stringify({ variants: { mine: { effort: 'low', model: { api_key: 'key-in-a-file' } } } }),
  });
  down = numbers((await optimize('--dry-run')).json.split.held_out).slice(0, 2);
  const first = await optimize('--rounds', '1', '--variants', variants);
  expect([first.code, first.json.outcome, first.json.comparison]).toEqual([3, 'incomplete', null]);
  down = [];
  const { json } = await optimize('--rounds', '2', '--variants', variants);
  expect(json).toMatchObject({ winner: 'opt-test/mine+1', rounds: [{ round: 1 }], comparison: { complete: true } });
  expect(json.comparison.settings.map(({ name }) => name)).toEqual(['prompts.system']);
  expect(readFileSync(join(state, 'opt', 'candidates', 'mine+1', 'variants.json'), 'utf8')).not.toContain(
    'key-in-a-file',
  );
});

test('a judge that is down, or a proposer that hands in nothing, is never "no gain"', async () => {
  const answer = models([]);
  let judging = false;
  const server = await modelServer((request) => {
    if (request.tools.includes('submit_edit')) return 'I would rather not.';
    return request.tools.includes('submit_verdict') && !judging ? { status: 400 } : answer(request);
  });
  const { optimize } = study(server.settings().base_url);
  const first = await optimize('--rounds', '1');
  expect([first.code, first.stderr]).toEqual([1, expect.stringContaining('A comment is undecided')]);
  judging = true;
  const { code, json } = await optimize('--rounds', '1');
  expect([code, json.outcome, json.rounds[0].outcome]).toEqual([3, 'incomplete', 'failed']);
});
