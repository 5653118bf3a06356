// A file's lines, with a lane for each reference and comment that lies on them.
import { type DiffLine, diffLines } from '../../change/hunks.ts';
import { plural } from '../../common/text.ts';
import type { ExploredPr } from './cases.ts';
import { type Child, disclosure, element } from './dom.ts';
import { CONTEXT_LINES, covers, type Place } from './lines.ts';

/** A place with the id of what lies there. The id's letter picks its colour. */
export type Marked = Place & { id: string };
type Line = DiffLine & { outside?: boolean };

const MARK_CLASSES = { '+': 'added', '-': 'removed', ' ': '' };
/** A longer excerpt shows this many lines, and the rest on request. */
const FIRST_LINES = 30;

export const tag = (id: string): HTMLElement => element('span', `tag of-${id[0]}`, id);

/** The lines between two rows, or before the first, that are not shown. */
function between(before: Line | undefined, line: Line): number {
  const [side, absent] =
    line.newLine && before?.newLine !== 0 ? (['newLine', '-'] as const) : (['oldLine', '+'] as const);
  return line[side] - (before ? before[side] + Number(before.mark !== absent) : 1);
}

/** The white space that all these lines begin with. Deep code is unreadable on a phone with it. */
function marginOf(lines: Line[]): string {
  const indents = lines.flatMap(({ text }) => /^[ \t]*(?=\S)/.exec(text)?.[0] ?? []);
  let margin = indents[0] ?? '';
  for (const indent of indents) while (!indent.startsWith(margin)) margin = margin.slice(0, -1);
  return margin;
}

/** `after` is the row before the first, where this goes on from another listing. */
function listing(
  lines: Line[],
  marks: Marked[],
  { margin = '', after = undefined as Line | undefined, goesOn = false } = {},
): HTMLElement {
  const gap = (text: string): HTMLElement =>
    element('tr', 'gap', Object.assign(element('td', '', `⋯ ${text}`), { colSpan: marks.length + 4 }));
  const body = element('tbody');
  const named = new Set<Marked>();
  for (const [index, line] of lines.entries()) {
    const skipped = between(lines[index - 1] ?? after, line);
    if (skipped > 0) body.append(gap(`${plural(skipped, 'line')} not shown`));
    const here = marks.filter((mark) => covers(mark, line));
    const starting = here.filter((mark) => !named.has(mark) && named.add(mark));
    body.append(
      element(
        'tr',
        `${MARK_CLASSES[line.mark]} ${line.outside ? 'outside' : ''} ${here.map(({ id }) => `in-${id[0]}`).join(' ')}`,
        ...marks.map((mark) => element('td', here.includes(mark) ? `lane of-${mark.id[0]}` : 'lane')),
        element('td', 'number old', line.mark !== '+' && line.oldLine > 0 && String(line.oldLine)),
        element('td', 'number', line.mark !== '-' && line.newLine > 0 && String(line.newLine)),
        element('td', 'mark', line.mark),
        element(
          'td',
          'text',
          ...starting.toReversed().map(({ id }) => tag(id)),
          line.text.slice(margin.length).replace(/\r$/, ''),
        ),
      ),
    );
  }
  if (goesOn) body.append(gap('end of the excerpt'));
  return element('table', 'code', body);
}

export function wholeDiff({ hunks }: ExploredPr['diffs'][number]): HTMLElement {
  return hunks.length > 0 ? listing(hunks.flatMap(diffLines), []) : element('p', 'none', 'No line changed.');
}

/** All that the page has of a file, in order. */
export function linesAt({ diffs, outside = [] }: ExploredPr, path: string): Line[] {
  const changed = diffs.find((diff) => diff.path === path)?.hunks.flatMap(diffLines) ?? [];
  const others = outside.find((file) => file.path === path)?.lines.map((line) => ({ ...line, outside: true })) ?? [];
  // Lines of the old side alone come first, in their own order. Removed lines stay before the line that follows them.
  return [...changed, ...others].sort((a, b) => a.newLine - b.newLine || a.oldLine - b.oldLine);
}

/** The lines at these places of one file, with a few around them, and a word on any that the page lacks. */
export function excerpt(pr: ExploredPr, marks: Marked[], name: string): Child[] {
  const placed = marks.filter((mark) => mark.start_line > 0);
  const all = linesAt(pr, marks[0]?.path ?? '');
  const inside = all.map((line) => placed.some((mark) => covers(mark, line)));
  const near = (index: number): boolean =>
    inside.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some((is, offset) => {
      const other = all[Math.max(0, index - CONTEXT_LINES) + offset] as Line;
      return is && Math.abs(other.newLine - (all[index] as Line).newLine) <= CONTEXT_LINES;
    });
  const lines = all.filter((_, index) => near(index));
  const lacking = placed.flatMap((mark) => {
    const [wanted, held] = [mark.end_line - mark.start_line + 1, lines.filter((line) => covers(mark, line)).length];
    if (held >= wanted) return [];
    return held ? `${wanted - held} of the ${wanted} lines of ${mark.id}` : `the code of ${mark.id}`;
  });
  const why = pr.outside
    ? ': the file has no such lines, or they are too many'
    : ': it is outside the stored diff, and the repository was not at hand when the report was made';
  const first = lines.length > FIRST_LINES + 10 ? lines.slice(0, FIRST_LINES) : lines;
  const [rest, margin] = [lines.slice(first.length), marginOf(lines)];
  return [
    lines.length > 0 && listing(first, placed, { margin, goesOn: rest.length === 0 }),
    rest.length > 0 &&
      disclosure(`code-${name}`, `${plural(rest.length, 'more line')}`, () =>
        listing(rest, placed, { margin, after: first.at(-1), goesOn: true }),
      ),
    lines.some((line) => line.outside) &&
      element(
        'p',
        'note',
        'Lines with slanted numbers are outside the reviewed diff, and were read from the repository.',
      ),
    lacking.length > 0 && element('p', 'note', `This page lacks ${lacking.join(', and ')}${why}.`),
  ];
}
