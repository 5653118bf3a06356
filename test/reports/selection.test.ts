import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addressOf, changed, viewOf } from '../../reports/html/address.ts';
import { cardsOf, filtered, reviewsOf, searched } from '../../reports/html/selection.ts';

test('any view comes back from its address, also once a browser has parsed that', () => {
  const text = fc.string({ unit: fc.constantFrom(...'#?&=+% /"a中\n') });
  fc.assert(
    fc.property(fc.record({ reviewer: text, search: text, pr: text, open: fc.array(text) }), (fields) => {
      const view = { ...viewOf('#explore'), ...fields };
      expect(viewOf(new URL(addressOf(view), 'file:///report.html').hash)).toEqual(view);
    }),
    { seed: 1 },
  );
});

test('an open part of one review is not opened in another', () => {
  const view = viewOf('#explore?pr=a&card=R1&open=log-0-R1&open=table-figures');
  expect(changed(view, { pr: 'a', show: 'missed' })).toMatchObject({ card: '', open: view.open });
  expect(changed(view, { pr: 'b' }).open).toEqual(['table-figures']);
});

const references = ['Code Defect', 'Code Defect', 'Performance'].map((category, index) => ({
  category,
  path: 'a.go',
  content: `leak (${index}) of a\nfile handle`,
}));

/** `found` has a digit for each reference. A found one has a comment of high severity, and there is one stray. */
function job(reviewer, repetition, found) {
  const matched = [...found].flatMap((digit, reference) => (digit === '1' ? reference : []));
  const stray = { outcome: 'comment-no_reference', content: 'stray', severity: 'low', category: 'style' };
  return {
    ...{ reviewer, repetition, pr: 0, pairs: matched.map((reference, comment) => ({ reference, comment })) },
    comments: [...matched.map((reference) => ({ outcome: 'matched', reference, severity: 'high' })), stray],
    fates: references.map((_, reference) =>
      matched.includes(reference)
        ? { reference, outcome: 'matched', comment: matched.indexOf(reference) }
        : { reference, outcome: 'reference-nothing_said' },
    ),
  };
}

const data = {
  prs: [{ name: 'o/r#1', repo: 'o/r', references }],
  jobs: [job('once', 1, '110'), job('twice', 1, '100'), job('twice', 2, '011')],
};

test.each([
  ['reviewer=twice&show=missed', '1R2 1R3 2R1'],
  ['reviewer=twice&show=unmatched&repetition=2', '2C3'],
  ['reviewer=twice&show=missed&category=Code+Defect', '1R2 2R1'],
  ['reviewer=once&severity=high', '1R1 1R2 1C1 1C2'],
  ['reviewer=once&repository=o/other', ''],
  ['reviewer=once&versus=twice&show=one', '1R2 2R1 2R3'],
  ['reviewer=once&versus=twice&show=only-reviewer', '1R2 2R1'],
  ['reviewer=twice&versus=once&show=only-versus', '1R2 2R1'],
  ['reviewer=once&versus=twice&show=both', '1R1 2R2'],
  ['reviewer=once&versus=twice&show=neither', '1R3'],
  // Its one repetition stands in for a second, but is not counted again.
  ['reviewer=once&versus=twice&show=missed', '1R3'],
  ['reviewer=twice&show=missed&search=code+DEFECT', '1R2 2R1'],
  ['reviewer=twice&show=missed&search=(2)+r%231+"a+file"', '1R3'],
  ['reviewer=twice&search="handle+file"', ''],
])('%s shows "%s"', (query, ids) => {
  const view = viewOf(`#explore?${query}`);
  const items = reviewsOf(data, view.reviewer, view.versus).flatMap((review) => review.items);
  const shown = filtered(searched(items, view.search), view);
  expect(shown.map(({ review, id }) => review.round + id).join(' ')).toBe(ids);
});

test('each reference and comment is on one card, with all that it was judged against', () => {
  const index = fc.nat(4);
  const pairs = fc.array(fc.record({ reference: index, comment: index }));
  const five = [0, 1, 2, 3, 4];
  fc.assert(
    fc.property(pairs, pairs, (...sides) => {
      const jobs = sides.map((own) => ({
        pairs: own,
        comments: five,
        fates: five.map((reference) => ({ reference })),
      }));
      const cards = cardsOf({ jobs });
      expect(cards.flatMap((card) => card.references).sort()).toEqual(five);
      for (const [side, own] of sides.entries()) {
        expect(cards.flatMap((card) => card.comments[side]).sort()).toEqual(five);
        for (const { reference, comment } of own) {
          expect(cards.find((card) => card.references.includes(reference)).comments[side]).toContain(comment);
        }
      }
    }),
    { seed: 1 },
  );
});
