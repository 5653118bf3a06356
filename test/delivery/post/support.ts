import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { NO_USAGE } from '../../../models/usage.ts';
import { countsOf } from '../../../reviewers/result.ts';
import { review, scratch } from '../../support/cli.ts';
import type { Json } from '../../support/scripted-model/script.ts';

export const [BASE, HEAD] = ['b'.repeat(40), 'a'.repeat(40)];
export const TOKEN = 'forge-token-0123456789';

/** Line N of the new file reads `code N`. The first hunk shows lines 1 to 5, and the second 41 to 43. */
export const EDITED =
  '@@ -1,4 +1,5 @@\n code 1\n-gone\n+code 2\n+code 3\n code 4\n code 5\n@@ -40,2 +41,3 @@ f()\n code 41\n+code 42\n code 43';
export const ADDED = `@@ -0,0 +1,80 @@\n${Array.from({ length: 80 }, (_, index) => `+code ${index + 1}`).join('\n')}`;

export function finding(path: string, start: number, more: Json = {}) {
  const end = more.end_line ?? start;
  return {
    id: `id${start}`,
    ...{ path, side: 'right', start_line: start, end_line: end, severity: 'high', category: 'correctness' },
    content: `Problem at ${start}.`,
    existing_code: Array.from({ length: end - start + 1 }, (_, index) => `code ${start + index}`).join('\n'),
    ...more,
  };
}

export const findings = (count: number) => Array.from({ length: count }, (_, index) => finding('new.go', index + 1));

export function resultOf(comments: Json[], more: Json = {}) {
  const files = more.files ?? [{ path: 'a.go', status: 'reviewed' }];
  const input = { mode: 'range', base: BASE, head: HEAD };
  const summary = countsOf(files, comments.length);
  return {
    schema_version: 1,
    status: 'complete',
    session_id: 's',
    input,
    files,
    comments,
    summary,
    warnings: [],
    usage: NO_USAGE,
    ...more,
  };
}

export function post(service: string, result: Json, env: Record<string, string>, ...flags: string[]) {
  const input = join(scratch(), 'result.json');
  writeFileSync(input, JSON.stringify(result));
  return review(['post', service, '--input', input, ...flags], { env });
}

export interface Received {
  /** Such as `POST /path`. */
  route: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: Json;
  bytes: number;
}
export type Sent = [status: number, body: Json, headers?: Record<string, string>];
/** Stands in front of a service: it may answer itself, or call `serve` and answer otherwise. */
export type Trouble = (request: Received, serve: () => Sent) => Sent | false | undefined;

export async function jsonServer(serve: (request: Received) => Sent, trouble?: Trouble) {
  const requests: Received[] = [];
  const server = createServer(async (incoming, response) => {
    const { pathname, searchParams: query } = new URL(incoming.url as string, 'http://localhost');
    const sent = await text(incoming);
    const request = {
      route: `${incoming.method} ${pathname}`,
      query,
      headers: incoming.headers,
      body: sent && JSON.parse(sent),
      bytes: Buffer.byteLength(sent),
    };
    requests.push(request);
    const [status, body, headers] = trouble?.(request, () => serve(request)) || serve(request);
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const writes = () => requests.filter(({ route }) => !/^GET|graphql$/.test(route));
  return { origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, writes };
}

/** One page of a list, and the number of the next if there is one. */
export function pageOf(items: Json[], query: URLSearchParams, most: number) {
  const [size, page] = [Math.min(most, Number(query.get('per_page') ?? 20)), Number(query.get('page') ?? 1)];
  return {
    items: items.slice((page - 1) * size, page * size),
    next: page * size < items.length ? String(page + 1) : '',
  };
}
