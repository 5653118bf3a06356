/** Exit codes of both commands. */
export const EXIT = { ok: 0, failed: 1, usage: 2, partial: 3, gate: 4, interrupted: 130 } as const;

/** Bad arguments, configuration or input. The message names the cause and the way on; the command exits 2. */
export class UsageError extends Error {}

/** A deadline, a budget or another limit ended the work. What was found before it is kept. */
export class LimitError extends Error {}

/** Nothing further can succeed, as with a bad key or an empty balance. The whole run stops at once. */
export class FatalError extends Error {}

/** The reason that a signal carries after Ctrl-C or SIGTERM. */
export class Interrupted extends Error {
  constructor() {
    super('interrupted');
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof Interrupted) return EXIT.interrupted;
  return error instanceof UsageError ? EXIT.usage : EXIT.failed;
}
