// From what a caller names, or what a session kept of it, to the input that is opened.
import { resolve } from 'node:path';
import * as z from 'zod';
import { locate } from '../change/git/repository.ts';
import { findCommit, requireCommit } from '../change/inputs/commits.ts';
import { paragraphs } from '../change/render.ts';
import { maskSecrets } from '../change/secrets.ts';
import type { ReviewTask, TaskInput } from '../change/task.ts';
import { UsageError } from '../common/errors.ts';
import { settingFlags } from '../reviewers/config/settings.ts';
import { canResume } from '../reviewers/session/resume.ts';
import { sessionOutline } from '../reviewers/session/store.ts';
import type { History } from './follow/history.ts';
import { findSession } from './history.ts';
import type { ForgePullRequest } from './pull-request.ts';
import type { ReviewOptions } from './review.ts';

/** A caller's options, with what was found out about them. */
export interface ResolvedOptions extends ReviewOptions {
  signal: AbortSignal;
  pullRequest?: ForgePullRequest;
  /** That request's, if it has been read already. */
  history?: History;
}

interface Resolved {
  options: ResolvedOptions;
  input: TaskInput;
  language?: 'en' | 'zh';
}

const isUrl = (word: string): boolean => /^https?:\/\//i.test(word);

/** The flags of the inputs that are given, of which there may be one. It reads nothing. */
export function checkInput(options: ReviewOptions): string[] {
  const { target, pr, branch, staged, commit, from, to, mode, scanPath, patch, apiUrl } = options;
  const forms = {
    ...{ '--staged': staged, '--commit': commit, '--from': from, '--mode scan': mode === 'scan', '--branch': branch },
    ...{ '--pr': pr !== undefined, 'a patch': patch !== undefined },
    ...(target && { [isUrl(target) ? 'a URL' : `"${target}"`]: true }),
  };
  const given = Object.entries(forms).flatMap(([name, set]) => (set ? name : []));
  if (given.length > 1) throw new UsageError(`Give one thing to review, not ${given.join(' and ')}.`);
  if (commit === '' || from === '' || target === '') throw new UsageError('The revision is empty.');
  if (to && !from) throw new UsageError('--to needs --from, where the range starts.');
  if (scanPath && mode !== 'scan') throw new UsageError('--scan-path needs --mode scan.');
  if (apiUrl && pr === undefined && !isUrl(target ?? '')) throw new UsageError('--api-url needs --pr.');
  if (options.full && pr === undefined && !isUrl(target ?? '')) throw new UsageError('--full needs --pr.');
  return given;
}

/** A commit or a range. Any word may have been typed, so one that is neither is told the choices. */
async function revisionInput(word: string, repo = '.'): Promise<TaskInput> {
  const { repository, folder } = await locate(repo);
  const choices = `Give a patch file, a commit, a range such as main..HEAD, or a pull request's URL. --help lists the commands`;
  if (!repository)
    throw new UsageError(`"${word}" is not a file, and ${folder} is not in a git repository. ${choices}.`);
  if (await findCommit(repository, word)) return { mode: 'commit', commit: word };
  // No name of a commit has a slash beside two dots, as a path does.
  const [, from, to] = /^(.*?)(?<![/\\])\.{2,3}(?![/\\.])(.*)$/.exec(word) ?? [];
  if (from || to) return { mode: 'range', from: from || 'HEAD', to: to || 'HEAD' };
  const commit = await requireCommit(repository, word, `"${word}" is neither a file nor a commit. ${choices}.`);
  return { mode: 'commit', commit };
}

async function pullRequestOf(
  { repo, apiUrl, signal, onEvent }: ResolvedOptions,
  pr: string | number,
): Promise<ForgePullRequest> {
  const { findPullRequest } = await import('./pull-request.ts');
  return findPullRequest({ pr, repo, apiUrl, signal, warn: (message) => onEvent?.({ type: 'warning', message }) });
}

async function localInput(options: ReviewOptions): Promise<TaskInput> {
  const { target, branch, staged, commit, from, to, mode, scanPath, patch, patchName = 'the patch' } = options;
  if (target) return revisionInput(target, options.repo);
  if (commit) return { mode: 'commit', commit };
  if (from) return { mode: 'range', from, to: to ?? 'HEAD' };
  if (mode === 'scan') return { mode, paths: scanPath };
  if (patch !== undefined) return { mode: 'patch', patch: Buffer.from(patch), name: patchName };
  return { mode: branch ? 'branch' : staged ? 'staged' : 'workspace' };
}

export async function resolveInput(given: ResolvedOptions): Promise<Resolved> {
  if (given.resume) return resumed(await findSession(given.resume, given.repo), given);
  checkInput(given);
  const pr = given.pr ?? (given.target && isUrl(given.target) ? given.target : undefined);
  if (pr === undefined) return { options: given, input: await localInput(given) };
  const pullRequest = given.pullRequest ?? (await pullRequestOf(given, pr));
  const background = paragraphs(given.background ?? '', pullRequest.description);
  return { options: { ...given, pr, pullRequest, background }, input: { mode: 'range', ...pullRequest.range } };
}

const PATHS = ['repo', 'config', 'claudeConfig', 'ruleFile', 'globalRuleFile', 'prompts'];

const invocationSchema = z.object({
  flags: z.record(z.string(), z.unknown()),
  language: z.enum(['en', 'zh']),
  policyCommit: z.string().optional(),
});
type Invocation = z.infer<typeof invocationSchema>;

/**
 * What a session keeps so that its review can start again from any folder: the flags, of which none is a key.
 * Variables and files are read afresh. The deadline and the output belong to one attempt and are left out.
 */
export function invocationOf(options: ReviewOptions, task: ReviewTask): Invocation {
  const config = typeof options.config === 'string' ? options.config : undefined;
  const { repo = '.', claudeConfig, ruleFile, globalRuleFile, include, exclude, scanPath } = options;
  const { reviewer, cache, failOn, trustDecisions, background, branch, pr, apiUrl, full } = options;
  const flags: Invocation['flags'] = {
    ...settingFlags({ ...options }),
    ...{ repo, config, claudeConfig, ruleFile, globalRuleFile, include, exclude, scanPath },
    ...{ branch, reviewer, cache, failOn, trustDecisions, background: background && maskSecrets(background) },
    // A pasted URL may hold a login.
    ...{ pr: pr && String(pr).replace(/(?<=:\/\/)[^/]*@|\?.*/g, ''), apiUrl, full },
  };
  for (const name of PATHS) flags[name] &&= resolve(String(flags[name]));
  return { flags, language: task.language, policyCommit: task.policyCommit };
}

/** The review that a session began, on the same commits wherever their branches have moved. `given` wins. */
async function resumed(id: string, given: ResolvedOptions): Promise<Resolved> {
  const { start } = sessionOutline(id);
  const { input } = start;
  const { data } = invocationSchema.safeParse(start.invocation);
  if (!data) throw new UsageError(`${id} belongs to a benchmark job. Run "reviewlab review" again to resume it.`);
  if (!canResume(input)) {
    throw new UsageError(`Only commit, range and scan reviews can be resumed, and ${id} is a ${input.mode} review.`);
  }
  const options: ResolvedOptions = { ...data.flags, ...given, resume: id };
  // The commits and the description are the session's. The service is asked only where to fetch from.
  if (options.pr !== undefined) options.pullRequest = await pullRequestOf(options, options.pr);
  const remote = options.pullRequest?.range.remote;
  const [from, to] = [String(input.base), String(input.head)];
  const inputs: Record<string, TaskInput> = {
    commit: { mode: 'commit', commit: to, policyCommit: data.policyCommit ?? input.base ?? undefined },
    range: { mode: 'range', from, to, direct: true, policyCommit: data.policyCommit, remote },
  };
  return { options, input: inputs[input.mode] ?? { mode: 'scan', paths: options.scanPath }, language: data.language };
}
