import fc from 'fast-check';
import { expect, test } from 'vitest';
import { casesOf } from '../../judge/cases.ts';
import { countsOf, ratesOf } from '../../judge/metrics.ts';
import { scoreReviews } from '../../judge/score.ts';

/** `labels` are those of the golden findings in order, and `covers` gives the findings that each comment raises. */
async function grounded(labels: boolean[], covers: number[][]) {
  const place = { path: 'a.go', side: 'right' };
  const reviews = {
    prs: [{ pr_url: 'p', repo: 'a/b' }],
    jobs: [{ job_id: 'j', pr_url: 'p' }],
    // A store gives references in the order of their lines, which is not that of the golden file.
    references: labels
      .map((positive, at) => ({
        ...place,
        ref_id: `r${at}`,
        pr_url: 'p',
        positive,
        content: `${at}`,
        start_line: 1,
        end_line: 1,
      }))
      .reverse(),
    comments: covers.map((raised, at) => ({
      ...place,
      comment_id: `c${at}`,
      job_id: 'j',
      content: raised.join(),
      start_line: 0,
      end_line: 0,
    })),
  };
  const ask = async ({ comment, references }) => ({
    same: references.map((text) => comment.split(',').includes(text)),
    reason: '',
  });
  const asking = {
    judge: { identity: { type: 'lexical' }, ask },
    concurrency: 1,
    signal: new AbortController().signal,
  };
  const scoring = await scoreReviews(reviews, { protocol: 'grounded', k: 1, kSweep: 1 }, asking);
  const counts = countsOf(casesOf({ ...reviews, ...scoring }, 'grounded')[0]);
  expect(scoring.matches).toHaveLength(counts.matched);
  expect(scoring.verdicts).toHaveLength(labels.length * covers.length);
  return ratesOf(counts);
}

test.for([
  ['an unmatched comment costs nothing', [true, true], [[0], [], []], 1, 0.5],
  ['a comment on a false finding costs precision', [true, false], [[0], [1]], 0.5, 1],
  ['a repeat earns nothing', [true, false], [[0], [0], [0], [1], [1]], 0.5, 1],
  ['one comment may cover several findings', [true, true, false], [[0, 1, 2]], 1, 1],
  ['it has the label of the first of them', [false, true], [[0, 1]], 0, 1],
  ['a later comment takes the first that is free', [true, false], [[0], [0, 1]], 0.5, 1],
  ['without a matched comment there is no precision', [true], [[]], null, 0],
  ['without a true finding there is no recall', [false], [[0]], 0, null],
])('%s', async ([, labels, covers, precision, recall]) => {
  expect(await grounded(labels, covers)).toMatchObject({ precision, recall });
});

test('the rates are those of the definition, whatever covers what', async () => {
  const cover = fc.uniqueArray(fc.nat(4), { maxLength: 3 });
  const labels = fc.array(fc.boolean(), { minLength: 5, maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(labels, fc.array(cover, { maxLength: 6 }), async (labels, covers) => {
      const taken = covers.reduce(
        (sofar, raised) => sofar.concat(raised.toSorted().find((at) => !sofar.includes(at)) ?? []),
        [],
      );
      const share = (found: number[], of: number) => (of ? found.filter((at) => labels[at]).length / of : null);
      const [precision, recall] = [
        share(taken, taken.length),
        share([...new Set(covers.flat())], labels.filter(Boolean).length),
      ];
      const rates = await grounded(labels, covers);
      expect(rates).toMatchObject({ precision, recall });
      if (precision && recall) expect(rates.f1).toBeCloseTo((2 * precision * recall) / (precision + recall));
    }),
    { seed: 1, numRuns: 300 },
  );
});
