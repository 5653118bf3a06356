import type { Fault, FaultKind } from './fault.ts';

/** `down` has failed a whole call without ever answering, so further calls need not prove it at length. */
export type Health = 'unknown' | 'up' | 'down';

/** Attempts in one call that may end in each kind of fault. A timeout or an empty reply is paid for each time. */
const ATTEMPTS: Record<Health, Partial<Record<FaultKind, number>>> = {
  up: { passing: 8, reset: 8, throttled: 10, unreachable: 8, timeout: 4, empty: 3 },
  unknown: { passing: 8, reset: 8, throttled: 7, unreachable: 3, timeout: 4, empty: 3 },
  down: { passing: 2, reset: 2, throttled: 2, empty: 2 },
};

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 4000;
/** Rate limits are counted by the minute, so these waits add up to more than one. */
const LONGEST_THROTTLED_WAIT_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 300_000;

/** How long to wait after the last of a call's faults, or nothing if it is time to give up. */
export function waitAfter(faults: Fault[], health: Health): number | undefined {
  const { kind, waitMs } = faults.at(-1) as Fault;
  const count = faults.filter((fault) => fault.kind === kind).length;
  if (count >= (ATTEMPTS[health][kind] ?? 1)) return undefined;
  if (waitMs !== undefined) return waitMs > LONGEST_RETRY_AFTER_MS ? undefined : waitMs;
  // Most often the server had just closed a kept connection, as llama.cpp does after every stream.
  if (kind === 'reset' && count === 1) return 0;
  const longest = kind === 'throttled' ? LONGEST_THROTTLED_WAIT_MS : LONGEST_WAIT_MS;
  return Math.min(longest, FIRST_WAIT_MS * 2 ** (count - 1)) * (1 - Math.random() / 3);
}
