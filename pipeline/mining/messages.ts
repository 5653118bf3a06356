// What a commit's message says: whether it mends a fault, which one, and whose.
import { maskSecrets } from '../../change/secrets.ts';
import { cutToBytes } from '../../common/text.ts';
import type { Commit } from './history.ts';

/** Any of these words or phrases, which are parted by commas. */
export function anyOf(list: string): RegExp {
  return new RegExp(`\\b(?:${list.trim().split(/,\s+/).join('|')})\\b`, 'i');
}

/** Chinese has no spaces, so two characters count as a word. */
export function wordsIn(text: string): string[] {
  return text.match(/\p{sc=Han}{2}|[^\P{L}\p{sc=Han}](?:[^\P{L}\p{sc=Han}]|[\d_])+/gu) ?? [];
}

const MENDS =
  anyOf(`(?:bug|hot)?fix(?:e[sd]|ing)?, bug, regression, crash(?:es|ed|ing)?, panics?, segfault, leak(?:s|ed|ing)?,
  deadlock, race condition, data race, overflow, use.after.free, double.free, out.of.bounds, off.by.one, null pointer,
  incorrect(?:ly)?, wrong(?:ly)?, broken, ^correct(?:s|ed)?, ^prevent(?:s|ed)?`);
const MENDS_IN_CHINESE = /修复|修正|解决/;

/** What is called a fix, and is no fault in how the code runs. */
const UPKEEP =
  anyOf(`typos?, spelling, grammar, wording, docs?, documentation, doc.?(?:blocks?|strings?), (?:java|php|js|go)doc,
  readme, changelog, comment(?:s|ed)?, annotations?, type.?hints?, typings?, typed, types, type.?check\\w*, (?:return|param(?:eter)?) types?, lint\\w*,
  \\w+lint\\w*, clippy, mypy, pyright, phpstan, psalm, ruff, prettier, styleci, checkstyle, sonar\\w*, (?:code )?styl(?:e|ing),
  formatting, (?:go|rust)?fmt, indent\\w*, white.?space, warnings?, deprecat\\w+, unused, unwanted, unnecessary, redundant,
  hard.?coded, (?:broken|dead) links?, tests?, testing, flaky, ci,
  builds?, building, compil\\w+, imports?, conflicts?, merge, rebase, review\\w*, feedback, nits?, naming, renam\\w+,
  clarif\\w+, refactor\\w*, clean.?up, simplif\\w+, bump\\w*, upgrad\\w+, deps, dependenc\\w+, wip, log(?:ging)? (?:messages?|levels?)`);
const UPKEEP_IN_CHINESE = /文档|注释|格式|拼写|错别字|测试|冲突|编译/;

/** A new ability, or an answer to something that changed outside, which no reviewer of the old code could know. */
const NO_FAULT =
  anyOf(`^(?:add|allow|enable|implement|introduc|improv|updat|mak|support|switch|migrat|increas|reduc)\\w*,
  support for, work.?around, compatib\\w+, (?:attempt|try|trying) to, potential fix, temporar\\w+`);

const LOOKS =
  anyOf(`padding, margins?, spac(?:e|ing), \\w*align\\w*, colou?rs?, contrast, layout, position\\w*, placement,
  cent(?:er|re)\\w*, responsive\\w*, design, ui, fonts?, css, theme, icons?, hover, width, height, siz(?:e|ing), borders?`);

/** Words that say nothing about which fault it was. */
const FILLER =
  anyOf(`(?:bug|hot)?fix\\w*, bugs?, issues?, errors?, problems?, minor, small, some, more, another, few, various,
  the, an?, in, of, for, to, on, with, and, logic, code, handling, stuff, things?, cases?, edge`);

const TYPE = /^(\w+)(?:\([^)]*\))?!?:\s*/;
const OTHER_TYPES = /^(feat|feature|docs?|style|refactor|perf|tests?|build|ci|chore|revert|examples?|release)$/i;

/** The first line, without the labels and numbers that a team or its forge puts around it. */
export function subjectOf({ message }: Pick<Commit, 'message'>): string {
  return (message.split('\n', 1)[0] as string)
    .slice(0, 500)
    .replace(/^(\[[^\]]*\]\s*)+/, (labels) => (/fix|bug/i.test(labels) ? 'fix: ' : ''))
    .replace(/(\s*\([#!]\d+\))+$/, '');
}

export function isRevert(commit: Commit): boolean {
  return /^(revert|reapply)\b/i.test(subjectOf(commit));
}

export function isByBot({ author }: Commit): boolean {
  return /^(dependabot|renovate|styleci|github-actions|pre-commit-ci|snyk|greenkeeper|weblate|crowdin)/i.test(author);
}

export function claimsFix(commit: Commit): boolean {
  const subject = subjectOf(commit);
  return [subject, subject.replace(TYPE, '')].some((text) => MENDS.test(text)) || MENDS_IN_CHINESE.test(subject);
}

/** Only of a user interface do these words tell that nothing but the look was wrong. */
export function speaksOfLooks(commit: Commit): boolean {
  return LOOKS.test(subjectOf(commit));
}

/** Why a commit that claims to be a fix gives no reference, as far as its message tells. */
export function doubtAbout(commit: Commit): string | undefined {
  const subject = subjectOf(commit);
  // Names from the code, such as `test()` or build_url, say nothing about the kind of work.
  const prose = subject.replace(/`[^`]*`|\w+(::|\.|->)\w+/g, 'name');
  const told = prose.replace(TYPE, '');
  if (isRevert(commit)) return 'it is a revert';
  if (
    isByBot(commit) ||
    OTHER_TYPES.test(TYPE.exec(subject)?.[1] ?? '') ||
    UPKEEP.test(prose) ||
    UPKEEP_IN_CHINESE.test(prose)
  )
    return 'it is upkeep, such as style, documents, tests or the build';
  if (NO_FAULT.test(told) && !/^\w+ (a )?(missing|nil|null|bounds?)\b/i.test(told))
    return 'it reads as a feature or an adaptation';
  if (
    (commit.message.match(/^\s*[*-] +(fix|feat|chore|refactor|add)\w*\b/gim) ?? []).length > 2 ||
    /; |, .*\band\b|\band fix/i.test(told)
  )
    return 'it does several things';
  const words = wordsIn(`${told} ${explanationOf(commit)}`);
  return words.filter((word) => !FILLER.test(word)).length < 3 ? 'its message does not say what was wrong' : undefined;
}

const MAX_EXPLANATION_BYTES = 700;
/** The parts of a request's template that follow its account of the change. */
const AFTERWORD = /\n#+ *(test|how .*tested|release|(\w+ )?checklist|links|screenshots)[\s\S]*/i;
const NO_EXPLANATION =
  /^\s*([\w-]+-(by|id|on|to):|\(cherry picked|(fix(es|ed)?|close[sd]?|resolve[sd]?|refs?|see):? +(#\d|http|[0-9a-f]{7})|#+ |[*-] \[[ x]\]|-{3,}|\W*generated with)/i;

/** The start of the message's body, without trailers, templates and the list of commits in a squash. */
function explanationOf(commit: Commit): string {
  const body = commit.message
    .replace(/<!--[\s\S]*?(-->|$)/g, '')
    .replace(AFTERWORD, '')
    .split('\n')
    .slice(1);
  const isSquash = /^\* /.test(body.find((line) => line.trim()) ?? '');
  const lines = body.filter((line) => !NO_EXPLANATION.test(line) && !(isSquash && line.startsWith('* ')));
  // Masked before it is cut or joined, since a part of a key is not recognised.
  const text = maskSecrets(lines.join('\n')).replace(/\s+/g, ' ').trim();
  const cut = cutToBytes(text, MAX_EXPLANATION_BYTES);
  return cut === text ? text : cut.replace(/(?<=[.。])[^.。]*$/, '');
}

/** The fault, in the words of whoever mended it. */
export function accountOf(commit: Commit): string {
  return `${maskSecrets(subjectOf(commit).replace(/^(bug|hot)?fix(\([^)]*\))?!?:\s*/i, '')).replace(/\.?$/, '.')} ${explanationOf(commit)}`.trim();
}

/** The starts of the commit ids in a message, apart from the one that it was picked from. */
export function commitsNamedIn({ message }: Commit): string[] {
  return message.replace(/cherry picked from commit \w+/g, '').match(/\b(?=\d*[a-f])[0-9a-f]{7,40}\b/g) ?? [];
}

/** The same for a commit and for its copy on another branch. */
export function workOf(commit: Commit): string {
  return `${commit.author} ${commit.authored} ${subjectOf(commit)}`;
}

/** Tells whether a later fix or revert names a change, by its commit or by the number of its request. */
export function complaintsIn(commits: Commit[]): (change: { id: string; number?: string; landed: number }) => boolean {
  const latest = new Map<string, number>();
  for (const commit of commits.filter((commit) => claimsFix(commit) || isRevert(commit)).reverse()) {
    const numbers =
      commit.message.replace(/\([#!]\d+\)$/m, '').match(/(?<=[#!]|\/pull\/|\/merge_requests\/)\d+/g) ?? [];
    for (const name of [...commitsNamedIn(commit).map((id) => id.slice(0, 7)), ...numbers])
      latest.set(name, commit.landed);
  }
  return ({ id, number = '', landed }) => [id.slice(0, 7), number].some((name) => (latest.get(name) ?? 0) > landed);
}
