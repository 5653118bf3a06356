// From an address to what the drill-down shows. Nothing here touches the page.
import { byText, groupBy } from '../../common/collections.ts';
import { DROPPED_CANDIDATE, isMiss, isUnmatched, lookOf, OUTCOMES } from '../outcomes.ts';
import type { View } from './address.ts';
import type { Exploration, ExploredComment, ExploredJob, ExploredPr } from './cases.ts';

/** A reference or a comment, as the filters see it. It also answers to the facts of what explains its outcome. */
export interface Item {
  /** `R1` for a reference, `C1` for a comment and `D1` for one of the other reviewer. Unique in a review. */
  id: string;
  review: Review;
  /** The values of the Show filter that take it. */
  shows: string[];
  categories: (string | null)[];
  severities: (string | null)[];
  texts: (string | null | undefined)[];
}

/** One repetition of one pull request: the reviewer's job, and then that of the reviewer it is set against. */
export interface Review {
  pr: ExploredPr;
  round: number;
  jobs: ExploredJob[];
  items: Item[];
}

export const referenceId = (index: number): string => `R${index + 1}`;
export const commentId = (side: number, index: number): string => `${'CD'[side]}${index + 1}`;

/** The values of the Show filter that need two reviewers. The first four count who found a reference, in binary. */
export const SIDE_BY_SIDE = ['neither', 'only-versus', 'only-reviewer', 'both', 'one'];

/** The values of the Show filter with their labels, in groups. */
export function showChoices({ reviewer, versus }: View): [string, [string, string][]][] {
  const listed = (looks: typeof OUTCOMES.reference): [string, string][] => looks.map(({ key, label }) => [key, label]);
  const compared: [string, string][] = [
    ['one', 'found by one, missed by the other'],
    ['only-reviewer', `found only by ${reviewer}`],
    ['only-versus', `found only by ${versus}`],
    ['both', 'found by both'],
    ['neither', 'missed by both'],
  ];
  return [
    ['Side by side', versus ? compared : []],
    [`Found by ${reviewer}`, listed(OUTCOMES.reference.slice(0, 1))],
    [
      `Missed by ${reviewer}`,
      [['missed', versus ? `all missed by ${reviewer}` : 'all missed'], ...listed(OUTCOMES.reference.slice(1))],
    ],
    [
      `Unmatched comments of ${reviewer}`,
      [
        ['unmatched', versus ? `all unmatched of ${reviewer}` : 'all unmatched'],
        ...listed([...OUTCOMES.comment.slice(1), DROPPED_CANDIDATE]),
      ],
    ],
  ];
}

function itemsOf(review: Review): Item[] {
  const { pr, jobs, round } = review;
  // A job that only stands in for a repetition that it lacks is counted in its own, as the charts count it.
  const counted = jobs.map((job) => job.repetition === round);
  const item = (
    id: string,
    shows: string[],
    at: number | undefined,
    said: ExploredComment[],
    more: Item['texts'],
  ): Item => {
    const reference = pr.references[at ?? -1];
    const categories = [reference, ...said].map((one) => one?.category ?? null);
    const severities = said.map((one) => one.severity);
    const texts = [reference, ...said].flatMap((one) => [one?.path, one?.content]);
    texts.push(pr.name, reference?.context, ...said.map((one) => one.audit));
    return { id, review, shows, categories, severities, texts: [...texts, ...categories, ...severities, ...more] };
  };
  const references = (jobs[0]?.fates ?? []).map(({ reference, outcome }, index) => {
    const fates = jobs.map((job) => job.fates[index]);
    const [first, second] = fates.map((fate) => Number(fate?.outcome === 'matched')) as [number, number?];
    const compared = second === undefined ? [] : [SIDE_BY_SIDE[2 * first + second] as string];
    if (first + (second ?? first) === 1) compared.push('one');
    const shows = [...(counted[0] ? [outcome, ...(isMiss(outcome) ? ['missed'] : [])] : []), ...compared];
    const said = jobs.flatMap((job, side) => job.comments[fates[side]?.comment ?? -1] ?? []);
    const pairs = jobs.flatMap((job) => job.pairs.filter((pair) => pair.reference === reference));
    const why = [lookOf(outcome).label, ...[...fates, ...pairs].map((one) => one?.reason)];
    return item(referenceId(reference), shows, reference, said, why);
  });
  const comments = jobs.flatMap((job, side) =>
    (counted[side] ? job.comments : []).map((comment, index) => {
      const { outcome, reference, drop_reason } = comment;
      const shows = side === 0 ? [outcome, ...(isUnmatched(outcome) ? ['unmatched'] : [])] : [];
      const reasons = job.pairs.filter((pair) => pair.comment === index).map((pair) => pair.reason);
      return item(
        commentId(side, index),
        shows,
        reference,
        [comment],
        [lookOf(outcome).label, drop_reason, ...reasons],
      );
    }),
  );
  return [...references, ...comments];
}

/** Repetitions are paired by number. Where one reviewer has fewer, its first stands in for those that it lacks. */
export function reviewsOf({ prs, jobs }: Exploration, reviewer: string, versus: string): Review[] {
  const own = groupBy(
    jobs.filter((job) => job.reviewer === reviewer || job.reviewer === versus),
    (job) => job.pr,
  );
  return prs.flatMap((pr, index) => {
    const all = own.get(index) ?? [];
    const sides = [reviewer, versus].filter(Boolean).map((name) => all.filter((job) => job.reviewer === name));
    if (sides.some((side) => side.length === 0)) return [];
    return [...new Set(all.map((job) => job.repetition))]
      .sort((a, b) => a - b)
      .map((round) => {
        const chosen = sides.map((side) => side.find((job) => job.repetition === round) ?? (side[0] as ExploredJob));
        const review: Review = { pr, round, jobs: chosen, items: [] };
        review.items = itemsOf(review);
        return review;
      });
  });
}

/** The filters that offer a list, each with the values that an item has. */
export const FACETS = {
  show: (item: Item) => item.shows,
  repository: (item: Item) => [item.review.pr.repo],
  category: (item: Item) => item.categories,
  severity: (item: Item) => item.severities,
  repetition: (item: Item) => [String(item.review.round)],
} satisfies Record<string, (item: Item) => (string | null)[]>;
export type Facet = keyof typeof FACETS;

export function valuesOf(items: Item[], facet: Facet): string[] {
  return [...new Set(items.flatMap(FACETS[facet]))].filter((value) => value !== null).sort(byText);
}

/** Those that hold every word, and every "phrase in quotes", in any of their texts. */
export function searched(items: Item[], search: string): Item[] {
  const words = [...search.matchAll(/["“”]([^"“”]+)["“”]?|[^\s"“”]+/g)].map(([word, phrase = word]) => {
    const literal = phrase.trim().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return new RegExp(literal.replace(/\s+/g, '\\s+'), 'i');
  });
  return items.filter(({ texts }) => words.every((word) => texts.some((text) => text && word.test(text))));
}

/** Those that every facet of the view takes, but for `except`. */
export function filtered(items: Item[], view: View, except?: Facet): Item[] {
  const set = (Object.keys(FACETS) as Facet[]).filter((facet) => view[facet] && facet !== except);
  return items.filter((item) => set.every((facet) => FACETS[facet](item).includes(view[facet])));
}

/** References and comments that the judge weighed against each other, as indexes. `comments` has a list for each job. */
export interface Card {
  ids: string[];
  references: number[];
  comments: number[][];
}

/** Joins whatever a pair links, so each reference, comment and verdict of a review is on exactly one card. */
export function cardsOf({ jobs }: Review): Card[] {
  const cards = new Map<string, Card>();
  const cardOf = (id: string, side: number | undefined, index: number): Card => {
    const comments = jobs.map((_, at) => (at === side ? [index] : []));
    if (!cards.has(id)) cards.set(id, { ids: [id], references: side === undefined ? [index] : [], comments });
    return cards.get(id) as Card;
  };
  const ofReference = (index: number): Card => cardOf(referenceId(index), undefined, index);
  const rising = (numbers: number[]): number[] => numbers.sort((a, b) => a - b);
  for (const [side, job] of jobs.entries()) {
    for (const { reference } of job.fates) ofReference(reference);
    for (const index of job.comments.keys()) cardOf(commentId(side, index), side, index);
    for (const { reference, comment } of job.pairs) {
      const [kept, joined] = [ofReference(reference), cardOf(commentId(side, comment), side, comment)];
      if (kept === joined) continue;
      kept.ids.push(...joined.ids);
      kept.references = rising([...kept.references, ...joined.references]);
      kept.comments = kept.comments.map((own, at) => rising([...own, ...(joined.comments[at] ?? [])]));
      for (const id of joined.ids) cards.set(id, kept);
    }
  }
  return [...new Set(cards.values())];
}
