// Names become folders and git arguments, so none starts with a dash or is only dots.
const PULL_REQUEST = /^https?:\/\/([\w.:-]+)\/(\w[\w.-]*\/(?!\.+\/)[\w.][\w.-]*)\/pull\/([1-9]\d{0,8})(?:[/?#].*)?$/;

/** Reads the address of a pull request, or of one of its tabs. */
export function parsePrUrl(url: string): { pr_url: string; repo: string; number: number } | undefined {
  const [, host, repo, number] = PULL_REQUEST.exec(url.trim()) ?? [];
  if (!repo) return undefined;
  return { pr_url: `https://${host}/${repo}/pull/${number}`, repo, number: Number(number) };
}

/** Equal for two ways to write one pull request's address. */
export function prKey(url: string): string {
  return (parsePrUrl(url)?.pr_url ?? url).toLowerCase();
}
