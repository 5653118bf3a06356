import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { packagePath } from '../../common/package.ts';
import { printable } from '../../common/text.ts';
import type { Figures } from '../../judge/analysis/types.ts';
import type { RunInParts } from '../../judge/run.ts';
import type { Stage } from '../../pipeline/lab.ts';
import { type Block, chartsOf, type Report, type ReportTable } from '../document.ts';
import { pageData } from './data.ts';

function escapeHtml(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function renderTable({ columns, rows, folded }: ReportTable): string {
  // The columns that say whose figures a row holds stay in sight while the others scroll.
  const named = columns[1]?.title === 'Reviewer' ? ['name', 'name second'] : ['name'];
  const classes = columns.map(({ numeric }, index) => (numeric ? 'figure' : named[index]));
  const line = (tag: string, cells: string[]): string =>
    `<tr>${cells.map((cell, index) => `<${tag}${classes[index] ? ` class="${classes[index]}"` : ''}>${escapeHtml(cell)}</${tag}>`).join('')}</tr>`;
  const head = line(
    'th',
    columns.map((column) => column.title),
  );
  const body = rows.map((cells) => line('td', cells)).join('\n');
  const html = `<div class="table" tabindex="0"><table><thead>${head}</thead><tbody>${body}</tbody></table></div>`;
  return folded ? `<details class="folded"><summary>${escapeHtml(folded)}</summary>${html}</details>` : html;
}

/** A chart is an empty frame, which the viewer fills. */
export function renderBlock(block: Block): string {
  switch (block.kind) {
    case 'text':
      return `<p>${escapeHtml(block.text)}</p>`;
    case 'heading':
      return `<h3>${escapeHtml(block.text)}</h3>`;
    case 'chart':
      return `<figure><figcaption>${escapeHtml(block.title)}</figcaption><div id="chart-${block.name}"></div></figure>`;
    case 'table':
      return renderTable(block);
  }
}

/** The browser builds of the chart libraries, which their packages hold but do not export, then our viewer. */
function readScripts(): Promise<string[]> {
  const { resolve } = createRequire(import.meta.url);
  const libraries = ['vega', 'vega-lite', 'vega-embed'].map((name) => join(dirname(resolve(name)), `${name}.min.js`));
  return Promise.all([...libraries, packagePath('dist', 'viewer.js')].map((file) => readFile(file, 'utf8')));
}

function items(texts: string[]): string {
  return texts.map((text) => `<li>${escapeHtml(text)}</li>`).join('');
}

/** One file that needs nothing else. Its policy lets only our own scripts run, and lets nothing be fetched. */
export async function* renderPage(
  report: Report,
  run: RunInParts,
  figures: Figures,
  stage: Stage,
): AsyncIterable<string> {
  const scripts = (await readScripts()).map((script) => script.replace(/^\/\/# sourceMappingURL=.*$/m, ''));
  const hashes = scripts.map((script) => `'sha256-${createHash('sha256').update(script).digest('base64')}'`);
  const sections = report.sections.map(({ title, blocks }) => ({
    id: title.toLowerCase().replaceAll(' ', '-'),
    title: escapeHtml(title),
    body: blocks.map(renderBlock).join('\n'),
  }));
  yield `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src ${hashes.join(' ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(report.title)}</title>
<link rel="icon" href="data:,">
<style>${await readFile(packagePath('dist', 'viewer.css'), 'utf8')}</style>
</head>
<body>
<header>
<h1>${escapeHtml(report.title)}</h1>
${report.gaps.length > 0 ? `<div class="alert"><strong>This result is incomplete.</strong><ul>${items(report.gaps)}</ul></div>` : ''}
<p class="summary">${escapeHtml(report.summary)}</p>
${report.lead.length > 0 ? `<div id="verdict">${report.lead.map(renderBlock).join('\n')}</div>` : ''}
<ul class="caveats">${items(report.caveats)}</ul>
</header>
<nav><a href="#explore" class="explore">Explore</a>${sections.map(({ id, title }) => `<a href="#${id}">${title}</a>`).join('')}</nav>
<main>
${sections.map(({ id, title, body }) => `<section id="${id}"><h2>${title}</h2>\n${body}</section>`).join('\n')}
<section id="explore"><h2>Explore</h2><noscript>The charts and this view need JavaScript.</noscript></section>
</main>
<script type="application/json" id="data">`;
  yield* pageData(chartsOf(report), run, figures, stage);
  yield `</script>
${scripts.map((script) => `<script>${script}</script>`).join('\n')}
</body>
</html>
`;
}
