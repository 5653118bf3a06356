// The repositories that the service was told to serve, and how it reaches them. All of that comes from its own settings.
import { createPrivateKey } from 'node:crypto';
import appJwt from 'universal-github-app-jwt';
import * as z from 'zod';
import { UsageError } from '../../common/errors.ts';
import { decodeText, readLimited } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { expected, ifMissing, request, type Service } from '../post/request.ts';
import { checked, tokenIn } from '../post/target.ts';
import { HOSTS, serviceOf } from '../pull-request.ts';
import { GITHUB_WEBHOOK, GITLAB_WEBHOOK, type Webhook } from './webhooks.ts';

export const FORGE_NAMES = ['github', 'gitlab'] as const;
export type ForgeName = (typeof FORGE_NAMES)[number];
export type Io = Pick<Service, 'signal' | 'log'>;

const KINDS = {
  github: { webhook: GITHUB_WEBHOOK, projectVariable: 'GITHUB_REPOSITORY' },
  gitlab: { webhook: GITLAB_WEBHOOK, projectVariable: 'CI_PROJECT_PATH' },
};

/** A forge whose route is on. */
export interface ServedForge {
  name: ForgeName;
  webhook: Webhook;
  secret: string;
  apiUrl: string;
  projects: string[];
  tokenFor(project: string, io: Io): Promise<string>;
}

/** A key as variables hold it: whole, with `\n` for its line breaks, or the path of its file. */
async function privateKeyIn(value: string, name: string): Promise<string> {
  try {
    const pem = value.includes('-----BEGIN')
      ? value.replaceAll('\\n', '\n')
      : decodeText(await readLimited(value, LIMITS.configBytes), name);
    return createPrivateKey(pem).export({ type: 'pkcs8', format: 'pem' }).toString();
  } catch {
    // The cause could quote the key.
    throw new UsageError(`${name} is neither the App's private key in PEM form nor a readable file that holds it.`);
  }
}

/** Each job gets a fresh token of the App, which lasts an hour and reaches that one repository. */
async function appTokens(apiUrl: string, variables: NodeJS.ProcessEnv): Promise<ServedForge['tokenFor'] | undefined> {
  const [id, key] = [variables.GITHUB_APP_ID?.trim(), variables.GITHUB_APP_PRIVATE_KEY?.trim()];
  if (!id && !key) return undefined;
  if (!id || !key) throw new UsageError('A GitHub App needs both GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY.');
  const privateKey = await privateKeyIn(key, 'GITHUB_APP_PRIVATE_KEY');
  return async (project, { signal, log }) => {
    const { token } = await appJwt({ id: Number(id) || id, privateKey });
    const app = serviceOf({ forge: 'github', token, signal }, log);
    const found = await request(app, 'GET', `${apiUrl}/repos/${project}/installation`).catch(
      ifMissing(() => Promise.reject(new Error(`The GitHub App is not installed on ${project}.`))),
    );
    const installation = expected(app, z.object({ id: z.int() }), found.data, 'the installation');
    const { data } = await request(app, 'POST', `${apiUrl}/app/installations/${installation.id}/access_tokens`, {
      repositories: [project.split('/')[1]],
    });
    return expected(app, z.object({ token: z.string() }), data, 'the token').token;
  };
}

/** The forges that have a webhook secret. Each of `projects` is OWNER/NAME, after `github:` or `gitlab:` if both do. */
export async function servedForges(projects: string[], variables: NodeJS.ProcessEnv): Promise<ServedForge[]> {
  const secretOf = (name: ForgeName): string => variables[KINDS[name].webhook.secretVariable]?.trim() ?? '';
  const on = FORGE_NAMES.filter(secretOf);
  if (on.length === 0) {
    throw new UsageError("Set GITHUB_WEBHOOK_SECRET or GITLAB_WEBHOOK_SECRET to the secret of the forge's webhook.");
  }
  const named = projects.map((text) => {
    const prefix = FORGE_NAMES.find((name) => text.startsWith(`${name}:`));
    if (!prefix && on.length > 1) throw new UsageError(`Write --project github:${text} or --project gitlab:${text}.`);
    if (prefix && !on.includes(prefix)) {
      throw new UsageError(`--project ${text} needs ${KINDS[prefix].webhook.secretVariable}.`);
    }
    return { name: prefix ?? on[0], project: prefix ? text.slice(prefix.length + 1) : text };
  });

  return Promise.all(
    on.map(async (name): Promise<ServedForge> => {
      const [host, { webhook, projectVariable }] = [HOSTS[name], KINDS[name]];
      const own = named.flatMap((one) => (one.name === name ? one.project : []));
      if (named.length === 0 && variables[projectVariable]) own.push(variables[projectVariable]);
      const { apiUrl } = checked({ apiUrl: host.api(variables), project: 'a/b', number: '1' });
      for (const project of own) {
        if (!project.includes('/')) throw new UsageError(`--project ${project}: expected OWNER/NAME`);
        checked({ apiUrl, project, number: '1' });
      }
      const token = tokenIn(variables, host.tokenVariables);
      const tokenFor = (name === 'github' && (await appTokens(apiUrl, variables))) || (token && (async () => token));
      if (!tokenFor) {
        const orApp = name === 'github' ? ', or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY' : '';
        throw new UsageError(`Set ${host.tokenVariables[0]}${orApp}, so that reviews can be posted to ${host.name}.`);
      }
      return { name, webhook, secret: secretOf(name), apiUrl, projects: [...new Set(own)], tokenFor };
    }),
  );
}

/** The project as our settings spell it, if it is served. Both forges ignore the case of a name. */
export function servedAs({ projects }: ServedForge, project: string): string | undefined {
  return projects.find((own) => own.toLowerCase() === project.toLowerCase());
}
