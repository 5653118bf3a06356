import { UsageError } from '../common/errors.ts';
import { formatBytes, LIMITS } from '../common/limits.ts';
import type { Finding } from './finding.ts';
import { isBinary, isTooLarge, mapAhead } from './git/objects.ts';
import { git } from './git/run.ts';
import { type Store, writeNumberedTree, writeObject } from './git/store.ts';
import { isFile } from './git/trees.ts';
import { diffLines, renumbered } from './hunks.ts';
import { decodeSource, EMBEDDED, type MaskedFile, maskFile, maskText } from './masked.ts';
import { isNotebook, LINE_BREAK, onFileLines, parseNotebook } from './notebook.ts';
import { parsePatch } from './patch/parse.ts';
import { isCredentialFile } from './secrets/credentials.ts';
import { credentialFindings, secretFindings } from './secrets/findings.ts';
import type { FileSelection } from './select.ts';
import type { Hunk, ReviewTask, TaskFile } from './task.ts';
import { TOO_LARGE } from './verdict.ts';
import { CREDENTIAL_FILE, isCiphertext, isStored, type ViewedFile } from './view.ts';

function changeTooLarge(): UsageError {
  const limit = formatBytes(LIMITS.patchBytes);
  return new UsageError(`The change is larger than the limit of ${limit}. Review it in parts with --include.`);
}

/**
 * Git's hunks for pairs of blobs, in their order. The pairs go into two trees under numbered names, so one process
 * compares them all, reads no other file and prints no name that could be misread.
 */
export async function diffBlobs(store: Store, pairs: { before: string; after: string }[]): Promise<Hunk[][]> {
  if (pairs.every(({ before, after }) => before === after)) return pairs.map(() => []);
  const trees = (['before', 'after'] as const).map((side) =>
    writeNumberedTree(
      store,
      pairs.map((pair) => pair[side]),
    ),
  );
  const limit = { bytes: LIMITS.patchBytes, error: changeTooLarge };
  const output = await git(store, ['diff-tree', '-r', '--text', '-U3', ...trees], { limit });
  const hunks = new Map(parsePatch(output, "git's diff").files.map((file) => [Number(file.path), file.hunks]));
  return pairs.map(({ before, after }, index) => {
    // Two files that differ only in their encoding have the same text.
    if (before === after) return [];
    const found = hunks.get(index);
    if (!found?.length) throw new Error("git's list of changed files and its diff disagree");
    return found;
  });
}

type Selected = FileSelection['files'][number];
type Language = ReviewTask['language'];
type Read = Pick<ReviewTask, 'files' | 'findings' | 'warnings'>;

/** A longer line is minified, and no use as a quote. */
const MAX_QUOTE = 500;

/** Takes a hunk's shape from the diff and its text from the masked files, where a secret can be seen whole. */
function maskedHunk(shape: Hunk, before: string[], after: string[]): Hunk {
  const lines = diffLines(shape).map(
    ({ mark, oldLine, newLine }) => mark + ((mark === '-' ? before[oldLine - 1] : after[newLine - 1]) ?? ''),
  );
  // A slice of a string keeps the whole of it in memory. Joining makes a copy of just these lines.
  return { ...shape, lines: lines.join('\n').split('\n') };
}

function wholeFileShape(before: unknown[], after: unknown[]): Hunk {
  return { oldStart: 1, newStart: 1, lines: [...before.map(() => '-'), ...after.map(() => '+')] };
}

async function readSide(
  { view }: FileSelection,
  file: Selected,
  side: 'left' | 'right',
): Promise<ViewedFile | undefined> {
  const [path, entry] = side === 'left' ? [file.oldPath, file.before] : [file.path, file.after];
  return isFile(entry) ? view.read(path, side, entry.id) : undefined;
}

/** The blob to compare for one side: the file itself, its decoded text, or a notebook's lines of source. */
async function comparedBlob(selection: FileSelection, file: Selected, side: 'left' | 'right'): Promise<string> {
  const [path, entry] = side === 'left' ? [file.oldPath, file.before] : [file.path, file.after];
  const isPlain = !isNotebook(path) && !selection.view.declaresEncoding(path);
  const viewed = isPlain ? undefined : await readSide(selection, file, side);
  if (!viewed) return entry?.id as string;
  const cells = isNotebook(path) ? parseNotebook(decodeSource(viewed.bytes))?.lines : undefined;
  if (!cells) return writeObject(selection.store, viewed.bytes);
  const lines = onFileLines(cells);
  return writeObject(
    selection.store,
    Buffer.from(
      sourceLines(cells)
        .map((line) => `${lines[line - 1]}\n`)
        .join(''),
    ),
  );
}

function sourceLines(cells: { line: number }[]): number[] {
  return [...new Set(cells.map(({ line }) => line))];
}

/** Git's hunks for each reviewed file that has two sides. */
async function shapesOf(selection: FileSelection): Promise<Map<Selected, Hunk[]>> {
  const edited = selection.files.filter(
    ({ verdict, before, after, onlyHunks }) => verdict === 'review' && isFile(before) && isFile(after) && !onlyHunks,
  );
  const pairs = [];
  for (const file of edited) {
    const [before, after] = [await comparedBlob(selection, file, 'left'), await comparedBlob(selection, file, 'right')];
    pairs.push({ before, after });
  }
  return new Map((await diffBlobs(selection.store, pairs)).map((hunks, index) => [edited[index] as Selected, hunks]));
}

function noteOn({ garbled, path }: Selected, sides: (MaskedFile | undefined)[]): string {
  return [
    garbled &&
      `The bytes of this file are ${garbled}. Some characters are shown wrongly, as \ufffd or a stray backslash or letter beside it, and that is no defect in the code.`,
    isNotebook(path) &&
      (sides.some((side) => side?.cells)
        ? `This notebook is shown as its cells' source, on the lines of the file. "# %%" starts a cell, "${LINE_BREAK.trim()}" is a line end, and outputs are left out.`
        : 'This notebook is not valid or not known whole, so it is shown as JSON with its strings unescaped.'),
    sides.some((side) => side?.text.includes(EMBEDDED)) && `${EMBEDDED} stands for encoded data that is left out.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** The secrets that a text gains which no model is shown: a skipped file, or a notebook's outputs. */
async function unseenSecrets(selection: FileSelection, file: Selected, language: Language): Promise<Partial<Read>> {
  const { path, oldPath, hidden, onlyHunks } = file;
  // On disk and in a patch, an encrypted file is plain text that git will never store.
  if (hidden && hidden !== CREDENTIAL_FILE && !isStored(selection.source)) return {};
  const isMoved = file.before?.id === file.after?.id;
  const blob = isMoved && !hidden ? undefined : await readSide(selection, file, 'right');
  if (!blob || (hidden && isCiphertext(blob)) || (isBinary(blob.bytes) && hidden !== CREDENTIAL_FILE)) return {};
  const mask = async (side: ViewedFile | undefined, name: string): Promise<MaskedFile | undefined> =>
    // All that matters of a binary key store is whether it has changed.
    side && maskText(isBinary(side.bytes) ? side.id : decodeSource(side.bytes), name, !!onlyHunks);
  const readBefore = async (): Promise<MaskedFile | undefined> =>
    mask(await readSide(selection, file, 'left'), oldPath);
  const after = (await mask(blob, path)) as MaskedFile;
  if (hidden === CREDENTIAL_FILE) {
    const before = isCredentialFile(oldPath) ? await readBefore() : undefined;
    return { findings: credentialFindings(path, after, before, language) };
  }
  const isCut = isTooLarge(blob) && file.verdict === 'skipped';
  const warnings = isCut ? [`${path} is ${TOO_LARGE}, so only its start was searched for secrets.`] : [];
  const findings = after.secrets.length > 0 ? secretFindings(path, after, await readBefore(), language) : [];
  const mayQuote = (quote: string): boolean => !hidden && !isNotebook(path) && quote.length <= MAX_QUOTE;
  return {
    findings: findings.map((found) => (mayQuote(found.existing_code) ? found : { ...found, existing_code: '' })),
    warnings,
  };
}

async function readReviewed(
  selection: FileSelection,
  file: Selected,
  shapes: Hunk[] | undefined,
  language: Language,
): Promise<Partial<Read>> {
  const { path, oldPath, change, rules, onlyHunks } = file;
  const mask = async (side: 'left' | 'right', name: string): Promise<MaskedFile | undefined> => {
    const blob = await readSide(selection, file, side);
    return blob && maskFile(blob.bytes, name, !!onlyHunks);
  };
  const [before, after] = await Promise.all([mask('left', oldPath), mask('right', path)]);
  const [oldLines, newLines] = [before?.lines ?? [], after?.lines ?? []];
  const [oldSource, newSource] = [before, after].map((side) => side?.cells && sourceLines(side.cells));
  const compared = shapes ?? [wholeFileShape(oldSource ?? oldLines, newSource ?? newLines)];
  const placed = oldSource || newSource ? compared.flatMap((hunk) => renumbered(hunk, oldSource, newSource)) : compared;
  const hunks = (change === 'whole' ? [] : (onlyHunks ?? placed)).map((shape) => maskedHunk(shape, oldLines, newLines));
  const note = noteOn(file, [before, after]);

  const findings: Finding[] = after ? secretFindings(path, after, before, language) : [];
  if (newSource) {
    const { findings: all = [] } = await unseenSecrets(selection, file, language);
    findings.push(...all.filter(({ start_line }) => !newSource.includes(start_line)));
  }
  return {
    files: [{ path, oldPath, change, hunks, ...(onlyHunks && { hunksOnly: true }), ...(note && { note }), rules }],
    findings,
  };
}

/** The masked hunks of the selected files, and the secrets that the change adds to any file. */
export async function readFiles(selection: FileSelection, language: Language): Promise<Read> {
  const shapes = await shapesOf(selection);
  const readFile = (file: Selected): Promise<Partial<Read>> =>
    file.verdict === 'review'
      ? readReviewed(selection, file, shapes.get(file), language)
      : unseenSecrets(selection, file, language);
  const read: Read = { files: [], findings: [], warnings: [] };
  let size = 0;
  for await (const { files = [] as TaskFile[], findings = [], warnings = [] } of mapAhead(selection.files, readFile)) {
    read.files.push(...files);
    read.findings.push(...findings);
    read.warnings.push(...warnings);
    for (const line of files[0]?.hunks.flatMap((hunk) => hunk.lines) ?? []) size += line.length + 1;
    if (size > LIMITS.patchBytes) throw changeTooLarge();
  }
  return read;
}
