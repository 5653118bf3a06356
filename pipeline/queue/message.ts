import * as z from 'zod';
import type { ProjectOptions } from '../../reviewers/project/options.ts';
import { type Job, jobKey } from '../job.ts';

/** What the queue carries for a job. A worker trusts none of it. */
export interface JobMessage {
  /** The coordinator's release. */
  version: string;
  job: Job;
  /** The project reviewer's options. Its prompt folder is a path, so that stays behind. */
  options: Partial<Omit<ProjectOptions, 'prompts'>>;
}

/** The part of a message that every release can read, which is enough to refuse it. */
export const envelopeSchema = z.looseObject({
  version: z.string(),
  job: z.looseObject({ run_key: z.string(), reviewer: z.string() }),
});
export type Envelope = z.infer<typeof envelopeSchema>;

/** Why the queue's job failed when a worker dropped it, because its run had stopped. It is no attempt. */
export const NOT_RUN = 'the run had stopped';

/** The same for every coordinator that sends this attempt, so the queue holds it once. */
export function queueIdOf(job: Job): string {
  return `${jobKey(job)}-${job.attempt}`;
}
