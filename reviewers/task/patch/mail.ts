/** The first line of a commit in `git format-patch`, `git show` and `git log -p`. */
export const COMMIT_START = /^(From|commit) [0-9a-f]{7,64}\b/;

function decodeWords(header: string): string {
  return header.replace(/=\?utf-8\?q\?([^?]*)\?=(?: (?==\?))?/gi, (_, word: string) =>
    word.replaceAll('_', ' ').replace(/=([0-9A-F]{2})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
  );
}

/** The message in the lines from a commit's first to its diff. They hold one byte in each character. */
export function commitMessage(lines: string[]): string {
  const [headers = '', ...paragraphs] = lines.join('\n').split('\n\n');
  const subject = /^Subject: (?:\[[^\]]*\] )?(.*)/m.exec(headers.replace(/\n[ \t]+/g, ' '))?.[1];
  const body = paragraphs.join('\n\n').split(/^---$/m)[0] ?? '';
  const message = subject ? `${decodeWords(subject)}\n\n${body}` : body.replace(/^ {4}/gm, '');
  return Buffer.from(message, 'latin1').toString().trim();
}
