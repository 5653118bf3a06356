import { isDeepStrictEqual } from 'node:util';
import type { OpenPolicy } from '../../change/policy.ts';
import { messageOf } from '../../common/errors.ts';
import { createModel } from '../../models/client.ts';
import { probe } from '../../models/probe.ts';
import type { RoleSettings } from '../../models/settings.ts';
import { measured } from '../../models/window.ts';
import { findCli, isLoggedIn } from '../claude/cli.ts';
import { createClaudeReviewer } from '../claude/reviewer.ts';
import { resolveRoles } from '../config/roles.ts';
import { PROTOCOL_VERSION, probeAgent } from '../external/protocol.ts';
import { rehearse } from '../project/rehearse.ts';
import { createTransport } from '../registry.ts';
import type { ReviewerEnvironment, ReviewerSpec } from '../spec.ts';
import { type Agents, knownAgents, namedAgents, specOf } from './agents.ts';

export interface AgentCheck {
  name: string;
  ok: boolean;
  /** What was reached, or what is wrong and how to fix it. */
  detail: string;
}

/** Reaches each defined agent, and reports each one that `policy` names and the configuration lacks. */
export function checkAgents(
  agents: Agents,
  environment: ReviewerEnvironment,
  signal: AbortSignal,
  policy?: OpenPolicy,
): Promise<AgentCheck[]> {
  const known = knownAgents(agents);
  const named = policy ? [[policy.agent, 'the policy'] as const, ...namedAgents(policy)] : [];
  const settings = new Map([
    ...Object.keys(agents).map((name) => [name, 'the configuration'] as const),
    ...named.flatMap(([name, setting]) => (name && !known.has(name) ? [[name, setting] as const] : [])),
  ]);
  return Promise.all(
    [...settings].map(async ([name, setting]) => {
      try {
        return { name, ok: true, detail: await reach(specOf(known, name, setting), environment, signal) };
      } catch (error) {
        return { name, ok: false, detail: messageOf(error) };
      }
    }),
  );
}

async function reach(spec: ReviewerSpec, environment: ReviewerEnvironment, signal: AbortSignal): Promise<string> {
  const reachModel = async (settings: RoleSettings): Promise<string> => {
    const model = createModel(settings);
    if (spec.type !== 'project') await probe(model, signal);
    else await rehearse(model, { prompts: spec.prompts ?? environment.options?.prompts }, signal);
    return `${settings.model} at ${settings.base_url} (${settings.protocol})`;
  };
  switch (spec.type) {
    case 'baseline':
      return 'pattern checks, no model';
    case 'project': {
      const { reviewer, reflection } = resolveRoles(spec, environment);
      const roles = isDeepStrictEqual(reviewer, reflection) ? [reviewer] : [reviewer, reflection];
      return (await Promise.all(roles.map(reachModel))).join(', ');
    }
    case 'claude': {
      const cli = await findCli(spec, environment);
      await createClaudeReviewer(cli).check?.();
      const { endpoint } = cli.access;
      if (endpoint) await measured(endpoint, signal);
      if (!endpoint && !(await isLoggedIn(cli.command, cli.variables))) {
        throw new Error(`${cli.command} has no login. Run "claude auth login".`);
      }
      return `${cli.command} ${cli.version}, with ${endpoint ? await reachModel(endpoint) : 'your login'}`;
    }
    default: {
      const transport = await createTransport(spec, environment);
      await transport.check?.();
      await probeAgent(transport, signal);
      return `${transport.where}, protocol version ${PROTOCOL_VERSION}`;
    }
  }
}
