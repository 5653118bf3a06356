/** A secret, or one line of one. It never holds a line end. */
export interface Span {
  start: number;
  end: number;
  kind: 'token' | 'private key' | 'password';
  /** Sure enough to report. A doubtful one is only masked. */
  sure: boolean;
}

/** The span of the value that a match ends with. */
export function spanAtEnd(match: { 0: string; index: number }, value: string, kind: Span['kind'], sure: boolean): Span {
  const end = match.index + match[0].length;
  return { start: end - value.length, end, kind, sure };
}
