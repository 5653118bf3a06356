import { EXIT, UsageError } from '../../common/errors.ts';
import { type FollowOptions, follow as runFollow, WAITING } from '../../delivery/follow/follow.ts';
import { githubNumber } from '../../delivery/post/target.ts';
import { notStarted } from '../../delivery/printed.ts';
import { type DailyOptions, refuseFlags } from './options.ts';
import { openOutput } from './output.ts';
import { carryOut } from './review.ts';
import { log } from './streams.ts';

/** `review follow`. Where nothing was reviewed, its output says so and holds no verdict. */
export async function follow(given: DailyOptions & Pick<FollowOptions, 'forks' | 'inlineLow'>): Promise<number> {
  const { CI_MERGE_REQUEST_IID } = process.env;
  const output = await openOutput(given);
  let idle: number | undefined;
  const prepare = async (): Promise<DailyOptions> => {
    refuseFlags(given, ['fix', 'humanFirst', 'trustDecisions'], 'does not apply to review follow');
    const pr = given.pr ?? (await githubNumber(process.env)) ?? CI_MERGE_REQUEST_IID;
    if (!pr) throw new UsageError('Cannot tell which request to follow. Pass --pr, or run in a job for one.');
    return { ...given, pr };
  };
  const code = await carryOut(output, prepare, async (options, hooks) => {
    // In a merge request's own pipeline a status of ours would start a second one, and the job's own outcome is the gate.
    const status = !CI_MERGE_REQUEST_IID || given.pr !== undefined;
    const { outcome, result } = await runFollow({ ...(options as FollowOptions), status }, hooks);
    if (result) return result;
    // Reopening starts no pipeline, so a job that passed on a closed request would let it be merged unread.
    idle = outcome === 'closed' && status ? EXIT.ok : EXIT.partial;
    const unreviewed = notStarted('failed', outcome === 'closed' ? 'Not reviewed: the request is closed.' : WAITING);
    log(String(unreviewed.error));
    await output.deliver(unreviewed);
    return unreviewed;
  });
  return idle ?? code;
}
