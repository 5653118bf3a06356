// The drill-down's controls, list and detail. All three are drawn from the address, and a control only changes that.
import { count, groupBy } from '../../common/collections.ts';
import { plural, thousands } from '../../common/text.ts';
import type { Field, View } from './address.ts';
import type { Exploration } from './cases.ts';
import { breakable, type Child, element, facts, link } from './dom.ts';
import { jobView } from './job.ts';
import {
  FACETS,
  type Facet,
  filtered,
  type Item,
  type Review,
  reviewsOf,
  SIDE_BY_SIDE,
  searched,
  showChoices,
  valuesOf,
} from './selection.ts';

const LABELS = {
  reviewer: 'Reviewer',
  versus: 'Side by side with',
  show: 'Show',
  repository: 'Repository',
  category: 'Category',
  severity: 'Severity',
  repetition: 'Repetition',
  search: 'Search',
};
type Control = keyof typeof LABELS;
const NO_FILTERS = Object.fromEntries([...Object.keys(FACETS), 'search'].map((field) => [field, '']));

const isReference = ({ id }: Item): boolean => id.startsWith('R');
const addressed = ({ pr, round }: Review): Partial<View> => ({ section: 'explore', pr: pr.name, round: String(round) });

function tally(items: Item[]): string {
  const references = count(items, isReference);
  const parts = Object.entries({ reference: references, comment: items.length - references });
  return parts.flatMap(([noun, number]) => (number ? plural(number, noun) : [])).join(' and ') || 'nothing';
}

/** How many items have each value. A match is one case, though it is a reference and a comment. */
function counts(items: Item[], facet: Facet): Map<string | null, number> {
  const numbers = new Map<string | null, number>();
  for (const item of items) {
    if (facet === 'show' && !isReference(item) && item.shows.includes('matched')) continue;
    for (const value of new Set(FACETS[facet](item))) numbers.set(value, (numbers.get(value) ?? 0) + 1);
  }
  return numbers;
}

function listed(review: Review, items: Item[] | undefined, rounds: boolean): HTMLElement {
  const { pr, round, jobs } = review;
  const done = jobs.every((job) => job.status === 'completed');
  const scores = jobs.map((job) => (job.status === 'completed' ? job.matched : job.status)).join(' against ');
  return link(
    addressed(review),
    `review-${pr.name}-${round}`,
    ...breakable(pr.name),
    element(
      'span',
      done ? '' : 'unfinished',
      facts(rounds && `repetition ${round}`, done ? `${scores} of ${jobs[0]?.references} matched` : scores),
    ),
    items && element('span', '', `Shown: ${tally(items)}`),
  );
}

/** The list is one stop for Tab, and arrows move within it. */
function arrowsIn(list: HTMLElement): void {
  list.addEventListener('keydown', (event) => {
    const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = event.target as HTMLElement;
    const targets = { ArrowUp, ArrowDown, Home: list.firstElementChild, End: list.lastElementChild };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    (targets[event.key as keyof typeof targets] as HTMLElement | null)?.focus();
  });
}

/** Fills `root`, and gives the function that draws a view and tells what it settled on. `go` gets each control's change. */
export function mountExplorer(
  root: HTMLElement,
  data: Exploration,
  go: (change: Partial<View>, control: Field) => void,
): (view: View) => Partial<View> {
  const { reviewers, prs, leftOut } = data;
  // An address must name one pull request.
  for (const same of groupBy(prs, (pr) => pr.name).values())
    if (same.length > 1) for (const pr of same) pr.name = pr.url;
  const [strays, total, list, detail] = [
    element('div'),
    element('p', 'summary'),
    element('div', 'jobs'),
    element('div', 'detail'),
  ];
  const search = Object.assign(element('input'), { type: 'search', placeholder: 'words, or "a phrase"' });
  const controls = new Map(
    (Object.keys(LABELS) as Control[]).map((field) => [field, field === 'search' ? search : element('select')]),
  );
  let pair = { key: '', reviews: [] as Review[], items: [] as Item[] };
  let settled: Partial<View> = {};

  const labels = [...controls].map(([field, control]) => {
    // Else a browser puts back old values after Back or Forward, which the address has not asked for.
    control.setAttribute('autocomplete', 'off');
    control.setAttribute('aria-label', LABELS[field]);
    control.addEventListener('input', () => {
      const change = { ...settled, [field]: control.value };
      if (change.versus === change.reviewer) change.versus = settled.reviewer;
      if (!change.versus && SIDE_BY_SIDE.includes(change.show ?? '')) change.show = '';
      go(change, field);
    });
    return element('label', field, element('span', '', LABELS[field]), control);
  });

  function offer(field: Control, value: string, options: HTMLElement[], hidden: boolean): void {
    const control = controls.get(field) as HTMLSelectElement;
    control.replaceChildren(...options);
    control.value = value;
    (control.parentElement as HTMLElement).hidden = hidden && !value;
  }

  /** The view without what this report lacks, as when the link was made for another. */
  function known(given: View): { view: View; unknown: string[] } {
    const [view, unknown] = [{ ...given }, [] as string[]];
    const check = (field: Field, values: string[]): void => {
      if (!view[field] || values.includes(view[field])) return;
      unknown.push(`${field} "${view[field]}"`);
      view[field] = '';
    };
    check('reviewer', reviewers);
    view.reviewer ||= reviewers[0] ?? '';
    check(
      'versus',
      reviewers.filter((name) => name !== view.reviewer),
    );
    const key = JSON.stringify([view.reviewer, view.versus]);
    if (pair.key !== key) {
      const reviews = reviewsOf(data, view.reviewer, view.versus);
      pair = { key, reviews, items: reviews.flatMap((review) => review.items) };
    }
    check(
      'show',
      showChoices(view).flatMap(([, choices]) => choices.map(([value]) => value)),
    );
    check(
      'pr',
      prs.map((pr) => pr.name),
    );
    return { view, unknown };
  }

  function drawControls(view: View, found: Item[]): void {
    const named = (names: string[]): HTMLOptionElement[] => names.map((name) => new Option(name, name));
    offer('reviewer', view.reviewer, named(reviewers), false);
    const others = named(reviewers.filter((name) => name !== view.reviewer));
    offer('versus', view.versus, [new Option('nobody', ''), ...others], others.length === 0);
    for (const facet of Object.keys(FACETS) as Facet[]) {
      const [numbers, values] = [counts(filtered(found, view, facet), facet), valuesOf(pair.items, facet)];
      if (view[facet] && !values.includes(view[facet])) values.push(view[facet]);
      const option = (value: string, label = value): HTMLOptionElement =>
        new Option(`${label} (${thousands(numbers.get(value) ?? 0)})`, value);
      const groups = showChoices(view).flatMap(([label, choices]) => {
        const options = choices.filter(([value]) => values.includes(value)).map((choice) => option(...choice));
        return options.length > 0 ? Object.assign(element('optgroup', '', ...options), { label }) : [];
      });
      const options = facet === 'show' ? groups : values.map((value) => option(value));
      const pointless = values.length < (facet === 'repetition' ? 2 : 1);
      offer(facet, view[facet], [new Option(facet === 'show' ? 'everything' : 'all', ''), ...options], pointless);
    }
    if (search.value !== view.search) search.value = view.search;
  }

  function draw(given: View): Partial<View> {
    const { view, unknown } = known(given);
    const found = searched(pair.items, view.search);
    drawControls(view, found);
    const fitting = filtered(found, view);
    const itemsOf = groupBy(fitting, (item) => item.review);
    const isFiltered = Object.keys(NO_FILTERS).some((field) => view[field as Field].trim());
    const shown = isFiltered ? [...itemsOf.keys()] : pair.reviews;

    // The pull request of the address stays, also where nothing in it fits. Its repetition stays if it can.
    const choose = (reviews: Review[]): Review | undefined => {
      const own = reviews.filter(({ pr }) => pr.name === view.pr);
      return own.find(({ round }) => String(round) === (view.repetition || view.round)) ?? own[0];
    };
    const current = view.pr ? (choose(shown) ?? choose(pair.reviews)) : shown[0];
    const { reviewer, versus, show } = view;
    settled = { section: 'explore', reviewer, versus, show, pr: view.pr, ...(current && addressed(current)) };

    const lacks = `This report has no ${unknown.join(' and no ')}, which the address names.`;
    strays.replaceChildren(...(unknown.length > 0 ? [element('p', 'alert', lacks)] : []));
    const who = versus ? `${reviewer} side by side with ${versus}` : reviewer;
    const clear = link(NO_FILTERS, 'clear', 'Clear the filters');
    total.replaceChildren(
      element('span', '', `${who}: ${tally(fitting)} in ${plural(shown.length, 'review')}`),
      ...(isFiltered ? [' ', clear] : []),
    );

    const rounds = pair.reviews.some(({ round }) => round > 1);
    const links = shown.map((review) => listed(review, isFiltered ? itemsOf.get(review) : undefined, rounds));
    const at = links[shown.indexOf(current as Review)];
    for (const one of links) one.tabIndex = one === (at ?? links[0]) ? 0 : -1;
    at?.setAttribute('aria-current', 'true');
    list.replaceChildren(...links);
    list.hidden = links.length === 0;
    const offset = (at?.offsetTop ?? 0) - list.scrollTop;
    if (offset < 0 || offset + (at?.offsetHeight ?? 0) > list.clientHeight)
      list.scrollTop += offset - list.clientHeight / 3;

    const [first] = shown;
    const notice = (words: string): Child =>
      element(
        'p',
        'notice',
        `${words} `,
        first && link(addressed(first), 'first', `Go to ${first.pr.name}, the first that fits.`),
      );
    const fits = current && isFiltered ? new Set(itemsOf.get(current)?.map(({ id }) => id)) : undefined;
    detail.replaceChildren(
      current
        ? jobView(current, fits, !at && notice('Nothing in this pull request fits these filters.'))
        : element('div', '', notice(view.pr ? `${view.pr} has no review by ${who}.` : 'Nothing fits these filters.')),
    );
    return settled;
  }

  total.setAttribute('role', 'status');
  Object.assign(list, { role: 'group', ariaLabel: 'Reviews. Arrow keys move, and Enter opens one.' });
  arrowsIn(list);
  if (leftOut > 0) {
    const held = `This view holds the first ${plural(prs.length, 'pull request')} and has no room for ${leftOut} more.`;
    root.append(element('p', 'alert', `${held} The figures above cover all; query the rest with reviewlab sql.`));
  }
  root.append(strays, element('div', 'filters', ...labels), total, element('div', 'explorer', list, detail));
  return draw;
}
