// Runs in the browser. The build bundles it, with its style sheet, for page.ts to inline.
// Whatever the reader does changes the address, and the page is then drawn from that.
import { addressOf, changed, FOLDED, type View, viewOf } from './address.ts';
import type { PageData } from './data.ts';
import { element, link } from './dom.ts';
import { mountExplorer } from './explorer.ts';
import { mountChart } from './figures.ts';
import './viewer.css';
import './explorer.css';
import './cards.css';

const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;
const all = <Kind extends HTMLElement>(selector: string): Kind[] => [...document.querySelectorAll<Kind>(selector)];
const present = (): View => viewOf(location.hash);
const data: PageData = JSON.parse(byId('data').textContent);
const explorer = byId('explore');
/** The drill-down with nothing chosen. */
const { open: _, ...BLANK } = viewOf('#explore');

/** An entry of the history that has been shown holds this. The browser knows how far it was scrolled. */
interface Visit {
  /** The reader is typing a search, which makes one entry and not one a letter. */
  typing?: boolean;
  /** How far the page was scrolled when it was left. After a reload the browser looks for that before there are charts. */
  scrolled?: number;
}

/** What the drill-down shows where the address leaves it to a default. A change made there holds it still. */
let settled: Partial<View> = {};

const drawExplorer = mountExplorer(explorer, data, (change, control) => {
  go(changed({ ...present(), ...settled }, change), { typing: control === 'search' });
});
const tables = all<HTMLDetailsElement>('details.folded');
for (const table of tables)
  table.dataset.name = FOLDED + table.firstChild?.textContent?.toLowerCase().replace(/\W+/g, '-');
for (const anchor of all('nav a'))
  anchor.dataset.change = JSON.stringify({ section: anchor.getAttribute('href')?.slice(1) });

const [first, ...others] = data.reviewers;
const comparisons = others.flatMap((versus, index) => [
  index ? ' · ' : 'Found by one, missed by the other: ',
  link({ ...BLANK, reviewer: first, versus, show: 'one' }, `versus-${versus}`, `${first} and ${versus}`),
]);
document.getElementById('verdict')?.append(element('p', '', ...comparisons));

function targetOf(anchor: HTMLElement): View {
  return changed(
    { ...present(), ...(explorer.contains(anchor) && settled) },
    JSON.parse(anchor.dataset.change as string),
  );
}

/** So that a link can also be copied, or opened in another tab. */
function pointLinks(): void {
  for (const anchor of all<HTMLAnchorElement>('a[data-change]')) anchor.href = addressOf(targetOf(anchor));
}

let drawn: string | undefined;

function draw(): void {
  const view = present();
  const look = addressOf({ ...view, section: '', card: '', open: [] });
  const focused = (document.activeElement as HTMLElement | null)?.dataset?.name;
  if (look !== drawn) settled = drawExplorer(view);
  drawn = look;
  for (const details of all<HTMLDetailsElement>('details[data-name]'))
    details.open = view.open.includes(details.dataset.name as string);
  for (const card of all('.case'))
    card.classList.toggle('linked', card.dataset.ids?.split(' ').includes(view.card) ?? false);
  pointLinks();
  if (focused && document.activeElement === document.body) {
    (all('a[data-name]').find(({ dataset }) => dataset.name === focused) ?? explorer).focus({ preventScroll: true });
  }
}

/** Scrolls to what the address names, and lets Tab go on from there. */
function reveal(): void {
  const { section } = present();
  const target = (section === 'explore' && all('.case.linked')[0]) || document.getElementById(section);
  if (!target) return;
  target.tabIndex = -1;
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

function go(view: View, visit: Visit = {}): void {
  const address = addressOf(view);
  const stays = address === location.hash || (visit.typing && (history.state as Visit | null)?.typing);
  history[stays ? 'replaceState' : 'pushState'](visit, '', address);
  draw();
}

document.addEventListener('click', (event) => {
  const anchor = (event.target as Element).closest<HTMLElement>('a[data-change]');
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const [inExplorer, inList] = [explorer.contains(anchor), anchor.closest('.jobs')];
  const view = targetOf(anchor);
  go(view);
  if (!inExplorer || view.card) reveal();
  else if (inList) {
    const { top } = (all('.detail')[0] as HTMLElement).getBoundingClientRect();
    if (top < 0 || top > innerHeight * 0.8) all('.explorer')[0]?.scrollIntoView();
  }
});

// The event does not bubble. To open or close a part is no step in the history.
document.addEventListener(
  'toggle',
  ({ target }) => {
    const { dataset, open, isConnected } = target as HTMLDetailsElement;
    const view = present();
    if (!dataset.name || !isConnected || view.open.includes(dataset.name) === open) return;
    view.open = open ? [...view.open, dataset.name] : view.open.filter((name) => name !== dataset.name);
    history.replaceState(history.state, '', addressOf(view));
    pointLinks();
  },
  true,
);

function arrive(): void {
  draw();
  if (history.state) return;
  history.replaceState({}, '');
  reveal();
}
addEventListener('popstate', arrive);

const dark = matchMedia('(prefers-color-scheme: dark)');
const charts = data.charts.map((chart) =>
  mountChart(chart, (change) => {
    go(changed(present(), { ...BLANK, ...change }));
    reveal();
  }),
);
let drawing = Promise.resolve();
let drawnFor = '';

/** Each chart pushes down what lies below it, so the page finds its place again, until the reader takes over. */
let findPlace: (() => void) | undefined;

function drawCharts(): void {
  drawing = drawing.then(async () => {
    const look = `${dark.matches} ${explorer.clientWidth}`;
    if (look === drawnFor) return;
    drawnFor = look;
    for (const chart of charts) {
      // The page answers between charts.
      await new Promise((resume) => setTimeout(resume));
      await chart(dark.matches);
      findPlace?.();
    }
    findPlace = undefined;
  });
}

const { scrolled } = (history.state ?? {}) as Visit;
findPlace = scrolled === undefined ? reveal : () => scrollTo(0, scrolled);
for (const type of ['wheel', 'pointerdown', 'keydown', 'popstate']) {
  addEventListener(type, () => {
    findPlace = undefined;
  });
}
addEventListener('beforeunload', () => history.replaceState({ scrolled: scrollY } satisfies Visit, ''));
dark.addEventListener('change', drawCharts);
addEventListener('resize', drawCharts);
explorer.tabIndex = -1;
arrive();
drawCharts();
