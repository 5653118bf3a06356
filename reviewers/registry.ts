import { UsageError } from '../common/errors.ts';
import type { Reviewer } from './reviewer.ts';
import { withRules } from './routing/rules.ts';
import type { ReviewerEnvironment, ReviewerSpec } from './spec.ts';

/**
 * The one place that builds a reviewer, for `review`, variants and workers alike. Calls no model. Throws a
 * `UsageError` if the settings that it needs are missing.
 */
export async function createReviewer(spec: ReviewerSpec, environment: ReviewerEnvironment): Promise<Reviewer> {
  return withRules(await build(spec, environment));
}

async function build(spec: ReviewerSpec, _environment: ReviewerEnvironment): Promise<Reviewer> {
  if (spec.type === 'baseline') return (await import('./baseline/reviewer.ts')).createBaselineReviewer();
  throw new UsageError(`There is no reviewer of the type ${spec.type}.`);
}
