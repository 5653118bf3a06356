// What a run is expected to cost, and whether it may start.

import { sum } from '../common/collections.ts';
import { UsageError } from '../common/errors.ts';
import type { Identity } from '../common/identity.ts';
import { digest } from '../common/identity.ts';
import { plural } from '../common/text.ts';
import type { Dataset } from '../dataset/dataset.ts';
import { pricesOf } from '../models/settings.ts';
import type { Prices } from '../models/usage.ts';
import { NO_USAGE, priced, totalTokens } from '../models/usage.ts';
import { reviewerEnvironment } from '../reviewers/config/load.ts';
import { resolveRoles } from '../reviewers/config/roles.ts';
import type { ReviewerSpec } from '../reviewers/spec.ts';
import type { Contestant } from './contestant.ts';
import type { Stage } from './lab.ts';
import { forecastJudge, type JudgeEstimate, sizeWarnings } from './outlook.ts';
import type { JobState, RunState } from './state.ts';
import { listRuns, openRun } from './store/store.ts';
import { agentsOf } from './variants.ts';

/** What one reviewer of an earlier run used, as a mean over its completed jobs. */
interface Experience {
  type: string;
  identity: Identity;
  jobs: number;
  input_tokens: number;
  cached_input_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
}

export interface Estimate {
  jobs: number;
  /** Null for an outside agent that has never reported any. */
  tokens: number | null;
  /** Null where no prices are known. */
  cost_usd: number | null;
  basis: string;
}

/** Tokens for one real pull request where nothing has been measured. They err high, since they guard spending. */
const GUESSES: Record<string, number> = { project: 25_000, claude: 1_500_000 };
/** Several agents are estimated as the dearest of them. */
const BY_COST = ['baseline', 'command', 'http', 'project', 'claude'];
const GUESSED_OUTPUT_SHARE = 0.05;
const SAMPLE_SIZE_RATIO = 0.1;

const EXPERIENCE = `
  SELECT type, identity, count(*) AS jobs, avg(input_tokens) AS input_tokens,
    avg(cached_input_tokens) AS cached_input_tokens, avg(output_tokens) AS output_tokens,
    CASE WHEN count(cost_usd) = count(*) THEN avg(cost_usd) END AS cost_usd
  FROM (
    SELECT job_id, sum(input_tokens) AS input_tokens, sum(cached_input_tokens) AS cached_input_tokens,
      sum(output_tokens) AS output_tokens, sum(cost_usd) AS cost_usd
    FROM attempts GROUP BY job_id HAVING bool_or(status = 'completed') AND NOT bool_or(requests > 0 AND input_tokens + output_tokens = 0)
  ) JOIN jobs USING (job_id) JOIN reviewers USING (reviewer)
  WHERE input_tokens IS NOT NULL AND (SELECT plan ->> '$.dataset.name' FROM runs) = $1
  GROUP BY reviewer, type, identity`;

/** From every run on this dataset in the work folder. One that is busy or unreadable is passed over. */
async function readExperience(workDir: string, dataset: Dataset['name']): Promise<Experience[]> {
  const found: Experience[] = [];
  for (const id of listRuns(workDir)) {
    const store = openRun(workDir, id, { signal: AbortSignal.abort() });
    found.push(...(await store.read((select) => select<Experience>(EXPERIENCE, [dataset])).catch(() => [])));
  }
  return found;
}

/** Such agents have nothing in common but the protocol, which carries tokens at most. */
function isOutside(type: string): boolean {
  return type === 'command' || type === 'http';
}

/** From earlier jobs of the same settings, else of the same type of reviewer, else a guess. */
export function estimate(
  reviewer: { type: string; identity: Identity; prices?: Prices },
  jobs: number,
  experience: Experience[],
  dataset: Dataset['name'],
): Estimate {
  const same = experience.filter(({ identity }) => digest(identity) === digest(reviewer.identity));
  const known =
    same.length > 0 || isOutside(reviewer.type) ? same : experience.filter(({ type }) => type === reviewer.type);
  const seen = known.reduce((sum, row) => sum + row.jobs, 0);
  if (seen === 0 && jobs > 0 && isOutside(reviewer.type)) {
    return { jobs, tokens: null, cost_usd: null, basis: 'an outside agent that has reported no usage' };
  }
  const scaled = (key: Exclude<keyof Experience, 'type' | 'identity'>): number =>
    known.reduce((sum, row) => sum + ((row[key] ?? 0) * row.jobs * jobs) / seen, 0);
  const guess = seen > 0 ? 0 : (GUESSES[reviewer.type] ?? 0) * (dataset === 'sample' ? SAMPLE_SIZE_RATIO : 1) * jobs;
  const usage = {
    ...NO_USAGE,
    input_tokens: scaled('input_tokens') + guess * (1 - GUESSED_OUTPUT_SHARE),
    cached_input_tokens: scaled('cached_input_tokens'),
    output_tokens: scaled('output_tokens') + guess * GUESSED_OUTPUT_SHARE,
  };
  const tokens = Math.round(totalTokens(usage));
  const paidBefore = same.length > 0 && same.every((row) => row.cost_usd !== null) ? scaled('cost_usd') : null;
  const kind = same.length > 0 ? 'with these settings' : `of ${reviewer.type} reviewers`;
  return {
    jobs,
    tokens,
    cost_usd: tokens === 0 ? 0 : (priced(usage, reviewer.prices).cost_usd ?? paidBefore),
    basis: reviewer.type === 'baseline' ? 'calls no model' : seen > 0 ? `${seen} earlier jobs ${kind}` : 'a guess',
  };
}

/** The totals are those of the reviews. */
export interface Forecast extends Omit<Estimate, 'basis'> {
  reviewers: Record<string, Estimate>;
  judge?: JudgeEstimate;
  warnings: string[];
}

const CONFIRM_ABOVE_TOKENS = 50_000_000;

const UNPRICED = `FROM attempts JOIN jobs USING (job_id) JOIN reviewers USING (reviewer)
  WHERE (type = 'project' OR list_contains(identity ->> '$.routing.*.type', 'project')) AND cost_usd IS NULL AND input_tokens > 0 LIMIT 1`;

/** The reviewer model's prices, if every model of the agent has some. */
function pricesFor({ config }: Stage, spec: ReviewerSpec): Prices | undefined {
  if (spec.type !== 'project') return undefined;
  const roles = resolveRoles(spec, reviewerEnvironment(config));
  return pricesOf(roles.reflection) && pricesOf(roles.reviewer);
}

export async function forecast(
  stage: Stage,
  state: RunState,
  variants: Contestant[],
  jobs: JobState[],
): Promise<Forecast> {
  if (
    stage.options.budgetUsd &&
    stage.store.exists() &&
    (await stage.store.read((select) => select(UNPRICED))).length > 0
  ) {
    throw new UsageError(
      'Earlier reviews of this run had no prices, so what it has spent is unknown. Use --budget-tokens.',
    );
  }
  const dataset = state.run.plan.dataset.name;
  const experience = await readExperience(stage.options.workDir, dataset);
  const entries = variants.map((variant): [string, Estimate] => {
    const agents = agentsOf(variant).map((spec) => ({ type: spec.type, prices: pricesFor(stage, spec) }));
    if (stage.options.budgetUsd && agents.some(({ type, prices }) => type === 'project' && !prices)) {
      throw new UsageError(`--budget-usd needs input_price and output_price for the models of "${variant.name}"`);
    }
    if (stage.options.budgetUsd && agents.some(({ type }) => isOutside(type))) {
      throw new UsageError(
        `--budget-usd cannot hold "${variant.name}": an outside agent reports no cost. Use --budget-tokens.`,
      );
    }
    const dearest = agents.reduce((a, b) => (BY_COST.indexOf(b.type) > BY_COST.indexOf(a.type) ? b : a));
    const reviewer = { ...dearest, identity: variant.identity };
    return [
      variant.name,
      estimate(reviewer, jobs.filter((job) => job.reviewer === variant.name).length, experience, dataset),
    ];
  });
  const names = new Set([...state.reviewers.map(({ reviewer }) => reviewer), ...variants.map(({ name }) => name)]);
  const total = (key: 'tokens' | 'cost_usd'): number | null =>
    entries.some(([, part]) => part[key] === null) ? null : sum(entries, ([, part]) => part[key] as number);
  return {
    jobs: jobs.length,
    tokens: total('tokens'),
    cost_usd: total('cost_usd'),
    reviewers: Object.fromEntries(entries),
    judge: await forecastJudge(stage, jobs, dataset),
    warnings: stage.options.dryRun ? sizeWarnings(state, names.size) : [],
  };
}

/** Returns only if a run of this size may start. */
export async function confirm({ options, confirm: ask }: Stage, parts: Pick<Forecast, 'tokens'>[]): Promise<void> {
  const tokens = sum(parts, (part) => part.tokens ?? 0);
  if (tokens <= CONFIRM_ABOVE_TOKENS || options.yes || options.budgetTokens || options.budgetUsd) return;
  if (await ask?.()) return;
  throw new UsageError(
    `Not started: above ${plural(CONFIRM_ABOVE_TOKENS, 'estimated token')}, a run needs a confirmation, --yes, --budget-tokens or --budget-usd.`,
  );
}
