import { isPlaced } from '../../change/finding.ts';
import { count, groupBy, mean, sortedGroups, sum } from '../../common/collections.ts';
import { ratio, tally } from '../metrics.ts';
import type { ScoredComment, ScoredRun } from '../run.ts';
import type { CountedJob } from './summary.ts';
import type { BreakdownRow, Counter, ReviewerSummary, WidthRow } from './types.ts';

const SIZES = [
  { value: 'up to 50 lines', upTo: 50 },
  { value: '51–200 lines', upTo: 200 },
  { value: '201–500 lines', upTo: 500 },
  { value: 'over 500 lines', upTo: Infinity },
];

/** A PR has no stored diff until its commits have been at hand. */
const UNKNOWN = 'unknown';

/** The band of added and removed lines that each PR falls in. */
export function diffSizes(diffs: ScoredRun['diffs']): Map<string, string | undefined> {
  const prs = [...groupBy(diffs, (diff) => diff.pr_url)];
  return new Map(
    prs.map(([url, files]) => [url, SIZES.find(({ upTo }) => sum(files, (file) => file.changed_lines) <= upTo)?.value]),
  );
}

export function breakdownRows(
  reviewer: string,
  cases: CountedJob[],
  sizes: ReturnType<typeof diffSizes>,
): BreakdownRow[] {
  const ofPrs = (dimension: BreakdownRow['dimension'], value: string, group: CountedJob[]): BreakdownRow => {
    const { credited: _, ...figures } = tally(group.map(({ row }) => row));
    return { reviewer, dimension, value, ...figures };
  };
  const bySize = groupBy(cases, ({ pr }) => sizes.get(pr.pr_url) ?? UNKNOWN);
  const references = cases.flatMap(({ positives, found }) =>
    positives.map((reference) => ({
      reference,
      found: found.includes(reference.ref_id),
    })),
  );
  const isRated = references.some(({ reference }) => reference.severity);
  const labels = (['category', 'severity', 'context', 'origin'] as const).filter(
    (name) => isRated || name !== 'severity',
  );
  return [
    ...sortedGroups(cases, ({ pr }) => pr.language).map(([value, group]) => ofPrs('language', value, group)),
    ...[...SIZES.map(({ value }) => value), UNKNOWN]
      .filter((value) => bySize.has(value))
      .map((value) => ofPrs('diff_size', value, bySize.get(value) as CountedJob[])),
    ...labels.flatMap((dimension) =>
      sortedGroups(references, ({ reference }) => reference[dimension] ?? UNKNOWN).map(([value, group]) => {
        const matched = count(group, ({ found }) => found);
        const rates = { precision: null, recall: ratio(matched, group.length), f1: null };
        return { reviewer, dimension, value, matched, generated: null, references: group.length, ...rates };
      }),
    ),
  ];
}

const BANDS = [
  { lines: 'unplaced', upTo: 0 },
  { lines: '1', upTo: 1 },
  { lines: '2–5', upTo: 5 },
  { lines: '6–20', upTo: 20 },
  { lines: '21–100', upTo: 100 },
  { lines: 'over 100', upTo: Infinity },
];

function widthOf(comment: ScoredComment): number {
  return isPlaced(comment) ? comment.end_line - comment.start_line + 1 : 0;
}

export type WidthSummary = Pick<ReviewerSummary, 'unplaced' | 'median_width' | 'max_width'>;

/** Wide ranges pass the location test by chance, so a score is read beside them. */
export function widthCounter(reviewer: string): Counter<{ rows: WidthRow[]; summary: WidthSummary }> {
  const byWidth = new Map<number, { width: number; comments: number; matched: number }>();
  return {
    add({ finals, pairs }) {
      const matched = new Set(pairs.filter((pair) => pair.matched).map((pair) => pair.comment));
      for (const comment of finals) {
        const width = widthOf(comment);
        const sums = byWidth.get(width) ?? { width, comments: 0, matched: 0 };
        sums.comments++;
        if (matched.has(comment)) sums.matched++;
        byWidth.set(width, sums);
      }
    },
    result() {
      const inBand = groupBy(byWidth.values(), ({ width }) => BANDS.find(({ upTo }) => width <= upTo));
      const placed = [...byWidth.values()].filter(({ width }) => width !== 0).sort((a, b) => a.width - b.width);
      const widthAt = (rank: number): number | null => {
        let seen = 0;
        for (const { width, comments } of placed) {
          seen += comments;
          if (seen > rank) return width;
        }
        return null;
      };
      const middle = (sum(placed, (sums) => sums.comments) - 1) / 2;
      return {
        rows: BANDS.map((band) => ({
          reviewer,
          lines: band.lines,
          comments: sum(inBand.get(band) ?? [], (sums) => sums.comments),
          matched: sum(inBand.get(band) ?? [], (sums) => sums.matched),
        })),
        summary: {
          unplaced: byWidth.get(0)?.comments ?? 0,
          median_width: mean([widthAt(Math.floor(middle)), widthAt(Math.ceil(middle))]),
          max_width: placed.at(-1)?.width ?? null,
        },
      };
    },
  };
}
