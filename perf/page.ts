// A synthetic run of four variants and three repetitions, with a session log of 65 KB for each job and no repository.
// Its report is opened in headless Chromium. The manual gives the slowest change of a filter.

import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { fileRows, renderRows } from '../change/pieces.ts';
import type { AssistantMessage, Message } from '../models/model.ts';
import { NO_USAGE } from '../models/usage.ts';
import { openRun } from '../pipeline/store/store.ts';
import { createPacker, SESSION_VERSION, type StoredRecord } from '../reviewers/session/records.ts';
import { newSessionId } from '../reviewers/session/store.ts';
import { built, inScratch, measure, median, printTable } from './measure.ts';
import { syntheticRun } from './synthetic-run.ts';

const RUN = 'synthetic';
const LOOKUPS = 6;
const code = (lines: number, salt: number): string =>
  renderRows(fileRows(`\tresult := compute(input, options, ${salt})\n`.repeat(lines)));

/** A log of 65 KB, as real ones are: one conversation that is shown four files and reads more of them. */
function sessionLog(session_id: string): string {
  const [packer, time] = [createPacker(), new Date().toISOString()];
  const origin = { time, unit: 'src/file0.go +3', stage: 'review', operation: 'one', ms: 0 };
  const files = [0, 1, 2, 3].map((file) => `<file path="src/file${file}.go">\n${code(100, file)}\n</file>`);
  const messages: Message[] = [{ role: 'user', text: files.join('\n\n') }];
  const records: StoredRecord[] = [
    {
      ...{ type: 'session_start', time, schema_version: SESSION_VERSION, session_id, version: '', root: '', files: 4 },
      ...{
        input: { mode: 'range', base: null, head: null },
        invocation: {},
        identity: { task: {}, reviewer: {} },
        rules: [],
      },
    },
  ];
  for (let turn = 0; turn < LOOKUPS; turn++) {
    const call = { id: String(turn), name: 'file_read', arguments: `{"file_path":"src/file${turn % 4}.go"}` };
    const message: AssistantMessage = { role: 'assistant', text: 'The callers matter here.', toolCalls: [call] };
    const request = packer.request({ system: '', tools: [], messages: [...messages] });
    const [reply, text] = [{ message: packer.part(message), stop: 'end' as const }, code(160, turn)];
    records.push({ type: 'model_call', ...origin, request, reply, retries: 0, usage: NO_USAGE });
    records.push({ type: 'tool_execution', ...origin, call, result: packer.part(text), is_error: false });
    messages.push(message, { role: 'tool', callId: call.id, text });
  }
  return records.map((record) => `${JSON.stringify(record)}\n`).join('');
}

async function seed(home: string, prs: number): Promise<void> {
  const [store, rows] = [openRun(home, RUN), syntheticRun(RUN, prs)];
  const attempts = [...(rows.attempts ?? [])].map((row, index) => ({
    ...row,
    session_id: newSessionId(new Date(index)),
  }));
  await store.create({ ...rows, attempts });
  for (const { job_id, session_id } of attempts) {
    mkdirSync(join(store.folders.sessions, job_id), { recursive: true });
    writeFileSync(join(store.folders.sessions, job_id, `${session_id}.jsonl`), sessionLog(session_id));
  }
  await measure(built('reviewlab', 'score', '--run-id', RUN, '--judge', 'lexical', '--k-sweep', '1'), { home });
}

/** Runs in the page: milliseconds from a control's change until the page is laid out again. */
const CHANGE = `(label, value) => {
  const [control, start] = [document.querySelector('[aria-label="' + label + '"]'), performance.now()];
  control.value = value;
  control.dispatchEvent(new Event('input'));
  return document.body.offsetHeight && performance.now() - start;
}`;
const CHANGES = {
  Reviewer: 'bcdab',
  'Side by side with': 'acdac',
  Show: ['missed', 'one', ''],
  Search: ['v', 'value 7', ''],
};

/** The HTML report of a run with session logs: the time to write it, to open it in Chromium, and to change a filter. */
export async function page(): Promise<void> {
  const executablePath = process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) return console.log('Not run: it needs chromium on the PATH.\n');
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-background-networking'] });
  const rows: (string | number)[][] = [];
  try {
    for (const prs of [10, 200]) {
      await inScratch(async (home) => {
        await seed(home, prs);
        const { seconds, megabytes } = await measure(built('reviewlab', 'report', '--run-id', RUN), {
          home,
          memory: true,
        });
        const file = join(home, 'reports', 'benchmarks', RUN, 'report.html');
        const tab = await browser.newPage({ offline: true });
        tab.setDefaultTimeout(0);
        const started = performance.now();
        const since = (): string => `${((performance.now() - started) / 1000).toFixed(1)} s`;
        const usable = await tab.goto(pathToFileURL(file).href).then(since);
        const charted = await tab.waitForSelector('#chart-repositories [tabindex="0"]').then(since);
        const cells = [];
        for (const [label, values] of Object.entries(CHANGES)) {
          const times: number[] = [];
          for (const value of values)
            times.push(await tab.evaluate(`(${CHANGE})(...${JSON.stringify([label, value])})`));
          cells.push(`${Math.round(median(times))} ms`);
        }
        const size = `${(statSync(file).size / 1e6).toFixed(1)} MB`;
        rows.push([prs, `${seconds.toFixed(1)} s, ${Math.round(megabytes)} MB`, size, usable, charted, ...cells]);
        await tab.close();
      });
    }
  } finally {
    await browser.close();
  }
  printTable(['PRs', '`report`', 'Page', 'Usable', 'All charts', ...Object.keys(CHANGES)], rows);
}
