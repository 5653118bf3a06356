import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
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

const executablePath = findChromium();

test('the page works offline: charts, drill-down, filters, markup as text, dark and narrow', async () => {
  const work = scratch();
  await richRun(work);
  await lab(work, 'report', '--run-id', 'rich');
  const address = pathToFileURL(join(work, 'reports', 'benchmarks', 'rich', 'report.html')).href;
  const browser = await chromium.launch({ executablePath, args: [...QUIET, '--no-first-run'] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ offline: true });
  const [requests, problems] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  await page.goto(address);

  await page.waitForSelector('#chart-repositories svg');
  expect(await page.locator('figure svg').count()).toBe(await page.locator('figure').count());
  expect(await page.locator('header .alert').innerText()).toContain('shaky: 1 of 18 jobs unfinished');
  await page.locator('#chart-results .mark-symbol.role-mark path').first().hover();
  await page.locator('#vg-tooltip-element', { hasText: 'baseline' }).waitFor();

  const shown = page.locator('#explore > .summary');
  await page.getByLabel('Reviewer', { exact: true }).selectOption('steady');
  await page.getByLabel('Cause', { exact: true }).selectOption('reference-judged_different');
  expect(await shown.innerText()).toBe('32 cases in 10 reviews');
  await page.getByRole('button', { name: 'sample/invoicer#2' }).first().click();
  const card = page.locator('.case', { hasText: 'invoicer/payments.py' });
  const [comment, reference, reason] = await card.locator('.pane > p').allInnerTexts();
  expect(comment).toContain('<img src=x onerror="window.broken=1"></script><b>bold</b>');
  expect(reference).toContain('Without this guard');
  expect(reason).toMatch(/overlap|word/i);
  expect(await card.locator('.marked').allInnerTexts()).toEqual([
    expect.stringContaining('if invoice.paid:'),
    expect.stringContaining('raise ValueError'),
  ]);
  await page.getByLabel('Search').fill('instalments');
  expect(await shown.innerText()).toBe('2 cases in 2 reviews');

  await page.locator('#chart-references path[aria-label*="shaky"][aria-label*="dropped"]').click();
  expect(await shown.innerText()).toBe('23 cases in 7 reviews');
  expect(await page.locator('.case').first().innerText()).toContain('Dropped by reflection: unconvinced');

  await page.emulateMedia({ colorScheme: 'dark' });
  await page.setViewportSize({ width: 380, height: 800 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 380);
  await page.waitForSelector('#chart-repositories text[fill="#e3e8ef"]');

  expect(await page.locator('img, b').count()).toBe(0);
  expect(await page.evaluate(() => window.broken)).toBeUndefined();
  expect(requests).toEqual([address]);
  expect(problems).toEqual([]);
});
