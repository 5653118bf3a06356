import * as z from 'zod';
import { validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { readLimited } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { apiKeySchema, baseUrlSchema } from '../../models/settings.ts';

type Variables = NodeJS.ProcessEnv;

const GITHUB_SERVER = 'https://github.com';

export interface TargetFlags {
  pr?: string;
  project?: string;
  apiUrl?: string;
}

/** A pull or merge request, and where its API is. */
export interface Target {
  apiUrl: string;
  project: string;
  number: string;
}

export function checked({ apiUrl, project, number }: Partial<Target>, variables = 'them'): Target {
  if (!project || !number) {
    throw new UsageError(
      `Cannot tell which request to post to. Pass --project and --pr, or run where CI sets ${variables}.`,
    );
  }
  return {
    apiUrl: validate(baseUrlSchema, apiUrl, 'The API address (--api-url)').replace(/\/+$/, ''),
    project: validate(
      z.string().regex(/^(?!(.*\/)?\.\.?(\/|$))[\w./-]+$/, 'expected OWNER/NAME'),
      project,
      '--project',
    ),
    number: validate(z.string().regex(/^[1-9]\d*$/, 'expected a number'), number, '--pr'),
  };
}

export async function githubNumber({
  GITHUB_EVENT_PATH: path,
  GITHUB_REF: ref = '',
}: Variables): Promise<string | undefined> {
  const inRef = /^refs\/pull\/(\d+)\//.exec(ref)?.[1];
  if (inRef || !path) return inRef;
  const text = (await readLimited(path, LIMITS.importBytes)).toString();
  try {
    const { pull_request: pull, issue, workflow_run: run } = JSON.parse(text);
    return (pull ?? (issue?.pull_request && issue) ?? run?.pull_requests?.[0])?.number?.toString();
  } catch {
    throw new UsageError(`GITHUB_EVENT_PATH: ${path} is not a JSON event.`);
  }
}

export const githubApiOf = (server: string): string =>
  server === GITHUB_SERVER ? 'https://api.github.com' : `${server}/api/v3`;
export const gitlabApiOf = (server: string): string => `${server}/api/v4`;

/** The token of a self-hosted server must not go to the public one. */
export function githubApi({ GITHUB_API_URL: api, GITHUB_SERVER_URL: server }: Variables): string {
  return api || githubApiOf((server || GITHUB_SERVER).replace(/\/+$/, ''));
}

export function gitlabApi({ CI_API_V4_URL: api, CI_SERVER_URL: server }: Variables): string {
  return api || gitlabApiOf(server || 'https://gitlab.com');
}

export async function githubTarget(flags: TargetFlags, variables: Variables): Promise<Target> {
  const apiUrl = flags.apiUrl || githubApi(variables);
  const number = flags.pr ?? (await githubNumber(variables));
  return checked(
    { apiUrl, project: flags.project ?? variables.GITHUB_REPOSITORY, number },
    'GITHUB_REPOSITORY for a pull request',
  );
}

export async function gitlabTarget(flags: TargetFlags, variables: Variables): Promise<Target> {
  const apiUrl = flags.apiUrl || gitlabApi(variables);
  // In a fork's pipeline, CI_PROJECT_ID is not the project that the merge request belongs to.
  const project =
    flags.project || variables.CI_MERGE_REQUEST_PROJECT_ID || variables.CI_PROJECT_ID || variables.CI_PROJECT_PATH;
  return checked({ apiUrl, project, number: flags.pr ?? variables.CI_MERGE_REQUEST_IID }, 'CI_MERGE_REQUEST_IID');
}

/** The first of these variables that is set. A value that no header can carry is refused without being shown. */
export function tokenIn(variables: Variables, names: string[]): string | undefined {
  const name = names.find((candidate) => variables[candidate]?.trim());
  return name && validate(apiKeySchema, variables[name], name);
}

export interface Links {
  /** The pull request, or else the CI run. */
  page?: string;
  /** Followed by a commit and a path, the address of a file. */
  blobs?: string;
}

/** The pages that the CI environment knows of. */
export async function linksIn(variables: Variables): Promise<Links> {
  const {
    GITHUB_REPOSITORY: repository,
    GITHUB_RUN_ID: run,
    CI_PROJECT_URL: project,
    CI_MERGE_REQUEST_IID: iid,
  } = variables;
  if (repository) {
    const home = `${variables.GITHUB_SERVER_URL || GITHUB_SERVER}/${repository}`;
    const number = await githubNumber(variables);
    return { page: number ? `${home}/pull/${number}` : run && `${home}/actions/runs/${run}`, blobs: `${home}/blob` };
  }
  const home = variables.CI_MERGE_REQUEST_PROJECT_URL || project;
  return {
    page: home && iid ? `${home}/-/merge_requests/${iid}` : variables.CI_PIPELINE_URL,
    blobs: project && `${project}/-/blob`,
  };
}
