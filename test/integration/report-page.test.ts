import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { CAREFUL, exploredRun, HASTY } from '../reports/explored.ts';
import { lab, richRun } from '../reports/support.ts';
import { scratch } from '../support/cli.ts';

const QUIET = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);

function findChromium() {
  const paths = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  if (!paths.some(existsSync)) {
    const install = ['sh', '-c', 'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qqy chromium'];
    const [program, ...args] = process.getuid() === 0 ? install : ['sudo', '-n', ...install];
    execFileSync(program, args, { stdio: ['ignore', 2, 2] });
  }
  return paths.find(existsSync);
}

const browser = await chromium.launch({ executablePath: findChromium(), args: [...QUIET, '--no-first-run'] });
afterAll(() => browser.close());

const drawn = (page) => page.waitForSelector('#chart-repositories [tabindex="0"]');

/** Opens a page offline. The test fails if that asks for anything else, logs a problem or takes text for markup. */
async function open(file, hash = '', width = 1280) {
  const address = pathToFileURL(file).href;
  const page = await browser.newPage({ offline: true, viewport: { width, height: 800 } });
  page.setDefaultTimeout(120_000);
  const problems = [];
  page.on('request', (request) => request.url().startsWith(address) || problems.push(request.url()));
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  onTestFinished(async () => {
    const markup = await page.evaluate(() => [document.querySelectorAll('img, b').length, window.broken]);
    await page.close();
    expect([problems, markup]).toEqual([[], [0, undefined]]);
  });
  await page.goto(address + hash);
  return page;
}

let html: string | undefined;

/** The page of `exploredRun`, alone in a folder, as a colleague would have it. */
async function explored(hash = '', width = 1280) {
  if (!html) {
    const run = await exploredRun();
    await run.report();
    html = readFileSync(run.page, 'utf8');
  }
  const file = join(scratch(), 'report.html');
  writeFileSync(file, html);
  return open(file, hash, width);
}

const control = (page, label) => page.getByLabel(label, { exact: true });
const summary = (page) => page.locator('[role=status] > span').innerText();
const card = (page, id) => page.locator(`.case[data-ids~=${id}]`);

/** What the controls, the list and the detail say. */
const state = (page) =>
  page.evaluate(() => ({
    controls: [...document.querySelectorAll('.filters :is(select, input)')].map(({ value }) => value),
    ...Object.fromEntries(
      ['[role=status]', '.jobs', '.detail'].map((part) => [part, document.querySelector(part).textContent]),
    ),
    current: document.querySelector('.jobs [aria-current]')?.textContent,
  }));

/** Whether the top of an element is on the screen, and under nothing else. */
function isInSight(node) {
  const { left, top, width, height } = node.getBoundingClientRect();
  const met = document.elementFromPoint(left + Math.min(width / 2, 20), top + Math.min(height / 2, 8));
  return node.contains(met) || (node instanceof SVGElement && met?.closest('svg') === node.closest('svg'));
}
const inSight = (locator) => locator.evaluate(isInSight);

test('a run with repetitions and a failure: charts, their bars as links, markup as text, and dark', async () => {
  const work = scratch();
  await richRun(work);
  await lab(work, 'report', '--run-id', 'rich');
  const page = await open(join(work, 'reports', 'benchmarks', 'rich', 'report.html'));
  await drawn(page);
  expect(await page.locator('figure svg').count()).toBe(await page.locator('figure').count());
  expect(await page.locator('header .alert').innerText()).toContain('shaky: 1 of 18 jobs unfinished');
  await page.locator('#chart-results .mark-symbol.role-mark path').first().hover();
  await page.locator('#vg-tooltip-element', { hasText: 'baseline' }).waitFor();
  const centres = (selector) =>
    page
      .locator(`#chart-results ${selector}`)
      .evaluateAll((nodes) =>
        nodes.map((node) => node.getBoundingClientRect()).map(({ left, right }) => (left + right) / 2),
      );
  const markers = await centres('.mark-symbol.role-mark path');
  expect(await centres('.mark-text.role-mark text')).toEqual(markers.map((x) => expect.closeTo(x, -0.7)));

  await control(page, 'Reviewer').selectOption('steady');
  await control(page, 'Show').selectOption('reference-judged_different');
  expect(await summary(page)).toBe('steady: 32 references in 10 reviews');
  await page
    .getByRole('link', { name: /invoicer ?#2/ })
    .first()
    .click();
  const shown = page.locator('.case', { hasText: 'invoicer/payments.py' });
  expect(await shown.locator('.comment').innerText()).toContain('<img src=x onerror="window.broken=1"></script><b>');
  expect(await shown.locator('.reference').innerText()).toContain('Without this guard');
  expect(await shown.locator('.verdict').innerText()).toMatch(/different\s.*(overlap|word)/is);
  expect(await shown.locator('.in-R').allInnerTexts()).toEqual([
    expect.stringContaining('if invoice.paid:'),
    expect.stringContaining('raise ValueError'),
  ]);

  await page.locator('#chart-references path[aria-label^="shaky: dropped"]').click();
  expect(await summary(page)).toBe('shaky: 23 references in 7 reviews');
  expect(await page.locator('.case').first().innerText()).toContain('Dropped by reflection: unconvinced');
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.waitForSelector('#chart-repositories text[fill="#e3e8ef"]');
});

test('Back, Forward and reload give the whole view that was there', async () => {
  const page = await explored();
  await drawn(page);
  const steps = [
    () => page.locator(`#chart-references path[aria-label^="${HASTY}: matched"]`).click(),
    () => control(page, 'Reviewer').selectOption(CAREFUL),
    () => control(page, 'Show').selectOption('missed'),
    () => control(page, 'Search').pressSequentially('code defect'),
    () => page.getByRole('link', { name: /calc ?#1/ }).click(),
  ];
  const states = [await state(page)];
  for (const step of steps) states.push(await step().then(() => state(page)));
  expect(states[1]['.detail']).toContain(HASTY);
  expect(states[1]['.detail']).not.toContain(CAREFUL);
  expect(new Set(states.map((one) => JSON.stringify(one))).size).toBe(6);
  for (const earlier of states.toReversed().slice(1))
    expect(await page.goBack().then(() => state(page))).toEqual(earlier);
  for (const later of states.slice(1)) expect(await page.goForward().then(() => state(page))).toEqual(later);

  await card(page, 'R4').getByText('Transcript').click();
  await page.waitForURL(/open=/);
  await page.getByRole('link', { name: 'Misses', exact: true }).click();
  const before = await state(page);
  await page.reload();
  await drawn(page);
  expect(await state(page)).toEqual(before);
  await expect.poll(() => inSight(page.locator('#misses h2'))).toBe(true);
});

test('a link leads a colleague to one miss and its transcript, and one for another report says so', async () => {
  const page = await explored('#explore?show=missed');
  await card(page, 'R6').getByText('Transcript').click();
  await page.waitForURL(/open=/);
  const other = await explored(await card(page, 'R6').getByRole('link').getAttribute('href'));
  await drawn(other);
  expect(await state(other)).toEqual(await state(page));
  await expect.poll(() => inSight(card(other, 'R6'))).toBe(true);
  expect(await card(other, 'R6').locator('.transcript').innerText()).toMatch(
    /Let me look\. <img.*search_text: value 70/s,
  );
  expect(await other.locator('.sight').allInnerTexts()).toEqual([
    'The model was given this line in its prompt.',
    'The model was never given this line, in a prompt or by a lookup.',
    'The prompt lacked these lines, but the model looked them up.',
    'The prompt lacked this line, but the model looked it up.',
    'The model was never given these lines, in a prompt or by a lookup.',
  ]);

  await page.evaluate(() => Object.assign(location, { hash: '#explore?reviewer=<b>gone&pr=x' }));
  expect(await page.locator('#explore .alert').innerText()).toContain('no reviewer "<b>gone" and no pr "x"');
  expect(await control(page, 'Reviewer').inputValue()).toBe(CAREFUL);
});

test('reviewers stand side by side, and a filter never leaves the pull request', async () => {
  const page = await explored();
  await page.locator('#verdict a').click();
  expect(await summary(page)).toBe(`${CAREFUL} side by side with ${HASTY}: 2 references in 2 reviews`);
  const [, ours, theirs] = await card(page, 'R1').locator('.pane').allInnerTexts();
  expect(ours).toMatch(new RegExp(`^${CAREFUL}\\s+R1 matched`));
  expect(theirs).toMatch(new RegExp(`^${HASTY}\\s+R1 missed.*No transcript`, 's'));

  await control(page, 'Category').selectOption('Performance');
  expect(await page.locator('.detail').innerText()).toMatch(/^acme\/calc#1.*Nothing in this pull request fits/s);
  expect(await page.locator('.case').count()).toBe(0);
  await page.getByRole('link', { name: 'Go to acme/store#1' }).click();
  expect(await page.locator('.reference').innerText()).toContain('The cache grows');
  await control(page, 'Side by side with').selectOption('');
  expect([await control(page, 'Show').inputValue(), await page.locator('#explore .alert').count()]).toEqual(['', 0]);
});

test('a card holds each comment once, every verdict, the true code, and code spans as code', async () => {
  const page = await explored(`#explore?versus=${HASTY}`);
  const shown = card(page, 'R1');
  expect(await page.locator('.comment h5 .tag').allInnerTexts()).toEqual(['D1', 'C1', 'C2']);
  const verdicts = await shown.locator('.verdict > .caption').allInnerTexts();
  expect(verdicts.map((text) => text.split('against ')[1])).toEqual([
    ...['R1: same issue, matched', 'R2: different', 'R1: different', 'R2: different'],
  ]);
  const colours = await shown
    .locator('tr.in-R.in-C')
    .first()
    .locator('.lane:is(.of-R, .of-C)')
    .evaluateAll((lanes) => lanes.map((lane) => getComputedStyle(lane).backgroundImage));
  expect(new Set(colours).size).toBe(2);
  expect(await shown.locator('.reference code').innerText()).toBe('count');
  expect(await shown.locator('.prose .block').innerText()).toMatch(/^Suggested code\s+<b>fixed<\/b>$/);
  expect(await shown.innerText()).not.toContain('`');
  expect(await card(page, 'R3').locator('.code').innerText()).toMatch(
    /^⋯ 36 lines not shown.*value 40.*value 43\s+⋯ end/s,
  );
  expect(await card(page, 'D1').locator('.code').count()).toBe(0);
  expect(await card(page, 'D1').locator('.block').innerText()).toMatch(/own quote.*invented\(\)/s);
});

test('at a phone’s width nothing is cut, and names stay in sight', async () => {
  const page = await explored(`#explore?versus=${HASTY}&open=log-0-R2&open=table-figures-by-repository`, 390);
  await drawn(page);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  const labels = await page
    .locator('figure :is(.role-axis-label, .role-legend-label) text')
    .evaluateAll((nodes) =>
      nodes.map((node) => ({ text: node.textContent, ...node.getBoundingClientRect().toJSON() })),
    );
  expect(labels.filter(({ text, left, right }) => text.includes('…') || left < 0 || right > 390)).toEqual([]);
  expect(labels.map(({ text }) => text)).toEqual(expect.arrayContaining([CAREFUL, HASTY]));
  for (const table of ['#verdict .table', '#results .table', '#repositories .table']) {
    const name = page.locator(table).first().getByText(HASTY).first();
    await name.scrollIntoViewIfNeeded();
    expect(
      await page
        .locator(table)
        .first()
        .evaluate((node) => Object.assign(node, { scrollLeft: 999 }).scrollLeft),
    ).toBeGreaterThan(0);
    expect(await inSight(name)).toBe(true);
  }
  expect(
    await page.locator('.case').evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length),
  ).toBe(0);
});

test('the keyboard reads the curve, follows a bar and picks a review, and its focus is never hidden', async () => {
  const page = await explored();
  await drawn(page);
  const focused = page.locator(':focus');
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  expect(await page.locator('#comments').innerText()).toContain(`${HASTY} has no curve`);
  await page.locator('#chart-confidence [tabindex="0"]').focus();
  await press('ArrowRight');
  expect(await page.locator('#chart-confidence + .readout').innerText()).toContain(
    `${CAREFUL}: cut at 0.61: precision`,
  );

  await page.locator('#chart-references [tabindex="0"]').focus();
  await press('End', 'Enter');
  expect(await summary(page)).toBe(`${HASTY}: 7 references in 2 reviews`);
  await press('Tab');
  expect(await focused.getAttribute('aria-label')).toBe('Reviewer');
  await press('ArrowUp');
  expect([await focused.inputValue(), await summary(page)]).toEqual([CAREFUL, expect.stringContaining(CAREFUL)]);
  await page.getByRole('link', { name: 'Clear the filters' }).press('Enter');
  await page.locator('.jobs [tabindex="0"]').press('ArrowDown');
  await press('Enter');
  expect(await page.locator('.detail h3').first().innerText()).toBe('acme/store#1');
  expect(await focused.getAttribute('aria-current')).toBe('true');

  // Going backwards, the page scrolls each stop in from the top, where the bar is.
  await page.locator('.detail summary').last().focus();
  await page.evaluate(`window.stops = []; addEventListener('keyup', ({ key, target }) =>
    key === 'Tab' && stops.push({ stop: target.outerHTML.slice(0, 90), seen: (${isInSight})(target) }))`);
  await page.keyboard.down('Shift');
  await press(...Array(50).fill('Tab'));
  const stops = await page.evaluate(() => window.stops);
  expect(stops.filter(({ seen }) => !seen)).toEqual([]);
  expect(stops.some(({ stop }) => stop.includes('#setup'))).toBe(true);
});
