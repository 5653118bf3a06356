// One review, from what its caller asks for to the result that every format is made from.
import { basename } from 'node:path';
import type { Comment, Severity } from '../change/finding.ts';
import { type OpenedTask, openTask } from '../change/open.ts';
import { isPolicyName } from '../change/policy.ts';
import { rulesApplied } from '../change/rules.ts';
import type { ReviewTask, TaskOptions, TaskRequest } from '../change/task.ts';
import { UsageError } from '../common/errors.ts';
import { userFolders } from '../common/files.ts';
import { interruptible } from '../common/signals.ts';
import { type Config, type ConfigFlags, loadConfig } from '../reviewers/config/load.ts';
import { CONFIG_ONLY_KEYS } from '../reviewers/config/settings.ts';
import type { ReviewEvent, Reviewer } from '../reviewers/reviewer.ts';
import { createRouter, environmentUnder, overruledVariables } from '../reviewers/routing/router.ts';
import type { SessionStart } from '../reviewers/session/records.ts';
import { resumeFrom } from '../reviewers/session/resume.ts';
import { reviewInSession } from '../reviewers/session/run.ts';
import { dismissalsFor } from './decisions/store.ts';
import { markFixable } from './fix/patch.ts';
import type { Following } from './follow/following.ts';
import { applyGate, keepingMisquoted } from './gate.ts';
import { withSurroundings } from './identity.ts';
import { invocationOf, type ResolvedOptions, resolveInput } from './input.ts';
import { type PrintedResult, printedTarget, summaryOf, toPrinted, withoutComments } from './printed.ts';

/** Each is the flag of `review` with that name. Without one that names an input, it reviews uncommitted changes. */
export interface ReviewOptions extends ConfigFlags {
  /** Any folder of the repository; by default the current one. */
  repo?: string;
  /** What `review` takes with no flag: a commit, a range such as `main..HEAD`, or a pull request's URL. */
  target?: string;
  /** The number or URL of a pull or merge request. */
  pr?: string | number;
  apiUrl?: string;
  /** Reviews all of a pull request, and not only what is new since the last review that was posted there. */
  full?: boolean;
  branch?: boolean;
  commit?: string;
  from?: string;
  to?: string;
  staged?: boolean;
  /** A unified diff itself, not its path. */
  patch?: string | Buffer;
  /** What messages call the patch. */
  patchName?: string;
  mode?: 'diff' | 'scan';
  scanPath?: string[];
  /** The id of a session to go on from, its start or `last`, in place of an input. */
  resume?: string;

  include?: string[];
  exclude?: string[];
  ruleFile?: string;
  globalRuleFile?: string;
  background?: string;
  /** `PROVIDER/NAME`. */
  model?: string;
  reviewer?: string;
  failOn?: Severity;
  trustDecisions?: boolean;
  /** In seconds. */
  reviewTimeout?: number;
  cache?: boolean;

  /** Once the review has begun, an abort resolves it as `interrupted`, with what was found. */
  signal?: AbortSignal;
  onEvent?(event: ReviewProgress): void;
}

/** The records of the session log, and warnings about the configuration. */
export type ReviewProgress = SessionStart | ReviewEvent | { type: 'warning'; message: string };

/** For a caller that has to work with the reviewed code, which can be read only until the review resolves. */
export interface ReviewHooks {
  onOpened?(opened: OpenedTask): unknown;
  /** Resolves to the ids of findings to leave out before the gate. `all` includes the dismissed ones. */
  confirm?(shown: Comment[], all: Comment[], root: string): Promise<Set<string>>;
  onResult?(result: PrintedResult, task: ReviewTask): Promise<void>;
}

const CI_VARIABLES = ['CI', 'GITHUB_ACTIONS', 'GITLAB_CI', 'TF_BUILD', 'JENKINS_URL', 'TEAMCITY_VERSION'];

/**
 * Reviews a change, and resolves to what `review --format json` prints. It rejects only if no review could begin, with a
 * `UsageError` for bad input or settings. A review that fails later resolves, so look at `status` before `comments`.
 */
export function review(given: ReviewOptions = {}, hooks: ReviewHooks = {}): Promise<PrintedResult> {
  return withChange(given, async (options, config, opened) => {
    const following =
      options.pullRequest && (await (await import('./follow/following.ts')).startFollowing(options, opened));
    await hooks.onOpened?.(following?.opened ?? opened);
    const result = await examine(options, config, following?.opened ?? opened, hooks, { following });
    await hooks.onResult?.(result, opened.task);
    return result;
  });
}

/** Reads the settings, and finds what the input names. */
export async function requestOf(
  given: ResolvedOptions,
): Promise<{ options: ResolvedOptions; config: Config; request: TaskRequest }> {
  given.signal.throwIfAborted();
  const { options, input, language } = await resolveInput(given);
  const config = await loadConfig(options);
  for (const message of config.warnings) given.onEvent?.({ type: 'warning', message });
  const request = { ...taskOptions(options, { ...config, language: config.language ?? language }), ...input };
  return { options, config, request };
}

/** Reads the settings and opens the change, which can be read until `use` resolves. */
export async function withChange<T>(
  given: ReviewOptions,
  use: (options: ResolvedOptions, config: Config, opened: OpenedTask) => Promise<T>,
): Promise<T> {
  const { signal, close } = interruptible(given.signal);
  let opened: OpenedTask | undefined;
  try {
    const { options, config, request } = await requestOf({ ...given, signal });
    opened = await openTask(request);
    for (const message of overruledVariables(opened.policy, config)) given.onEvent?.({ type: 'warning', message });
    return await use(options, config, opened);
  } catch (error) {
    // Ctrl-C also ends git, whose failure is then not the cause.
    throw signal.reason ?? error;
  } finally {
    close();
    await opened?.task.snapshot.close();
  }
}

/** Everything that can be refused is checked before a token is spent. The findings then pass through the filters. */
export async function examine(
  options: ResolvedOptions,
  config: Config,
  opened: OpenedTask,
  { confirm }: ReviewHooks,
  { delegated, following }: { delegated?: { reviewer: Reviewer; start: SessionStart }; following?: Following },
): Promise<PrintedResult> {
  const { task, policy, root } = opened;
  const { signal, onEvent } = options;
  const withoutDismissed = await dismissalsFor(task, root, trustsDecisions(options), following?.isGuarded);
  const gate = options.failOn ?? policy.min_severity;
  const filtered = (chosen: Reviewer): Reviewer => withSurroundings(keepingMisquoted(chosen, gate));
  const reviewer = delegated
    ? filtered(delegated.reviewer)
    : await reviewerFor(options, config, opened, { gate, filtered, following });
  const earlier = options.resume === undefined ? undefined : resumeFrom(options.resume, reviewer, task);
  signal.throwIfAborted();

  const found = await reviewInSession(reviewer, task, {
    signal,
    timeoutSeconds: options.reviewTimeout,
    root,
    invocation: invocationOf(options, task),
    resumed: earlier,
    continues: delegated?.start,
    onStart: onEvent,
    onEvent,
  });
  const printed = toPrinted(found, { session_id: found.session_id, input: task.input });
  const undismissed = await withoutDismissed({ ...printed, rules: rulesApplied(task, found.files) });
  const shown = await markFixable((await following?.finish(undismissed)) ?? undismissed, task.snapshot);
  const asks = confirm && !signal.aborted;
  const rejected = asks ? await confirm(shown.comments, found.comments, root) : new Set<string>();
  const result = applyGate(withoutComments(shown, rejected), gate);
  return {
    ...result,
    ...(options.pullRequest && { pull_request: printedTarget(options.pullRequest.target) }),
    summary: summaryOf(result, found.overview, rejected.size),
    ...(asks && signal.aborted ? { status: 'interrupted' } : {}),
  };
}

async function reviewerFor(
  options: ReviewOptions,
  config: Config,
  { task, policy }: OpenedTask,
  { gate, filtered, following }: { gate?: Severity; filtered(chosen: Reviewer): Reviewer; following?: Following },
): Promise<Reviewer> {
  const environment = {
    ...environmentUnder(policy, config),
    cacheFolder: options.cache === false || following?.isAfresh ? undefined : userFolders().cache,
    daily: true,
    gate,
  };
  const reviewer = await createRouter({ task, policy, agents: config.agents, chosen: options.reviewer, environment });
  await reviewer.check?.();
  const spec = config.agents[options.reviewer ?? policy.agent ?? 'project'] ?? { type: 'project' };
  return following?.around(filtered(reviewer), spec, environment) ?? filtered(reviewer);
}

/** In CI a change cannot dismiss its own findings. Nor has a folder any say in a request of another project. */
function trustsDecisions({ trustDecisions, pullRequest }: Partial<ResolvedOptions>): boolean {
  if (pullRequest && !pullRequest.range.remote.isCloned) return false;
  return trustDecisions ?? CI_VARIABLES.every((name) => /^(0|false|)$/i.test(process.env[name] ?? ''));
}

function localeLanguage(): 'en' | 'zh' {
  const { LC_ALL, LC_MESSAGES, LANG } = process.env;
  const locale =
    LC_ALL || LC_MESSAGES || LANG || (process.platform === 'win32' ? new Intl.Collator().resolvedOptions().locale : '');
  return /^zh(?![a-z])/i.test(locale) ? 'zh' : 'en';
}

/** The policy in a config file stands for `--rule-file` if the file was named, and else for `--global-rule-file`. */
export function taskOptions(options: ReviewOptions, config: Config): TaskOptions {
  const { repo = '.', include, exclude, background, ruleFile, globalRuleFile } = options;
  const first = options.config !== undefined && ruleFile === undefined;
  if (config.policy && options.config !== undefined && ruleFile && globalRuleFile) {
    throw new UsageError(
      `${config.file ?? 'The configuration'} holds a policy, so give only one of --rule-file and --global-rule-file.`,
    );
  }
  return {
    repo,
    include,
    exclude,
    background,
    ruleFile: first ? config.policy : ruleFile,
    globalRuleFile: globalRuleFile ?? (first ? undefined : config.policy),
    configKeys: isPolicyName(typeof options.config === 'string' ? basename(options.config) : '')
      ? CONFIG_ONLY_KEYS
      : undefined,
    trustsDecisions: trustsDecisions(options),
    language: config.language ?? localeLanguage(),
  };
}
