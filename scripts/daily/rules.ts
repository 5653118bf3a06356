import { readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { locate } from '../../change/git/repository.ts';
import { POLICY_FILE } from '../../change/policy.ts';
import { policyOnDisk } from '../../change/policy-file.ts';
import { explainRules, openPolicy } from '../../change/rules.ts';
import { EXIT, UsageError } from '../../common/errors.ts';
import { writeAtomic } from '../../common/files.ts';
import { packagePath } from '../../common/package.ts';
import { linesOf, plural } from '../../common/text.ts';
import { readDecisions } from '../../delivery/decisions/store.ts';
import { painter, table } from '../../delivery/formats/terminal.ts';
import { oneLine } from '../../delivery/formats/words.ts';
import { taskOptions } from '../../delivery/review.ts';
import { archivePatch, ENOUGH_RUNS, figuresOf, patchable, quietRules } from '../../delivery/rules/archive.ts';
import { resultRuns, savedResults, sessionRuns } from '../../delivery/rules/runs.ts';
import { RARE_BELOW, ruleStats } from '../../delivery/rules/stats.ts';
import { listSessions } from '../../reviewers/session/store.ts';
import { type DailyOptions, refuseFlags } from './options.ts';
import { configure } from './review.ts';
import { log, print, printJson } from './streams.ts';

const DAY_MS = 86_400_000;

export async function explain(options: DailyOptions, path: string): Promise<number> {
  const explanation = await explainRules(taskOptions(options, await configure(options)), path);
  const paint = painter(process.stdout);
  const lines = explanation.rules.flatMap(({ name, layer, applies, reason, prompt }) =>
    applies
      ? [paint(`${name} (${layer}) applies: ${reason}`, 'green'), ...linesOf(prompt).map((line) => paint(`  ${line}`))]
      : [paint(`${name} (${layer}) does not apply: ${reason}`, 'dim')],
  );
  if (options.format === 'json') await printJson(explanation);
  else await print(`${[paint(explanation.path, 'bold'), ...lines].join('\n')}\n`);
  return EXIT.ok;
}

interface CountOptions extends DailyOptions {
  input?: string[];
  forge?: 'github' | 'gitlab';
  project?: string;
  days?: number;
}

/** The figures from the source that the flags name. Saved results count whatever their age, unless `--days` is given. */
async function countRules(options: CountOptions, usualDays: number) {
  const { input, forge, project } = options;
  if (!forge) refuseFlags(options, ['apiUrl', 'account', ...(input ? [] : ['project'])], 'needs --forge');
  const opened = await openPolicy(taskOptions(options, await configure(options)));
  const { root, policy, layers } = opened;
  const days = options.days ?? (input ? undefined : usualDays);
  const since = days === undefined ? undefined : new Date(Math.max(0, Date.now() - days * DAY_MS));
  const warn = (message: string): void => log(`warning: ${message}`);
  const decisions = await readDecisions(root);
  const results =
    forge && since
      ? await (await import('../../delivery/rules/forge.ts')).forgeResults({ ...options, forge, root, since, warn })
      : input && savedResults(input, warn);
  const runs = results
    ? await resultRuns(results, { decisions, warn, ...(input && { project, since }) })
    : sessionRuns(listSessions({ root, since, onUnreadable: warn }), decisions);

  const written = layers.flatMap((layer) => layer.policy.rules.map(({ name }) => name));
  const isArchived = (name: string): boolean =>
    written.includes(name) && !policy.rules.some((rule) => rule.name === name);
  const rules = ruleStats(runs, policy.rules).filter(({ name }) => !isArchived(name));
  const where = input ? 'in saved results' : forge ? 'on pull requests' : 'on this machine';
  const source = `${plural(runs.length, 'run')} ${where}${since ? ` in the last ${plural(days as number, 'day')}` : ''}`;
  return { ...opened, source, counted: { days: days ?? null, runs: runs.length }, rules };
}

const percent = (share: number | null): string => (share === null ? '-' : `${Math.round(share * 100)}%`);

export async function stats(options: CountOptions): Promise<number> {
  const { source, counted, rules } = await countRules(options, 30);
  const rows = rules.map((rule) => [
    rule.name,
    ...[rule.runs, rule.fired, rule.findings, rule.accepted, rule.fixed, rule.dismissed].map(String),
    percent(rule.acceptance),
    `+${rule.reactions.up} -${rule.reactions.down}`,
    rule.owner ?? '',
  ]);
  const rare = rules
    .filter((rule) => rule.rare)
    .map(({ name, fired, runs, owner }) => ['', name, `${fired} of ${runs}`, owner ?? 'no owner']);
  if (options.format === 'json') await printJson({ ...counted, rules });
  else if (rules.length === 0) log('This repository has no rules of its own. "review init" starts a .review.yaml.');
  else {
    const header = 'Rule Runs Fired Findings Accepted Fixed Dismissed Acceptance Reactions Owner'.split(' ');
    await print(`${source}\n\n${table([header, ...rows])}`);
    if (rare.length > 0) await print(`\nRules that fire in under ${percent(RARE_BELOW)} of their runs\n${table(rare)}`);
  }
  return EXIT.ok;
}

/** The patch is for the rule file if one is named, and else for the repository's policy. */
export async function archive(
  options: CountOptions & { minRuns?: number; mailTo?: string[]; dryRun?: boolean },
): Promise<number> {
  const { addressBook, mailerIn, mailOwners } = await import('../../delivery/rules/mail.ts');
  const [mailer, addressesOf] = [mailerIn(process.env), addressBook(options.mailTo)];
  const { ruleFile, minRuns = ENOUGH_RUNS } = options;
  const { root, file: own, layers, source, counted, rules } = await countRules(options, 90);
  const named = ruleFile ?? (own && join(root, own.path));
  if (!named) throw new UsageError(`${root} has no ${POLICY_FILE}. Name a file of rules with --rule-file.`);
  const file = await patchable(root, named);
  const layer = layers.find(({ name }) => name === (ruleFile ? 'rule-file' : 'repository'));
  const quiet = quietRules(layer?.policy.rules ?? [], rules, minRuns).map((rule) => ({
    ...rule,
    to: addressesOf(rule.owner),
  }));
  const patch = archivePatch(
    file,
    quiet.filter(({ action }) => action === 'archive').map(({ name }) => name),
  );
  if (options.format !== 'json') await print(patch);

  log(`Counted ${source}.`);
  if (quiet.length === 0)
    log(
      `No rule is quiet: none that applied in ${plural(minRuns, 'run')} or more fired in under ${percent(RARE_BELOW)}.`,
    );
  for (const rule of quiet) {
    log(`${rule.action === 'archive' ? 'Archive' : 'Ask about the blocker rule'} ${oneLine(figuresOf(rule))}`);
    if (rule.to.length === 0)
      log(`warning: no address for ${oneLine(rule.owner ?? 'a rule without an owner')}; give one with --mail-to.`);
    else if (options.dryRun) log(`  Its mail would go to ${rule.to.join(', ')}.`);
  }
  if (!mailer && quiet.length > 0) log('warning: nobody is mailed, because SMTP_URL is not set.');
  const occasion = { root, project: options.project ?? basename(root), file: file.path, source };
  const mail = mailer && !options.dryRun ? await mailOwners(mailer, quiet, occasion) : [];
  for (const { to, status, error } of mail) {
    log(
      { sent: `Mailed ${to}.`, earlier: `${to} was told already.`, failed: `error: cannot mail ${to}: ${error}` }[
        status
      ],
    );
  }
  if (options.format === 'json') await printJson({ ...counted, rules: quiet, patch: patch.toString(), mail });
  return mail.some(({ status }) => status === 'failed') ? EXIT.partial : EXIT.ok;
}

/** The starter names this copy, because the package lies at another path on every machine of a team. */
const SCHEMA_FILE = '.review.schema.json';

export async function init({ repo = '.' }: { repo?: string }): Promise<number> {
  const { root } = await locate(repo);
  const path = join(root, (await policyOnDisk(root))?.path ?? POLICY_FILE);
  await writeFile(path, await readFile(packagePath('delivery', 'starter.yaml')), { flag: 'wx' }).catch((error) => {
    throw error.code === 'EEXIST' ? new UsageError(`${path} already exists, and is left as it is.`) : error;
  });
  await writeAtomic(join(root, SCHEMA_FILE), await readFile(packagePath('schemas', 'policy.schema.json')));
  log(
    `Wrote ${path}, and ${SCHEMA_FILE} for completion in editors. Try the policy with "review --preview --rule-file ${POLICY_FILE}", then commit both.`,
  );
  return EXIT.ok;
}
