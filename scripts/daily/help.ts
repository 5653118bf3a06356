// What `--help` prints after a command's flags: the finer points that the manual leaves out.

export const REVIEWING = `
Inputs:
  A...B is the same as A..B, and an end that is left out is HEAD. A patch is a unified diff or
  format-patch mail, and needs no repository; a file wins over a revision of the same name.
  None of the repository's hooks or filters run, and only a pull request is fetched. As in git,
  edits to assume-unchanged files are not seen. An uncommitted .gitignore rule hides no code.
  A scan reviews each file once, de-duplicates each batch, and ends with a project summary.

Output:
  Colour is used on a terminal only, unless NO_COLOR or FORCE_COLOR says otherwise.
  --output never keeps an earlier result. With --fix it takes the patch, or with --format too
  the report. In sarif and rdjson, an incomplete review gives a review-incomplete error.

Examples:
  review --model deepseek/deepseek-flash    staged, unstaged and untracked changes
  review HEAD                               the last commit
  review --branch                           this branch, with its uncommitted edits
  review main.. --fail-on high              its commits, as a gate
  review --pr 123                           a pull request, by number or URL
  git diff | review -                       a patch on stdin
  review --mode scan --scan-path src        whole files
  review --fix | git -C "$(git rev-parse --show-toplevel)" apply
                                            apply the suggestions, from any folder
  review --fix 8139 52c0                    the patch for two findings, with no new review

Exit codes: 0 complete, 1 failed, 2 bad arguments or configuration, 3 partial,
4 a finding reached the gate, 130 interrupted.`;

export const POSTING = `
Credentials come from variables, never from a flag:
  github     GITHUB_TOKEN or GH_TOKEN
  gitlab     GITLAB_TOKEN
  feishu     FEISHU_WEBHOOK_URL, and FEISHU_WEBHOOK_SECRET to sign
  dingtalk   DINGTALK_WEBHOOK_URL, and DINGTALK_WEBHOOK_SECRET to sign
  slack      SLACK_WEBHOOK_URL
  webhook    REVIEW_WEBHOOK_URL, and REVIEW_WEBHOOK_SECRET to sign

A webhook gets the result's JSON, with "text" (the chat digest) and "link" added.
X-Hub-Signature-256 is "sha256=" and the body's HMAC-SHA256 in hex, as from GitHub.
A chat message starts with "Code review", which can be the bot's keyword.

Without flags, the request comes from the result, or else from these variables:
  github     GITHUB_API_URL or GITHUB_SERVER_URL, GITHUB_REPOSITORY, and GITHUB_REF or GITHUB_EVENT_PATH
  gitlab     CI_API_V4_URL or CI_SERVER_URL, CI_MERGE_REQUEST_PROJECT_ID or CI_PROJECT_ID, and
             CI_MERGE_REQUEST_IID. The token needs the api scope: CI_JOB_TOKEN cannot post.
A self-hosted API is at https://HOST/api/v3 for GitHub and https://HOST/api/v4 for GitLab.

A comment that the service refuses moves to the summary. Past 60,000 characters, the summary
keeps the most severe findings and counts the rest. Only earlier comments of the token's own
account count as posted. Rate limits of up to 10 minutes are waited out.
Without a token, --dry-run contacts nothing and shows every finding in the summary.

Exit codes: 0 delivered, 1 the service failed, 2 a missing setting or an unreadable file.`;

export const FOLLOWING = `
It needs GITHUB_TOKEN or GITLAB_TOKEN, and no checkout. It exits as a review does,
with 3 while a fork's request waits and 0 for a closed one (3 in the
pipeline of a merge request, whose job is the gate).

Comments that it obeys, from people with write access:
  /review                      review what is new, or else all of it again
  /review dismiss ID REASON    dismiss a finding; in its thread, leave out the id

A file that failed, or whose rules changed, is reviewed whole at the next push. A finding can be
fixed only by an edit to its function, the 20 lines around it, or something that it calls.
The last result is stored, hidden, in the summary comment.`;

export const DELEGATING = `
A page has 28,000 bytes, or 9,500 under Codex, which those agents do not cut. A large change
comes in numbered parts: review them all, then submit once. The agent reviews under every rule,
also one that names another agent.`;

export const SUBMITTING = `
It reads {"comments": [{"path", "existing_code", "content", "severity", "category"}]}.
Findings add up over submissions, and repeats are merged. A wrong quote stays unplaced.
It exits 2 on an invalid comment, keeping the others, or if the files or rules have changed.`;

export const RESUMING = `
It runs from any folder, in a new session, on the commits that the review began with. Keys are
read afresh; --review-timeout and the output flags are not carried over. It exits 2 if the
source, rules, prompts or model settings have changed.`;

export const DISMISSING = `
An id may be cut short. It comes from the file, code, rule and category, and findings on equal
code get -2, -3. A dismissal hides one of them, told apart by its neighbouring lines.
A dismissed secret is shown again once it is replaced, and on a machine that lacks the commit
that added the decision. The decisions file may grow to 1 MiB.`;

export const USING = `
claude-code/NAME and codex/NAME run that program in an empty folder, at most four at once, with
a window of 200,000 tokens unless context_tokens is set. temperature and extra_body are not used,
nor by Codex max_output_tokens. Of your settings, a program gets only these:
  claude-code   its login, ANTHROPIC_* and a cloud's variables, and the credential helpers
                in settings.json
  codex         auth.json, CODEX_API_KEY, CODEX_ACCESS_TOKEN, and the provider and reasoning
                effort in config.toml`;
