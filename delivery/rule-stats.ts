import type { Comment } from '../change/finding.ts';
import type { SessionOutline } from '../reviewers/session/store.ts';
import type { Decision } from './decisions/store.ts';
import { pairUp } from './identity.ts';

export const STATS_DAYS = 30;
export const RARE_BELOW = 0.05;

interface RuleStats {
  name: string;
  owner?: string;
  /** Reviews in which the rule applied to a file. */
  runs: number;
  /** Those of them in which it had a finding. */
  fired: number;
  /** A finding that several reviews repeat counts once. */
  findings: number;
  accepted: number;
  dismissed: number;
  /** Accepted among decided. Null while none is decided. */
  acceptance: number | null;
  /** It seldom fires, or its globs matched nothing in any review. */
  rare: boolean;
}

/** The figures of every user rule that is in `current` or took part in one of the sessions, newest first. */
export function ruleStats(
  sessions: SessionOutline[],
  decisions: Decision[],
  current: { name: string; owner?: string }[],
): RuleStats[] {
  // A resumed review is one run, and a review that got nowhere gave no rule a chance to fire.
  const superseded = new Set(sessions.map(({ start }) => start.resumed_from));
  const runs = sessions.flatMap(({ start, end }) =>
    end && ['complete', 'partial'].includes(end.result.status) && !superseded.has(start.session_id)
      ? [{ rules: start.rules.filter(({ layer }) => layer !== 'built-in'), comments: end.result.comments }]
      : [],
  );
  const owners = new Map<string, string | undefined>();
  for (const { name, owner } of [...current, ...runs.flatMap((run) => run.rules)]) {
    if (!owners.has(name)) owners.set(name, owner);
  }
  return [...owners].map(([name, owner]) => {
    const found: Comment[][] = runs
      .filter((run) => run.rules.some((rule) => rule.name === name))
      .map((run) => run.comments.filter((comment) => comment.rule === name));
    const decided = [
      ...new Set(found.flatMap((comments) => [...pairUp(comments, decisions, { unchanged: true }).values()])),
    ];
    const accepted = decided.filter(({ decision }) => decision === 'accepted').length;
    const fired = found.filter((comments) => comments.length > 0).length;
    return {
      name,
      owner,
      runs: found.length,
      fired,
      findings: new Set(found.flat().map(({ id }) => id)).size,
      accepted,
      dismissed: decided.length - accepted,
      acceptance: decided.length > 0 ? accepted / decided.length : null,
      rare: runs.length > 0 && fired / (found.length || 1) < RARE_BELOW,
    };
  });
}
