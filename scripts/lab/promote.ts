import { EXIT, UsageError } from '../../common/errors.ts';
import { type PromoteOptions, type Promotion, promote as write } from '../../pipeline/promote.ts';
import type { CommandLab } from './command.ts';
import { SIDE } from './compare.ts';

function describeModels({ models }: Promotion): string {
  const roles = Object.entries(models).map(([role, { model, ...settings }]) => {
    const more = Object.entries(settings).map(([key, value]) => `${key} ${JSON.stringify(value)}`);
    return `the ${role} model ${model}${more.length > 0 ? ` (${more.join(', ')})` : ''}`;
  });
  return `It was measured with ${roles.join(' and ')}. A policy names no model, so each person sets that.`;
}

function describe(promotion: Promotion, dryRun = false): string {
  const { root, policy, files, changes, added_rules, text, notes } = promotion;
  const edits = [
    ...changes.map(({ key, from, to }) => `  ${key}: ${to ?? 'unset'}${from === null ? '' : ` (was ${from})`}`),
    ...added_rules.map((name) => `  the new rule ${name}`),
  ];
  const done = [`${dryRun ? 'Would write' : 'Wrote'} in ${root}: ${files.join(', ')}`, ...edits];
  const next = dryRun
    ? `\n${policy} would read:\n\n${text}`
    : `Commit and merge this, since a change is reviewed under the policy from before it. Until then, try: review --rule-file ${policy}`;
  return [
    ...(files.length > 0 ? done : [`${root} has this variant already.`]),
    describeModels(promotion),
    ...notes.map((note) => `Note: ${note}`),
    ...(files.length > 0 ? [next] : []),
  ].join('\n');
}

export async function promote({ print, ...lab }: CommandLab<PromoteOptions>, variant: string): Promise<number> {
  const { options } = lab;
  const [, runId = options.runId, scoreId, reviewer] = SIDE.exec(variant) ?? [];
  if (!runId || !reviewer) throw new UsageError(`"${variant}" must look like RUN/REVIEWER or RUN@SCORE/REVIEWER.`);
  const promotion = await write({ ...lab, options: { ...options, runId, scoreId, reviewer } });
  const dry_run = options.dryRun ?? false;
  print(describe(promotion, dry_run), { run_id: runId, reviewer, dry_run, ...promotion });
  return EXIT.ok;
}
