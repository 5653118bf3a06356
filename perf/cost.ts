// Five pull requests of gofr, on the 10 Go files that the peer selects. The model takes 1 s a call and finds one issue
// a pull request. Billed tokens are o200k prompt tokens, tools included, and a prefix that an earlier, finished request
// of the same review sent counts one tenth. Each row is the median of three runs with no result cache. The script that
// reads and searches takes four turns a pull request, so no reviewer can finish it in under 20 s. This is the best case
// for `sweep`: its finders all raise the same candidate, and each further one would cost a verifier's conversation. The
// peer is the binary of `@alibaba-group/ocr-linux-x64`.

import { encode } from 'gpt-tokenizer/encoding/o200k_base';
import { call, type Script, type Seen } from '../test/support/scripted-model/script.ts';
import { startModelServer, TEST_KEY } from '../test/support/scripted-model/server.ts';
import { built, inScratch, measure, median, printTable } from './measure.ts';
import { checkOut, type Fetched, fetchPullRequests, git, type RealInput } from './pull-requests.ts';

const LATENCY_MS = 1000;
const CACHED_SHARE = 0.1;
const RUNS = 3;

/** A pull request, the files that both reviewers are given, and the one line that the script objects to. */
interface Case extends Fetched {
  checkout: string;
  changed: string[];
  files: string[];
  path: string;
  quote: string;
}

interface Cost {
  requests: number;
  billed: number;
  seconds: number;
}

type Command = (pr: Case, baseUrl: string) => { line: string[]; env: Record<string, string> };

/** Requests, billed tokens and wall time on gofr's pull requests, for us and, given its binary, for OpenCodeReview. */
export async function cost(input: RealInput, peer?: string): Promise<void> {
  await inScratch(async (folder) => {
    const cases = await Promise.all(
      (await fetchPullRequests(input, ['gofr-dev/gofr'], folder)).map((pr) => caseOf(pr, folder)),
    );
    console.log(`${cases.length} pull requests, ${cases.flatMap(({ files }) => files).length} files.\n`);
    const rows: (string | number)[][] = [];
    for (const investigates of [false, true]) {
      const script = investigates ? 'reads, searches, comments' : 'comments in one turn';
      const add = (name: string, { requests, billed, seconds }: Cost, base?: Cost): void => {
        const ratios = base && `${(billed / base.billed).toFixed(2)}× and ${(seconds / base.seconds).toFixed(2)}×`;
        rows.push([script, name, requests, Math.round(billed), `${seconds.toFixed(1)} s`, ratios ?? '']);
      };
      const theirs = peer ? await costOf(cases, peerCommand(peer), investigates) : undefined;
      if (theirs) add('OpenCodeReview', theirs);
      for (const strategy of ['ranked', 'rounds', 'sweep']) {
        add(`\`${strategy}\``, await costOf(cases, ourCommand(strategy), investigates), theirs);
      }
    }
    printTable(['Script', 'Reviewer', 'Requests', 'Billed tokens', 'Wall', 'Tokens and wall, of the peer’s'], rows);
  });
}

async function caseOf(pr: Fetched, folder: string): Promise<Case> {
  const checkout = await checkOut(pr, folder);
  const diff = async (...args: string[]): Promise<string[]> =>
    (await git(checkout, 'diff', pr.view.base, pr.view.head, ...args)).trimEnd().split('\n');
  // The files that the peer selects, which leaves out tests.
  const files = (await diff('--name-only', '--diff-filter=d')).filter((path) => /(?<!_test)\.go$/.test(path));
  const diffs = await Promise.all(files.map(async (path) => ({ path, lines: await diff('--', path) })));
  const added = diffs.flatMap(({ path, lines }) =>
    lines.flatMap((line) => (/^\+\t/.test(line) ? [{ path, quote: line.slice(1) }] : [])),
  );
  const longest = added.reduce((best, line) => (line.quote.length > best.quote.length ? line : best));
  return { ...pr, checkout, files, changed: await diff('--name-only'), ...longest };
}

const rangeOf = ({ view }: Case): string[] => ['--from', view.base, '--to', view.head, '--format', 'json'];

function ourCommand(strategy: string): Command {
  return (pr, baseUrl) => ({
    line: built('review', ...rangeOf(pr), '--strategy', strategy, ...pr.files.flatMap((path) => ['--include', path])),
    env: {
      CODE_REVIEW_REVIEWER_BASE_URL: baseUrl,
      CODE_REVIEW_REVIEWER_MODEL: 'scripted',
      CODE_REVIEW_REVIEWER_API_KEY: TEST_KEY,
    },
  });
}

function peerCommand(binary: string): Command {
  return (pr, baseUrl) => {
    const others = pr.changed.filter((path) => !pr.files.includes(path));
    return {
      line: [binary, 'review', ...rangeOf(pr), '--exclude', others.join(',')],
      env: {
        OCR_NO_UPDATE: '1',
        OCR_LLM_URL: baseUrl,
        OCR_LLM_TOKEN: TEST_KEY,
        OCR_LLM_MODEL: 'scripted',
        OCR_LLM_PROTOCOL: 'openai',
      },
    };
  };
}

/** Finds one issue a pull request, once a reviewer shows it the line, and puts all files in one group. */
function answer(pr: Case, investigates: boolean, { tools, messages, turn, system }: Seen): ReturnType<Script> {
  const text = messages.flatMap(({ role, text }) => (role === 'user' ? [text] : [])).join('\n');
  const content = 'This can fail without the caller noticing.';
  if (tools.includes('approve_all_comments')) return call('approve_all_comments');
  if (tools.includes('submit_groups')) return call('submit_groups', { groups: [pr.files] });
  if (tools.length === 0 && /group/i.test(system)) return JSON.stringify([{ label: 'all', files: pr.files }]);
  const verifying = tools.includes('submit_verification');
  if (!verifying && !tools.includes('code_comment')) return 'Check the error handling.';

  // A later round that is told of the issue has nothing to add.
  if (turn === 1 && !verifying && text.includes(content)) return call('task_done');
  const shown = text.includes(pr.quote.trim());
  const own = shown ? pr.path : pr.files.findLast((path) => text.includes(`path="${path}"`));
  const comments = [{ path: pr.path, content, existing_code: pr.quote, category: 'correctness', severity: 'medium' }];
  const ending = verifying
    ? [call('submit_verification', { evidence: pr.quote, reason: content, verdict: 'confirmed', confidence: 0.9 })]
    : [...(shown ? [call('code_comment', { comments })] : []), call('task_done')];
  if (!investigates || !tools.includes('file_read')) return ending;
  const lookups = [call('file_read', { file_path: own }), call('code_search', { search_text: pr.quote.trim() })];
  return [...lookups, ...ending][turn - 1] ?? call('task_done');
}

/** The run with the median wall time. Each starts in an empty home, so no cache helps. */
async function costOf(cases: Case[], command: Command, investigates: boolean): Promise<Cost> {
  const runs: Cost[] = [];
  for (let run = 0; run < RUNS; run++) {
    const total = { requests: 0, billed: 0, seconds: 0 };
    for (const pr of cases) {
      const sent: Sent[] = [];
      const server = await startModelServer(async (request) => {
        sent.push({ request, at: performance.now() });
        await new Promise((resolve) => setTimeout(resolve, LATENCY_MS));
        return answer(pr, investigates, request);
      });
      const { line, env } = command(pr, `${server.origin}/v1`);
      const { seconds, stdout } = await inScratch((home) => measure(line, { home, cwd: pr.checkout, env })).finally(
        server.close,
      );
      if (!JSON.parse(stdout).comments?.length) throw new Error(`${line[0]} lost the finding in PR ${pr.number}`);
      total.requests += sent.length;
      total.billed += billed(sent);
      total.seconds += seconds;
    }
    runs.push(total);
  }
  return runs.find(({ seconds }) => seconds === median(runs.map((run) => run.seconds))) as Cost;
}

interface Sent {
  request: Seen;
  at: number;
}

/** Prompt tokens, tools included. The longest prefix that an earlier, finished request sent counts one tenth. */
function billed(sent: Sent[]): number {
  const prompts = sent.map(({ request: { body, system, messages }, at }) => {
    const turns = messages.map(
      ({ role, text, calls }) => `${role}\n${text}${calls?.length ? JSON.stringify(calls) : ''}`,
    );
    return { at, tokens: encode([JSON.stringify(body.tools ?? []), system, ...turns].join('\n')) };
  });
  return prompts.reduce((sum, { at, tokens }) => {
    const finished = prompts.filter((earlier) => earlier.at + LATENCY_MS <= at);
    const cached = Math.max(0, ...finished.map((earlier) => sharedLength(tokens, earlier.tokens)));
    return sum + tokens.length - cached * (1 - CACHED_SHARE);
  }, 0);
}

function sharedLength(a: number[], b: number[]): number {
  const differs = a.findIndex((token, index) => token !== b[index]);
  return differs < 0 ? a.length : differs;
}
