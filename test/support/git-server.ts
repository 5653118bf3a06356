import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** Serves one repository under every name, over git's HTTP protocol, as a host would. `fault` may take a request over. */
export async function gitServer(gitDir: string, { filter = true, fault = (_request, _response) => false } = {}) {
  const traffic = { requests: 0, bytes: 0 };
  const server = createServer(async (request, response) => {
    traffic.requests++;
    if (fault(request, response)) return;
    const url = new URL(request.url, 'http://127.0.0.1');
    const backend = spawn('git', ['-c', `uploadpack.allowFilter=${filter}`, 'http-backend'], {
      env: {
        PATH: process.env.PATH,
        GIT_PROJECT_ROOT: gitDir,
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: request.headers['git-protocol'],
        PATH_INFO: url.pathname.replace(/^.*\.git/, ''),
        QUERY_STRING: url.search.slice(1),
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      },
    });
    request.pipe(backend.stdin).on('error', () => {});
    const output = await buffer(backend.stdout);
    const body = output.subarray(output.indexOf('\r\n\r\n') + 4);
    traffic.bytes += body.length;
    response.writeHead(200, { 'content-type': /Content-Type: (.*)/.exec(String(output))?.[1] ?? '' }).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { template: `http://127.0.0.1:${server.address().port}/{owner}/{name}.git`, traffic };
}
