// What rule statistics count: this machine's sessions, or a team's results.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Comment, Severity } from '../../change/finding.ts';
import { byText, groupBy } from '../../common/collections.ts';
import { messageOf, UsageError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { type SessionOutline, stampOf } from '../../reviewers/session/store.ts';
import type { Decision } from '../decisions/store.ts';
import { pairUp } from '../identity.ts';
import { type PrintedResult, readResult } from '../printed.ts';

/** A finding under a rule, and what became of it. */
export interface Hit {
  id: string;
  rule?: string;
  severity?: Severity;
  outcome?: 'accepted' | 'fixed' | 'dismissed';
  reactions?: { up: number; down: number };
}

/** One chance for each of these rules to fire. Lists of runs start with the newest. */
export interface Run {
  rules: { name: string; owner?: string }[];
  hits: Hit[];
}

const hitOf = ({ id, rule, severity, reactions }: Hit, outcome?: Hit['outcome']): Hit => ({
  id,
  rule,
  severity,
  reactions,
  outcome,
});

/** A decided finding goes by its decision's id, which holds while its own shifts. */
function withDecisions(comments: Comment[], decisions: Decision[]): Hit[] {
  const pairs = pairUp(comments, decisions, { unchanged: true });
  return comments.map((comment) => {
    const made = pairs.get(comment);
    return hitOf({ ...comment, id: made?.id ?? comment.id }, made?.decision);
  });
}

export function sessionRuns(sessions: SessionOutline[], decisions: Decision[]): Run[] {
  // A resumed review is one run, and a review that got nowhere gave no rule a chance to fire.
  const superseded = new Set(sessions.map(({ start }) => start.resumed_from));
  return sessions.flatMap(({ start, end }) => {
    if (!end || !['complete', 'partial'].includes(end.result.status) || superseded.has(start.session_id)) return [];
    const rules = start.rules.filter(({ layer }) => layer !== 'built-in');
    return [{ rules, hits: withDecisions(end.result.comments, decisions) }];
  });
}

/** The results in these files, and in the JSON files under these folders. A folder may hold other files too. */
export async function* savedResults(paths: string[], warn: (message: string) => void): AsyncGenerator<PrintedResult> {
  for (const path of paths) {
    if (!(await stat(path).catch(() => undefined))?.isDirectory()) {
      yield readResult(path);
      continue;
    }
    let found = 0;
    for (const name of (await readdir(path, { recursive: true })).filter((name) => /\.json$/i.test(name)).sort()) {
      const result = await readResult(join(path, name)).catch((error) => warn(`Not counted: ${messageOf(error)}`));
      if (!result) continue;
      found++;
      yield result;
    }
    if (found === 0)
      throw new UsageError(`${path} holds no result. Save them with: review --format json --output FILE`);
  }
}

interface Counting {
  decisions: Decision[];
  /** Only the requests of this project count. Without it, results of several projects are refused. */
  project?: string;
  since?: Date;
  warn(message: string): void;
}

/** The results of one pull request, or else of one commit, are one run. The latest word on a finding holds. */
export async function resultRuns(
  results: AsyncIterable<PrintedResult> | PrintedResult[],
  { decisions, project: wanted, since, warn }: Counting,
): Promise<Run[]> {
  const reviews: (Run & { change: string; stamp: string })[] = [];
  const projects = new Set<string>();
  let older = 0;
  for await (const { session_id: stamp, input, pull_request: request, rules, ...result } of results) {
    const project = request?.project.toLowerCase();
    if (project) projects.add(project);
    if (!input || (wanted && project && project !== wanted.toLowerCase())) continue;
    if (!rules) {
      older++;
      continue;
    }
    const commit = ['commit', 'range'].includes(input.mode) ? input.head : null;
    const hits = [
      ...(result.fixed ?? []).map((finding) => hitOf(finding, 'fixed')),
      ...result.dismissed.map((finding) => hitOf(finding, 'dismissed')),
      ...withDecisions(result.comments, decisions),
    ];
    reviews.push({ change: request ? `#${request.number}` : `${commit ?? stamp}`, stamp: stamp ?? '', rules, hits });
  }
  if (wanted ? projects.size > 0 && !projects.has(wanted.toLowerCase()) : projects.size > 1) {
    throw new UsageError(`The results are of ${[...projects].join(', ')}. Choose one with --project.`);
  }
  if (older > 0) warn(`Not counted: ${plural(older, 'result')} with no list of rules, as older releases saved them.`);

  const oldest = since ? stampOf(since) : '';
  reviews.sort((a, b) => byText(b.stamp, a.stamp));
  return [...groupBy(reviews, ({ change }) => change).values()]
    .filter((pushes) => pushes.some(({ stamp }) => stamp >= oldest))
    .map((pushes) => {
      const latest = new Map<string, Hit>();
      for (const hit of pushes.toReversed().flatMap(({ hits }) => hits)) {
        // A dismissed finding states no severity, and a result that was only saved knows of no reactions.
        const { severity, reactions } = latest.get(hit.id) ?? {};
        latest.set(hit.id, { ...hit, severity: hit.severity ?? severity, reactions: hit.reactions ?? reactions });
      }
      return { rules: pushes.flatMap(({ rules }) => rules), hits: [...latest.values()] };
    });
}
