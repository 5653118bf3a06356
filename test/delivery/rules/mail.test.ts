import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { SMTPServer, type SMTPServerOptions } from 'smtp-server';
import { expect, onTestFinished, test } from 'vitest';
import { review, scratch } from '../../support/cli.ts';
import { repository } from '../../support/repository.ts';
import { saved, silent } from './support.ts';

const LOGIN = { SMTP_USER: 'robot', SMTP_PASSWORD: 'p@ss/word#1' };
const PLAIN = { disabledCommands: ['STARTTLS'], authOptional: true, allowInsecureAuth: true };
const ONE = [{ name: 'a', owner: 'a@example.invalid' }];

function certificate() {
  const [key, cert] = ['key', 'cert'].map((name) => join(scratch(), name));
  const request = 'req -x509 -nodes -newkey rsa:2048 -subj /CN=mail -addext subjectAltName=IP:127.0.0.1'.split(' ');
  execFileSync('openssl', [...request, '-keyout', key, '-out', cert], { stdio: 'ignore' });
  return { tls: { key: readFileSync(key), cert: readFileSync(cert) }, trust: { NODE_EXTRA_CA_CERTS: cert } };
}

async function scene(rules, options: SMTPServerOptions = PLAIN) {
  const [mails, logins] = [[], []];
  const server = new SMTPServer({
    disableReverseLookup: true,
    onAuth({ username, password }, { secure }, done) {
      logins.push({ username, password, secure });
      done(password === LOGIN.SMTP_PASSWORD ? null : new Error(`No login with ${password}`), { user: username });
    },
    async onData(stream, { envelope }, done) {
      const [head, ...body] = (await text(stream)).split('\r\n\r\n');
      mails.push({
        to: envelope.rcptTo.map(({ address }) => address).join(),
        head,
        body: body.join('\n').replaceAll('=\r\n', ''),
      });
      done();
    },
    ...options,
  }).on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  const SMTP_URL = `smtp${options.secure ? 's' : ''}://127.0.0.1:${(server.server.address() as AddressInfo).port}`;
  const repo = repository({
    '.review.yaml': JSON.stringify({ rules: rules.map((rule) => ({ prompt: 'x', ...rule })) }),
  });
  const [home, input] = [
    scratch(),
    saved(
      silent(
        1,
        rules.map(({ name }) => name),
      ),
    ),
  ];
  const run = (variables: Record<string, string> = {}, ...flags: string[]) =>
    review(['rules', 'archive', '--input', input, '--min-runs', '1', ...flags], {
      cwd: repo.path,
      home,
      env: { SMTP_URL, SMTP_FROM: 'Review <review@example.invalid>', CODE_REVIEW_STATE_DIR: home, ...variables },
      // Node reads its extra certificates as it starts.
      spawn: 'NODE_EXTRA_CA_CERTS' in variables,
    });
  return { run, mails, logins, home, SMTP_URL };
}

test('each owner gets one mail, by address or by handle, and none again for 90 days', async () => {
  const { run, mails, home } = await scene([
    { name: 'logs', owner: 'Platform <platform@example.invalid>' },
    { name: 'sql', owner: '@acme/Data, platform@example.invalid', severity: 'blocker' },
    { name: 'css', owner: 'web team' },
  ]);
  const flags = ['--mail-to', 'acme/data=data@example.invalid'];
  expect((await run({}, ...flags, '--dry-run')).stderr).toContain('would go to platform@example.invalid, data@');
  expect(mails).toEqual([]);
  expect(await run({}, ...flags)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('no address for web team'),
  });
  expect(mails).toMatchObject([
    {
      to: 'platform@example.invalid',
      body: expect.stringMatching(/archive.*logs: fired in 0 of 1 run.*still needed.*sql:/s),
    },
    { to: 'data@example.invalid', body: expect.not.stringMatching(/logs|proposes/) },
  ]);
  const again = await run({}, ...flags, '--mail-to', 'lead@example.invalid');
  expect(again.stdout).toContain('"archived": true');
  expect(mails.slice(2)).toMatchObject([{ to: 'lead@example.invalid', body: expect.stringContaining('css:') }]);
  const record = join(home, 'mailed.json');
  writeFileSync(record, readFileSync(record, 'utf8').replace(/\d{4}(?=-)/g, '2001'));
  await run({}, ...flags);
  expect(mails).toHaveLength(5);
});

test('a line end in a name adds no header and no recipient', async () => {
  const { run, mails } = await scene([
    { name: 'a\r\nBcc: other@example.invalid', owner: 'a@example.invalid\r\nX-Own: 1' },
  ]);
  expect((await run()).code).toBe(0);
  expect(mails).toMatchObject([{ to: 'a@example.invalid', head: expect.not.stringMatching(/^(Bcc|X-Own)/m) }]);
});

test('a refused address costs neither the patch nor the other mails, and is tried again', async () => {
  let refusals = 1;
  const onRcptTo = (_address, _session, done) => done(refusals-- > 0 ? new Error('Mailbox full') : null);
  const { run, mails } = await scene([...ONE, { name: 'b', owner: 'b@example.invalid' }], { ...PLAIN, onRcptTo });
  expect(await run()).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/^diff --git/),
    stderr: expect.stringMatching(/cannot mail a@.*Mailbox full/),
  });
  expect((await run()).code).toBe(0);
  expect(mails.map(({ to }) => to)).toEqual(['b@example.invalid', 'a@example.invalid']);
});

test.each([false, true])(
  'a login goes over TLS (from the start: %s), and a refused one is not shown',
  async (secure) => {
    const { tls, trust } = certificate();
    const { run, mails, logins, SMTP_URL } = await scene([...ONE, { name: 'b', owner: 'b@example.invalid' }], {
      ...tls,
      secure,
    });
    const refused = await run({ ...trust, ...LOGIN, SMTP_PASSWORD: 'wrong-one' });
    expect(refused).toMatchObject({ code: 3, stderr: expect.not.stringContaining('wrong-one') });
    expect(logins).toHaveLength(1);
    const withLogin = SMTP_URL.replace('//', `//robot:${encodeURIComponent(LOGIN.SMTP_PASSWORD)}@`);
    expect((await run({ ...trust, SMTP_URL: withLogin })).code).toBe(0);
    expect(logins.at(-1)).toEqual({ username: 'robot', password: LOGIN.SMTP_PASSWORD, secure: true });
    expect(mails).toHaveLength(2);
  },
);

test.each([
  ['offers no TLS', () => PLAIN, /only over TLS/],
  ['has an unknown certificate', () => certificate().tls, /certificate/],
])('a server that %s never sees the login', async (_, options, message) => {
  const { run, logins, mails, SMTP_URL } = await scene(ONE, options());
  const { code, stderr } = await run({
    ...LOGIN,
    SMTP_URL: `${SMTP_URL}?requireTLS=false&tls.rejectUnauthorized=false`,
  });
  expect([code, stderr, logins, mails]).toEqual([3, expect.stringMatching(message), [], []]);
});

test.each([
  [{ SMTP_URL: 'robot:hidden@127.0.0.1' }, 'SMTP_URL'],
  [{ SMTP_PASSWORD: 'hidden' }, 'SMTP_USER'],
  [{ SMTP_FROM: '' }, 'SMTP_FROM'],
])('%o is refused before any patch', async (variables, name) => {
  const { code, stdout, stderr } = await (await scene(ONE)).run(variables);
  expect([code, stdout, stderr]).toEqual([2, '', expect.stringContaining(name)]);
  expect(stderr).not.toContain('hidden');
});
