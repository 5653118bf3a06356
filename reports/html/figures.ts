// Draws the charts in the browser: fitted to the screen, and readable by keyboard and touch as well as by mouse.
import type { Spec } from 'vega';
import type embed from 'vega-embed';
import type { TopLevelSpec } from 'vega-lite';
import { theme } from '../charts.ts';
import type { Chart } from '../document.ts';
import type { View } from './address.ts';
import { element } from './dom.ts';

declare const vegaEmbed: typeof embed;

/** From this width on, a legend stands beside its chart. */
const WIDE = 900;
const LINE_HEIGHT = 14;
/** The charts whose bars lead to their cases. */
const LINKED = ['references', 'comments'];

type Datum = Partial<Record<'reviewer' | 'group' | 'label' | 'key' | 'detail', string>>;
/** Vega hangs each mark's row of data on its node. */
type Mark = SVGElement & { __data__: { datum: Datum } };

const ruler = element('canvas').getContext('2d') as CanvasRenderingContext2D;
ruler.font = `12px ${theme('light').font}`;

/** Breaks after a space or a separator where it can, and else anywhere. Nothing is cut, so no two names look alike. */
function wrapped(text: string, width: number): string[] {
  const fits = (line: string): boolean => ruler.measureText(line.trim()).width <= width;
  const lines = [''];
  for (const piece of text.split(/(?<=[ /_+-])/).flatMap((word) => (fits(word) ? word : [...word]))) {
    lines.push(fits(lines.at(-1) + piece) ? lines.pop() + piece : piece);
  }
  return lines.map((line) => line.trim());
}

/** Vega can only cut a label, so each is looked up among lines that were broken here. The names stay data. */
function withLines(spec: Spec, names: string[], lines: Record<'rowLines' | 'legendLines', string[][]>): Spec {
  const from = (table: keyof typeof lines): object => ({
    labels: {
      update: {
        text: { signal: `${table}[indexof(names, datum.value)] || datum.label` },
        lineHeight: { value: LINE_HEIGHT },
        // Vega hangs further lines below the first, where a row's label belongs in its middle.
        ...(table === 'rowLines' && {
          dy: { signal: `(1 - length(rowLines[indexof(names, datum.value)] || [0])) * ${LINE_HEIGHT / 2}` },
        }),
      },
    },
  });
  return {
    ...spec,
    signals: [
      ...Object.entries({ names, ...lines }).map(([name, value]) => ({ name, value })),
      ...(spec.signals ?? []),
    ],
    axes: spec.axes?.map((axis) =>
      axis.scale === 'y' && axis.labels !== false ? { ...axis, encode: { ...axis.encode, ...from('rowLines') } } : axis,
    ),
    legends: spec.legends?.map((legend) => {
      const encode = legend.encode as Record<string, { update?: object }> | undefined;
      const { labels } = from('legendLines') as { labels: { update: object } };
      const update = { ...encode?.labels?.update, ...labels.update };
      return { ...legend, encode: { ...encode, labels: { ...encode?.labels, update } } };
    }),
  };
}

function wordsOf({ __data__: { datum } }: Mark): string {
  const { reviewer, group, label = '', detail = '' } = datum;
  const figures = detail.includes(label) ? [detail] : [label, detail];
  return [[reviewer, group], figures].map((parts) => parts.filter(Boolean).join(', ')).join(': ');
}

/** Gives the function that draws the chart for the present width. `follow` is told where a bar leads. */
export function mountChart(
  { name, spec }: Chart,
  follow: (view: Partial<View>) => void,
): (dark: boolean) => Promise<void> {
  const frame = document.getElementById(`chart-${name}`) as HTMLElement;
  const linked = LINKED.includes(name);
  const hint = linked
    ? 'Choose a part of a bar to see its cases: click it, or use the arrow keys and Enter.'
    : 'For its figures, tap a mark or use the arrow keys.';
  const readout = element('p', 'readout', hint);
  let marks: Mark[] = [];
  let drawn: { finalize(): void } | undefined;
  frame.after(readout);

  const markOf = ({ target }: Event): Mark | undefined => marks.find((mark) => mark === target);
  function open(mark: Mark | undefined): void {
    const { reviewer, key } = mark?.__data__.datum ?? {};
    if (linked && key) follow({ reviewer, show: key });
  }
  // A chart is one stop for Tab.
  frame.parentElement?.addEventListener('focusin', (event) => {
    const mark = markOf(event);
    if (!mark) return;
    for (const other of marks) other.tabIndex = other === mark ? 0 : -1;
    readout.replaceChildren(element('strong', '', wordsOf(mark)));
  });
  frame.addEventListener('click', (event) => open(markOf(event)));
  frame.addEventListener('keydown', (event) => {
    const at = marks.indexOf(event.target as Mark);
    if (event.key === 'Enter') open(marks[at]);
    const to = {
      ArrowLeft: at - 1,
      ArrowUp: at - 1,
      ArrowRight: at + 1,
      ArrowDown: at + 1,
      Home: 0,
      End: marks.length - 1,
    }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    marks[to]?.focus();
  });

  return async (dark) => {
    const width = (frame.parentElement as HTMLElement).clientWidth;
    const { data, encoding, height } = spec as unknown as {
      data: { values: Datum[] };
      encoding: { y: { scale: { domain?: unknown[] } } };
      height: number;
    };
    const rows = (encoding.y.scale.domain ?? []).filter((row) => typeof row === 'string');
    const names = [
      ...new Set([...rows, ...data.values.flatMap(({ reviewer, label }) => [reviewer ?? '', label ?? ''])]),
    ];
    const [rowWidth, legendWidth] = width >= WIDE ? [width * 0.25, width * 0.3] : [width * 0.36, width * 0.55];
    const [rowLines, legendLines] = [rowWidth, legendWidth].map((most) => names.map((one) => wrapped(one, most))) as [
      string[][],
      string[][],
    ];
    const tallest = Math.max(0, ...rowLines.slice(0, rows.length).map((lines) => lines.length));
    const base = theme(dark ? 'dark' : 'light');
    const config = {
      ...base,
      background: 'transparent',
      axisYDiscrete: { ...base.axisYDiscrete, labelLimit: 0 },
      legend: { ...base.legend, labelLimit: 0, ...(width >= WIDE && { orient: 'right' as const, offset: 56 }) },
      ...(linked && { bar: { cursor: 'pointer' as const } }),
    };
    const size = { width, height: Math.max(height, rows.length * (tallest * LINE_HEIGHT + 10)) };
    const fitted = { ...spec, title: undefined, ...size, autosize: { type: 'fit-x', contains: 'padding' } };
    // The page below would jump while the frame is empty.
    frame.style.minHeight = `${frame.offsetHeight}px`;
    drawn?.finalize();
    drawn = await vegaEmbed(frame, fitted as TopLevelSpec, {
      config,
      patch: (compiled) => withLines(compiled, names, { rowLines, legendLines }),
      // The interpreter needs no eval, which the page's policy forbids.
      ast: true,
      actions: false,
      renderer: 'svg',
      tooltip: { theme: dark ? 'dark' : 'light' },
    });
    frame.style.minHeight = '';
    marks = [...frame.querySelectorAll<Mark>('.role-mark:is(.mark-symbol, .mark-rect) > path')];
    // Bars are drawn part by part, and read reviewer by reviewer.
    const rowOf = ({ __data__: { datum } }: Mark): number => rows.indexOf(datum.group ?? datum.reviewer ?? '');
    marks.sort((a, b) => rowOf(a) - rowOf(b));
    for (const [index, mark] of marks.entries()) {
      Object.assign(mark, { tabIndex: index ? -1 : 0, role: linked ? 'link' : 'img', ariaLabel: wordsOf(mark) });
      mark.removeAttribute('aria-roledescription');
    }
  };
}
