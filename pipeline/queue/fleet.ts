import type { Board } from './board.ts';
import type { Server } from './server.ts';

const LOOK_EVERY_MS = 1000;
const FIRST_NOTICE_MS = 2000;
const NOTICE_EVERY_MS = 60_000;
/** Workers that start together do not connect together, so the first refusal is not yet the last word. */
const GRACE_MS = 10_000;

/**
 * Tells the user why jobs are not being taken. The function that it returns gives, with the reason, the reviewers
 * that every connected worker refuses.
 */
export function watchFleet(
  server: Server,
  board: Board,
  onNotice?: (message: string) => void,
): () => Promise<Map<string, string>> {
  const told = new Set<string>();
  const refusedSince = new Map<string, number>();
  let lookAt = 0;
  let noticeAt = Date.now() + FIRST_NOTICE_MS;

  return async () => {
    const refused = new Map<string, string>();
    if (Date.now() < lookAt) return refused;
    const [workers, refusals] = await Promise.all([server.workers(), board.refusals()]);
    const now = Date.now();
    lookAt = now + LOOK_EVERY_MS;

    if (workers.length > 0) noticeAt = now + FIRST_NOTICE_MS;
    else if (now >= noticeAt) {
      onNotice?.(`No worker is connected, so the jobs wait. Start one with: reviewlab worker --queue ${server.name}`);
      noticeAt = now + NOTICE_EVERY_MS;
    }

    for (const { reviewer, worker, reason } of refusals) {
      const notice = `Worker ${worker} refuses the jobs of ${reviewer}: ${reason}`;
      if (!told.has(notice)) onNotice?.(notice);
      told.add(notice);
      const refuses = (id: string): boolean => refusals.some((one) => one.worker === id && one.reviewer === reviewer);
      const byAll = workers.length > 0 && workers.every(refuses);
      const since = (byAll && refusedSince.get(reviewer)) || now;
      refusedSince.set(reviewer, since);
      if (now - since >= GRACE_MS) refused.set(reviewer, `refused by every worker: ${reason}`);
    }
    return refused;
  };
}
