import type { Span } from './span.ts';

const BEGIN = /-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|^Private-Lines: \d+/gm;
const END = /-{4,5} ?(END|BEGIN) |Private-(MAC|Lines): /;

const PIECE = /[^\n]+/g;
/** Key material with only quotes, comment marks and the like around it. */
const ALONE = /^[\s"'`#*>+-]{0,80}?(?:\/\/ |[bru]")?([\w+/=][\w+/=.-]{0,200})[\s"'`,;+.)\\]{0,20}$/d;
/** Key material inside code, such as a call that appends it to a string. */
const INSIDE = /[A-Za-z0-9+/]{40,}=*|(?<=["' ])[A-Za-z0-9+/]{2,39}={1,2}(?=["' ]|$)/g;
const FILLER = /^[\s"'`,;+.)#*/>\\]*$|(Proc-Type|DEK-Info|Version|Comment): |^[\s\w.+]*[(=][\s"']*$/;
const LONGEST_KEY = 200_000;

function span(start: number, length: number, sure: boolean): Span {
  return { start, end: start + length, kind: 'private key', sure };
}

/** The lines after each BEGIN mark, for as long as they look like a key. Code that only names the mark has none. */
export function findPrivateKeys(text: string): Span[] {
  const spans: Span[] = [];
  for (const begin of text.matchAll(BEGIN)) {
    const from = begin.index + begin[0].length;
    const rest = text.slice(from, from + LONGEST_KEY);
    const end = rest.search(END);
    const body = (end < 0 ? rest : rest.slice(0, end)).replace(/\\[nr]/g, '\n\n');
    const found: Span[] = [];
    for (const { 0: piece, index } of body.matchAll(PIECE)) {
      const [start, stop] = ALONE.exec(piece)?.indices?.[1] ?? [];
      const runs = [...piece.matchAll(INSIDE)];
      if (start !== undefined && stop !== undefined && /\w/.test(piece))
        found.push(span(from + index + start, stop - start, true));
      else if (runs.length > 0) found.push(...runs.map((run) => span(from + index + run.index, run[0].length, true)));
      else if (!FILLER.test(piece)) break;
    }
    const longest = Math.max(0, ...found.map(({ start, end }) => end - start));
    if (longest >= 8) spans.push(...found.map((part) => ({ ...part, sure: longest >= 16 })));
  }
  return spans;
}

const BASE64_LINE = /^[ \t"'`#*]{0,200}([A-Za-z0-9+/]{60,76}={0,2})(?:\\n)?[ \t"'`,;+\\]*\r?$/dgm;
const BEFORE_END =
  /^[ \t"'`#*]{0,200}([\w+/=]+)[^\n\w]{0,9}n?[^\n\w]{0,9}\n[^\n]{0,200}-----END [A-Z0-9 ]{0,30}PRIVATE KEY/dgm;

/** In a fragment of a file, the BEGIN mark may be out of sight. Any line that could be part of a key counts. */
export function findKeyFragments(text: string): Span[] {
  const lines = [...text.matchAll(BASE64_LINE)].filter(
    ([line]) => /[A-Z]/.test(line) && !/^[^g-z]*[\da-f]{60}/.test(line),
  );
  return [...lines, ...text.matchAll(BEFORE_END)].map((match) => {
    const [start = 0, end = 0] = match.indices?.[1] ?? [];
    return span(start, end - start, false);
  });
}
