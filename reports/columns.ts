import stringWidth from 'string-width';

/** The places that a text takes on a terminal, where a Chinese character takes two. */
function widthOf(text: string): number {
  // Measuring by graphemes is slow, and a query can give a million cells.
  return /^[ -~]*$/.test(text) ? text.length : stringWidth(text);
}

/** Lines of cells as aligned columns, the numeric ones to the right. The first line, the titles, gets a rule. */
export function alignColumns(lines: string[][], numeric: boolean[]): string {
  const widths = numeric.map((_, at) => lines.reduce((widest, cells) => Math.max(widest, widthOf(cells[at] ?? '')), 0));
  const pad = (cell: string, at: number): string => {
    const space = ' '.repeat((widths[at] ?? 0) - widthOf(cell));
    return numeric[at] ? space + cell : cell + space;
  };
  const rule = widths.map((width) => '-'.repeat(width));
  return lines
    .toSpliced(1, 0, rule)
    .map((cells) => cells.map(pad).join('  ').trimEnd())
    .join('\n');
}
