import { UsageError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { cutFlags } from '../cut.ts';
import { JOB_STATUSES, type RunOutline, type Score } from '../run.ts';
import { MIN_REPOSITORIES } from '../statistics/intervals.ts';
import { METRICS, type ReviewerSummary } from './types.ts';

/** Why a score is not the run's current result, if it is not. */
export function outdatedNote({ run_id, score, outdated: { jobs, reviewers } }: RunOutline): string[] {
  const missing = [
    ...(jobs > 0 ? [`newer results of ${plural(jobs, 'job')}`] : []),
    ...(reviewers.length > 0 ? [`the results of ${reviewers.join(', ')}`] : []),
  ];
  if (missing.length === 0) return [];
  return [`${score.score_id} is out of date: it lacks ${missing.join(' and ')}. Run: ${scoreCommand(run_id, score)}`];
}

/** Throws a `UsageError` if the score lacks that reviewer. */
export function reviewerOf(run: RunOutline, name: string): RunOutline['reviewers'][number] {
  const entry = run.reviewers.find(({ reviewer }) => reviewer === name);
  if (entry) return entry;
  const known = run.reviewers.map(({ reviewer }) => reviewer).join(', ');
  const problem = `${run.score.score_id} of the run "${run.run_id}" has no reviewer "${name}". It has ${known}.`;
  throw new UsageError([problem, ...outdatedNote(run)].join(' '));
}

/** The command that scores a run as `score` was made. A model judge also needs its settings. */
export function scoreCommand(runId: string, { judge, protocol, k, cut }: Score): string {
  const model = judge.type === 'model' ? ` --judge-model ${judge.model}` : '';
  return `reviewlab score --run-id ${runId} --judge ${judge.type}${model} --protocol ${protocol} --k ${protocol === 'one-to-one' ? k : 1}${cutFlags(cut)}`;
}

export function describeFailure({ stage, count }: { stage: string; count: number }): string {
  return `the ${stage} stage failed ${plural(count, 'time')}`;
}

/** What undecided pairs mean for the rates. */
export function openRates(protocol: Score['protocol']): string {
  return protocol === 'grounded'
    ? 'recall is a lower bound, and precision may move either way'
    : 'the rates are lower bounds';
}

function reviewerGaps(
  { reviewer, jobs, undecided, undecided_other, micro, matched_at_most, failed_stages }: ReviewerSummary,
  { protocol }: Score,
): string[] {
  const unfinished = JOB_STATUSES.filter((status) => status !== 'completed' && jobs[status] > 0);
  const statuses = unfinished.map((status) => `${jobs[status]} ${status}`).join(', ');
  return [
    ...failed_stages.map(
      (failed) =>
        `${describeFailure(failed)} in ${plural(failed.jobs, 'job')}, so these figures are not those of the reviewer as configured. Review again to retry.`,
    ),
    unfinished.length > 0 &&
      `${jobs.planned - jobs.completed} of ${plural(jobs.planned, 'job')} unfinished (${statuses}); their references stay in the micro rates.`,
    undecided > 0 &&
      `${plural(undecided, 'pair')} undecided by the judge, so ${openRates(protocol)}: ${micro.matched} matched, and at most ${matched_at_most}. Score again to retry.`,
    undecided_other > 0 &&
      `${plural(undecided_other, 'pair')} with a dropped candidate, a known-incorrect reference or a wider k undecided. The headline rates do not depend on them; causes and stage figures may. Score again to retry.`,
  ].flatMap((gap) => (gap ? `${reviewer}: ${gap}` : []));
}

export function gapsOf(run: RunOutline, reviewers: ReviewerSummary[]): string[] {
  return [...outdatedNote(run), ...reviewers.flatMap((summary) => reviewerGaps(summary, run.score))];
}

/** What a reader must know about the judge and protocol. */
export function scoreCaveats({ judge, protocol, cut }: Score): string[] {
  return [
    cut && `A cut was applied to the stored comments:${cutFlags(cut)}.`,
    judge.type === 'lexical' && 'The lexical judge measures word overlap. This is no semantic score.',
    judge.refused &&
      `The judge's provider refused the setting of ${Object.keys(judge.refused).join(', ')}, so its default applied.`,
    protocol === 'file-coverage' &&
      'File coverage has no line test and lets one comment cover several references. Never set its figures beside one-to-one figures.',
    protocol === 'grounded' &&
      "These are ReviewBench's grounded rates, by this judge and not by its leaderboard's. Precision counts only claims, the comments that are first to match a labelled finding, so noise costs nothing: audit the run for that. Never set these figures beside those of another protocol.",
  ].filter((caveat) => typeof caveat === 'string');
}

export const CLUSTERED_BY_PR = `With fewer than ${MIN_REPOSITORIES} repositories, intervals are clustered by PR. They hold for these repositories, not for others.`;

export function caveatsOf(run: RunOutline, reviewers: ReviewerSummary[]): string[] {
  const byPr = (rates: 'micro' | 'completed_only'): boolean =>
    reviewers.some((summary) => summary[rates].cluster_by === 'pr' && summary[rates].clusters > 0);
  return [
    ...scoreCaveats(run.score),
    run.search &&
      `This is an optimisation's search. Each candidate's rates are of the pull requests that it got as far as, and only its differences are paired. The held-out run is ${run.search.test_run}.`,
    'An unmatched comment is not a proven false alarm: the references do not list every real problem.',
    byPr('micro') ? CLUSTERED_BY_PR : byPr('completed_only') && `Completed jobs only: ${CLUSTERED_BY_PR}`,
    reviewers.some(({ micro }) => METRICS.some((metric) => micro[metric] !== null && !micro.intervals[metric])) &&
      'A rate that rests on a single pull request or repository has no interval, since there is no spread to measure.',
    run.dataset.name === 'sample' && "The sample's references are model-labelled, and too few to rank reviewers.",
  ].filter((caveat) => typeof caveat === 'string');
}
