// Every stage accepts every stage's flags, so that one command line serves them all. None is ignored: a stage applies
// a flag, or finds that it agrees with what an earlier stage did, or holds a later stage to it, or refuses it.

import { UsageError } from '../common/errors.ts';
import type { Identity } from '../common/identity.ts';
import { digest } from '../common/identity.ts';
import { isNamed } from '../models/presets.ts';
import type { Setting } from '../reviewers/config/settings.ts';
import { fromFlags, SETTINGS } from '../reviewers/config/settings.ts';
import type { Lab, Stage } from './lab.ts';
import { reviewerNames } from './lab.ts';
import type { RunState } from './state.ts';
import { IMPORTED, readState } from './state.ts';
import type { Rows } from './store/rows.ts';
import type { ScoreChoice } from './store/scores.ts';
import { selectScores } from './store/scores.ts';

const ORDER = { prepare: 0, review: 1, score: 2, audit: 2, report: 3 };
type Step = keyof typeof ORDER;
export type StageName = Step | 'all';
type Given = Rows['stage_flags'];

const BUDGETS = ['--budget-tokens', '--budget-usd'];
const FETCHING = ['--repo-url', '--repository-concurrency'];
const CHOICES = ['--judge', '--k', '--protocol', '--score-id', '--min-confidence', '--min-severity'];
const RULES = ['--rule-file', '--global-rule-file', '--include', '--exclude'];
const RUNNING = ['--job-concurrency', '--review-timeout', '--queue'];
const REVIEWERS = ['--reviewer', '--variants', '--repetitions', '--language'];
const SCAN_ONLY = ['--batch-strategy', '--batch-size', '--dedup', '--summary'];

function settings(...sections: Setting['section'][]): string[] {
  return SETTINGS.flatMap(({ section, flag }) => (flag && sections.includes(section) ? flag : []));
}

export const JUDGE_SETTINGS = settings('judge');
const JUDGE = ['--judge-concurrency', ...JUDGE_SETTINGS];
const MODELS = ['--model', ...settings('reviewer', 'reflection')];
const CLAUDE = ['--claude-config', ...settings('claude')];

/** The flags that each stage applies. One that is in no list is for all stages, or is checked against the plan. */
const APPLIES: Record<Step, string[]> = {
  prepare: [...REVIEWERS, ...FETCHING],
  review: [
    ...REVIEWERS,
    ...FETCHING,
    ...RULES,
    ...RUNNING,
    ...BUDGETS,
    ...MODELS,
    ...CLAUDE,
    ...settings('options'),
    '--yes',
  ],
  score: [...CHOICES, ...JUDGE, ...BUDGETS, '--k-sweep', '--judge-prompts'],
  audit: [...JUDGE, ...FETCHING, ...BUDGETS, '--yes', '--audit', '--judge-prompts'],
  report: [...CHOICES, '--judge-model', '--reviewer', '--audit'],
};

/** A later stage may go without these: they change no result, or it cannot start unless it has them from elsewhere. */
const UNBINDING = [
  ...RUNNING,
  ...FETCHING,
  ...MODELS,
  ...CLAUDE,
  ...JUDGE,
  '--yes',
  '--audit',
  '--judge',
  '--score-id',
];

function ownersOf(flag: string): Step[] {
  return (Object.keys(APPLIES) as Step[]).filter((step) => APPLIES[step].includes(flag));
}

function hashOf(value: unknown): string {
  return digest(Array.isArray(value) ? value.toSorted() : value, 12);
}

export function refuseFlags(typed: Stage['typed'], flags: string[], reason: string): void {
  const flag = flags.find((name) => name in typed);
  if (flag) throw new UsageError(`${flag} would have no effect: ${reason}`);
}

/** Refuses the settings of a kind of reviewer that the run will not have. */
export function refuseIdleSettings({ typed, log }: Stage, types: string[]): void {
  const lacks = (...kinds: string[]): boolean => !kinds.some((kind) => types.includes(kind));
  const shared = ['--min-confidence', '--timeout', '--max-concurrency', ...BUDGETS];
  const own = [...MODELS, ...settings('options')].filter((flag) => !shared.includes(flag));
  if (lacks('project')) refuseFlags(typed, own, 'it is for the project reviewer, which this run does not have.');
  if (lacks('project') && '--min-confidence' in typed)
    log('--min-confidence applies to these comments in score and report.');
  if ('--queue' in typed && '--job-concurrency' in typed)
    log('With --queue, each worker has its own --job-concurrency.');
  if (lacks('claude')) refuseFlags(typed, CLAUDE, 'it is for the claude reviewer, which this run does not have.');
  if (lacks('project', 'command', 'http')) {
    refuseFlags(
      typed,
      ['--timeout', '--max-concurrency'],
      'no reviewer here takes it. See --review-timeout and --job-concurrency.',
    );
  }
}

export function refuseLineTest({ typed, options }: Lab<ScoreChoice>): void {
  if ((options.protocol ?? 'one-to-one') === 'one-to-one') return;
  refuseFlags(
    typed,
    ['--k-sweep', ...(options.k === 1 ? [] : ['--k'])],
    `${options.protocol === 'grounded' ? 'the grounded protocol' : 'file coverage'} has no line test.`,
  );
}

export function refuseScanFlags(typed: Lab['typed']): void {
  refuseFlags(typed, SCAN_ONLY, 'it is for scans, and a benchmark reviews changes.');
}

/** Whether the settings that the run stores hold this flag's value. Undefined where they cannot tell. */
function isStored(
  flag: string,
  { options }: Stage,
  { reviewers, run }: RunState,
  judges: Identity[],
): boolean | undefined {
  if (flag === '--reviewer') {
    const named = reviewerNames(options.reviewer ?? []);
    return reviewers.every(({ reviewer }) => named.includes(reviewer)) && named.length === reviewers.length
      ? true
      : undefined;
  }
  if (flag === '--repetitions')
    return run.plan.repetitions !== undefined || reviewers.some(({ type }) => type !== IMPORTED);
  const setting = SETTINGS.find((one) => one.flag === flag);
  if (!setting) return undefined;
  const source = fromFlags({ ...options });
  if (flag === '--model') {
    return reviewers.some(({ identity }) => source.model?.endsWith(`/${(identity.model as Identity)?.model}`));
  }
  const { section, key } = setting;
  const identities = reviewers
    .filter(({ type }) => (type === 'claude') === (section === 'claude'))
    .map((row) => row.identity);
  const part = { reviewer: 'model', reflection: 'reflection' }[section as string];
  const stored = (section === 'judge' ? judges : identities)
    .map((identity) => (part ? identity[part] : identity) as Identity | undefined)
    .filter((holder): holder is Identity => holder?.[key] !== undefined);
  const value = (((source as Identity)[section] ?? source) as Identity)[key];
  const agrees = (holder: Identity): boolean =>
    key === 'model' ? isNamed(String(value), holder) : digest(holder[key]) === digest(value);
  return stored.length > 0 ? stored.some(agrees) : undefined;
}

/** Throws a `UsageError` for a flag that would be ignored. Gives what to record once the stage has run. */
export async function checkFlags(name: StageName, stage: Stage): Promise<Given> {
  const { store, typed } = stage;
  refuseScanFlags(typed);
  refuseLineTest(stage);
  if (stage.options.dataset === 'sample') refuseFlags(typed, ['--repo-url'], "the sample's repositories are bundled.");
  const flags = Object.fromEntries(Object.entries(typed).map(([flag, value]) => [flag, hashOf(value)]));
  const history = store.exists() ? await store.read((select) => select<Given>('FROM stage_flags ORDER BY rowid')) : [];
  const ranAs = (step: Step) => (given: Given) => given.stage === step || given.stage === 'all';

  for (const step of name === 'all' ? (['review', 'score'] as const) : [name]) {
    for (const given of history.slice(history.findLastIndex(ranAs(step)) + 1)) {
      const due = (flag: string): boolean => ownersOf(flag).find((owner) => owner !== 'prepare') === step;
      const lost = given.flags.ahead.find((flag) => due(flag) && !(flag in flags) && !UNBINDING.includes(flag));
      if (lost)
        throw new UsageError(`${given.stage} was given ${lost}, which it does not save. Give it to ${name} too.`);
    }
  }
  if (name === 'all') return { stage: name, flags: { values: flags, ahead: [] } };

  // A run that exists keeps its plan, so `prepare` then applies only what it was first given.
  const applied = (flag: string): boolean =>
    APPLIES[name].includes(flag) &&
    (name !== 'prepare' || !history[0] || history[0].flags.values[flag] === flags[flag]);
  // Score and audit come in either order, so each may repeat what the other was given.
  const peer = history.findLast((given) => given.stage !== name && ORDER[given.stage as Step] === ORDER[name]);
  const foreign = Object.keys(flags).filter(
    (flag) => ownersOf(flag).length > 0 && !applied(flag) && peer?.flags.values[flag] !== flags[flag],
  );
  const ahead = foreign.filter((flag) => ownersOf(flag).every((owner) => ORDER[owner] >= ORDER[name]));
  const behind = foreign.filter((flag) => !ahead.includes(flag));
  if (behind.length > 0) await requireAgreement(name, stage, behind, history);
  if (ahead.length > 0)
    stage.log(`For a later stage, and not saved with the run: ${ahead.join(', ')}. Give them there too.`);
  return { stage: name, flags: { values: flags, ahead } };
}

async function requireAgreement(name: Step, stage: Stage, flags: string[], history: Given[]): Promise<void> {
  const [state, scores] = [await readState(stage.store), await stage.store.read(selectScores)];
  const hasResults = { review: state.reviewers.some(({ type }) => type !== IMPORTED), score: scores.length > 0 };
  for (const flag of flags) {
    const owners = ownersOf(flag).filter((owner) => ORDER[owner] < ORDER[name]);
    const byOwners = history.filter((given) => [...owners, 'all'].includes(given.stage));
    const ran = byOwners.some((given) => given.stage !== 'prepare');
    if ((ran ? byOwners : history).some((given) => given.flags.values[flag] === hashOf(stage.typed[flag]))) continue;
    // A stage that left results and no record was killed, or was of a release that kept none.
    const unrecorded = !ran && owners.some((owner) => hasResults[owner as keyof typeof hasResults]);
    const judges = scores.map(({ judge }) => judge);
    if (isStored(flag, stage, state, judges) ?? (unrecorded && flag !== '--reviewer')) continue;
    const owner = owners.find((step) => step !== 'prepare');
    throw new UsageError(
      `${name} cannot apply ${flag}: it is a flag of ${owner}, which was not run with this value. Leave it out, or give it to ${flag === '--reviewer' ? 'report' : owner}.`,
    );
  }
}
