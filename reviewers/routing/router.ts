import type { OpenPolicy } from '../../change/policy.ts';
import type { ReviewTask, TaskFile } from '../../change/task.ts';
import { decidedBy, tuningOf, without } from '../../change/tuning.ts';
import { groupBy } from '../../common/collections.ts';
import type { Config } from '../config/load.ts';
import { reviewerEnvironment } from '../config/load.ts';
import { createReviewer } from '../registry.ts';
import type { Reviewer } from '../reviewer.ts';
import type { ReviewerEnvironment, ReviewerSpec } from '../spec.ts';
import { type Agents, knownAgents, namedAgents, specOf } from './agents.ts';
import type { Member } from './team.ts';

export interface Routing {
  task: ReviewTask;
  policy: OpenPolicy;
  /** As the user's configuration defines them. */
  agents: Agents;
  /** The value of --reviewer, which replaces the policy's default agent. Rules keep the agents that they name. */
  chosen?: string;
  environment: ReviewerEnvironment;
  /** Takes the place of `createReviewer`, for a caller that shares agents between its tasks. */
  build?(name: string, spec: ReviewerSpec, environment: ReviewerEnvironment): Promise<Reviewer>;
}

/**
 * What the configuration gives agents, under a policy. Flags and variables win over its limits. Only a flag wins over
 * its tuning, so that a setting left in someone's shell or own file does not give them another reviewer than the team's.
 */
export function environmentUnder(policy: OpenPolicy, config: Config): ReviewerEnvironment {
  const { timeout, max_tokens, min_severity } = policy;
  const limits = { ...(timeout !== undefined && { timeout }), ...(max_tokens && { budget_tokens: max_tokens }) };
  const own = without({ ...config.options, ...limits, ...config.overrides }, decidedBy(policy));
  const options = { ...own, ...tuningOf(policy), ...config.insisted };
  return { ...reviewerEnvironment(config), options, gate: min_severity };
}

/** A warning for each variable that the policy leaves without effect. */
export function overruledVariables(policy: OpenPolicy, { overrides, insisted }: Config): string[] {
  return decidedBy(policy)
    .filter((key) => key in overrides && !(key in insisted) && overrides[key] !== policy[key])
    .map(
      (key) =>
        `CODE_REVIEW_${key.toUpperCase()} is ignored, as the policy decides it. Use --${key.replaceAll('_', '-')}.`,
    );
}

/**
 * The reviewer for this task under a policy. It builds only the agents that the task needs, and one that has it all to
 * itself is returned as it is. Throws a `UsageError` for any name that is not defined, needed now or not.
 */
export async function createRouter(routing: Routing): Promise<Reviewer> {
  const { task, policy, agents, chosen, environment, build = (_, spec) => createReviewer(spec, environment) } = routing;
  const known = knownAgents(agents, chosen);
  const usual = chosen ?? policy.agent ?? 'project';
  const spec = specOf(known, usual, chosen ? '--reviewer' : 'the policy');
  // The policy tunes the default agent, however this user has defined it. Any other keeps its own settings.
  if (!chosen && spec.type === 'project') known.set(usual, without(spec, decidedBy(policy)));
  for (const [name, setting] of namedAgents(policy)) if (name) specOf(known, name, setting);

  const filesByAgent = assign(task.files, usual);
  if (filesByAgent.size === 0) filesByAgent.set(usual, []);
  const built = new Map<string, Member>();
  for (const name of new Set([...filesByAgent.keys(), policy.fallback_agent, policy.cross_check])) {
    if (name) built.set(name, { name, reviewer: await build(name, specOf(known, name, 'a rule'), environment) });
  }
  const agentOf = (name = ''): Member | undefined => built.get(name);
  const [only] = built.values();
  if (only && built.size === 1 && !policy.cross_check) return only.reviewer;

  const { createTeam } = await import('./team.ts');
  return createTeam({
    shares: [...filesByAgent].map(([name, files]) => ({ agent: agentOf(name) as Member, files })),
    fallback: agentOf(policy.fallback_agent),
    checker: agentOf(policy.cross_check),
    budgetTokens: environment.options?.budget_tokens,
  });
}

/** Each agent's files, holding only the rules that are that agent's. */
function assign(files: TaskFile[], usual: string): Map<string, TaskFile[]> {
  const assigned = new Map<string, TaskFile[]>();
  for (const file of files) {
    const rulesByAgent = groupBy(file.rules, (rule) => rule.agent ?? usual);
    if (rulesByAgent.size === 0) rulesByAgent.set(usual, []);
    for (const [name, rules] of rulesByAgent) {
      if (!assigned.get(name)?.push({ ...file, rules })) assigned.set(name, [{ ...file, rules }]);
    }
  }
  return assigned;
}
