import type { Config, TopLevelSpec } from 'vega-lite';
import type { Chart } from './document.ts';
import type { OutcomeLook } from './outcomes.ts';

const INKS = {
  light: { text: '#1f2733', faint: '#5b6675', grid: '#e6e9ee' },
  dark: { text: '#e3e8ef', faint: '#a0abba', grid: '#2c3440' },
};

export function theme(scheme: keyof typeof INKS): Config {
  const { text, faint, grid } = INKS[scheme];
  const labels = { labelFontSize: 12, titleColor: faint, titleFontSize: 12, titleFontWeight: 400 } as const;
  return {
    font: 'Helvetica, Arial, sans-serif',
    view: { stroke: null },
    title: { color: text, anchor: 'start', fontSize: 14, offset: 12 },
    axis: {
      ...labels,
      labelColor: faint,
      gridColor: grid,
      domain: false,
      ticks: false,
      labelPadding: 6,
      titlePadding: 8,
    },
    axisYDiscrete: { labelColor: text, labelPadding: 10, labelLimit: 520 },
    legend: {
      ...labels,
      labelColor: text,
      orient: 'bottom',
      direction: 'vertical',
      labelLimit: 520,
      columnPadding: 16,
    },
    text: { color: text, fontSize: 12 },
    rule: { color: text },
  };
}

// The few forms that every chart takes. Outside text is only ever a data value, never a field name or an expression.
// That is why legends name their `values` and offsets their `sort`: else Vega-Lite writes names into expressions.

const PALETTE = ['#3b7dd8', '#e8833a', '#2f9e6e', '#c65fa8', '#8f6bc7', '#b59a1b', '#2aa9b8', '#d1495b', '#8a94a3'];
const SHAPES = ['circle', 'square', 'diamond', 'triangle-up', 'cross'];
const WIDTH = 480;

/** `reviewers` lists the whole run's, so each keeps its colour from chart to chart. */
export interface Frame {
  name: string;
  title: string;
  reviewers: string[];
}

/** `label` is printed at the marker, and `detail` is the tooltip's text. `low` and `high` bound `value`. */
interface Point {
  reviewer: string;
  value: number | null;
  label?: string;
  detail: string | undefined;
  low?: number | null;
  high?: number | null;
}

const distinct = <T>(values: T[]): T[] => [...new Set(values)];

function chart({ name, title }: Frame, values: object[], spec: object): Chart {
  return { kind: 'chart', name, title, spec: { title, width: WIDTH, data: { values }, ...spec } as TopLevelSpec };
}

function rateAxis(title: string | null, points: Point[]): object {
  // Vega cannot draw a scale from 0 to 0, so rates that are all zero get the whole range.
  const flat = points.every((point) => !point.value && !point.high);
  const scale = flat ? { domain: [0, 1] } : { zero: true, nice: 5 };
  return { field: 'value', type: 'quantitative', title, axis: { format: '.1~%', tickCount: 5 }, scale };
}

const LEGEND = { title: null, symbolOpacity: 1, symbolLimit: 0, values: { signal: "domain('color')" } };

function byReviewer({ reviewers }: Frame, points: Point[], range: string[]): object {
  const domain = distinct(points.map((point) => point.reviewer));
  return {
    field: 'reviewer',
    type: 'nominal',
    scale: { domain, range: domain.map((name) => range[reviewers.indexOf(name) % range.length]) },
    legend: reviewers.length > 1 ? LEGEND : null,
  };
}

const tooltip = [
  { field: 'reviewer', title: 'Reviewer' },
  { field: 'detail', title: 'Result' },
];

/** A click on a name in the legend fades the other reviewers. */
const FOCUS = [{ name: 'focus', select: { type: 'point', fields: ['reviewer'] }, bind: 'legend' }];
const focused = (value: number): object => ({ condition: { param: 'focus', value }, value: value / 8 });

/** Right above each marker, so that labels lie in the order of their values. */
const LABELS = {
  transform: [{ filter: 'isValid(datum.label)' }],
  mark: { type: 'text', baseline: 'bottom', dy: -7, aria: false },
  encoding: { text: { field: 'label' }, opacity: focused(1) },
};

const ZERO = {
  data: { values: [{ value: 0 }] },
  mark: { type: 'rule', strokeDash: [3, 3], opacity: 0.6, aria: false },
  encoding: { y: null, yOffset: null },
};

function markers(frame: Frame, points: Point[], size = 80): object {
  return {
    params: FOCUS,
    mark: { type: 'point', filled: true, size },
    encoding: {
      color: byReviewer(frame, points, PALETTE),
      shape: byReviewer(frame, points, SHAPES),
      opacity: focused(0.9),
      tooltip,
    },
  };
}

/** A row for each group, with a marker for each reviewer and its interval where there is one. */
export function dotPlot(frame: Frame, axis: string | null, points: (Point & { group: string })[]): Chart {
  const reviewers = distinct(points.map((point) => point.reviewer));
  const groups = distinct(points.map((point) => point.group));
  const labelled = points.some((point) => point.label);
  const signed = points.some(({ low, value }) => (low ?? value ?? 0) < 0);
  const step = labelled ? 30 * reviewers.length + 22 : Math.max(24, 5 * reviewers.length + 16);
  const values = points
    .filter((point) => point.value !== null)
    .map((point) => ({ ...point, slot: reviewers.indexOf(point.reviewer) }));
  const interval = {
    mark: { type: 'rule', strokeWidth: 3, strokeCap: 'round' },
    encoding: {
      x: { field: 'low' },
      x2: { field: 'high' },
      color: byReviewer(frame, points, PALETTE),
      opacity: focused(0.45),
    },
  };
  return chart(frame, values, {
    height: step * groups.length,
    encoding: {
      x: rateAxis(axis, points),
      y: {
        field: 'group',
        type: 'nominal',
        title: null,
        axis: { grid: true, tickBand: 'extent', ...(labelled && { labelPadding: 20 }) },
        scale: { type: 'band', domain: groups, paddingInner: 0, paddingOuter: 0 },
      },
      yOffset: {
        field: 'slot',
        type: 'ordinal',
        sort: 'ascending',
        scale: { domain: [...reviewers.keys()], type: 'point', padding: 1 },
      },
    },
    layer: [
      markers(frame, points, labelled ? 110 : 80),
      ...(labelled ? [interval, LABELS] : []),
      ...(signed ? [ZERO] : []),
    ],
  });
}

/** A bar for each reviewer, split by the share of each part. A row's `key` names its part. */
export function shares(
  frame: Frame,
  parts: OutcomeLook[],
  counts: { reviewer: string; key: string; count: number }[],
): Chart {
  const reviewers = frame.reviewers.filter((name) => counts.some((row) => row.reviewer === name));
  const present = parts.filter((part) => counts.some((row) => row.key === part.key && row.count > 0));
  const values = present.flatMap(({ key, label }, order) =>
    counts.filter((row) => row.key === key).map((row) => ({ ...row, label, order, detail: `${label}: ${row.count}` })),
  );
  return chart(frame, values, {
    height: 32 * reviewers.length,
    mark: { type: 'bar', height: { band: 0.8 } },
    encoding: {
      x: { field: 'count', type: 'quantitative', stack: 'normalize', title: null, axis: { tickCount: 5 } },
      y: { field: 'reviewer', type: 'nominal', title: null, scale: { domain: reviewers } },
      order: { field: 'order' },
      color: {
        field: 'label',
        type: 'nominal',
        scale: { domain: present.map((part) => part.label), range: present.map((part) => part.colour) },
        legend: { title: null },
      },
      tooltip,
    },
  });
}

/** A horizontal axis. `format` is a d3 number format, and `ticks` replaces the automatic ones. */
interface Across {
  title: string;
  format: string;
  ticks?: number[];
}

type Plotted = Point & { x: number | null };

/** Drops each label that would run into that of a better point, also at a phone's width. */
function uncrowded(points: Plotted[]): Plotted[] {
  const reach = (field: 'x' | 'value'): number => points.reduce((most, point) => Math.max(most, point[field] ?? 0), 0);
  const [width, height] = [reach('x') / 7, reach('value') / 12];
  const area = ({ x, value }: Plotted): number => Number(x) * Number(value);
  const labelled: Plotted[] = [];
  for (const point of points.filter(({ label }) => label).sort((a, b) => area(b) - area(a))) {
    const isNear = (other: Plotted): boolean =>
      Math.abs(Number(other.x) - Number(point.x)) <= width &&
      Math.abs(Number(other.value) - Number(point.value)) <= height;
    if (!labelled.some(isNear)) labelled.push(point);
  }
  return points.map((point) => (labelled.includes(point) ? point : { ...point, label: undefined }));
}

/** A rate against another figure. Each reviewer's points are joined in the order given. */
export function plot(frame: Frame, across: Across, axis: string, points: Plotted[]): Chart {
  const known = points.filter((point) => point.x !== null && point.value !== null);
  const values = uncrowded(known).map((point, order) => ({ ...point, order }));
  const color = byReviewer(frame, points, PALETTE);
  const { title, format, ticks } = across;
  const x = {
    field: 'x',
    type: 'quantitative',
    title,
    axis: ticks ? { format, values: distinct(ticks) } : { format, tickCount: 5 },
    scale: ticks ? { zero: false, nice: false, padding: 24 } : { zero: true, nice: 5 },
  };
  const line = { mark: 'line', encoding: { color, order: { field: 'order' }, opacity: focused(0.8) } };
  const interval = {
    mark: { type: 'rule', strokeWidth: 3, strokeCap: 'round' },
    encoding: { y: { field: 'low' }, y2: { field: 'high' }, color, opacity: focused(0.35) },
  };
  return chart(frame, values, {
    height: 240,
    encoding: { x, y: rateAxis(axis, points) },
    layer: [
      markers(frame, points, values.length > 12 * frame.reviewers.length ? 24 : 80),
      line,
      ...(points.some((point) => typeof point.low === 'number') ? [interval] : []),
      ...(points.some((point) => point.label) ? [LABELS] : []),
    ],
  });
}
