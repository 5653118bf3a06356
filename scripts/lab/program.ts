// The commands of `reviewlab`. The code of each is loaded only when it runs.
import { Command } from 'commander';
import { EXIT } from '../../common/errors.ts';
import { VERSION } from '../../common/package.ts';
import { plural } from '../../common/text.ts';
import { addConfigOptions } from '../setting-flags.ts';
import type { CommandLab } from './command.ts';
import { addStageFlags, bind, givenFlags, runProgram } from './command.ts';
import { addDatasetCommand } from './dataset.ts';
import { HELP_NOTES } from './help.ts';
import {
  addCutOptions,
  addFormat,
  addJobOptions,
  addJudgeOptions,
  addOptimizeOptions,
  addScoreOptions,
  addWorkDir,
  choice,
  collect,
  integer,
} from './options.ts';

const program = new Command('reviewlab').description('Measure code reviewers on a benchmark.').version(VERSION);
program.exitOverride();

function add(usage: string, description: string): Command {
  return addWorkDir(program.command(usage).description(description));
}

function stage(name: string, description: string): Command {
  return addStageFlags(program.command(name).description(description));
}

program.commandsGroup('Run a benchmark:');
stage('all', 'prepare, review, score and report; with --audit, audit too').action(async (_, command) => {
  process.exitCode = await (await import('./all.ts')).all(givenFlags(command));
});
bind(
  stage('prepare', 'choose pull requests and freeze their references'),
  async () => (await import('../prepare.ts')).run,
);
bind(stage('review', 'run the reviewers, or resume them'), async () => (await import('../review.ts')).run);
bind(stage('score', 'judge comments against references'), async () => (await import('../score.ts')).run);
bind(stage('audit', 'check all comments against the code'), async () => (await import('../audit.ts')).run);
bind(stage('report', 'write the reports of a score'), async () => (await import('../report.ts')).run);
bind(
  addFormat(
    add('import <files...>', 'add outside results: JSON Lines, OpenCodeReview or ReviewBench files, or a folder'),
  )
    .requiredOption('--run-id <id>', 'a prepared run')
    .requiredOption('--name <name>', 'reviewer name for the results')
    .option('--pr <url>', 'pull request of a file that names none')
    .option('--repo-url <template>', "local repositories to read the code from (default: the run's)"),
  async () => (await import('./import.ts')).importResults,
);
bind(
  addConfigOptions(
    addJobOptions(add('worker', 'run jobs from a queue'))
      .requiredOption('--queue <url>', 'Valkey or Redis server')
      .option('--dataset-dir <dir>', 'for runs on a dataset.json: a copy of it, which says where its repositories are'),
    ['general', 'options', 'reviewer', 'reflection', 'claude'],
  ),
  async () => (await import('../../pipeline/queue/worker.ts')).runWorker,
);

program.commandsGroup('Study the results:');
bind(
  addScoreOptions(
    addFormat(
      add(
        'compare [sides...]',
        'test later sides against the first; each is RUN[@SCORE]/REVIEWER, or one RUN[@SCORE] for all its reviewers',
      ),
    ),
  ).option('--run-id <id>', 'run of a side that is only REVIEWER; with no side, the run to compare'),
  async () => (await import('./compare.ts')).compare,
);
bind(addFormat(add('runs', 'list the runs')), async () => (await import('./query.ts')).showRuns);
bind(
  add('sql <query>', 'query all runs; "SHOW TABLES" lists the views')
    .option('--run-id <id>', 'only this run (repeatable)', collect)
    .addOption(choice('--format <format>', 'what to print', ['table', 'text', 'json', 'csv']).default('table')),
  async () => (await import('./query.ts')).query,
);
bind(
  add('export [dir]', 'write each view to a file (default: in reports/benchmarks/_export)')
    .option('--run-id <id>', 'only this run (repeatable)', collect)
    .option('--output <dir>', 'the same as [dir]')
    .addOption(
      choice(
        '--format <format>',
        'what to write; reviewbench gives findings for its judge, in RUN/REVIEWER/REPETITION',
        ['parquet', 'csv', 'reviewbench'],
      ).default('parquet'),
    ),
  async () => (await import('./query.ts')).exportViews,
);
bind(
  add('notebook', 'open the notebooks')
    .option('--run-id <id>', 'run to show (default: the latest)')
    .option('--ip <address>', 'where Jupyter listens; from outside a container, 0.0.0.0 (default: localhost)')
    .option('--port <n>', "Jupyter's port (default: 8888 or the next free one)", integer(1)),
  async () => (await import('./notebook.ts')).notebook,
);

program.commandsGroup('Tune and check:');
addDatasetCommand(program);
bind(
  addConfigOptions(
    addOptimizeOptions(
      add('optimize', "let a model edit a variant's prompts, and test the best edit once on held-out pull requests"),
    ),
    ['general', 'options', 'reviewer', 'reflection', 'judge', 'proposer'],
  ),
  async () => (await import('./optimize.ts')).run,
);
bind(
  addCutOptions(
    addFormat(
      add('promote <variant>', "write RUN[@SCORE]/REVIEWER, with that score's cuts, into a repository's policy"),
    ),
  )
    .option('--repo <dir>', 'the checkout to write into (default: this one)')
    .option('--run-id <id>', 'run of a variant that is only REVIEWER')
    .option('--dry-run', 'show what would change, and write nothing'),
  async () => (await import('./promote.ts')).promote,
);
bind(
  program
    .command('prompts')
    .description('work with the prompts of the reviewer and the judge')
    .command('export <dir>')
    .description('copy them out to edit')
    .option('--judge', "the judge's, not the reviewer's"),
  async () => copyPrompts,
);
bind(
  addConfigOptions(addJudgeOptions(addFormat(add('judge-check [pairs]', 'measure a judge on labelled pairs'))), [
    'judge',
  ]),
  async () => (await import('./judge.ts')).judgeCheck,
);
bind(
  addFormat(add('agreement <first> <second>', 'compare two scores of one run')).requiredOption(
    '--run-id <id>',
    'the run',
  ),
  async () => (await import('./judge.ts')).agreement,
);

for (const command of program.commands) command.addHelpText('after', HELP_NOTES[command.name()] ?? '');

async function copyPrompts({ options, print }: CommandLab<{ judge?: boolean }>, folder: string): Promise<number> {
  const { exportPrompts } = await import('../../reviewers/project/prompts.ts');
  const files = exportPrompts(
    folder,
    options.judge ? (await import('../../judge/model-judge.ts')).JUDGE_PROMPTS : undefined,
  );
  const use = options.judge ? 'pass the folder as --judge-prompts' : 'name the folder as "prompts" in a variants file';
  print(`Wrote ${plural(files.length, 'prompt')} to ${folder}. Edit some, and ${use}.`, files);
  return EXIT.ok;
}

/** Moves the command's name to the front, so that its flags may also come before it. */
function commandFirst(args: string[]): string[] {
  const names = program.commands.map((command) => command.name());
  const withValue = program.commands.flatMap(({ options }) => options.filter((option) => option.required));
  const at = args.findIndex(
    (arg, index) => !arg.startsWith('-') && !withValue.some(({ long }) => long === args[index - 1]),
  );
  return names.includes(args[at] as string) ? [args[at] as string, ...args.toSpliced(at, 1)] : args;
}

export function reviewlab(args: string[]): Promise<void> {
  return runProgram(program, commandFirst(args));
}
