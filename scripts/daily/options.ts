import { type Command, InvalidArgumentError, Option } from 'commander';
import { SEVERITIES } from '../../change/finding.ts';
import { UsageError } from '../../common/errors.ts';
import { flagOf } from '../../common/text.ts';
import type { ReviewOptions } from '../../delivery/review.ts';
import { addConfigOptions } from '../setting-flags.ts';

export const FORMATS = ['text', 'json', 'diff', 'markdown', 'sarif', 'rdjson', 'github'] as const;
export type Format = (typeof FORMATS)[number];

/** No flag has a default here, so one that is given before a subcommand, or to a resumed review, can be told apart. */
export interface DailyOptions extends ReviewOptions {
  config?: string;
  preview?: boolean;
  format?: Format;
  output?: string;
  fix?: boolean;
  /** The findings that `fix` is limited to, by their ids or the starts of them. */
  chosen?: string[];
  humanFirst?: boolean;
}

/** Throws a `UsageError` if any of these flags, by commander's names, was given, so that nobody relies on an idle one. */
export function refuseFlags(options: object, names: string[], why: string): void {
  const [name, value] = Object.entries(options).find(([key, set]) => names.includes(key) && set !== undefined) ?? [];
  if (!name) return;
  throw new UsageError(`${flagOf(value === false ? `no-${name}` : name)} ${why}.`);
}

/** A command's flags. One that stands before its name counts only if the command takes it too. */
export function flagsOf(command: Command): Record<string, unknown> {
  const flags = command.optsWithGlobals();
  const takes = (name: string): boolean =>
    command.options.some(
      (option) => option.attributeName() === name && (option.argChoices?.includes(flags[name]) ?? true),
    );
  refuseFlags(
    flags,
    Object.keys(flags).filter((name) => !takes(name) && command.getOptionValueSourceWithGlobals(name) !== 'default'),
    `does not apply to "${command.name()}" as given`,
  );
  return flags;
}

/** An empty value is most often an unset shell variable, and must not pass for an absent flag. */
function filled(value: string): string {
  if (value.trim()) return value;
  throw new InvalidArgumentError('It is empty.');
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, filled(value)];
}

export function wholeNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number above 0.');
}

export function days(text: string): number {
  if (/^\d+d?$/.test(text)) return Number.parseInt(text, 10);
  throw new InvalidArgumentError('Give a whole number of days.');
}

function seconds(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds.');
}

export function addRepo(command: Command): Command {
  return command.option('--repo <dir>', 'repository or folder (default: the current one)', filled);
}

export function addFormat(command: Command, formats: readonly Format[] = ['text', 'json']): Command {
  return command.addOption(new Option('--format <name>', 'what to print; unset: text').choices(formats));
}

export function addRuleFiles(command: Command): Command {
  return command
    .option('--rule-file <file>', "rules that come before the repository's .review.yaml", filled)
    .option('--global-rule-file <file>', "rules that come after the repository's", filled);
}

export function addReviewer(command: Command): Command {
  return command.option('--reviewer <name>', 'project (default), claude, baseline, or an agent of yours', filled);
}

export function addInputOptions(command: Command): Command {
  addRepo(command.optionsGroup('What to review:'))
    .option('--branch', 'everything since the default branch, uncommitted edits included')
    .option('--pr <number|url>', 'a pull or merge request on GitHub or GitLab', filled)
    .option('--api-url <url>', "the API of that request's server, to which the token may go", filled)
    .option('--staged', 'only the staged changes')
    .option('--commit <rev>', 'one commit, against its first parent', filled)
    .option('--from <rev>', 'a range, from the merge base of this and --to', filled)
    .option('--to <rev>', 'the end of the range (default: HEAD)', filled)
    .addOption(new Option('--mode <name>', 'scan reviews whole files').choices(['diff', 'scan']))
    .option('--scan-path <path>', 'scan only this file or folder (repeatable)', collect)
    .option('--include <glob>', 'review only these files (repeatable)', collect)
    .option('--exclude <glob>', 'leave out these files (repeatable)', collect)
    .option('--preview', 'list each file with its verdict and rules; needs no model');
  return addRuleFiles(command.optionsGroup('Rules:')).option('--background <text>', 'what the change is meant to do');
}

export function addFollowOptions(command: Command): Command {
  addRepo(command.optionsGroup('The request:'))
    .option('--pr <number|url>', 'the pull or merge request (default: from the CI environment)', filled)
    .option('--api-url <url>', "the API of that request's server, to which the token may go", filled);
  return addFollowing(command);
}

/** The flags that `follow` and `serve` share. */
function addFollowing(command: Command): Command {
  command
    .addOption(
      new Option('--forks <when>', "review a fork's pushes; unset: after /review").choices(['on-request', 'always']),
    )
    .option('--inline-low', 'post low findings inline too (default: folded in the summary)')
    .option('--include <glob>', 'review only these files (repeatable)', collect)
    .option('--exclude <glob>', 'leave out these files (repeatable)', collect);
  return addRuleFiles(command.optionsGroup('Rules:'));
}

export function addResultOptions(command: Command): Command {
  return addFormat(command.optionsGroup('Results:'), FORMATS)
    .option('--output <file>', 'write the result to this file', filled)
    .addOption(new Option('--fail-on <severity>', 'exit 4 on a finding this severe or worse').choices(SEVERITIES))
    .option(
      '--fix',
      'print the suggestions as a patch for git apply; ids after it, or last, choose among past findings',
    )
    .option('--trust-decisions', "in CI, let the change's own dismissals count");
}

const ROUTES = `
A route is off without its secret. Credentials come from variables, never from a flag:
  POST /github  GITHUB_WEBHOOK_SECRET, and GITHUB_TOKEN or an App's GITHUB_APP_ID and
                GITHUB_APP_PRIVATE_KEY (the key or its file). GITHUB_API_URL if self-hosted.
                Events: pull requests, issue comments, pull request review comments.
  POST /gitlab  GITLAB_WEBHOOK_SECRET (a secret or signing token) and GITLAB_TOKEN.
                CI_SERVER_URL if self-hosted. Events: merge requests, comments.
  POST /feishu  FEISHU_ENCRYPT_KEY, FEISHU_APP_ID and FEISHU_APP_SECRET. FEISHU_VERIFICATION_TOKEN
                is checked if set. FEISHU_API_URL for Lark. Event: im.message.receive_v1.
  GET /health   200 with the number of jobs that are due, or 503 without the queue.

An App needs write access to pull requests, commit statuses and contents (to resolve threads),
and read access to issues. A body may have 4 MiB. A push aborts the review of an older one.
A partial review is posted as such, and not retried. SIGTERM leaves unfinished work queued.`;

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError('Give a number up to 65535, or 0 for any free port.');
}

export function addServeOptions(command: Command): Command {
  command
    .optionsGroup('The service:')
    .option(
      '--project <path>',
      'serve this OWNER/NAME; with both forges, github: or gitlab: comes first (repeatable)',
      collect,
    )
    .option('--chat <id>', 'let this Feishu chat read results; ID=PROJECT for one project only (repeatable)', collect)
    .option('--port <n>', 'the port (default: 8080)', port)
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1, for a proxy that adds TLS)', filled)
    .option(
      '--queue <url>',
      'share work through this Valkey or Redis server (default: REVIEW_QUEUE_URL, or none)',
      filled,
    )
    .option('--job-concurrency <n>', 'requests reviewed at once (default: 4)', wholeNumber);
  addReviewer(command.optionsGroup('Each review:'))
    .addOption(
      new Option('--fail-on <severity>', 'fail the commit status on a finding this severe').choices(SEVERITIES),
    )
    .option('--review-timeout <seconds>', 'deadline of one review (default: none)', seconds);
  return addConfigOptions(addFollowing(command), [
    'general',
    'options',
    'reviewer',
    'reflection',
    'claude',
  ]).addHelpText('after', ROUTES);
}

/** The flags that a new review and a resumed one share. */
export function addRunOptions(command: Command): Command {
  addResultOptions(command).option('--human-first', 'confirm or reject each finding on the terminal first');
  addReviewer(command.optionsGroup('Running:'))
    .option('--review-timeout <seconds>', 'deadline of the whole review (default: none)', seconds)
    .option('--full', 'with --pr: review all of it, not only what is new since the last posted review')
    .option('--no-cache', 'neither use nor store cached results');
  return addConfigOptions(command, ['general', 'options', 'reviewer', 'reflection', 'claude']);
}

/** Where rule statistics come from. */
export function addRunSource(command: Command, usualDays: number): Command {
  return command
    .optionsGroup("What to count (default: this machine's sessions):")
    .option('--input <path...>', 'saved results, or folders of them; those of one pull request are one run', collect)
    .addOption(
      new Option('--forge <name>', 'the pull requests that were followed there, with GITHUB_TOKEN or GITLAB_TOKEN')
        .choices(['github', 'gitlab'])
        .conflicts('input'),
    )
    .option('--project <path>', "their OWNER/NAME (default: from the CI environment, or the clone's)", filled)
    .option('--api-url <url>', 'the API of a self-hosted server (default: from the CI environment)', filled)
    .option('--account <name>', "who posts the reviews, if not the token's account or GitHub Actions", filled)
    .option('--days <n>', `how far back (default: ${usualDays}, but all saved results)`, days);
}

const ARCHIVING = `
A rule is quiet if it fired in under 5% of the runs that it applied to. The patch, for
git apply at the root, sets "archived: true" on it in .review.yaml, or in --rule-file.
The owner of a blocker rule is only asked. A rule with "archived: false" is left alone.

Mail goes to the addresses in a rule's owner, at most once in 90 days (see mailed.json in
the state folder). It needs SMTP_FROM and SMTP_URL (smtp://HOST:PORT or smtps://HOST:PORT).
SMTP_USER and SMTP_PASSWORD are sent only over TLS; NODE_EXTRA_CA_CERTS adds your own CA.
If a mail fails, the patch is still printed and the exit code is 3.`;

export function addArchiveOptions(command: Command): Command {
  return addRunSource(command, 90)
    .optionsGroup('Archiving:')
    .option('--min-runs <n>', 'the runs that a rule must have had (default: 60)', wholeNumber)
    .option('--mail-to <[owner=]address>', 'the address of this owner, or of all without one (repeatable)', collect)
    .option('--dry-run', 'send no mail')
    .addHelpText('after', ARCHIVING);
}
