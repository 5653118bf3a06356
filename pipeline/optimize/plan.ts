// What an optimisation is about to do, and what that may cost.

import { UsageError } from '../../common/errors.ts';
import { differences, type Identity } from '../../common/identity.ts';
import type { Reference } from '../../dataset/dataset.ts';
import { selectPrs } from '../../dataset/select.ts';
import { auditorOf } from '../../judge/audit/check.ts';
import { termsOf } from '../../judge/judge.ts';
import { judgePrompt } from '../../judge/model-judge.ts';
import { createModel } from '../../models/client.ts';
import { requireRole } from '../../reviewers/config/load.ts';
import { loadPrompts } from '../../reviewers/project/prompts.ts';
import type { Lab, LabOptions, Stage } from '../lab.ts';
import { loadDataset } from '../sources.ts';
import { auditModel } from '../stages/audit.ts';
import { draftRun } from '../stages/prepare.ts';
import { planReviews } from '../stages/review.ts';
import { refuseChange } from '../state.ts';
import type { Rows } from '../store/rows.ts';
import type { RunStore } from '../store/store.ts';
import { chooseVariants, type Variant } from '../variants.ts';
import { type Amount, guessRates, NOTHING, openAllowance, plus, times } from './allowance.ts';
import { planScoring } from './measure.ts';
import { readRounds, reserveFor, reviewsOf, type Search } from './search.ts';
import { canDecide, type Split, splitPrs } from './split.ts';

export type OptimizeOptions = LabOptions & { rounds: number; batchPrs: number; validationPrs?: number };

/** The most that it takes, if every edit gets as far as validation. `reserved` is kept back for the test. */
export interface OptimizeForecast extends Amount {
  run_id: string;
  original: string;
  split: Split;
  rounds: number;
  reviews: number;
  reserved: Amount;
}

export async function onlyRow<Table extends keyof Rows>(
  store: RunStore,
  table: Table,
): Promise<Rows[Table] | undefined> {
  return store.exists() ? (await store.read((select) => select<Rows[Table]>(`FROM ${table}`)))[0] : undefined;
}

/** The stage as it would be for a run of just these pull requests. */
export function narrowedTo<Given extends Lab>(lab: Given, pr: string[], more: Partial<LabOptions>): Given {
  const selection = { pr, repo: undefined, split: undefined, repoCount: undefined, limit: undefined };
  return { ...lab, options: { ...lab.options, ...selection, audit: true, yes: true, ...more } };
}

async function chooseOriginal(lab: Lab): Promise<Variant> {
  const { reviewer, variants } = lab.options;
  const names = reviewer ?? (variants ? undefined : ['project']);
  const all = await chooseVariants({ ...lab, options: { ...lab.options, reviewer: names } });
  const [original, other] = all.filter(({ name }) => !names || names.includes(name));
  if (!original || other) {
    throw new UsageError(`Name one variant to optimise with --reviewer: ${all.map(({ name }) => name).join(', ')}`);
  }
  if (original.spec.type !== 'project' || Object.keys(original.routed).length > 0) {
    throw new UsageError(`"${original.name}" is not the project reviewer alone, and only that has prompts to edit.`);
  }
  return original;
}

/** Without a correct reference F1 cannot rise, so every round would be paid for in vain. */
function requireReferences({ training, validation, held_out }: Split, references: Reference[]): void {
  const faulty = new Set(references.filter(({ positive }) => positive).map(({ pr_url }) => pr_url));
  const parts = { 'to learn from': training, 'to validate on': validation, 'that are held out': held_out };
  const [bare] = Object.entries(parts).find(([, prs]) => !prs.some((url) => faulty.has(url))) ?? [];
  if (bare) {
    throw new UsageError(
      `The pull requests ${bare} have no correct reference, so no edit could raise F1 there. Select more that have one.`,
    );
  }
}

/** Checks all that can be checked without a model. Stores nothing before `save`. */
export async function planSearch(
  given: Stage<OptimizeOptions>,
  testRun: RunStore,
): Promise<{ search: Search; save(): Promise<void> }> {
  const { options, config, store } = given;
  const { pr, repo, split: side, repoCount, limit, seed = 42, repetitions = 1, rounds } = options;
  const [original, dataset] = [await chooseOriginal(given), await loadDataset(given)];
  const selected = selectPrs(dataset.prs, { pr, repo, split: side, repo_count: repoCount, seed, limit });
  const split = splitPrs(selected, dataset.prs, { ...options, seed });
  requireReferences(split, dataset.references);
  const batchPrs = Math.min(options.batchPrs, split.training.length);
  const stage = narrowedTo(given, [...split.training, ...split.validation], { repetitions: 1 });

  const models = { judge: auditModel(stage), proposer: createModel(requireRole(config, 'proposer')) };
  const scoring = await planScoring(stage);
  if (options.budgetUsd && !models.proposer.prices) {
    throw new UsageError('--budget-usd needs input_price and output_price for the model of the proposer');
  }
  await models.proposer.ready?.();
  // A rerun must repeat these. The budget, the rounds and the proposer may change.
  const settings: Identity = {
    ...{ original: original.name, dataset: dataset.hash, ...split, seed, batch_prs: batchPrs, repetitions },
    ...{
      diff_base: options.diffBase ?? 'merge-base',
      cut: scoring.cut,
      auditor: auditorOf(models.judge, judgePrompt('audit', options.judgePrompts)),
    },
    ...termsOf({ ...scoring.rules, judge: scoring.asking.judge.identity }),
  };
  const saved = await onlyRow(store, 'optimizations');
  const changed = saved ? differences(saved.settings, settings) : [];
  if (changed.length > 0) refuseChange(store.runId, changed.join(', '));
  const taken =
    (store.exists() && !saved && store) || (testRun.exists() && !(await onlyRow(store, 'finalists')) && testRun);
  if (taken)
    throw new UsageError(`There is a run "${taken.runId}" that is no part of this optimisation. Use a new --run-id.`);

  const draft = await draftRun(stage);
  // With no jobs, the estimate is that of a review whether or not the run has made it.
  const { estimate, variants } = await planReviews(stage, { ...draft.state, jobs: [] }, [original]);
  const guess = guessRates(estimate, models.proposer, batchPrs);
  const search: Search = {
    ...{ stage, original, split, seed, batchPrs, rounds, proposer: models.proposer },
    protocol: scoring.rules.protocol,
    prompts: { ...loadPrompts().texts, ...variants.get(original.name)?.prompts },
    allowance: openAllowance(stage, [store, testRun], guess),
    testReviews: 2 * repetitions * split.held_out.length,
  };
  if (!canDecide(selected.filter(({ pr_url }) => split.held_out.includes(pr_url)))) {
    given.log('Warning: the held-out pull requests are too few for the test to find any gain. Select more.');
  }
  const optimizations = [{ original: original.name, test_run: testRun.runId, settings }];
  return { search, save: () => draft.save({ optimizations }) };
}

export async function forecastOf(search: Search): Promise<OptimizeForecast> {
  const { stage, original, split, allowance } = search;
  const over = await onlyRow(stage.store, 'finalists');
  const done = stage.store.exists() ? (await readRounds(stage.store)).filter(({ outcome }) => outcome).length : 0;
  const rounds = over ? 0 : Math.max(0, search.rounds - done);
  const opening = done === 0 ? split.validation.length : 0;
  const testing = (await onlyRow(stage.store, 'final_tests')) ? 0 : search.testReviews;
  const [rates, reviews] = [await allowance.rates(), opening + rounds * reviewsOf(search) + testing];
  return {
    ...{ run_id: stage.store.runId, original: original.name, split, rounds, reviews },
    ...plus(times(rates.review, reviews), times(rates.proposal, rounds)),
    reserved: testing ? reserveFor(search, rates) : NOTHING,
  };
}
