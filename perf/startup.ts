// The median time of commands that call no model. They run in turns, beside `node -e 0`. The preview is of gofr's pull
// request 1395, which has 24 files.

import { built, inScratch, measure, median, printTable } from './measure.ts';
import { checkOut, fetchPullRequests, type RealInput } from './pull-requests.ts';

const RUNS = 21;

/** How long the commands take that a developer waits on before any model is called. */
export async function startup(input?: RealInput, peer?: string): Promise<void> {
  await inScratch(async (home) => {
    const commands = new Map([
      ['`node -e 0`', [process.execPath, '-e', '0']],
      ['`review --version`', built('review', '--version')],
    ]);
    const prs = input ? await fetchPullRequests(input, ['gofr-dev/gofr'], home) : [];
    for (const pr of prs.filter(({ number }) => number === 1395)) {
      const flags = ['--repo', await checkOut(pr, home), '--from', pr.view.base, '--to', pr.view.head, '--preview'];
      commands.set('`review --preview`, gofr PR 1395', built('review', ...flags));
      if (peer) commands.set('The same with OpenCodeReview', [peer, 'review', ...flags]);
    }
    // In turns, so that a busy moment hits every command alike.
    const times = new Map([...commands.keys()].map((name) => [name, [] as number[]]));
    for (let run = 0; run < RUNS; run++) {
      for (const [name, line] of commands) {
        times.get(name)?.push((await measure(line, { home, env: { OCR_NO_UPDATE: '1' } })).seconds);
      }
    }
    const rows = [...times].map(([name, seconds]) => [name, `${Math.round(median(seconds) * 1000)} ms`]);
    printTable(['Command', `Median of ${RUNS}`], rows);
  });
}
