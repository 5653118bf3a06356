/** Apart from the code that uses them, so that `--help` loads none of it. */
export const BUILD_DEFAULTS = {
  repo: '.',
  branch: 'HEAD',
  from: 'fixes' as 'fixes' | 'comments',
  limit: 60,
  /** In days. */
  minAge: 90,
  /** In days. Lines that stood for longer were mostly right until something else changed. */
  maxDelay: 180,
  maxLines: 1000,
  maxCommits: 10_000,
  maxRequests: 500,
};
