const MIB = 1024 * 1024;

/** Ceilings well above real use. Past one, input is refused by name before it is held in memory. */
export const LIMITS = {
  patchBytes: 64 * MIB,
  sourceFileBytes: 8 * MIB,
  configBytes: MIB,
  configTokens: 500_000,
  importBytes: 64 * MIB,
  replyBytes: 8 * MIB,
  webhookBytes: 4 * MIB,
  nesting: 64,
} as const;

export function formatBytes(bytes: number): string {
  return `${Number((bytes / MIB).toFixed(1))} MiB`;
}

/** Whether parsed data nests deeper than `LIMITS.nesting`, which would overflow code that recurses over it. */
export function nestsTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth >= LIMITS.nesting || Object.values(value).some((part) => nestsTooDeep(part, depth + 1));
}
