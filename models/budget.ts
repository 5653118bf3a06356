import type { Usage } from './usage.ts';

export interface Budget {
  readonly spent: Usage;
  /** Whether a request has been refused, or the limit is reached. */
  readonly exhausted: boolean;
  /** Counts what was spent outside `withBudget`, as by a subprocess. */
  charge(usage: Usage): void;
}
