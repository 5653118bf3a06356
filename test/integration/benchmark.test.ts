import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reviewlab, scratch } from '../support/cli.ts';
import { fromNpm } from '../support/install.ts';
import { call, modelServer } from '../support/model-server.ts';

const { AACR_DIR, AACR_REPO_URL } = process.env;

test.skipIf(!AACR_DIR || !AACR_REPO_URL)(
  'both reviewers run on the real pull requests of gofr',
  async () => {
    const server = await modelServer(({ tools, text, turn }) => {
      const [, path, line, code] = /<file path="([^"]+)"(?:(?!<file )[\s\S])*?\n *(\d+)\|\+(.*\w.*)/.exec(text) ?? [];
      const comment = {
        path,
        start_line: Number(line),
        content: 'A scripted remark.',
        severity: 'low',
        category: 'style',
      };
      if (tools.includes('code_comment')) {
        return [
          ...(path ? [call('code_comment', { comments: [{ ...comment, existing_code: code }] })] : []),
          call('task_done'),
        ];
      }
      if (tools.includes('StructuredOutput')) {
        if (turn === 1) return call('Bash', { command: /git diff \w{40} \w{40}/.exec(text)[0] });
        const changed = /^\+\+\+ b\/(.+)/m.exec(text)[1];
        return call('StructuredOutput', { comments: [{ ...comment, path: changed, start_line: 1, end_line: 1 }] });
      }
      if (tools.includes('submit_groups')) return call('submit_groups', { groups: [] });
      if (tools.includes('submit_verdict')) return call('submit_verdict', { same_issue: true, reason: 'Scripted.' });
      return tools.includes('approve_all_comments') ? call('approve_all_comments') : 'No plan is needed.';
    });
    const env = {
      ...server.env('reviewer', 'anthropic'),
      ...server.env('judge'),
      CODE_REVIEW_CLAUDE_COMMAND: join(fromNpm('@anthropic-ai/claude-code@2.1.358'), '.bin', 'claude'),
      // Whatever the CLI might send to its maker's hosts ends at the scripted server.
      HTTPS_PROXY: server.origin,
      NO_PROXY: '127.0.0.1',
    };
    const args = 'all --run-id gofr --repo gofr-dev/gofr --reviewer both --format json'.split(' ');
    const home = scratch();
    const { code, json, stderr } = await reviewlab([...args, '--dataset-dir', AACR_DIR, '--repo-url', AACR_REPO_URL], {
      home,
      env,
    });
    const unfinished = await reviewlab(['sql', "FROM jobs WHERE status != 'completed'", '--format', 'json'], { home });

    // PR 1681's target is on no branch, so a mirror lacks it.
    expect(code, stderr).toBe(3);
    expect(unfinished.json).toMatchObject(
      Array(2).fill({ pr_url: expect.stringMatching(/1681$/), status: 'unavailable' }),
    );
    for (const name of ['project', 'claude']) {
      expect(json.reviewers[name].jobs).toMatchObject({ planned: 6, completed: 5, unavailable: 1 });
      expect(json.reviewers[name].micro.generated).toBeGreaterThanOrEqual(5);
    }
  },
  900_000,
);
