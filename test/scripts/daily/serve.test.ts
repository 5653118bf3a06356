import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { burst } from '../../../perf/serve.ts';
import { followed, honest } from '../../delivery/follow/scene.ts';
import { jsonServer } from '../../delivery/post/support.ts';
import {
  chatMessage,
  deliver,
  dueAt,
  ENCRYPT_KEY,
  fromFeishu,
  fromGitlab,
  mergeEvent,
  pushed,
  SECRET,
} from '../../delivery/serve/senders.ts';
import { until } from '../../delivery/serve/support.ts';
import { review, scratch, start } from '../../support/cli.ts';
import { modelServer } from '../../support/model-server.ts';

const READY = { GITHUB_WEBHOOK_SECRET: SECRET, GITHUB_TOKEN: 'dummy-token' };
const GITLAB = { GITLAB_WEBHOOK_SECRET: SECRET, GITLAB_TOKEN: 'dummy-token' };

test.each([
  [{ GITHUB_WEBHOOK_SECRET: ' ' }, [], 'Set GITHUB_WEBHOOK_SECRET or GITLAB_WEBHOOK_SECRET'],
  [{ GITHUB_TOKEN: '' }, [], 'Set GITHUB_TOKEN, or GITHUB_APP_ID'],
  [{ GITLAB_WEBHOOK_SECRET: SECRET }, [], 'Set GITLAB_TOKEN'],
  [{ CODE_REVIEW_REVIEWER_MODEL: '' }, [], 'No reviewer model is set'],
  [{ GITHUB_APP_ID: '1' }, [], 'needs both'],
  [{ GITHUB_APP_ID: '1', GITHUB_APP_PRIVATE_KEY: SECRET }, [], 'GITHUB_APP_PRIVATE_KEY is neither'],
  [{ FEISHU_ENCRYPT_KEY: SECRET }, [], 'Set FEISHU_APP_ID'],
  [{}, ['--chat', 'oc_1'], '--chat needs FEISHU_ENCRYPT_KEY'],
  [{}, ['--project', 'shop'], 'expected OWNER/NAME'],
  [{}, ['--project', 'gitlab:acme/shop'], 'needs GITLAB_WEBHOOK_SECRET'],
  [GITLAB, ['--project', 'acme/shop'], 'Write --project github:acme/shop or'],
  [{}, ['--rule-file', 'missing.yaml'], 'missing.yaml'],
  [{}, ['--port', '70000'], 'up to 65535'],
])('it refuses to start with %o %o', async (env, flags, message) => {
  const model = await modelServer(honest);
  const servers = { GITHUB_API_URL: model.origin, CI_API_V4_URL: model.origin, FEISHU_API_URL: model.origin };
  const { code, stderr } = await review(['serve', '--port', '0', ...flags], {
    env: { ...model.env(), ...servers, ...READY, ...env },
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(stderr).not.toContain(SECRET);
});

async function serving(flags, options) {
  const started = start('review', ['serve', '--port', '0', '--project', 'acme/shop', ...flags], options);
  const url = await until(() => /Listening on (\S+)\n/.exec(started.output.stderr)[1]);
  return { ...started, url, idle: () => until(async () => expect(await dueAt(url)).toBe(0)) };
}

test.each(['github', 'gitlab'])(
  'on %s it goes on after SIGTERM, posts, tells a chat, and leaves nothing',
  async (kind) => {
    const { forge, push, threads, status } = await followed(kind);
    const [home, temporary, marks] = [scratch(), scratch(), scratch()];
    const touch = `touch ${marks}/ran`;
    push({
      'a.js': 'badSql(name);\n',
      'package.json': JSON.stringify({ scripts: { prepare: touch, test: touch } }),
      '.review.yaml': `agent: mine\nagents: { mine: { type: command, command: [touch, ${marks}/ran] } }\n`,
    });
    let isStuck = true;
    const model = await modelServer((request) => (isStuck ? { fault: 'stall' } : honest(request)));
    const feishu = await jsonServer(() => [200, { code: 0, tenant_access_token: 't-1' }]);
    const env = {
      ...{ ...model.env(), ...forge.env(7), TMPDIR: temporary, [`${kind.toUpperCase()}_WEBHOOK_SECRET`]: SECRET },
      ...{ FEISHU_ENCRYPT_KEY: ENCRYPT_KEY, FEISHU_APP_ID: 'a', FEISHU_APP_SECRET: 'b', FEISHU_API_URL: feishu.origin },
    };
    const first = await serving([], { home, env });
    await deliver(first.url, kind === 'github' ? pushed(7) : fromGitlab(mergeEvent(7)));
    await until(() => expect(model.requests).not.toEqual([]));
    first.child.kill('SIGTERM');
    expect(await first.finished).toMatchObject({ code: 0, stdout: '' });
    expect([threads(), status(), readdirSync(temporary)]).toEqual([[], 'pending', []]);

    isStuck = false;
    const second = await serving(['--chat', 'oc_team'], { home, env });
    await second.idle();
    expect([threads().length, status()]).toEqual([1, 'failure']);
    await deliver(second.url, fromFeishu(chatMessage('/review pr-7')));
    await second.idle();
    expect(feishu.requests.at(-1).body.content).toContain('Sql goes wrong in a.js');
    expect([readdirSync(temporary), readdirSync(marks)]).toEqual([[], []]);
    expect(existsSync(join(home, '.local/state/reviewlab/sessions'))).toBe(false);
    expect(second.output.stderr).not.toMatch(/warning|again/);
  },
);

test('kills during a burst and during a post lose nothing and repeat nothing', async () => {
  expect(await burst({ requests: 4, senders: 2 })).toMatchObject({ lost: 0, twice: 0 });
});
