// Git's view of a file: whether a model may see it at all, and in which encoding it is written.

import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import { type Attributes, readAttributes } from './attributes.ts';
import type { Side } from './finding.ts';
import { type GitObject, isBinary, isTooLarge } from './git/objects.ts';
import type { Store } from './git/store.ts';
import { type Change, isFile, type TreePair } from './git/trees.ts';
import { isCredentialFile, isSomethingElse } from './secrets/credentials.ts';

let iconv: typeof import('iconv-lite') | undefined;

/** Bytes in a declared encoding, as UTF-8. Undefined if no encoding has that name. */
export function toUtf8(bytes: Buffer, encoding: string): Buffer | undefined {
  // Unlike TextDecoder, it knows the names that git takes, such as CP932 and UTF-32. Few reviews need it.
  iconv ??= createRequire(import.meta.url)('iconv-lite') as typeof import('iconv-lite');
  const name = encoding.replace(/-BOM$/i, '');
  return iconv.encodingExists(name) ? Buffer.from(iconv.decode(bytes, name)) : undefined;
}

/** Whether ASCII stays itself. Declaring any other encoding can make plain code unreadable. */
export function keepsAscii(encoding: string): boolean {
  const sample = Buffer.from('a+b-c;\n');
  return toUtf8(sample, encoding)?.equals(sample) ?? false;
}

export const CREDENTIAL_FILE = 'credential file';
const ENCRYPTED = 'encrypted';
const WITHHELD = 'withheld from reviewers';
/** Hiding it is safe, but only the change says that it is secret, so it must not pass for skipped on purpose. */
export const CLAIMED_ENCRYPTED =
  'hidden, because the change puts it under an encrypting filter that is not set up here; commit .gitattributes first';

export type Hidden = typeof CREDENTIAL_FILE | typeof ENCRYPTED | typeof WITHHELD | typeof CLAIMED_ENCRYPTED;

/** A stored file. If `encoding` is set, `bytes` have been turned from that into UTF-8. */
export interface ViewedFile extends GitObject {
  encoding?: string;
}

export interface FileView {
  /** From before the change. */
  attributesOf(path: string): Attributes;
  /** Why no model may see this file, under either name. */
  whyHidden(change: Change): Promise<Hidden | undefined>;
  declaresEncoding(path: string): boolean;
  read(path: string, side: Side, id: string): Promise<ViewedFile | undefined>;
}

const OF_CONTENT: (keyof Attributes)[] = ['encrypted', 'encoding', 'diskEncoding'];

/** As git-crypt and OpenSSL, and so transcrypt, write it. */
export function isCiphertext({ bytes }: GitObject): boolean {
  const text = bytes.toString('latin1');
  return text.startsWith('\0GITCRYPT\0') || (text.startsWith('U2FsdGVk') && !/[^A-Za-z0-9+/=\r\n]/.test(text));
}

/** Whether the right side is what git stores, and so has been through any filter. */
export function isStored({ input }: TreePair): boolean {
  return ['commit', 'range', 'staged'].includes(input.mode);
}

/** The view of the files in the folders of `paths`. With `contentOnly`, attributes that skip a file are not read. */
export async function openView(
  store: Store,
  source: TreePair,
  paths: string[],
  contentOnly = false,
): Promise<FileView> {
  const { terms = source.left, changes } = source;
  const mayDiffer = source.input.mode === 'patch' || changes.some(({ path }) => path.endsWith('.gitattributes'));
  const [before, changed] = await Promise.all([
    readAttributes(store, terms, paths, contentOnly ? OF_CONTENT : undefined),
    mayDiffer && terms !== source.right ? readAttributes(store, source.right, paths, OF_CONTENT) : undefined,
  ]);

  async function whyHidden({ path, oldPath, ...sides }: Change): Promise<Hidden | undefined> {
    const names = [...new Set([path, oldPath])];
    if (names.some((name) => before(name).encrypted || source.encrypted?.get(name))) return ENCRYPTED;
    if (changed?.(path).encrypted || source.encrypted?.has(path)) {
      const entry = sides.after ?? sides.before;
      const file = entry && (await store.read(entry.id));
      if (file && isCiphertext(file)) return ENCRYPTED;
      if (!isStored(source)) return CLAIMED_ENCRYPTED;
    }
    for (const [name, entry] of [[oldPath, sides.before] as const, [path, sides.after] as const]) {
      if (!isFile(entry)) continue;
      if (await source.withholds?.(name, async () => (await store.read(entry.id))?.bytes)) return WITHHELD;
      if (!isCredentialFile(name)) continue;
      const file = await store.read(entry.id);
      // A hunk cannot show that the rest of the file is harmless.
      const isKnown = file && !sides.onlyHunks && !isBinary(file.bytes);
      if (!isKnown || !isSomethingElse(name, file.bytes.toString())) return CREDENTIAL_FILE;
    }
    return undefined;
  }

  function encodingOf(path: string, side: Side, bytes: Buffer): string | undefined {
    // Git stores such a file as UTF-8. One that is not has never been converted.
    const pick = ({ encoding, diskEncoding }: Attributes): string | undefined =>
      diskEncoding ? (isUtf8(bytes) && !isBinary(bytes) ? undefined : diskEncoding) : encoding;
    const old = pick(before(path));
    if (!changed || (side === 'left' && old)) return old;
    const brought = pick(changed(path));
    return !brought || brought === old || keepsAscii(brought) ? brought : old;
  }

  async function read(path: string, side: Side, id: string): Promise<ViewedFile | undefined> {
    const file = await store.read(id);
    const encoding = file && !isTooLarge(file) ? encodingOf(path, side, file.bytes) : undefined;
    const bytes = file && encoding && toUtf8(file.bytes, encoding);
    return bytes ? { ...file, bytes, encoding } : file;
  }

  const declaresEncoding = (path: string): boolean =>
    [before(path), changed?.(path)].some((attributes) => attributes?.encoding ?? attributes?.diskEncoding);
  return { attributesOf: before, whyHidden, declaresEncoding, read };
}

/** Why some characters of this text file cannot be shown. */
export function whyGarbled({ bytes, encoding }: ViewedFile): string | undefined {
  if (encoding) return bytes.includes('\ufffd') ? `not valid ${encoding}, as .gitattributes declares` : undefined;
  return isUtf8(bytes) ? undefined : 'not UTF-8, and .gitattributes declares no known encoding';
}
