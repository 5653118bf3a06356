import type { OpenPolicy } from '../../change/policy.ts';
import { UsageError } from '../../common/errors.ts';
import type { ReviewerSpec } from '../spec.ts';

export type Agents = Record<string, ReviewerSpec>;

/** These need no definition. Claude Code spends the user's login, so a repository's policy cannot name it unasked. */
const BUILT_IN: Agents = { project: { type: 'project' }, baseline: { type: 'baseline' } };

/** Every agent that may be named. `chosen` is the value of --reviewer. */
export function knownAgents(agents: Agents, chosen?: string): Map<string, ReviewerSpec> {
  return new Map(
    Object.entries({ ...BUILT_IN, ...(chosen === 'claude' && { claude: { type: 'claude' } }), ...agents }),
  );
}

/** Each agent that a policy names, with the setting that names it. */
export function namedAgents(policy: OpenPolicy): [name: string | undefined, setting: string][] {
  return [
    [policy.fallback_agent, 'fallback_agent'],
    [policy.cross_check, 'cross_check'],
    ...policy.rules.map(({ agent, name }): [string | undefined, string] => [agent, `the rule ${name}`]),
  ];
}

export function specOf(known: Map<string, ReviewerSpec>, name: string, setting: string): ReviewerSpec {
  const spec = known.get(name);
  if (spec) return spec;
  throw new UsageError(
    `The agent "${name}", named by ${setting}, is not defined. Add it under "agents" in your configuration file. ` +
      `Known agents: ${[...known.keys()].join(', ')}.`,
  );
}
