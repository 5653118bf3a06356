import { join } from 'node:path';
import { EXIT, UsageError } from '../../common/errors.ts';
import type { Decision } from '../../reviewers/daily/decisions/file.ts';
import { recordVerdict } from '../../reviewers/daily/decisions/store.ts';
import { inert } from '../../reviewers/daily/formats/terminal.ts';
import { placeOf } from '../../reviewers/daily/formats/words.ts';
import { readResult } from '../../reviewers/daily/printed.ts';
import type { Comment } from '../../reviewers/finding.ts';
import { listSessions } from '../../reviewers/session/list.ts';
import { locate } from '../../reviewers/task/location.ts';
import { DECISIONS_FILE } from '../../reviewers/task/policy.ts';
import { log, print } from './streams.ts';

interface DecideOptions {
  repo?: string;
  input?: string;
  reason?: string;
}

export const accept = (options: DecideOptions, ids: string[]): Promise<number> => record('accepted', options, ids);
export const dismiss = (options: DecideOptions, ids: string[]): Promise<number> => record('dismissed', options, ids);

/** An id means the finding in the latest review that has it. If one id is unknown, nothing is recorded. */
async function record(decision: Decision['decision'], options: DecideOptions, ids: string[]): Promise<number> {
  const reason = options.reason?.trim() || undefined;
  if (decision === 'dismissed' && !reason) throw new UsageError('--reason is empty. Say why, for your team.');
  const { root } = await locate(options.repo ?? '.');
  const reviews: Comment[][] = options.input
    ? [(await readResult(options.input)).comments]
    : listSessions({ root }).map(({ end }) => end?.result.comments ?? []);
  const found = [...new Set(ids)].map((id) => {
    for (const all of reviews) {
      const comment = all.find((candidate) => candidate.id === id);
      if (comment) return { comment, all };
    }
    const where = options.input ?? `your reviews of ${root}. For one from CI, pass its JSON result with --input`;
    throw new UsageError(`There is no finding "${id}" in ${where}.`);
  });
  await recordVerdict(root, found, { decision, reason });
  for (const { comment } of found) await print(inert(`${comment.id} at ${placeOf(comment)} is ${decision}.\n`));
  log(`Commit ${join(root, DECISIONS_FILE)} to share this with your team.`);
  return EXIT.ok;
}
