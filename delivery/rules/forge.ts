import { locate } from '../../change/git/repository.ts';
import { UsageError } from '../../common/errors.ts';
import { followedResults } from '../follow/follow.ts';
import { tokenIn } from '../post/target.ts';
import type { PrintedResult } from '../printed.ts';
import { type Access, HOSTS, placesOf, projectAt, sourcesFor } from '../pull-request.ts';

interface Asked extends Pick<Access, 'forge'>, Partial<Pick<Access, 'apiUrl' | 'project'>> {
  account?: string;
  root: string;
  since: Date;
  warn(message: string): void;
}

/** The latest result of each followed request of a project, which by default is the CI job's, or else the clone's. */
export async function forgeResults(asked: Asked): Promise<PrintedResult[]> {
  const { forge, apiUrl, project, account, root, since, warn } = asked;
  const host = HOSTS[forge];
  const named = project ?? process.env[forge === 'github' ? 'GITHUB_REPOSITORY' : 'CI_PROJECT_PATH'];
  const { repository } = await locate(root);
  const [remote] = repository ? await placesOf(repository) : [];
  const place = named ? { origin: remote?.origin, project: named } : remote;
  if (!place) throw new UsageError('Cannot tell which project to read. Pass --project OWNER/NAME.');
  const [source = { host, apiUrl: host.api(process.env), isTrusted: true }] = sourcesFor(place, host, apiUrl);
  if (!source.isTrusted)
    throw new UsageError(`To send the token to this clone's server, pass --api-url ${source.apiUrl}`);
  const token = tokenIn(process.env, host.tokenVariables);
  const [variable] = host.tokenVariables;
  if (!token) throw new UsageError(`Set ${variable} to a token that can read the project.`);
  const results = await followedResults({
    forge,
    apiUrl: source.apiUrl,
    project: named ?? projectAt(source, place),
    token,
    account,
    since,
  });
  if (results.length === 0)
    warn(`No result was found. If another account than that of ${variable} posts them, name it with --account.`);
  return results;
}
