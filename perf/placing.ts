// The lines of the 156 references in the 23 development pull requests are quoted with other indentation, and with each
// line hint from three too low to three too high. A comment counts if its file, side and both ends are right, with no
// help from the model. The known misses are an equal line nearer the hint, and a range that loses its final blank line.
// The integration test `reference-paths` counts the references that the default filter passes.

import type { Comment } from '../change/finding.ts';
import { linesOf } from '../common/text.ts';
import type { Reference } from '../dataset/dataset.ts';
import { call } from '../test/support/scripted-model/script.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { built, inScratch, measure, printTable } from './measure.ts';
import { type Fetched, fetchPullRequests, git, type RealInput } from './pull-requests.ts';

/** The repositories that the reviewer is developed on. The dataset's others are held out. */
const DEVELOPMENT = [
  'alibaba/spring-ai-alibaba',
  'bluewave-labs/Checkmate',
  'browser-use/browser-use',
  'gofr-dev/gofr',
  'laravel/framework',
  'libsdl-org/SDL',
  'linera-io/linera-protocol',
  'PowerShell/PowerShell',
  'wavetermdev/waveterm',
];
const OFFSETS = [-3, -2, -1, 0, 1, 2, 3];

/** How often a reference's lines, quoted with other indentation and a wrong line hint, are placed where they stand. */
export async function placing(input: RealInput): Promise<void> {
  await inScratch(async (home) => {
    const prs = await fetchPullRequests(input, DEVELOPMENT, home);
    const total = prs.flatMap(({ references }) => references).length;
    const rows = [];
    for (const offset of OFFSETS) {
      let right = 0;
      for (const pr of prs) {
        const comments = await review(pr, offset, home);
        for (const ref of pr.references) {
          const comment = comments.find(({ content }) => content === ref.ref_id);
          if ((['path', 'side', 'start_line', 'end_line'] as const).every((key) => comment?.[key] === ref[key]))
            right++;
          else
            console.error(
              `${pr.pr_url} ${ref.path}:${ref.start_line}-${ref.end_line} went to ${comment?.start_line}-${comment?.end_line}`,
            );
        }
      }
      rows.push([offset, `${right} of ${total}`, `${((100 * right) / total).toFixed(1)}%`]);
    }
    console.log(`${prs.length} pull requests.\n`);
    printTable(['Hint off by', 'Ranges placed exactly', 'Share'], rows);
  });
}

async function draftOf({ view }: Fetched, ref: Reference, offset: number): Promise<object> {
  const text = await git(view.path, 'show', `${ref.side === 'left' ? view.base : view.head}:${ref.path}`);
  const lines = linesOf(text).slice(ref.start_line - 1, ref.end_line);
  return {
    path: ref.path,
    content: ref.ref_id,
    existing_code: lines.map((line) => line.replace(/^\s*(?=\S)/, '   ')).join('\n'),
    start_line: Math.max(1, ref.start_line + offset),
    end_line: Math.max(1, ref.end_line + offset),
    category: 'correctness',
    severity: 'low',
  };
}

/** The model does not help to relocate, so only code places the comments. */
async function review(pr: Fetched, offset: number, home: string): Promise<Comment[]> {
  const drafts = await Promise.all(pr.references.map((ref) => draftOf(pr, ref, offset)));
  const server = await startModelServer(({ tools }) =>
    tools.includes('code_comment') ? call('code_comment', { comments: drafts.splice(0) }) : 'NONE',
  );
  const range = ['--repo', pr.view.path, '--from', pr.view.base, '--to', pr.view.head];
  const line = built('review', ...range, '--strategy', 'single', '--no-group', '--no-cache', '--format', 'json');
  const { stdout } = await measure(line, { home, env: server.env() }).finally(server.close);
  return JSON.parse(stdout).comments;
}
