import type { Config } from 'vega-lite';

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
