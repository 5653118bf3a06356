// A file's bytes are held here as latin1 strings, one character a byte, so that what a suggestion does not change
// goes back exactly as it was read.
import { isUtf8 } from 'node:buffer';
import { diffArrays } from 'diff';
import { linesOf, printable } from '../../../common/text.ts';
import { type Finding, isPlaced } from '../../finding.ts';
import { MASK } from '../../task/secrets.ts';
import type { Snapshot } from '../../task/task.ts';

export interface Source {
  /** As the reviewer saw them: decoded and masked. */
  shown: string[];
  /** As bytes, each with its line end. */
  raw: string[];
  utf8: boolean;
}

/** The lines, as bytes, that replace those of a finding. Or why there are none. */
export type Edit = { lines: string[] } | { refused: string };

const BOM = '\xef\xbb\xbf';
const NON_ASCII = /\P{ASCII}+/gu;

const endOf = (line = ''): string => /\r?\n$/.exec(line)?.[0] ?? '';
const bodyOf = (line: string): string => line.slice(0, line.length - endOf(line).length);
const runsOf = (lines: string[]): string[] => lines.join('\n').match(NON_ASCII) ?? [];

export async function readSource(snapshot: Snapshot, path: string): Promise<Source | undefined> {
  const [text, bytes] = await Promise.all([snapshot.read(path), snapshot.readBytes(path)]).catch(() => []);
  if (text === undefined || bytes === undefined) return undefined;
  return { shown: linesOf(text), raw: bytes.toString('latin1').split(/(?<=\n)/), utf8: isUtf8(bytes) };
}

/**
 * New lines as bytes. In a file of unknown encoding we can write ASCII, and carry over the other characters of the
 * old lines where the new ones keep them all.
 */
function encode(added: string[], old: Omit<Source, 'utf8'>, utf8: boolean): string[] | undefined {
  if (utf8) return added.map((line) => Buffer.from(line).toString('latin1'));
  const wanted = runsOf(added);
  if (wanted.length > 0 && wanted.join('\n') !== runsOf(old.shown).join('\n')) return undefined;
  const runs = runsOf(old.raw);
  return added.map((line) => line.replace(NON_ASCII, () => runs.shift() ?? ''));
}

export function editFor(finding: Finding, source: Source | undefined): Edit {
  if (!isPlaced(finding)) return { refused: 'it is not placed on a line' };
  if (finding.side === 'left') return { refused: 'it is about removed code' };
  if (!source) return { refused: 'the whole file is not at hand' };
  const shown = source.shown.slice(finding.start_line - 1, finding.end_line);
  const raw = source.raw.slice(finding.start_line - 1, finding.end_line);
  const bom = finding.start_line === 1 && raw[0]?.startsWith(BOM) ? BOM : '';
  if (bom) raw[0] = raw[0]?.slice(BOM.length) ?? '';
  const wanted = linesOf(finding.suggestion_code ?? '');

  const skeleton = (lines: string[]): string => lines.join('\n').replace(NON_ASCII, '\ufffd');
  if ([...shown, ...wanted].some((line) => line.includes(MASK))) return { refused: 'its lines hold a masked secret' };
  if (shown.join('\n') !== finding.existing_code) return { refused: 'its quote does not match the code exactly' };
  if (skeleton(raw.map(bodyOf)) !== skeleton(shown)) return { refused: "the file's encoding cannot be kept" };
  if (wanted.join('\n') === finding.existing_code) return { refused: 'it changes nothing' };

  const kept: (string | undefined)[] = [];
  const removed: Omit<Source, 'utf8'> = { shown: [], raw: [] };
  const added: string[] = [];
  let at = 0;
  for (const part of diffArrays(shown, wanted)) {
    const bytes = part.added ? part.value.map(() => undefined) : raw.slice(at, at + part.count);
    if (part.added) added.push(...part.value);
    else at += part.count;
    if (part.removed) {
      removed.shown.push(...part.value);
      removed.raw.push(...(bytes as string[]));
    } else kept.push(...bytes);
  }
  if (added.some((line) => printable(line) !== line)) return { refused: 'it adds control characters' };
  const encoded = encode(added, removed, source.utf8);
  if (!encoded) return { refused: "the file's encoding cannot be kept" };

  const usualEnd = endOf(removed.raw[0]) || endOf(raw[0]) || endOf(source.raw.at(-2)) || '\n';
  const lines = kept.map((line) => line ?? encoded.shift() ?? '').map((line) => (endOf(line) ? line : line + usualEnd));
  // A file without a final newline stays so.
  if (!endOf(raw.at(-1)) && lines.length > 0) lines.push(bodyOf(lines.pop() as string));
  if (bom) lines[0] = bom + (lines[0] ?? '');
  return { lines };
}
