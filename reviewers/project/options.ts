import * as z from 'zod';
import { type Tuning, tuningSchema } from '../../change/tuning.ts';

const count = z.int().positive();

export const projectOptionsSchema = z.strictObject({
  ...tuningSchema.shape,
  max_concurrency: count.default(8).describe('groups or files reviewed at once'),
  max_tool_iterations: count.default(100).describe('model turns in one conversation'),
  timeout: z.number().min(0).default(15).describe('minutes a round for a group; 0 lifts the limit'),
  budget_tokens: count.default(20_000_000).describe('tokens for the whole review'),
  group_budget_tokens: count.default(4_000_000).describe('tokens for one group'),
  batch_strategy: z.enum(['by-language', 'by-directory']).default('by-language').describe('how a scan forms batches'),
  batch_size: count.default(50).describe('files in a scan batch'),
  dedup: z.boolean().default(true).describe('de-duplicate the findings of each scan batch'),
  summary: z.boolean().default(true).describe('end a scan with a project summary'),
});
export type ProjectOptions = Omit<z.infer<typeof projectOptionsSchema>, 'prompts'> & Pick<Tuning, 'prompts'>;

export function withDefaults({ prompts, ...options }: Partial<ProjectOptions> = {}): ProjectOptions {
  return { ...projectOptionsSchema.parse(options), prompts };
}
