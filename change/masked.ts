import { linesOf } from '../common/text.ts';
import { type CellLine, isNotebook, onFileLines, parseNotebook, syntaxOfLines, unescapeLines } from './notebook.ts';
import type { Span } from './secrets/formats.ts';
import { findSecrets, maskSecrets, maskSpans } from './secrets.ts';

/** Stands for encoded data, such as an image. It is no code, and would cost many tokens. */
export const EMBEDDED = '[embedded data]';

/** Any of the forms below has such a run, and most files have none. */
const HINT = /(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60}|data:/;
/** Base64 that goes on after an escaped line end, as in SVG and JSON. */
const CONTINUED = String.raw`(?:(?:&#(?:10|x[Aa]);|\\n| )[A-Za-z0-9+/=]{60,})*`;
const BASE64_URI = new RegExp(String.raw`(\bdata:[\w/+.;=-]{0,99};base64, ?)[\w+/=%\\-]{60,}${CONTINUED}`, 'g');
/** Such data is code, so it is shown decoded, on its one line. */
const SCRIPT_URI = /(\bdata:\w+\/[\w+.-]{0,9}(?:script|html)[\w+.;=-]{0,60};base64, ?)([\w+/=-]{60,})/gi;
const decoded = (data: string): string => JSON.stringify(maskSecrets(Buffer.from(data, 'base64').toString()));
/** Without the characters that code needs, so that none can hide in it. */
const PLAIN_URI = /(\bdata:(?:image|font|audio|video)\/[\w+.;=-]{1,99},)[\w%.,:/=+#&*!~-]{200,}/g;
const RUN = new RegExp(`(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}={0,2}${CONTINUED}`, 'g');
const MIN_RUN = 400;
/** Lines that hold nothing but base64, and perhaps the quotes and signs that join them. */
const WRAPPED = /(?:^[ \t]*(?:\+ ?)?b?["']?[A-Za-z0-9+/]{60,}={0,2}(?:\\n)?["']?[ +,\\]{0,3}\r?\n){6,}/gm;

/** Long words, numbers and lists of hashes lack one of these. */
const isBase64 = (text: string): boolean => [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(text));

/** Replaces data: URIs and long base64 with `EMBEDDED`. Every line keeps its number. */
export function withoutEmbedded(text: string): string {
  if (!HINT.test(text)) return text;
  return text
    .replace(SCRIPT_URI, (_, start, data) => `${start}${EMBEDDED}, which decodes to ${decoded(data)}`)
    .replace(BASE64_URI, `$1${EMBEDDED}`)
    .replace(PLAIN_URI, `$1${EMBEDDED}`)
    .replace(RUN, (run) => (run.length >= MIN_RUN && isBase64(run) ? EMBEDDED : run))
    .replace(WRAPPED, (block) => {
      // Wrapped data has lines of one length. A list of names has not.
      const [first, ...rest] = block.split('\n').slice(1, -2);
      const isData = isBase64(block) && rest.every(({ length }) => length === first?.length);
      return isData ? EMBEDDED + block.replace(/[^\r\n]+/g, '') : block;
    });
}

/** A file as a model may see it: no secret, no embedded data, and of a notebook only the source. No line moves. */
export interface MaskedFile {
  text: string;
  lines: string[];
  /** With their true values, which are only for telling a new secret from an old one. */
  secrets: (Span & { line: number; value: string })[];
  /** The masked source of a notebook. */
  cells?: CellLine[];
}

const decoder = new TextDecoder();

/** Source is read as UTF-8. Other bytes become replacement characters, and no line moves. */
export function decodeSource(bytes: Buffer): string {
  return decoder.decode(bytes);
}

/** The text is made only when it is asked for, which for most skipped files is never. */
function masked(make: () => string, secrets: MaskedFile['secrets'], cells?: CellLine[]): MaskedFile {
  let text: string | undefined;
  let lines: string[] | undefined;
  return {
    get text() {
      text ??= make();
      return text;
    },
    get lines() {
      lines ??= linesOf(this.text);
      return lines;
    },
    secrets,
    cells,
  };
}

/** Masks a text as it stands, even a notebook's. */
export async function maskText(text: string, path: string, isFragment = false): Promise<MaskedFile> {
  const spans = await findSecrets(text, path, isFragment);
  let [line, counted] = [1, 0];
  const secrets = spans.map((span) => {
    line += text.slice(counted, span.start).split('\n').length - 1;
    counted = span.start;
    return { ...span, line, value: text.slice(span.start, span.end) };
  });
  // Secrets come first, because a key is base64 too and must be reported.
  return masked(() => withoutEmbedded(maskSpans(text, spans)), secrets);
}

export async function maskFile(bytes: Buffer, path: string, isFragment = false): Promise<MaskedFile> {
  const text = decodeSource(bytes);
  if (!isNotebook(path)) return maskText(text, path, isFragment);
  const notebook = parseNotebook(text);
  if (!notebook) return maskText(unescapeLines(text), path, isFragment);
  const syntaxes = syntaxOfLines(notebook);
  const parts = new Map<string, MaskedFile>();
  for (const syntax of new Set(syntaxes)) {
    const own = notebook.lines.map(({ text }, index) => (syntaxes[index] === syntax ? `${text}\n` : '\n'));
    parts.set(syntax, await maskText(own.join(''), path + syntax));
  }
  const cells = notebook.lines.map((cell, index) => ({
    ...cell,
    text: parts.get(syntaxes[index] ?? '')?.lines[index] ?? '',
  }));
  const secrets = [...parts.values()]
    .flatMap((part) => part.secrets.map((secret) => ({ ...secret, line: cells[secret.line - 1]?.line ?? 1 })))
    .sort((a, b) => a.line - b.line);
  return masked(() => `${onFileLines(cells).join('\n')}\n`, secrets, cells);
}
