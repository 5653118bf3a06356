// What `--help` says after a command's flags: the detail that the manual leaves out.

const STAGES = `
Stages:
  A flag of an earlier stage must agree with what that stage did. A flag of a later stage is not
  saved, so give it again. prepare saves the selection, --repo-url, --reviewer, --variants,
  --repetitions and --language. Models, reviewer options and rule files are read each time.
  Without --reviewer or --variants, review goes on with the reviewers that the run has.
  "both" is project and claude. One process works on a run at a time.

Selection:
  It narrows by --split, then by --pr and --repo, then by --repo-count, then by --limit, which takes
  from the repositories in turn. A larger draw holds every smaller one. Other data in AACR's format
  is named after its folder, unless you pass --dataset aacr.

Estimates and budgets:
  An estimate is the mean of earlier jobs with the same dataset and settings, else with the same type
  of reviewer. Else it guesses 25,000 tokens a pull request for project, 1,500,000 for claude, and 7
  questions for the judge. Reviews leave the judge its estimated share of a budget, and what the
  judge cannot afford stays undecided. Claude Code is stopped between turns, so it can overshoot by
  a turn or two.

Scores and reports:
  A cut below the reviewer's own brings back what that dropped. In all, a project reviewer takes
  --min-confidence as its setting. The lexical judge says yes at 25% word overlap.
  report --reviewer shows only those named, and tests the others against the first. A report that
  is asked for by --score-id, or is of another protocol than its dataset's, goes to RUN_ID/SCORE_ID/.
  The HTML page keeps its view in its address, and holds up to 100,000 references and comments and
  about 10 MB of transcripts. It takes code outside the diff from the cache or a local --repo-url.`;

const IMPORT = `
Files:
  JSON Lines hold {"pr_url", "comments": [{"path", "start_line", "end_line", "content"}]} on each line.
  side (default: right), severity, category and confidence are optional, and "comments": null is a
  review that found nothing. A file of OpenCodeReview or of review --format json holds one review:
  name it OWNER__NAME__NUMBER.json, or give --pr. One with OpenCodeReview's manifest is recognised by
  its commit. A status that tells of errors makes the job partial or failed.

  critical counts as blocker, major and error as high, warning as medium, and minor, info and nit as
  low. A diff's a/ and b/, absolute paths and backslashes are mended. Where the code is on this
  machine, so are leading or missing folders, the case, and a renamed file's old name.

  An invalid line or a repeated pull request refuses the whole import. Pull requests outside the run
  are left out, and a completed job never changes. Usage is unknown, and nothing is fetched: audit,
  or review --reviewer baseline, fetches the code for the report.`;

const OPTIMIZE = `
Method:
  Each round draws a parent from the candidates that are best on some validation pull request. The
  proposer (the judge, unless set) reads its reviews of a batch and rewrites a prompt. An edit that
  beats its parent there is measured on the validation pull requests, which the proposer never sees.
  The best one meets the original once on the held-out pull requests: the test split, or else a seeded
  third. If none beat the original, those stay unused, and more --rounds go on.

  An edit is refused if it
  - adds five consecutive words, an identifier or a path of a reference (a paraphrase passes, and the
    held-out test is the guard against that);
  - drops, adds or repeats a placeholder, or makes the prompts over 6,000 characters longer;
  - finds fewer audited defects; or
  - adds nits, wrong comments or repeats beyond 10% of the comments, or comments without a new
    reference or defect beyond 25%. One is always allowed.

  A budget covers reviewer, judge, audit and proposer, and keeps back 1.5 times the test's expected
  cost. A finished test exits 0 whatever its verdict, and an unfinished one exits 3.

  Candidates are the reviewers NAME+ROUND, each with a variants file in .state/runs/ID/candidates/.
  In the run ID they cover different pull requests, and get no p-value. The test is the run ID-test.`;

const PROMOTE = `
Settings and rules go into .review.yaml, and edited prompts into .review-prompts/NAME. They come from
the run, so the prompt folder may be gone. The policy's comments and other keys stay, and no prompt is
overwritten. A variant that calls on other agents, or ran with other built-in prompts, is refused.`;

const COMPARE = `
Sides from different runs must have been scored with the same judge, protocol, k and dataset. Later
sides are not tested against each other. After an audit, defects are tested like recall, with those
that anyone found as the references.`;

const WORKER = `
A worker serves any number of runs until it is stopped, and needs no references. --reviewer narrows
what it takes. A reviewer option given here stands, so it refuses a job that would review otherwise.`;

const CSV = `In CSV, text that a spreadsheet would run as a formula starts with an apostrophe.`;

export const HELP_NOTES: Record<string, string> = {
  ...Object.fromEntries(['all', 'prepare', 'review', 'score', 'audit', 'report'].map((name) => [name, STAGES])),
  import: IMPORT,
  optimize: OPTIMIZE,
  promote: PROMOTE,
  compare: COMPARE,
  worker: WORKER,
  sql: `
A query can reach no file. JSON and CSV are printed as they come, so check the exit code.
${CSV}
To see what each view holds: SELECT view_name, comment FROM duckdb_views() WHERE comment IS NOT NULL`,
  export: `\n${CSV}\nFor reviewbench, an unfinished job gets no file, and the command exits 3.`,
  notebook: `
The notebooks are copied to notebooks/ in the work folder, and any that are there are kept. Their
helper gives the report's sections and charts, arquero, and sql() over the views.`,
  'judge-check': `
Pairs are YAML, JSON, JSON Lines or CSV of up to 64 MiB, with reference, comment and same_issue.
It gives accuracy, kappa, and how often a verdict flips when the two texts are swapped.`,
};
