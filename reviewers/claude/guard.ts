/** Plain characters, or text in quotes within which a shell expands nothing. */
const PIECE = /[\p{L}\p{N}_@%+=:,./^~-]|'[^'\n]*'|"[^"\n$`\\!]*"/u.source;
const WORD = new RegExp(`(?:${PIECE})+`, 'gu');

/** Options that only choose what is printed. A list of what is allowed, because git also takes abbreviations. */
const LONG_OPTIONS = new Set(
  `abbrev-commit all color decorate diff-filter find-renames first-parent follow format function-context graph grep
  histogram ignore-all-space ignore-blank-lines ignore-space-change max-count name-only name-status no-color
  no-ext-diff no-merges no-patch no-renames numstat oneline patch patience pretty raw reverse shortstat stat summary
  unified word-diff`.split(/\s+/),
);
const SHORT_OPTION = /^-(\d+|[bpsuwRW]+|[nUMC]\d*%?|[GLS].*)$/;
/** `git diff` compares any two files once one of them lies outside the repository. */
const OUTSIDE = /^([~=\\/]|[a-z]:[\\/])|(^|[\\/])\.\.([\\/]|$)/i;

/** Why Claude Code may not run this shell command, or undefined if it only reads the repository through git. */
export function refusal(command: string): string | undefined {
  if (/[^ \t]/.test(command.trim().replace(WORD, ''))) {
    return 'Run one plain git command: no pipes, redirects, variables or unquoted wildcards.';
  }
  const words = (command.match(WORD) ?? []).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  const [program, action = '', ...args] = words;
  if (program !== 'git' || !['diff', 'show', 'log'].includes(action)) {
    return 'Only git diff, git show and git log are allowed, with no option before the subcommand.';
  }
  for (const arg of args) {
    if (OUTSIDE.test(arg)) return 'Give paths relative to the repository, and stay inside it.';
    const allowed = arg === '--' || SHORT_OPTION.test(arg) || LONG_OPTIONS.has(/^--([^=]+)/.exec(arg)?.[1] ?? '');
    if (arg.startsWith('-') && !allowed) return `The option ${arg} is not allowed.`;
  }
  return undefined;
}
