// A synthetic run of four variants and three repetitions, with 13 comments and dropped candidates a job, an audit, and
// every verdict cached. Each built command runs once, at the size of AACR-Bench and at ten times that.

import { plural } from '../common/text.ts';
import { openVerdictCache } from '../judge/cache.ts';
import type { Judge } from '../judge/judge.ts';
import { createModelJudge } from '../judge/model-judge.ts';
import { scoreReviews } from '../judge/score.ts';
import { createModel } from '../models/client.ts';
import { NO_USAGE } from '../models/usage.ts';
import { workFolders } from '../pipeline/folders.ts';
import { LATEST, saveAudit, selectReviews } from '../pipeline/store/reviews.ts';
import { openRun } from '../pipeline/store/store.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { built, inScratch, measure, printTable } from './measure.ts';
import { REPETITIONS, syntheticIssues, syntheticRun, VARIANTS } from './synthetic-run.ts';

const RUN = 'synthetic';

/** In this order, since the rest read the score. */
const COMMANDS = {
  '`score`': ['score', '--run-id', RUN],
  '`report`': ['report', '--run-id', RUN],
  '`compare`': ['compare', RUN],
  '`export`': ['export'],
  '`export --format csv`': ['export', '--format', 'csv'],
  '`sql`, on `metrics`': ['sql', 'FROM metrics'],
  '`sql`, counting `reference_outcomes`': ['sql', 'SELECT outcome, count(*) FROM reference_outcomes GROUP BY ALL'],
  '`sql`, all `comments` as CSV': ['sql', 'FROM comments', '--format', 'csv'],
};

/** Stores a reviewed and audited run, and fills the verdict cache as the judge with these settings would have. */
async function seed(home: string, prs: number, settings: Parameters<typeof createModel>[0]): Promise<number> {
  const store = openRun(home, RUN);
  await store.create(syntheticRun(RUN, prs));
  const issueOf = (text: string): string | undefined => text.split(' ', 2)[1];
  const judge: Judge = {
    identity: createModelJudge(createModel({ ...settings, temperature: 0 }), 'one-to-one').identity,
    ask: async ({ comment, references }) => ({
      same: references.map((reference) => issueOf(reference) === issueOf(comment)),
      reason: 'Both are about the value that is used before it has been checked, and would be mended the same way.',
    }),
  };
  const reviews = await store.read((select) => selectReviews(select, LATEST));
  await saveAudit(store, reviews, {
    judge: judge.identity,
    usage: NO_USAGE,
    warnings: [],
    issues: syntheticIssues(reviews),
  });
  const { verdicts } = await scoreReviews(
    reviews,
    { protocol: 'one-to-one', k: 1, kSweep: 1 },
    {
      judge,
      cache: openVerdictCache(workFolders(home).verdicts, judge.identity),
      concurrency: 1,
      signal: new AbortController().signal,
    },
  );
  return verdicts.length;
}

/** Time and memory of the commands that read a whole run, at full size and at ten times the rows. */
export async function scoring(): Promise<void> {
  // A verdict that the cache lacked would be undecided, and `score` would not exit 0.
  const server = await startModelServer(() => ({ status: 400 }));
  const header = ['Command'];
  const rows = Object.keys(COMMANDS).map((name) => [name]);
  try {
    for (const prs of [200, 2000]) {
      await inScratch(async (home) => {
        const verdicts = await seed(home, prs, server.settings());
        const jobs = prs * VARIANTS.length * REPETITIONS;
        header.push([plural(prs, 'PR'), plural(jobs, 'job'), plural(verdicts, 'verdict')].join(', '));
        for (const [index, args] of Object.values(COMMANDS).entries()) {
          const options = { home, env: server.env('judge'), memory: true };
          const { seconds, megabytes } = await measure(built('reviewlab', ...args), options);
          rows[index]?.push(`${seconds.toFixed(1)} s, ${Math.round(megabytes)} MB`);
        }
      });
    }
  } finally {
    await server.close();
  }
  console.log(
    `${VARIANTS.length} variants, ${REPETITIONS} repetitions, 13 comments and dropped candidates a job, and an audit.\n`,
  );
  printTable(header, rows);
}
