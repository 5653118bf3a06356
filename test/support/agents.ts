import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { scratch } from './cli.ts';

/** An executable Node script. `body` sees `input` (stdin), `args`, `fs`, `record(value)` and `print(value)`. */
export function program(body: string) {
  const folder = scratch();
  const [path, log] = [join(folder, 'program.cjs'), join(folder, 'calls.jsonl')];
  const prelude = `#!${process.execPath}
    const fs = require('node:fs');
    const args = process.argv.slice(2);
    const input = fs.readFileSync(0, 'utf8');
    const record = (value) => fs.appendFileSync(${JSON.stringify(log)}, JSON.stringify(value) + '\\n');
    const print = (value) => fs.writeSync(1, JSON.stringify(value) + '\\n');`;
  writeFileSync(path, `${prelude}\n${body}`, { mode: 0o755 });
  return { path, folder, calls: () => (existsSync(log) ? jsonLines(log) : []) };
}

export function jsonLines(path: string) {
  return readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** A zombie has ended, and only waits for its parent to notice. */
export function isRunning(pid: number) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' })
      .trim()
      .startsWith('Z');
  } catch {
    return false;
  }
}

export const issue = (fields = {}) => ({
  file: 'pay.py',
  line_number: 3,
  severity: 'high',
  category: 'security',
  message: 'The amount is not checked.',
  suggestion: '',
  evidence: 'charge(amount)',
  ...fields,
});

/** An HTTP agent. `script` returns its issues, or `{status, headers, body}`; it may also never resolve. */
export async function agentServer(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    requests.push({ ...body, url: request.url, headers: request.headers });
    const answer = await script(body);
    const reply = Array.isArray(answer)
      ? { body: { request_id: body.request_id, issues: answer, summary: '' } }
      : answer;
    response.writeHead(reply.status ?? 200, reply.headers);
    response.end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, requests, spec: { type: 'http', url } };
}

/** The flags that pass these agents in a configuration file. */
export function withAgents(agents: object) {
  const file = join(scratch(), 'config.json');
  writeFileSync(file, JSON.stringify({ agents }));
  return ['--config', file];
}
