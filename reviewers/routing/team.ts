import { atLeast, type FileOutcome, type Finding, isPlaced } from '../../change/finding.ts';
import type { ReviewTask, TaskFile } from '../../change/task.ts';
import { groupBy } from '../../common/collections.ts';
import { FatalError } from '../../common/errors.ts';
import { scope } from '../../common/signals.ts';
import { plural } from '../../common/text.ts';
import { createBudget } from '../../models/budget.ts';
import { addUsage, NO_USAGE } from '../../models/usage.ts';
import { addsNothing, buildResult, partsOf, type ResultParts } from '../result.ts';
import { finishedItems, type ReviewControl, type ReviewEvent, type Reviewer } from '../reviewer.ts';

export interface Team {
  shares: Share[];
  fallback?: Member;
  checker?: Member;
  /** For all agents together. */
  budgetTokens?: number;
}

/** Several agents as one reviewer, for the task that their shares were made from. */
export function createTeam(team: Team): Reviewer {
  const { shares, fallback, checker } = team;
  const members = [...shares.map(({ agent }) => agent), fallback, checker].filter((agent) => agent !== undefined);
  return {
    identity: {
      type: 'agents',
      agents: Object.fromEntries(members.map(({ name, reviewer }) => [name, reviewer.identity])),
      reviewers: shares.map(({ agent }) => agent.name),
      fallback_agent: fallback?.name,
      cross_check: checker?.name,
    },
    async check() {
      // An agent that cannot start has failed like any other, which is what a fallback is for.
      const covered = fallback && (await Promise.allSettled([fallback.reviewer.check?.()]))[0].status === 'fulfilled';
      if (!covered) await Promise.all(shares.map(({ agent }) => agent.reviewer.check?.()));
    },
    async review(task, control) {
      const { signal, abort, close } = scope(control.signal);
      const budget = createBudget({ name: '--budget-tokens', tokens: team.budgetTokens }, control.budget);
      const run = (share: Share): Promise<Required<ResultParts>> =>
        runShare(share, team, task, { ...control, signal, budget }, abort);
      const all = await Promise.all(shares.map(run)).finally(close);
      const files = all.flatMap((parts) => parts.files);
      return buildResult(task, {
        files: [...groupBy(files, ({ path }) => path).values()].map(joinOutcomes),
        findings: [...task.findings, ...all.flatMap((parts) => parts.findings)],
        dropped: all.flatMap((parts) => parts.dropped),
        summary: all.flatMap((parts) => parts.summary || []).join('\n\n'),
        warnings: all.flatMap((parts) => parts.warnings),
        failed_stages: all.flatMap((parts) => parts.failed_stages),
        usage: all.map((parts) => parts.usage).reduce(addUsage, NO_USAGE),
        stoppedBy: signal.reason,
      });
    },
  };
}

async function runShare(
  share: Share,
  { fallback, checker }: Team,
  task: ReviewTask,
  control: ReviewControl,
  stopAll: (reason: Error) => void,
): Promise<Required<ResultParts>> {
  const { name } = share.agent;
  const { byFallback, ...found } = await withFallback(share, fallback, task, control);
  if (found.stoppedBy instanceof FatalError) stopAll(found.stoppedBy);
  const named = (file: FileOutcome): FileOutcome =>
    file.reason ? { ...file, reason: `${name}: ${file.reason}` } : file;
  const parts = { ...found, files: found.files.map(named) };
  const foundBy = (finding: Finding): string => (fallback && byFallback?.has(finding) ? fallback.name : name);
  return checker ? crossCheck(parts, { ...share, agent: checker }, foundBy, task, control) : parts;
}

/** A file is reviewed only if all its agents finished. */
function joinOutcomes(outcomes: FileOutcome[]): FileOutcome {
  const failed = outcomes.filter(({ status }) => status === 'failed');
  const [first] = failed;
  if (!first) return outcomes[0] as FileOutcome;
  const partial = failed.length < outcomes.length || failed.some((outcome) => outcome.partial);
  return { ...first, reason: failed.map(({ reason }) => reason).join(' '), ...(partial && { partial }) };
}

export interface Member {
  name: string;
  reviewer: Reviewer;
}

/** An agent's share of the task: some files, each with only the rules that are the agent's. */
interface Share {
  agent: Member;
  files: TaskFile[];
}

const NOTHING: Required<ResultParts> = {
  files: [],
  findings: [],
  dropped: [],
  summary: '',
  warnings: [],
  failed_stages: [],
  usage: NO_USAGE,
  stoppedBy: undefined,
};

/** Runs one agent on its share. `tag` marks its events, and picks its own checkpoints out of an earlier session. */
async function delegate(
  share: Share,
  tag: string,
  task: ReviewTask,
  control: ReviewControl,
): Promise<Required<ResultParts>> {
  if (share.files.length === 0) return NOTHING;
  const part = { ...task, files: share.files, leftOut: [], findings: [], warnings: [] };
  const emit = (event: ReviewEvent): void =>
    control.emit(
      'operation' in event ? { ...event, operation: `${tag}: ${event.operation}` } : { ...event, agent: tag },
    );
  const resumed = control.resumed?.filter((checkpoint) => checkpoint.agent === tag);
  return partsOf(await share.agent.reviewer.review(part, { ...control, emit, resumed }), part);
}

/** The fallback agent reviews the files that the share's own agent failed on, by the same rules. */
async function withFallback(
  share: Share,
  fallback: Member | undefined,
  task: ReviewTask,
  control: ReviewControl,
): Promise<Required<ResultParts> & { byFallback?: Set<Finding> }> {
  const { name } = share.agent;
  const tag = `${fallback?.name} for ${name}`;
  const takenOver = finishedItems(control.resumed?.filter((checkpoint) => checkpoint.agent === tag) ?? []);
  const first = await delegate(
    { ...share, files: share.files.filter(({ path }) => !takenOver.has(path)) },
    name,
    task,
    control,
  );
  const outcomes = new Map(first.files.map((file) => [file.path, file]));
  const left = share.files.filter(({ path }) => outcomes.get(path)?.status !== 'reviewed');
  if (!fallback || fallback === share.agent || left.length === 0 || control.signal.aborted) return first;

  const second = await delegate({ agent: fallback, files: left }, tag, task, control);
  const reasonOf = (path: string): string => outcomes.get(path)?.reason ?? 'it failed in an earlier session';
  const both = (file: FileOutcome): FileOutcome =>
    file.status === 'failed'
      ? { ...file, reason: `${reasonOf(file.path)} Then its fallback ${fallback.name}: ${file.reason}` }
      : file;
  const reasons = [...new Set(left.map(({ path }) => reasonOf(path)))].slice(0, 3).join(' ');
  return {
    files: [...first.files.filter((file) => file.status === 'reviewed'), ...second.files.map(both)],
    findings: [
      ...first.findings,
      ...second.findings.filter((found) => !first.findings.some((other) => addsNothing(found, other))),
    ],
    dropped: [...first.dropped, ...second.dropped],
    summary: [first.summary, second.summary].filter(Boolean).join('\n\n'),
    warnings: [
      ...first.warnings,
      `The fallback agent ${fallback.name} took over ${plural(left.length, 'file')} from ${name}. ${reasons}`,
      ...second.warnings,
    ],
    failed_stages: [...first.failed_stages, ...second.failed_stages],
    usage: addUsage(first.usage, second.usage),
    stoppedBy: second.stoppedBy,
    byFallback: new Set(second.findings),
  };
}

/** Two agents rarely quote the same lines for one fault. */
const NEAR_LINES = 3;

/**
 * Has a second agent review the files with blockers, by the same rules and without seeing them. A blocker that it does
 * not find becomes medium. One stands if the second agent fails in any stage, or is the agent that `foundBy` names.
 */
async function crossCheck(
  parts: Required<ResultParts>,
  checker: Share,
  foundBy: (finding: Finding) => string,
  task: ReviewTask,
  control: ReviewControl,
): Promise<Required<ResultParts>> {
  const { name } = checker.agent;
  const isBlocker = (finding: Finding): boolean => finding.severity === 'blocker';
  const paths = new Set(
    parts.findings.filter((found) => isBlocker(found) && foundBy(found) !== name).map(({ path }) => path),
  );
  const files = checker.files.filter(({ path }) => paths.has(path));
  // Its findings are only a second opinion, so they must not pass for the review's own in checkpoints.
  const emit: ReviewControl['emit'] = (event) => ('operation' in event ? control.emit(event) : undefined);
  const second = await delegate({ ...checker, files }, `${name} cross-checking`, task, { ...control, emit });

  const warnings = [...parts.warnings];
  const failed_stages = [...parts.failed_stages, ...second.failed_stages];
  // An issue with a bad quote, or under the severity cut, was still seen.
  const sightings = [
    ...second.findings,
    ...second.dropped.filter(({ dropped_by }) => ['evidence', 'severity'].includes(dropped_by)),
  ];
  const judge = (blocker: Finding): Finding => {
    const noted = (note: string): Finding => ({ ...blocker, note: [blocker.note, note].filter(Boolean).join(' ') });
    if (foundBy(blocker) === name) return noted(`Not cross-checked: ${name} found it and is also the second agent.`);
    if (sightings.some((other) => confirms(other, blocker))) return noted(`Also found by ${name}.`);
    const outcome = second.files.find(({ path }) => path === blocker.path);
    if (!outcome) return noted(`Not cross-checked: its file is not among those that ${name} reviews.`);
    if (outcome.status === 'reviewed' && second.failed_stages.length === 0) {
      return { ...noted(`Lowered from blocker: the cross-check by ${name} did not find it.`), severity: 'medium' };
    }
    warnings.push(`The cross-check by ${name} failed, so its blockers stand. ${outcome.reason ?? ''}`.trim());
    failed_stages.push({ stage: 'cross-check', count: 1 });
    return noted(`The cross-check by ${name} failed, so this blocker stands.`);
  };
  const findings = parts.findings.map((finding) => (isBlocker(finding) ? judge(finding) : finding));
  return { ...parts, findings, warnings, failed_stages, usage: addUsage(parts.usage, second.usage) };
}

/** In doubt the blocker stands, but a remark on style near it is no second sighting. */
function confirms(other: Finding, blocker: Finding): boolean {
  if (other.path !== blocker.path) return false;
  const comparable = isPlaced(other) && isPlaced(blocker) && other.side === blocker.side;
  const gap = Math.max(other.start_line - blocker.end_line, blocker.start_line - other.end_line);
  return (!comparable || gap <= NEAR_LINES) && (other.category === blocker.category || atLeast(other.severity, 'high'));
}
