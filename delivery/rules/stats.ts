import { count, groupBy, sum } from '../../common/collections.ts';
import type { Hit, Run } from './runs.ts';

export const RARE_BELOW = 0.05;

export interface RuleStats {
  name: string;
  owner?: string;
  /** Those in which the rule applied to a file. */
  runs: number;
  /** Those of them in which it had a finding, whatever became of that. */
  fired: number;
  /** A finding that several reviews repeat counts once. */
  findings: number;
  blockers: number;
  accepted: number;
  fixed: number;
  dismissed: number;
  reactions: { up: number; down: number };
  /** Accepted or fixed, among those and the dismissed. Null while there is none of these. */
  acceptance: number | null;
  /** It seldom fires, or its globs matched nothing in any review. */
  rare: boolean;
}

/** The figures of every user rule that is in `current` or took part in one of the runs. */
export function ruleStats(runs: Run[], current: Run['rules']): RuleStats[] {
  const named = groupBy([...current, ...runs.flatMap(({ rules }) => rules)], ({ name }) => name);
  const tallies = runs.map(({ rules, hits }) => ({
    applied: new Set(rules.map(({ name }) => name)),
    byRule: groupBy(hits, ({ rule }) => rule),
  }));
  return [...named].map(([name, [newest]]) => {
    // A later push may carry a finding whose file it did not review again.
    const found = tallies.flatMap(({ applied, byRule }): Hit[][] =>
      applied.has(name) || byRule.has(name) ? [byRule.get(name) ?? []] : [],
    );
    const hits = found.flat();
    const findings = [...groupBy(hits, ({ id }) => id).values()];
    const outcomes = findings.map((repeats) => repeats.find(({ outcome }) => outcome)?.outcome);
    const ended = (as: Hit['outcome']): number => count(outcomes, (outcome) => outcome === as);
    const [accepted, fixed, dismissed] = [ended('accepted'), ended('fixed'), ended('dismissed')];
    const decided = accepted + fixed + dismissed;
    const fired = count(found, ({ length }) => length);
    return {
      name,
      owner: newest?.owner,
      runs: found.length,
      fired,
      findings: findings.length,
      blockers: count(findings, (repeats) => repeats.some(({ severity }) => severity === 'blocker')),
      accepted,
      fixed,
      dismissed,
      reactions: { up: sum(hits, (hit) => hit.reactions?.up ?? 0), down: sum(hits, (hit) => hit.reactions?.down ?? 0) },
      acceptance: decided > 0 ? (accepted + fixed) / decided : null,
      rare: runs.length > 0 && fired / (found.length || 1) < RARE_BELOW,
    };
  });
}
