// `reviewlab dataset build`: its flags, and what it prints. The code that mines is loaded only when it runs.
import type { Command } from 'commander';
import { EXIT } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import type { BuildOptions } from '../../pipeline/mining/build.ts';
import { BUILD_DEFAULTS as USUAL } from '../../pipeline/mining/defaults.ts';
import { addConfigOptions } from '../setting-flags.ts';
import { bind, type CommandLab } from './command.ts';
import { addFormat, addWorkDir, choice, collect, integer } from './options.ts';

const METHOD = `
Method:
  fixes     A commit whose message names a fault is traced by blame to the commit that wrote the
            lines. Upkeep, features, large or reverted fixes, moved code, merges, and lines of several
            commits or from the edge of a shallow clone are left out. Needs no network.
  comments  A reviewer's comment on a merged request counts if its lines changed before the merge.
            The head is the commit that they saw. Reads GITHUB_TOKEN or GITLAB_TOKEN.
  A clean change is one whose lines still stand, that no later fix names, and, under comments, that
  got none. The older half is dev and the newer half test, so no dev checkout holds a test change.`;

async function build(lab: CommandLab<BuildOptions>, folder: string): Promise<number> {
  const [{ buildDataset, describeLeftOut }, { JUDGE_SETTINGS, refuseFlags }, { tableOf }, { totalTokens }] =
    await Promise.all([
      import('../../pipeline/mining/build.ts'),
      import('../../pipeline/flags.ts'),
      import('./tables.ts'),
      import('../../models/usage.ts'),
    ]);
  const { options, typed } = lab;
  if (!options.vet) refuseFlags(typed, [...JUDGE_SETTINGS, '--budget-tokens'], 'only --vet asks a model.');
  if (options.from !== 'comments')
    refuseFlags(typed, ['--api-url', '--project', '--ignore-author', '--max-requests'], 'it is for --from comments.');
  else refuseFlags(typed, ['--max-delay'], 'it is for --from fixes.');
  const built = await buildDataset(lab, folder);
  const { vetting } = built;
  const sections = [
    describeLeftOut(built.left_out).join('\n'),
    tableOf(built.splits),
    vetting &&
      `The references are model-labelled, by ${vetting.model} (${plural(totalTokens(vetting.usage), 'token')}).`,
    `Wrote ${built.path}. Read its references and delete any that are wrong. Where that leaves none, delete the change too, or it counts as clean. Then pass the folder to reviewlab all as --dataset-dir.`,
  ];
  lab.print(sections.filter(Boolean).join('\n\n'), built);
  return EXIT.ok;
}

export function addDatasetCommand(program: Command): void {
  const command = program
    .command('dataset')
    .description('make a benchmark from your own repository')
    .command('build <dir>')
    .description("write dataset.json into <dir>, from a repository's later fixes or review comments")
    .option('--repo <path>', 'a clone, which is only read', USUAL.repo)
    .addOption(choice('--from <source>', 'where references come from', ['fixes', 'comments']).default(USUAL.from))
    .option('--branch <rev>', 'the history to read', USUAL.branch)
    .option('--name <name>', "the dataset's name (default: the clone's folder and the source)")
    .option('--limit <n>', 'changes with references; the newest are taken', integer(1), USUAL.limit)
    .option('--clean <n>', 'changes that nobody had to fix (default: one for every four others)', integer(0))
    .option(
      '--min-age <days>',
      'time to be fixed; younger changes are never clean, and only fill up',
      integer(0),
      USUAL.minAge,
    )
    .option('--max-delay <days>', 'leave out fixes that came longer after the change', integer(1), USUAL.maxDelay)
    .option('--max-lines <n>', 'leave out changes that add and remove more lines', integer(1), USUAL.maxLines)
    .option('--max-commits <n>', 'read no further back', integer(1), USUAL.maxCommits)
    .option('--force', 'replace an existing dataset.json');
  addFormat(command)
    .optionsGroup('With --from comments:')
    .option('--api-url <url>', "the forge's API (default: that of the remote upstream, or else origin)")
    .option('--project <owner/name>', "the project there (default: the remote's)")
    .option('--ignore-author <login>', "leave out this account's comments, as a bot's are (repeatable)", collect)
    .option('--max-requests <n>', 'read the comments of no more merged requests', integer(1), USUAL.maxRequests)
    .optionsGroup('With a model:')
    .option('--vet', "have the judge's model drop unsound references and word the rest")
    .option('--budget-tokens <n>', 'stop there; answers are kept in the work folder', integer(1));
  bind(addConfigOptions(addWorkDir(command), ['judge']).addHelpText('after', METHOD), async () => build);
}
