/** A secret, or one line of one. It never holds a line end. */
export interface Span {
  start: number;
  end: number;
  kind: 'token' | 'private key' | 'password';
  /** Sure enough to report. A doubtful one is only masked. */
  sure: boolean;
}
