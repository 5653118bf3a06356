import { Command, CommanderError } from 'commander';
import { EXIT, exitCodeOf, messageOf } from '../../common/errors.ts';
import { VERSION } from '../../common/package.ts';
import { addConfigOptions } from '../setting-flags.ts';
import * as help from './help.ts';
import {
  addArchiveOptions,
  addFollowOptions,
  addFormat,
  addInputOptions,
  addRepo,
  addResultOptions,
  addReviewer,
  addRuleFiles,
  addRunOptions,
  addRunSource,
  addServeOptions,
  days,
  flagsOf,
  wholeNumber,
} from './options.ts';
import { log } from './streams.ts';

/** A command's work, given its flags and then its arguments. It resolves to the exit code. */
type Handler = (options: never, ...positionals: never[]) => Promise<number>;

const sessionOf = async (typed: string): Promise<string> =>
  (await import('../../delivery/history.ts')).findSession(typed);

function createProgram(finish: (code: number) => void): Command {
  /** A command's code loads only when it runs. */
  const runs = (command: Command, load: () => Promise<Handler>): Command =>
    command.action(async () =>
      finish(await (await load())(flagsOf(command) as never, ...(command.processedArgs as never[]))),
    );
  const program = new Command('review')
    .description('Review a change, or whole files, with a language model.')
    .version(VERSION)
    .argument('[what...]', "a commit, a range A..B, a pull request's URL, a patch file, or - for a patch on stdin")
    .enablePositionalOptions()
    .helpCommand(true)
    .exitOverride()
    .showHelpAfterError('Add --help for the flags.')
    // The value of an unknown flag may be a key.
    .configureOutput({ outputError: (text) => log(text.replace(/(unknown option '[^=']*)=[\s\S]*/, "$1'").trimEnd()) });
  runs(addRunOptions(addInputOptions(program)), async () =>
    program.opts().preview ? (await import('./preview.ts')).preview : (await import('./review.ts')).review,
  ).addHelpText('after', help.REVIEWING);

  const PAGE_SIZE = ['--page-size <bytes>', 'the most that the agent gets in one answer', wholeNumber] as const;
  const delegate = program.command('delegate [input]').description('hand a review to a coding agent; needs no model');
  runs(
    addConfigOptions(
      addFormat(addInputOptions(delegate).optionsGroup('Pages:'))
        .option(...PAGE_SIZE)
        .option('--session <id>', 'with --page: the review that has begun')
        .option('--page <n>', 'print this page of its prompt', wholeNumber),
      ['general'],
    ),
    async () => async (options: { session?: string }, input?: string) => {
      const session = options.session && (await sessionOf(options.session));
      return (await import('./delegate.ts')).delegate({ ...options, session }, input);
    },
  ).addHelpText('after', help.DELEGATING);
  runs(
    addResultOptions(program.command('submit <id>').description("take an agent's findings from stdin, as JSON")),
    async () => async (options: object, id: string) =>
      (await import('./delegate.ts')).submit(options, await sessionOf(id)),
  ).addHelpText('after', help.SUBMITTING);
  const mcp = program.command('mcp').description('serve reviews to a coding agent over stdio');
  runs(
    addConfigOptions(addRuleFiles(addReviewer(addRepo(mcp))).option(...PAGE_SIZE), ['general', 'options', 'reviewer']),
    async () => (await import('./mcp.ts')).mcp,
  );

  const session = program
    .command('session')
    .description('list, show, resume or prune past reviews; an id may be cut short, or be "last"');
  runs(
    addFormat(addRepo(session.command('list', { isDefault: true }).description('list the latest reviews'))).option(
      '--limit <n>',
      'how many (default: 20)',
      wholeNumber,
    ),
    async () => (await import('./sessions.ts')).list,
  );
  runs(
    addFormat(addRepo(session.command('show <id>').description("print a review's result")))
      .option('--events', 'print every model call and tool result instead, as JSON Lines')
      .option('--work-dir <dir>', "a benchmark's work folder, for the session of one of its jobs (default: this one)"),
    async () => (await import('./sessions.ts')).show,
  );
  runs(
    addRunOptions(addRepo(session.command('resume <id>').description('review what a session did not finish'))),
    async () => (await import('./review.ts')).resume,
  ).addHelpText('after', help.RESUMING);
  runs(
    addRepo(session.command('prune').description('delete old logs, of all repositories unless --repo names one'))
      .option('--older-than <days>', 'keep those that are newer (default: 30)', days)
      .option('--dry-run', 'list them and delete nothing'),
    async () => (await import('./sessions.ts')).prune,
  );

  const rules = program.command('rules').description('explain rules, show how they perform, or archive them');
  const ruleCommand = (usage: string, description: string, isDefault = false): Command =>
    addConfigOptions(
      addRuleFiles(addFormat(addRepo(rules.command(usage, { isDefault }).description(description)))),
      [],
    );
  runs(
    ruleCommand('explain <path>', 'say which rules apply to a file'),
    async () => (await import('./rules.ts')).explain,
  );
  runs(
    addRunSource(ruleCommand('stats', 'list the rules with their runs, findings and acceptance', true), 30),
    async () => (await import('./rules.ts')).stats,
  );
  runs(
    addArchiveOptions(ruleCommand('archive', 'print a patch that archives the quiet rules, and mail their owners')),
    async () => (await import('./rules.ts')).archive,
  );

  const decision = (name: string, description: string): Command =>
    addRepo(program.command(`${name} <id...>`).description(description)).option(
      '--input <file>',
      'look in this JSON result, as from CI, and not in your sessions',
    );
  runs(
    decision('accept', 'record that a finding is right').option('--reason <text>', 'a note for the team'),
    async () => (await import('./decide.ts')).accept,
  );
  runs(
    decision('dismiss', 'keep a finding quiet until its code changes').requiredOption('--reason <text>', 'why'),
    async () => (await import('./decide.ts')).dismiss,
  ).addHelpText('after', help.DISMISSING);
  runs(
    addRepo(program.command('undo <id...>').description('take back a dismissal or an acceptance')),
    async () => (await import('./decide.ts')).undo,
  );

  runs(
    program
      .command('post <service>')
      .description('post a saved result to github, gitlab, feishu, dingtalk, slack or webhook')
      .requiredOption('--input <file>', 'a result from --format json, or - for stdin')
      .option('--dry-run', 'print what would be posted')
      .option('--inline-low', 'post low findings inline too (default: folded in the summary)')
      .option('--pr <number>', 'the pull or merge request (default: the reviewed one, or from the CI environment)')
      .option('--project <path>', 'its OWNER/NAME (default: from the CI environment)')
      .option('--api-url <url>', 'the API of a self-hosted server (default: from the CI environment)')
      .option('--link <url>', 'the page that a chat digest links to (default: from the CI environment)')
      .addHelpText('after', help.POSTING),
    async () => (await import('./post.ts')).post,
  );

  const follow = program
    .command('follow')
    .description('do what is due on a pull request: obey /review comments, review what is new, post, set its status');
  runs(
    addRunOptions(addFollowOptions(follow)).addHelpText('after', help.FOLLOWING),
    async () => (await import('./follow.ts')).follow,
  );

  runs(
    addServeOptions(program.command('serve').description('review pull requests as their webhooks come')),
    async () => (await import('./serve.ts')).serve,
  );

  runs(
    program.command('use [model]').description('save PROVIDER/NAME as your model, or list what this machine offers'),
    async () => (await import('./setup.ts')).use,
  ).addHelpText('after', help.USING);
  const doctor = program.command('doctor').description('check git, the configuration, each model and each agent');
  runs(
    addConfigOptions(addReviewer(addFormat(addRepo(doctor))), ['general', 'reviewer', 'reflection', 'judge', 'claude']),
    async () => (await import('./doctor.ts')).doctor,
  );
  runs(
    addRepo(program.command('init').description('write a commented .review.yaml')),
    async () => (await import('./rules.ts')).init,
  );
  return program;
}

export async function main(args: string[]): Promise<number> {
  let code: number = EXIT.ok;
  const program = createProgram((result) => {
    code = result;
  });
  try {
    // To commander, --fix is a switch: a word after it may be something to review.
    await program.parseAsync(
      args.flatMap((arg) => (/^--fix=./.test(arg) ? ['--fix', arg.slice('--fix='.length)] : arg)),
      { from: 'user' },
    );
    return code;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return EXIT.ok;
    const parsing = error instanceof CommanderError;
    if (!parsing) log(`error: ${messageOf(error)}`);
    const { reportRefusal } = await import('./output.ts');
    const commands = program.commands.map((command) => command.name());
    await reportRefusal(args, commands, parsing ? 'bad arguments; see stderr' : messageOf(error)).catch(() => {});
    return parsing ? EXIT.usage : exitCodeOf(error);
  }
}
