import ignore from 'ignore';
import { linesOf } from '../../common/text.ts';
import { collect, mapAhead } from './git/objects.ts';
import { encodePath, foldersOf } from './git/paths.ts';
import type { Store } from './git/store.ts';

/** What .gitattributes says of a file. `false` lifts our own guess. */
export interface Attributes {
  generated?: boolean;
  vendored?: boolean;
  binary?: boolean;
  lfs?: boolean;
}

interface Line {
  matches(path: string): boolean;
  attributes: Attributes;
}

function attributesIn(word: string): Attributes {
  const [, sign, name, value] = /^([-!]?)([\w-]+)(?:=(.*))?$/.exec(word) ?? [];
  const state = sign === '!' ? undefined : sign !== '-' && value !== 'false';
  if (name === 'linguist-generated' || name === 'gitlab-generated') return { generated: state };
  if (name === 'linguist-vendored') return { vendored: state };
  if (name === 'filter') return { lfs: value === 'lfs' };
  if (name === 'diff') return { binary: state === false };
  return name === 'binary' ? { binary: state } : {};
}

function parseLine(line: string): Line[] {
  const [, quoted, bare, words = ''] = /^\s*(?:"([^"]*)"|([^\s#!]\S*))\s+(.*)/.exec(line) ?? [];
  const pattern = quoted ?? bare;
  const attributes: Attributes = Object.assign({}, ...words.split(/\s+/).map(attributesIn));
  // Unlike in .gitignore, a pattern for a folder says nothing of the files in it.
  if (!pattern || pattern.endsWith('/') || Object.keys(attributes).length === 0) return [];
  const rules = pattern.endsWith('**') ? [pattern] : [pattern, '!*/'];
  const patterns = ignore({ ignoreCase: false, allowRelativePaths: true }).add(rules);
  return [{ matches: (path) => patterns.ignores(path), attributes }];
}

/** Reads the .gitattributes files of a tree that bear on `paths`. Git before 2.40 cannot do that for a commit. */
export async function readAttributes(
  store: Store,
  tree: string,
  paths: string[],
): Promise<(path: string) => Attributes> {
  const read = async (folder: string): Promise<[string, Line[]]> => {
    const file = await store.read(encodePath(`${tree}:${folder}.gitattributes`));
    return [folder, file?.type === 'blob' ? linesOf(new TextDecoder().decode(file.bytes)).flatMap(parseLine) : []];
  };
  const lines = new Map(await collect(mapAhead(new Set(paths.flatMap(foldersOf)), read)));
  return (path) => {
    const found: Attributes = {};
    for (const folder of foldersOf(path)) {
      for (const line of lines.get(folder) ?? []) {
        if (line.matches(path.slice(folder.length))) Object.assign(found, line.attributes);
      }
    }
    return found;
  };
}
