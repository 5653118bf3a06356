import { expect, test } from 'vitest';
import { readDataset } from '../../dataset/formats.ts';
import { reviewlab, scratch } from '../support/cli.ts';
import { writeFiles } from '../support/repository.ts';

const folder = process.env.AACR_DIR as string;

test.skipIf(!folder)("AACR's own references all match in any order, and doubled they halve precision", async () => {
  const home = scratch();
  const run = (...args: string[]) => reviewlab([...args, '--run-id', 'all', '--format', 'json'], { home });
  const { prs, references } = await readDataset(folder, 'aacr');
  await run('prepare', '--dataset-dir', folder, '--repo-count', '50');
  const arrangements = {
    same: (list: object[]) => list,
    reversed: (list: object[]) => list.toReversed(),
    doubled: (list: object[]) => [...list, ...list],
  };
  for (const [name, arrange] of Object.entries(arrangements)) {
    const lines = prs.map(({ pr_url }) => {
      const own = references.filter((reference) => reference.positive && reference.pr_url === pr_url);
      return JSON.stringify({ pr_url, comments: arrange(own) });
    });
    writeFiles(home, { 'results.jsonl': lines.join('\n') });
    await run('import', '--name', name, 'results.jsonl');
  }
  await run('score', '--judge', 'lexical');
  const perfect = { matched: 1505, generated: 1505, references: 1505, f1: 1 };
  expect((await run('report')).json).toMatchObject({
    complete: true,
    reviewers: {
      same: { micro: perfect },
      reversed: { micro: perfect },
      doubled: { micro: { matched: 1505, generated: 3010, precision: 0.5, recall: 1 } },
    },
  });
});
