import { isDeepStrictEqual } from 'node:util';
import { defined, resolveRoles } from './config/roles.ts';
import type { Transport } from './external/transports.ts';
import { withDefaults } from './project/options.ts';
import type { Reviewer } from './reviewer.ts';
import { severityCut, withRules } from './rules.ts';
import { optionsOf, type ReviewerEnvironment, type ReviewerSpec, type SpecOf } from './spec.ts';

/**
 * The one place that builds a reviewer, for `review`, variants and workers alike. Calls no model, and loads only the
 * type that it builds. Throws a `UsageError` if the settings that it needs are missing.
 */
export async function createReviewer(spec: ReviewerSpec, environment: ReviewerEnvironment): Promise<Reviewer> {
  const cut = spec.type === 'project' ? optionsOf(spec, environment.options).drop_below : undefined;
  return withRules(await build(spec, environment), severityCut(cut, environment.gate));
}

async function build(spec: ReviewerSpec, environment: ReviewerEnvironment): Promise<Reviewer> {
  const options = withDefaults(defined(environment.options));
  switch (spec.type) {
    case 'project': {
      const roles = resolveRoles(spec, environment);
      const { createModel } = await import('../models/client.ts');
      const reviewer = createModel(roles.reviewer);
      // One client for both roles learns only once what its server refuses.
      const reflection = isDeepStrictEqual(roles.reflection, roles.reviewer) ? reviewer : createModel(roles.reflection);
      await Promise.all([reviewer.ready?.(), reflection.ready?.()]);
      const { createProjectReviewer } = await import('./project/reviewer.ts');
      const { cacheFolder, gate } = environment;
      return createProjectReviewer({
        options: optionsOf(spec, options),
        models: { reviewer, reflection },
        cacheFolder,
        gate,
      });
    }
    case 'claude': {
      const { findCli } = await import('./claude/cli.ts');
      const { createClaudeReviewer } = await import('./claude/reviewer.ts');
      // Its one conversation does the work of all groups and rounds, so in a benchmark only the job's deadline holds.
      const minutes = spec.timeout ?? (environment.daily ? options.timeout : 0);
      return createClaudeReviewer(await findCli(spec, environment), { minutes, tokens: options.budget_tokens });
    }
    case 'baseline':
      return (await import('./baseline/reviewer.ts')).createBaselineReviewer();
    default:
      return (await import('./external/reviewer.ts')).createExternalReviewer({
        transport: await createTransport(spec, environment),
        minutes: spec.timeout ?? options.timeout,
        concurrency: spec.max_concurrency ?? options.max_concurrency,
        maxTokens: environment.options?.budget_tokens,
      });
  }
}

export async function createTransport(
  spec: SpecOf<'command' | 'http'>,
  { variables }: ReviewerEnvironment,
): Promise<Transport> {
  const { commandTransport, httpTransport } = await import('./external/transports.ts');
  return spec.type === 'command' ? commandTransport(spec, variables) : httpTransport(spec, variables);
}
