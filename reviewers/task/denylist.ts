import type { Attributes } from './attributes.ts';
import type { GitObject } from './git/objects.ts';
import { DECISIONS_FILE } from './policy.ts';

export const IN_LFS = 'stored in Git LFS';

const LOCK_FILE =
  /(\.lock|\.lockb|\.lockfile|\.lock\.(json|hcl)|-lock\.(json|ya?ml))$|(^|\/)(go\.sum|go\.work\.sum|npm-shrinkwrap\.json|Package\.resolved)$/;
const VENDORED = /(^|\/)(node_modules|bower_components|vendor|Pods|site-packages|\.venv|\.yarn)\//;
const GENERATED =
  /(\.pb\.(go|cc|h|swift)|\.pb\.gw\.go|_pb2(_grpc)?\.pyi?|\.(g|freezed)\.dart|\.(js|css|[cm]js|ts)\.map)$/;
const MINIFIED = /[.-]min\.([cm]?js|css)$/;
const BINARY =
  /\.(png|jpe?g|gif|webp|avif|ico|icns|bmp|pdf|woff2?|ttf|otf|eot|mp[34]|mov|wav|ogg|zip|t?gz|bz2|xz|zst|7z|jar|class|pyc|wasm|exe|dll|so|dylib)$/i;

/** Why a file is not worth a review, as far as its name and attributes tell. */
export function deniedByName(path: string, attributes: Attributes = {}): string | undefined {
  if (attributes.binary) return 'marked binary or -diff in .gitattributes';
  if (attributes.lfs) return IN_LFS;
  if (attributes.generated) return 'marked generated in .gitattributes';
  if (attributes.vendored) return 'marked vendored in .gitattributes';
  if (path === DECISIONS_FILE) return 'review decisions';
  if (BINARY.test(path)) return 'binary';
  if (attributes.vendored !== false && VENDORED.test(path)) return 'vendored';
  if (attributes.generated === false) return undefined;
  if (LOCK_FILE.test(path)) return 'lock file';
  if (GENERATED.test(path)) return 'generated';
  return MINIFIED.test(path) ? 'minified' : undefined;
}

// Only in the comment that opens a file. A generator's own source has the same words further down, in a string.
const COMMENT = /^\s*(\/\/|\/?\*|#|--|;|<!--|<\?|$)/;
// A comment that says so of this file, and not one that only mentions generated files.
const SUBJECT = /^\W*(?:(?:this )?(?:file|code)(?: is| was| has been)? )?(?:auto(?:matically)?[ -]?)?/;
const CLAIM =
  /(?:generated\b.*\bDO NOT EDIT\b|DO NOT EDIT\b.*\bgenerated\b|(?<=@)generated\b|@generated\b|(?<=<auto-)generated)/;
const GENERATED_MARK = new RegExp(SUBJECT.source + CLAIM.source, 'i');

export function isGenerated({ bytes }: GitObject): boolean {
  const lines = new TextDecoder().decode(bytes.subarray(0, 2000)).split('\n');
  const code = lines.findIndex((line) => !COMMENT.test(line));
  return lines.slice(0, code < 0 ? undefined : code).some((line) => GENERATED_MARK.test(line));
}

export function isLfsPointer({ bytes }: GitObject): boolean {
  return bytes.length < 1024 && /^version https:\/\/git-lfs\S+\s+oid \w+:\w+\s+size \d+\s*$/.test(bytes.toString());
}

/** Starts as a script does, or as UTF-16 text. */
export function startsAsText({ bytes }: GitObject): boolean {
  return /^(#!|\xff\xfe([ -~]\0){2}|\xfe\xff(\0[ -~]){2})/.test(bytes.toString('latin1', 0, 6));
}

/** A script or style sheet whose lines are mostly long and dense. One long line among others does not make it so. */
export function isMinified(path: string, { bytes }: GitObject): boolean {
  if (!/\.([cm]?js|css)$/.test(path) || bytes.length < 2000) return false;
  const lines = bytes.toString('latin1').split('\n');
  const dense = lines.filter((line) => line.length >= 500 && line.split(/[;{}]\S/).length > line.length / 100);
  const written = lines.filter((line) => line.length < 500 && !/^\s*(\/\/|\/?\*|$)/.test(line));
  return written.length < dense.length;
}
