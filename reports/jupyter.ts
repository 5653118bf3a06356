import { ColumnTable } from 'arquero';
import { theme } from './charts.ts';
import { type Block, type ReportTable, text } from './document.ts';
import { renderBlock } from './html/page.ts';
import { renderSvg } from './svg.ts';

declare const Deno: { jupyter: { display(bundle: object, options: { raw: true }): Promise<void> } };

const MOST_ROWS = 50;

function cellText(value: unknown): string {
  if (typeof value === 'number') return String(Number(Math.abs(value) < 1 ? value.toPrecision(4) : value.toFixed(4)));
  if (typeof value === 'string') return value;
  return value === null || value === undefined ? '' : JSON.stringify(value).replace(/(?<=^.{40}).+/, '…');
}

function blocksOf(data: ColumnTable): Block[] {
  if (data.numRows() === 0) return [text('No rows.')];
  const rows = data.objects({ limit: MOST_ROWS }) as Record<string, unknown>[];
  const names = data.columnNames();
  const content: ReportTable = {
    kind: 'table',
    columns: names.map((title) => ({ title, numeric: rows.every((row) => typeof (row[title] ?? 0) === 'number') })),
    rows: rows.map((row) => names.map((name) => cellText(row[name]))),
  };
  return data.numRows() > MOST_ROWS ? [content, text(`The first ${MOST_ROWS} of ${data.numRows()} rows.`)] : [content];
}

async function bundleOf(block: Block): Promise<object> {
  if (block.kind === 'chart') {
    // JupyterLab draws the first with tooltips, under the newest version that it knows. Other viewers take the second.
    return {
      'application/vnd.vegalite.v5+json': { ...block.spec, config: theme('light') },
      'image/svg+xml': await renderSvg(block.spec),
    };
  }
  // The classes keep Jupyter from reading text between dollar signs as a formula.
  const html = renderBlock(block).replace(/<(t[dh])(?: class="name[^"]*")?>/g, '<$1 style="text-align: left">');
  return { 'text/html': `<div class="tex2jax_ignore mathjax_ignore">${html}</div>` };
}

/** Displays parts of a report, charts and arquero tables in a notebook. All text stays text. */
export async function show(...items: (Block | Block[] | ColumnTable)[]): Promise<void> {
  for (const block of items.flatMap((item) => (item instanceof ColumnTable ? blocksOf(item) : item))) {
    await Deno.jupyter.display(await bundleOf(block), { raw: true });
  }
}
