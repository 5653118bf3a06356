import { printable } from '../../common/text.ts';
import type { Block, Table } from '../document.ts';

export function escapeHtml(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function renderTable({ columns, rows, folded }: Table): string {
  const line = (tag: string, cells: string[]): string =>
    `<tr>${cells.map((cell, index) => `<${tag}${columns[index]?.numeric ? ' class="figure"' : ''}>${escapeHtml(cell)}</${tag}>`).join('')}</tr>`;
  const head = line(
    'th',
    columns.map((column) => column.title),
  );
  const body = rows.map((cells) => line('td', cells)).join('\n');
  const html = `<div class="table" tabindex="0"><table><thead>${head}</thead><tbody>${body}</tbody></table></div>`;
  return folded ? `<details><summary>${escapeHtml(folded)}</summary>${html}</details>` : html;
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
