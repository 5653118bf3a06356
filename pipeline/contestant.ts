// A variant made ready to run. Its reviewer comes from the router, as that of `review` does.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { OpenedTask } from '../change/open.ts';
import { remember } from '../common/collections.ts';
import { FatalError, UsageError } from '../common/errors.ts';
import type { Identity } from '../common/identity.ts';
import { differences, digest } from '../common/identity.ts';
import { packagePath } from '../common/package.ts';
import { keepingMisquoted } from '../delivery/gate.ts';
import type { Config } from '../reviewers/config/load.ts';
import { loadPrompts } from '../reviewers/project/prompts.ts';
import { createReviewer } from '../reviewers/registry.ts';
import type { Reviewer } from '../reviewers/reviewer.ts';
import { namedAgents } from '../reviewers/routing/agents.ts';
import type { Routing } from '../reviewers/routing/router.ts';
import { createRouter, environmentUnder } from '../reviewers/routing/router.ts';
import { createTeam } from '../reviewers/routing/team.ts';
import { optionsOf } from '../reviewers/spec.ts';
import type { LabOptions } from './lab.ts';
import type { TaskSettings } from './tasks.ts';
import type { Variant } from './variants.ts';
import { policyOf } from './variants.ts';

export interface Contestant extends Variant {
  request: TaskSettings;
  language: 'en' | 'zh';
  /** Everything that decides its results: its agents' own identities, the language and the rules. */
  identity: Identity;
  /** The text of each prompt that is not the built-in one, by name. */
  prompts: Record<string, string>;
  /** Throws a `UsageError` if no review could start. Calls no model. */
  check(): Promise<void>;
  /** The reviewer for one task under its policy. It has no result cache, or repetitions would not be independent. */
  reviewerFor(opened: OpenedTask): Promise<Reviewer>;
}

function checklistsHash(): string {
  const folder = packagePath('change', 'checklists');
  const text = (name: string): string => readFileSync(join(folder, name), 'utf8').replaceAll('\r\n', '\n');
  return digest(Object.fromEntries(readdirSync(folder).map((name) => [name, text(name)])), 12);
}

/** Calls no model. With `offered`, the rules and a repository's policy may call on no other agents than those. */
export async function buildContestant(
  variant: Variant,
  config: Config,
  { include, exclude }: Pick<LabOptions, 'include' | 'exclude'>,
  offered?: string[],
): Promise<Contestant> {
  const { agent: chosen, spec, routed, rules: ruleFile, globalRules: globalRuleFile } = variant;
  const built = new Map<string, Promise<Reviewer>>();
  const identities = new Map<string, Identity>();

  /** Jobs share an agent, so that its client learns only once what its server refuses. */
  const build: Routing['build'] = (name, spec, environment) =>
    remember(built, digest([name, environment.options, environment.gate]), async () => {
      if (offered && !offered.includes(name)) {
        throw new UsageError(`the policy names the agent "${name}", which is not among this worker's --reviewer.`);
      }
      const reviewer = await createReviewer(spec, environment);
      const changed = differences(identities.get(name) ?? reviewer.identity, reviewer.identity);
      if (changed.length > 0)
        throw new FatalError(`The agent "${name}" changed during the run, in ${changed.join(', ')}.`);
      identities.set(name, reviewer.identity);
      return reviewer;
    });

  const policy = policyOf(variant);
  const agents = [];
  for (const [name, one] of Object.entries({ [chosen]: spec, ...routed })) {
    agents.push({ name, reviewer: await build(name, one, environmentUnder(policy, config)) });
  }
  const shares = agents
    .filter(({ name }) => name === chosen || policy.rules.some((rule) => rule.agent === name))
    .map((agent) => ({ agent, files: [] }));
  const team = createTeam({ shares, fallback: agents.find(({ name }) => name === policy.fallback_agent) });
  const routing = namedAgents(policy).flatMap(([name]) =>
    name ? [[name, name === chosen ? 'default' : identities.get(name)]] : [],
  );
  const language = config.language ?? 'en';
  return {
    ...variant,
    request: { include, exclude, ruleFile, globalRuleFile },
    language,
    prompts: spec.type === 'project' ? loadPrompts(optionsOf(spec, config.options).prompts).edited : {},
    identity: {
      ...identities.get(chosen),
      language,
      rules: { include, exclude, rule_file: ruleFile, global: globalRuleFile, built_in: checklistsHash() },
      ...(routing.length > 0 && { routing: Object.fromEntries(routing) }),
    },
    check: async () => team.check?.(),
    async reviewerFor({ task, policy }) {
      const environment = environmentUnder(policy, config);
      const agents = { ...config.agents, [chosen]: spec };
      return keepingMisquoted(
        await createRouter({ task, policy, agents, chosen, environment, build }),
        environment.gate,
      );
    },
  };
}
