import { Command, InvalidArgumentError, Option } from 'commander';
import { SEVERITIES } from '../../change/finding.ts';
import { KNOWN_DATASETS } from '../../dataset/dataset.ts';
import { PROTOCOLS } from '../../judge/run.ts';
import { DEFAULTS } from '../../pipeline/lab.ts';

export function integer(least: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && Number.isSafeInteger(value)) return value;
    throw new InvalidArgumentError(`Give a whole number of at least ${least}.`);
  };
}

function amount(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number, such as 2.5.');
}

export function positive(text: string): number {
  if (amount(text) > 0) return amount(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

function fraction(text: string): number {
  if (amount(text) <= 1) return amount(text);
  throw new InvalidArgumentError('Give a number from 0 to 1.');
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function choice(flags: string, description: string, choices: string[]): Option {
  return new Option(flags, description).choices(choices);
}

export function addWorkDir(command: Command): Command {
  return command.option('--work-dir <dir>', 'folder for caches, results and reports', DEFAULTS.workDir);
}

export function addFormat(command: Command): Command {
  return command.addOption(choice('--format <format>', 'what to print', ['text', 'json']).default('text'));
}

/** How one machine runs jobs: shared by the review stage and by workers. */
export function addJobOptions(command: Command): Command {
  return command
    .option('--reviewer <name>', 'project, claude, baseline, both or an agent (repeatable; default: both)', collect)
    .option('--variants <file>', 'YAML file that names reviewers')
    .option(
      '--repo-url <template>',
      'where to fetch from (default: as the dataset says; for AACR, https://github.com/{owner}/{name}.git)',
    )
    .option('--repository-concurrency <n>', 'repositories fetched at once', integer(1), DEFAULTS.repositoryConcurrency)
    .option('--job-concurrency <n>', 'jobs run at once', integer(1), DEFAULTS.jobConcurrency);
}

function judgeOption(): Option {
  return choice('--judge <judge>', 'lexical is word overlap, no semantic score (default: model)', ['model', 'lexical']);
}

export function addJudgeOptions(command: Command): Command {
  return command.addOption(judgeOption()).addOption(judgeConcurrency()).addOption(judgePrompts());
}

function judgePrompts(): Option {
  return new Option('--judge-prompts <dir>', "prompts that replace the judge's, from: prompts export --judge");
}

function judgeConcurrency(): Option {
  return new Option('--judge-concurrency <n>', 'requests to the judge at once')
    .argParser(integer(1))
    .default(DEFAULTS.judgeConcurrency);
}

/** How `score` scores. A command that reads a score takes the latest that was made so. */
export function addScoreOptions(command: Command): Command {
  command
    .addOption(judgeOption())
    .option('--k <lines>', 'how far apart a comment and a reference may lie (default: 1)', integer(0))
    .addOption(
      choice('--protocol <name>', 'how to match (default: one-to-one; on ReviewBench without --k, grounded)', [
        ...PROTOCOLS,
      ]),
    )
    .option('--score-id <id>', 'score to read (default: the latest that fits), or a name for a new one');
  return addCutOptions(command);
}

export function addCutOptions(command: Command): Command {
  return command
    .option('--min-confidence <n>', 'count only comments this sure; one that gives no confidence is at 0.5', fraction)
    .addOption(choice('--min-severity <level>', 'count only comments this severe', [...SEVERITIES]));
}

/** Every stage accepts every stage's flags, so one command line serves them all. */
export function addStageOptions(command: Command): Command {
  addFormat(command.requiredOption('--run-id <id>', 'name of the run'))
    .optionsGroup('Prepare (saved with the run):')
    .addOption(
      choice('--dataset <name>', 'benchmark to use (default: that of --dataset-dir, else aacr)', [...KNOWN_DATASETS]),
    )
    .option('--dataset-dir <dir>', "a folder with dataset.json or AACR's files, or a clone of ReviewBench")
    .option('--pr <url>', 'take this pull request, or the change with this id (repeatable)', collect)
    .option('--repo <owner/name>', 'take this repository (repeatable)', collect)
    .addOption(
      choice('--split <split>', 'take one side of a fixed split: by repository, or in a dataset.json by change', [
        'dev',
        'test',
      ]),
    )
    .option(
      '--repo-count <n>',
      'draw this many repositories (default: all; of AACR, 10 or the whole split)',
      integer(1),
    )
    .option('--seed <n>', "seed of the draw, and of the audit's order (default: 42)", integer(0))
    .option('--limit <n>', 'keep at most this many pull requests', integer(1))
    .addOption(choice('--diff-base <base>', 'where a diff starts (default: merge-base)', ['merge-base', 'direct']))
    .option('--skip-unavailable', 'fetch now, and leave out pull requests whose commits cannot be had')
    .optionsGroup('Review:')
    .option(
      '--repetitions <n>',
      'reviews of each pull request by each reviewer; a run can gain more (default: 1)',
      integer(1),
    );
  addJobOptions(command)
    .option(
      '--review-timeout <seconds>',
      'deadline of a job; 0 means the default',
      (text) => amount(text) || DEFAULTS.reviewTimeout,
      DEFAULTS.reviewTimeout,
    )
    .option('--rule-file <file>', 'rules for every reviewer that has none of its own')
    .option('--global-rule-file <file>', "rules beneath each repository's own")
    .option('--include <glob>', 'review only these files (repeatable)', collect)
    .option('--exclude <glob>', 'leave out these files (repeatable)', collect)
    .option('--queue <url>', 'send jobs to workers through this Valkey or Redis server')
    .option('--dry-run', 'ask no model and save nothing; print an estimate')
    .option('--yes', 'start a run of any estimated size')
    .option('--budget-tokens <n>', 'tokens for the whole run: reviews, scores and audits', integer(1))
    .option('--budget-usd <amount>', 'the same in US dollars', positive)
    .optionsGroup('Score, audit and report:');
  return addScoreOptions(command)
    .addOption(judgeConcurrency())
    .addOption(judgePrompts())
    .option('--audit', 'in all: also run the audit')
    .option('--k-sweep <lines>', 'also judge pairs this far apart, to show the sensitivity to k', integer(0));
}

export const OPTIMIZE_DEFAULTS = { rounds: 8, batchPrs: 4 };

/** The flags of the stages that mean something else to `optimize`, or with null, nothing. */
const IN_OPTIMIZE: Record<string, string | null> = {
  '--run-id': 'name of the run to search in; the final test is the run ID-test',
  '--repo-count': 'draw this many repositories (default: all)',
  '--seed': 'seed of the draw, the held-out share and the batches (default: 42)',
  '--reviewer': 'the variant to improve (default: project, or the only one in --variants)',
  '--repetitions': 'reviews of each held-out pull request by each side (default: 1)',
  '--dry-run': 'ask no model, save nothing, and print an estimate',
  '--budget-tokens': 'tokens for reviewer, judge, audit and proposer together, with the final test kept back',
  '--queue': null,
  '--score-id': null,
  '--audit': null,
  '--k-sweep': null,
};

export function addOptimizeOptions(command: Command): Command {
  const { rounds, batchPrs } = OPTIMIZE_DEFAULTS;
  command
    .option('--rounds <n>', 'the most edits to try', integer(1), rounds)
    .option('--batch-prs <n>', 'pull requests that the proposer reads in a round', integer(1), batchPrs)
    .option(
      '--validation-prs <n>',
      'pull requests that rank candidates (default: half of those not held out, at most 20)',
      integer(1),
    );
  for (const option of addStageOptions(new Command()).options) {
    const { [option.long as string]: description = option.description } = IN_OPTIMIZE;
    if (description) command.addOption(Object.assign(option, { description }));
  }
  return command;
}
