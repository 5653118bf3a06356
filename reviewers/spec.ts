import { resolve } from 'node:path';
import * as z from 'zod';
import type { Severity } from '../change/finding.ts';
import { tuningSchema } from '../change/tuning.ts';
import { overrides } from '../common/data-file.ts';
import { apiKeySchema, baseUrlSchema, type RoleSettings, roleSchema } from '../models/settings.ts';
import { anchorClaude, type ClaudeSettings, claudeSettingsSchema } from './claude/settings.ts';
import { type ProjectOptions, projectOptionsSchema, withDefaults } from './project/options.ts';

const text = z.string().trim().min(1);
const api_key_env = z
  .string()
  .regex(/^[A-Z_][A-Z0-9_]*$/, 'must be the name of an environment variable, in capitals')
  .optional()
  .describe('environment variable that holds the key');
const timeout = z.number().min(0).optional().describe('minutes that one request may take; 0 lifts the limit');
const max_concurrency = z.int().positive().optional().describe('requests at once');

const modelSchema = z
  .union([text, z.strictObject({ ...overrides(roleSchema.shape), api_key_env })])
  .describe("PROVIDER/NAME, a model's name at the reviewer's address, or role keys");
export type ModelSpec = z.infer<typeof modelSchema>;

const typedSpecSchema = z.discriminatedUnion(
  'type',
  [
    z.strictObject({
      type: z.literal('project').default('project'),
      model: modelSchema.optional(),
      reflection: modelSchema.optional(),
      ...overrides(projectOptionsSchema.shape),
    }),
    z.strictObject({
      type: z.literal('claude'),
      ...claudeSettingsSchema.shape,
      api_key_env,
      timeout: timeout.describe('minutes that one review may take; 0 lifts the limit'),
    }),
    z.strictObject({ type: z.literal('baseline') }),
    z.strictObject({
      type: z.literal('command'),
      command: z
        .union([text, z.array(z.string()).min(1)], 'must be a program and its arguments, as a line or a list')
        .describe('a program and its arguments, as a line or a list; no shell reads it'),
      cwd: text.optional().describe('folder to run it in; unset: the folder of this file'),
      timeout,
      max_concurrency,
    }),
    z.strictObject({
      type: z.literal('http'),
      url: baseUrlSchema.describe('address of the service; requests go to its /review'),
      api_key: apiKeySchema.optional().describe('sent as a bearer token'),
      api_key_env,
      timeout,
      max_concurrency,
    }),
  ],
  { error: 'must be a mapping whose type is project, claude, baseline, command or http' },
);
export type ReviewerSpec = z.infer<typeof typedSpecSchema>;

const PROJECT_KEYS =
  'model (PROVIDER/NAME, or a mapping with base_url, model and the other role keys), reflection and any review option';

/** Fills in the type that a `command` or `url` implies, and answers an unknown key with those that the type takes. */
function withType(given: unknown, context: z.RefinementCtx): unknown {
  if (!(given instanceof Object) || Array.isArray(given)) return given;
  const spec = { type: 'command' in given ? 'command' : 'url' in given ? 'http' : 'project', ...given };
  const shape = typedSpecSchema.options.find((option) => option.shape.type.safeParse(spec.type).success)?.shape;
  const unknown = shape && Object.keys(spec).find((key) => !Object.hasOwn(shape, key));
  if (unknown) {
    const takes = spec.type === 'project' ? PROJECT_KEYS : Object.keys(shape).join(', ');
    context.addIssue(`unknown key "${unknown}"; the type ${spec.type} takes ${takes}`);
  }
  return spec;
}

/** A reviewer as plain data: an agent in the user's configuration, or a benchmark variant. */
export const reviewerSpecSchema = z.preprocess(withType, typedSpecSchema);
export type SpecOf<Type extends ReviewerSpec['type']> = Extract<ReviewerSpec, { type: Type }>;

/** What this machine's configuration gives a spec to build on. */
export interface ReviewerEnvironment {
  /** The roles as configured, which may be incomplete: only a reviewer that needs one complains. */
  reviewer?: Partial<RoleSettings>;
  reflection?: Partial<RoleSettings>;
  claude?: ClaudeSettings;
  /** Apply where a spec does not set its own. */
  options?: Partial<ProjectOptions>;
  variables: Record<string, string | undefined>;
  cacheFolder?: string;
  /** The severity from which a finding fails the review, and so is worth checking. */
  gate?: Severity;
  /** Set by `review`, where Claude Code may use the user's own login. A benchmark never does. */
  daily?: boolean;
}

/** A spec's own options over the configuration's. Tuning that is present as `undefined` is not inherited. */
export function optionsOf(spec: SpecOf<'project'>, base: Partial<ProjectOptions> = {}): ProjectOptions {
  const own = Object.entries(spec).filter(([key, value]) =>
    value === undefined ? key in tuningSchema.shape : key in projectOptionsSchema.shape,
  );
  return withDefaults({ ...base, ...Object.fromEntries(own) });
}

/** Ties a spec's paths to the folder of the file that holds it, so that none leads into a reviewed repository. */
export function anchorSpec(spec: ReviewerSpec, folder: string): ReviewerSpec {
  if (spec.type === 'project' && spec.prompts) return { ...spec, prompts: resolve(folder, spec.prompts) };
  if (spec.type === 'command') return { ...spec, cwd: resolve(folder, spec.cwd ?? '.') };
  return spec.type === 'claude' ? anchorClaude(spec, folder) : spec;
}
