import { realpath } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { encodePath, fieldsOf } from '../git/paths.ts';
import type { Repository } from '../git/repository.ts';
import { git, type Place } from '../git/run.ts';
import type { Edit } from '../git/store.ts';

/** A path that differs from HEAD. */
export interface Status {
  path: string;
  /** Its entry in the index; a path alone if it has none. */
  staged: Edit;
  /** The file on disk differs from the index. */
  dirty: boolean;
  /** The index differs from HEAD. */
  isStaged?: boolean;
  conflict?: boolean;
  diskMode?: string;
}

/** During `git commit -a` or `git commit PATH`, a hook is told of the index that is about to be committed. */
async function hookIndex({ gitDir }: Repository): Promise<Record<string, string>> {
  const file = process.env.GIT_INDEX_FILE && (await realpath(resolve(process.env.GIT_INDEX_FILE)).catch(() => ''));
  return file && dirname(file) === gitDir ? { GIT_INDEX_FILE: file } : {};
}

/** The user's repository with every filter program and hook switched off, and whether git converts its line ends. */
export async function quietPlace(repository: Repository): Promise<Place & { autocrlf: boolean }> {
  const cwd = repository.root;
  const query = ['config', '-z', '--get-regexp', '^(filter\\..*|core\\.autocrlf)$'];
  const settings = new Map(
    fieldsOf(await git({ cwd }, query, { expected: [0, 1] })).map(
      (field) => field.split('\n') as [string, string | undefined],
    ),
  );
  const autocrlf = settings.has('core.autocrlf') && !/^(false|no|off|0|)$/i.test(settings.get('core.autocrlf') ?? 'on');
  settings.delete('core.autocrlf');
  const env = await hookIndex(repository);
  let count = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  for (const key of settings.keys()) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = '';
  }
  return { cwd, env: { ...env, GIT_CONFIG_COUNT: String(count) }, autocrlf };
}

export async function readStatus(place: Place, untracked: boolean): Promise<Status[]> {
  const options = ['--porcelain=v2', '-z', '--no-renames', '--ignore-submodules=dirty', untracked ? '-uall' : '-uno'];
  return fieldsOf(await git(place, ['status', ...options])).flatMap((record): Status[] => {
    const words = record.split(' ');
    const [kind, state = '', , , mode = '', diskMode, , id = ''] = words;
    if (kind === '#') return [];
    const path = words.slice(kind === '?' ? 1 : kind === 'u' ? 10 : 8).join(' ');
    if (kind !== '1') return [{ path, staged: { path }, dirty: true, conflict: kind === 'u' }];
    const staged = Number(mode) ? { path, mode, id } : { path };
    return [{ path, staged, dirty: state[1] !== '.', isStaged: state[0] !== '.' && !!staged.id, diskMode }];
  });
}

/** The paths whose CRLF git would store as LF. */
export async function convertedPaths(place: Place & { autocrlf: boolean }, paths: string[]): Promise<Set<string>> {
  const input = Buffer.concat(paths.map((path) => encodePath(`${path}\0`)));
  const fields = fieldsOf(await git(place, ['check-attr', '-z', '--stdin', 'text', 'eol'], { input }));
  return new Set(
    paths.filter((_, index) => {
      const [text, eol] = [fields[index * 6 + 2], fields[index * 6 + 5]];
      return text !== 'unset' && (place.autocrlf || text !== 'unspecified' || eol !== 'unspecified');
    }),
  );
}
