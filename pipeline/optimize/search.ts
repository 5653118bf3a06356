// The rounds. A parent from the pool is edited in the light of one batch. A child that beats it there is measured on the
// validation pull requests, which the proposer never sees, and joins the pool. The outline follows GEPA.

import { count } from '../../common/collections.ts';
import { LimitError } from '../../common/errors.ts';
import { digest, shuffled } from '../../common/identity.ts';
import { jobRow } from '../../judge/analysis/summary.ts';
import { casesOf } from '../../judge/cases.ts';
import { metricOf, points } from '../../judge/compare/verdict.ts';
import { tally } from '../../judge/metrics.ts';
import type { MatchProtocol, ScoredRun } from '../../judge/run.ts';
import { withBudget } from '../../models/budget.ts';
import type { Model } from '../../models/model.ts';
import type { Stage } from '../lab.ts';
import { judgeAccount } from '../ledger.ts';
import type { Rows } from '../store/rows.ts';
import type { RunStore } from '../store/store.ts';
import type { Variant } from '../variants.ts';
import { type Allowance, type Amount, NOTHING, plus, type Rates, times } from './allowance.ts';
import { refuseEdit, refuseGain, type Templates } from './guards.ts';
import { candidateOf, compareOn, faultIn, finishedBy, isLost, measurer, narrow } from './measure.ts';
import { propose } from './propose.ts';
import { batchOf, type Split } from './split.ts';

type Proposal = Rows['proposals'];
type Trial = Rows['trials'];
type Ending = Pick<Trial, 'outcome' | 'reason'> & Partial<Trial>;
/** Without an outcome, it was cut short. */
export type Round = Proposal & Partial<Trial>;

export interface Search {
  stage: Stage;
  original: Variant;
  /** The original's. */
  prompts: Templates;
  split: Split;
  proposer: Model;
  allowance: Allowance;
  seed: number;
  batchPrs: number;
  protocol: MatchProtocol;
  /** The most rounds, and the reviews that the final test will take. */
  rounds: number;
  testReviews: number;
}

export function readRounds(store: RunStore): Promise<Round[]> {
  return store.read((select) => select('FROM proposals LEFT JOIN trials USING (round) ORDER BY round'));
}

function promptsOf(name: string, rounds: Proposal[], original: Templates): Templates {
  const round = rounds.find(({ candidate }) => candidate === name);
  return round ? { ...promptsOf(round.parent, rounds, original), ...round.edits } : original;
}

export async function variantOf(search: Search, name: string, rounds: Proposal[]): Promise<Variant> {
  const { stage, original, prompts } = search;
  return name === original.name ? original : candidateOf(stage, original, name, promptsOf(name, rounds, prompts));
}

/** Reviews vary, and those of the test must not run out of money half-way. */
const RESERVE_MARGIN = 1.5;

export function reserveFor({ testReviews }: Search, { review }: Rates): Amount {
  return times(review, testReviews * RESERVE_MARGIN);
}

/** The most reviews of a round: the parent and the child on the batch, and the child on validation. */
export function reviewsOf({ batchPrs, split }: Search): number {
  return 2 * batchPrs + split.validation.length;
}

/** What must be left for a round to start. */
export function neededFor(search: Search, rates: Rates): Amount {
  return plus(times(rates.review, reviewsOf(search)), rates.proposal, reserveFor(search, rates));
}

function f1Of(run: ScoredRun): number | null {
  return tally(casesOf(run, run.score.protocol).map((one) => jobRow(one, run.score))).f1;
}

/**
 * Each member of the pool once for every pull request on which it is best. One that another matches wherever it is
 * best gets nothing. `scores` has a member's F1 on each pull request, and of two that are alike the later stays.
 */
export function ticketsOf(scores: Map<string, number[]>): string[] {
  const all = [...scores.values()];
  const isBest = (f1: number, pr: number): boolean => all.every((other) => (other[pr] as number) <= f1);
  const front = new Map([...scores].map(([name, row]) => [name, row.map(isBest)]));
  for (const [name, own] of front) {
    const covers = (other: boolean[]): boolean => other !== own && own.every((best, pr) => !best || other[pr]);
    if ([...front.values()].some(covers)) front.delete(name);
  }
  return [...front].flatMap(([name, own]) => Array<string>(count(own, Boolean)).fill(name));
}

/** Runs the rounds that are left, and resolves to what ended them. Every step is stored before the next is paid for. */
export async function runRounds(search: Search): Promise<'rounds' | 'budget'> {
  const { stage, original, split, allowance, seed } = search;
  const { store } = stage;
  const measureOn = measurer(stage, allowance);
  const kept = async (): Promise<Amount> => reserveFor(search, await allowance.rates());
  let rounds = await readRounds(store);

  async function measure(names: string[], prs: string[], keep?: Amount): Promise<ScoredRun> {
    const variants = await Promise.all(names.map((name) => variantOf(search, name, rounds)));
    return measureOn(variants, prs, keep ?? (await kept()));
  }

  async function end(round: number, ending: Ending): Promise<void> {
    await store.append({ trials: [{ round, ...ending, ...(await allowance.spent()).total }] });
  }

  /** Gives the validation pull requests that count: those that the original has finished. */
  async function measureOriginal(): Promise<string[]> {
    // These first reviews show what one costs, so that no guess decides what is kept back.
    const run = await measure([original.name], split.validation, NOTHING);
    const prs = finishedBy(run, original.name);
    if ((await store.read((select) => select('FROM trials WHERE round = 0'))).length === 0) {
      const validation_f1 = f1Of(narrow(run, [original.name], prs));
      await end(0, { outcome: 'original', reason: 'The variant as it was given.', validation_f1 });
    }
    return prs;
  }

  async function chooseParent(round: number, validation: string[]): Promise<string> {
    const pool = [original.name, ...rounds.flatMap((one) => (one.outcome === 'accepted' ? one.candidate : []))];
    const run = await measure(pool, validation);
    const scores = new Map(pool.map((name) => [name, validation.map((pr) => f1Of(narrow(run, [name], [pr])) ?? 1)]));
    const tickets = [...ticketsOf(scores).entries()];
    return shuffled(tickets, [seed, round])[0]?.[1] as string;
  }

  /** A batch of which nothing can be reviewed gives way to another. */
  async function drawBatch(parent: string, round: number, from = split.training): Promise<ScoredRun> {
    const batch = batchOf(from, search.batchPrs, round, seed);
    const [run, rest] = [await measure([parent], batch), from.filter((pr) => !batch.includes(pr))];
    return run.jobs.every(isLost) && rest.length > 0 ? drawBatch(parent, round, rest) : run;
  }

  async function proposeEdit(round: number, validation: string[]): Promise<void> {
    const parent = await chooseParent(round, validation);
    const drawn = await drawBatch(parent, round);
    const batch = finishedBy(drawn, parent);
    const evidence = {
      run: narrow(drawn, [parent], batch),
      sessions: store.folders.sessions,
      templates: promptsOf(parent, rounds, search.prompts),
      tried: rounds.map(({ rationale, outcome = '', reason = '' }) => ({ rationale, outcome, reason })),
    };
    const { budget } = await judgeAccount(
      { ...stage, budget: await allowance.open(await kept()) },
      'proposal',
      undefined,
    );
    const edit = await propose(withBudget(search.proposer, budget), evidence, stage.signal);
    const candidate = `${original.name.slice(0, 72)}+${round}`;
    await store.append({ proposals: [{ round, candidate, parent, batch, ...edit }] });
    rounds = await readRounds(store);
  }

  async function refusalOf({ round, candidate, parent, edits }: Proposal): Promise<string | undefined> {
    const of = (name: string): Templates => promptsOf(name, rounds, search.prompts);
    const earlier = [original.name, ...rounds.filter((one) => one.round < round).map((one) => one.candidate)];
    const references = await store.read((select) => select<Rows['refs']>('FROM refs ORDER BY ref_id'));
    const twin = earlier.find((name) => digest(of(name)) === digest(of(candidate)));
    const refusal = refuseEdit(edits, { parent: of(parent), original: search.prompts, references });
    return refusal ?? (twin && `Has the same prompts as ${twin}.`);
  }

  /** `ending` is set if the result cannot be trusted, and `refusal` if it does not count as a gain. */
  async function race(first: string, second: string, prs: string[]) {
    const { comparison, run } = compareOn(await measure([first, second], prs), first, second);
    const fault = faultIn(run);
    const [before, after] = [comparison.first.f1, comparison.second.f1];
    const figures = `${metricOf(comparison)} ${points(after ?? 0)} against ${points(before ?? 0)} for ${first}`;
    return { before, after, figures, fault, refusal: fault ? undefined : refuseGain(comparison, run) };
  }

  async function decide(proposal: Proposal, validation: string[]): Promise<Ending> {
    const { candidate, parent, batch, edits, rationale } = proposal;
    if (Object.keys(edits).length === 0) return { outcome: 'failed', reason: rationale };
    const refusal = await refusalOf(proposal);
    if (refusal) return { outcome: 'refused', reason: refusal };

    const heat = await race(parent, candidate, batch);
    if (heat.fault) return { outcome: 'failed', reason: heat.fault };
    const onBatch = { parent_batch_f1: heat.before, batch_f1: heat.after };
    if ((heat.after ?? 0) <= (heat.before ?? 0))
      return { outcome: 'no_better', reason: `On the batch, ${heat.figures}.`, ...onBatch };
    if (heat.refusal) return { outcome: 'refused', reason: heat.refusal, ...onBatch };

    // Against the original, so that small losses cannot add up along a lineage.
    const final = await race(original.name, candidate, validation);
    if (final.fault) return { outcome: 'failed', reason: final.fault, ...onBatch };
    const figures = { ...onBatch, validation_f1: final.after };
    const reason = `On validation, ${final.figures}.`;
    if (!final.refusal) return { outcome: 'accepted', reason, ...figures };
    if ((final.after ?? 0) <= (final.before ?? 0)) return { outcome: 'no_better', reason, ...figures };
    return { outcome: 'refused', reason: final.refusal, ...figures };
  }

  try {
    for (let round = count(rounds, ({ outcome }) => outcome) + 1; round <= search.rounds; round++) {
      const begun = rounds.length === round;
      const validation = await measureOriginal();
      if (!begun) {
        if (!(await allowance.affords(neededFor(search, await allowance.rates())))) return 'budget';
        await proposeEdit(round, validation);
      }
      const proposal = rounds.at(-1) as Proposal;
      const ending = await decide(proposal, validation);
      await end(round, ending);
      stage.log(
        `Round ${round}: ${proposal.candidate}, from ${proposal.parent}: ${ending.outcome.replace('_', ' ')}. ${ending.reason}`,
      );
      rounds = await readRounds(store);
    }
    return 'rounds';
  } catch (error) {
    if (error instanceof LimitError) return 'budget';
    throw error;
  }
}
