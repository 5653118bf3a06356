import { type Block, oneLine, type Report } from './document.ts';

/** Markup anywhere in a line, what a forge would turn into a link, an emoji or a formula, and the start of a block. */
const ACTIVE =
  /[\\`*[\]<>|~&$@]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|:(?=[\p{L}/])|(?<=www)\.|^[#+=-](?!\d)|(?<=^\d+)[.)](?= |$)|#$/giu;

/** Text that renders as itself in a paragraph, heading or table cell. */
export function escapeMarkdown(text: string): string {
  return oneLine(text).replace(ACTIVE, '\\$&');
}

function render(block: Block): string {
  switch (block.kind) {
    case 'text':
      return escapeMarkdown(block.text);
    case 'heading':
      return `### ${escapeMarkdown(block.text)}`;
    case 'chart':
      return `![${escapeMarkdown(block.title)}](charts/${block.name}.svg)`;
    case 'table':
      return [
        block.columns.map((column) => escapeMarkdown(column.title)),
        block.columns.map((column) => (column.numeric ? '--:' : '---')),
        ...block.rows.map((row) => row.map(escapeMarkdown)),
      ]
        .map((cells) => `| ${cells.join(' | ')} |`)
        .join('\n');
  }
}

function list(items: string[]): string {
  return items.map((item) => `- ${escapeMarkdown(item)}`).join('\n');
}

export function renderMarkdown(report: Report): string {
  const parts = [
    `# ${escapeMarkdown(report.title)}`,
    ...(report.gaps.length > 0 ? [`**This result is incomplete.**\n${list(report.gaps)}`] : []),
    escapeMarkdown(report.summary),
    ...report.lead.map(render),
    list(report.caveats),
    ...report.sections.flatMap(({ title, blocks }) => [`## ${escapeMarkdown(title)}`, ...blocks.map(render)]),
  ];
  return `${parts.join('\n\n')}\n`;
}
