import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const DEFAULT_REPO_URL = 'https://github.com/{owner}/{name}.git';

/** OWNER/NAME, with nothing that could act as an option, leave a folder or change the host of a URL. */
export const REPO_NAME = /^\w[\w.-]*\/(?!\.+$)[\w.-]+$/;
export const COMMIT_ID = /^[0-9a-f]{40}$/;

export function repositoryUrl(template: string, repo: string): string {
  const [owner = '', name = ''] = repo.split('/');
  return template.replaceAll('{owner}', owner).replaceAll('{name}', name);
}

/** The folder that a URL names on this machine. As for git, a colon before the first slash means a host. */
export function localPath(url: string): string | undefined {
  if (url.startsWith('file://')) return fileURLToPath(url);
  return /^[^/]{2,}:/.test(url) ? undefined : resolve(url);
}

/** Takes the user, password and query out of every URL in a text. Any of them can be a token. */
export function withoutCredentials(text: string): string {
  return text.replace(/(?<=:\/\/)\S*@/g, '').replace(/(?<=:\/\/[^\s?]*)\?[^\s']*/g, '');
}
