// Where a repository is, and what it is called.

import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { groupBy } from '../common/collections.ts';
import { withoutCredentials } from '../common/http.ts';
import { digest } from '../common/identity.ts';

/** The folder that a URL names on this machine. As for git, a colon before the first slash means a host. */
export function localPath(url: string, from = '.'): string | undefined {
  if (url.startsWith('file://')) return fileURLToPath(url);
  return /^[^/]{2,}:/.test(url) ? undefined : resolve(from, url);
}

/** A location as a run stores it: it holds from any folder, and has no login but the name of an SSH user. */
export function storedLocation(url: string, from?: string): string {
  return localPath(url, from) ?? (/^https?:/i.test(url) ? withoutCredentials(url) : url.replace(URL_PASSWORD, ''));
}

const URL_PASSWORD = /(?<=:\/\/[^/:@]*):[^/]*(?=@)/;

/** A name becomes a folder and part of a URL, so no part of it can act as an option, leave a folder or name a host. */
export const REPO_NAME = /^(?![-.]+(\/|$)|-)[\p{L}\p{N}_.-]+(\/(?!\.+(\/|$))[\p{L}\p{N}_.-]+)*$/u;

function safeName(path: string): string {
  const parts = path.split('/').filter(Boolean);
  return parts.map((part) => part.replace(/[^\p{L}\p{N}_.-]|^[-.]+$|^-/gu, '_')).join('/') || 'repository';
}

const REMOTE = /^(?:[\w+.-]+:\/\/(?:[^/]*@)?([^/:]*)[^/]*|(?:[^/:]*@)?([^/:]+):)(.*)$/s;
const GIT_ENDING = /([\\/]?\.git)?[\\/]*$/;

/** `key` is the same for the ways to write one repository, such as by HTTPS and by SSH. */
function identify(location: string): { location: string; key: string; host?: string; path: string } {
  const local = localPath(location)?.replace(GIT_ENDING, '');
  if (local !== undefined) return { location, key: local, path: safeName(basename(local)) };
  const [, urlHost, scpHost, rest = ''] = REMOTE.exec(location) ?? [];
  const [host, path] = [safeName(urlHost ?? scpHost ?? ''), rest.replace(GIT_ENDING, '').replace(/^\/+/, '')];
  return { location, key: `${host}/${path}`.toLowerCase(), host, path: safeName(path) };
}

/** The name of each stored location: its path on its host, or its folder's name. Two repositories never share one. */
export function nameRepositories(locations: string[]): Map<string, string> {
  const all = [...new Set(locations)].sort().map(identify);
  const names = new Map<string, string>();
  for (const namesakes of groupBy(all, ({ path }) => path.toLowerCase()).values()) {
    const repositories = groupBy(namesakes, ({ key }) => key);
    for (const [key, spellings] of repositories) {
      const { host, path } = spellings[0] as (typeof all)[number];
      const distinct =
        host && key === `${host}/${path}`.toLowerCase() ? `${host}/${path}` : `${path}-${digest(key, 6)}`;
      for (const { location } of spellings) names.set(location, repositories.size > 1 ? distinct : path);
    }
  }
  return names;
}
