// Why an edit is refused: for what it says, before it is run, and for how it won, afterwards.

import { basename } from 'node:path/posix';
import { sum } from '../../common/collections.ts';
import { plural, thousands, variablesOf } from '../../common/text.ts';
import type { Reference } from '../../dataset/dataset.ts';
import { labelsOf } from '../../judge/audit/figures.ts';
import type { Audit } from '../../judge/audit/types.ts';
import { casesOf } from '../../judge/cases.ts';
import type { AuditComparison, Comparison } from '../../judge/compare/types.ts';
import type { ScoredRun } from '../../judge/run.ts';

/** The text of each prompt, by its name. */
export type Templates = Record<string, string>;

const PHRASE_WORDS = 5;
/** In characters, over the original. Every review pays for them. */
const MOST_GROWTH = 6000;

const WORDS = new Intl.Segmenter('en', { granularity: 'word' });

function phrasesOf(text: string): string[] {
  const segments = [...WORDS.segment(text.normalize('NFKC').toLowerCase())];
  const words = segments.filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment);
  const runs = words.slice(PHRASE_WORDS - 1).map((_, from) => words.slice(from, from + PHRASE_WORDS));
  // A run such as "it is not in the" belongs to the language, and to no reference.
  return runs.filter((run) => run.filter((word) => Buffer.byteLength(word) > 3).length > 1).map((run) => run.join(' '));
}

/** Each name and path in a text, whole and in its parts. */
function namesOf(text: string): string[] {
  const wholes = text.normalize('NFKC').match(/[\w$]+(?:(?:[./-]|::|->)[\w$]+)*(?:\(\))?/g) ?? [];
  return wholes.flatMap((whole) => {
    const bare = whole.replace('()', '');
    return [whole, bare, basename(bare), ...bare.split(/[^\w$]+/)];
  });
}

const LOOKS_LIKE_CODE = /[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w_\w|[a-z]{2}\.[a-z]|\.[a-z]{2}|::|->|\(\)/;
const PLAIN_NAMES = /^((java|type)script|git(hub|lab)|(node|next|vue)\.js|(my|no|postgre)sql|ios|macos|oauth)$/i;

/** What the edit has from a reference, and `known`, the text that it started from, has not. */
function copied(edit: string, known: string, references: Reference[]): string | undefined {
  function added(partsOf: (text: string) => string[]): (part: string) => boolean {
    const [now, before] = [edit, known].map((text) => new Set(partsOf(text).map((part) => part.toLowerCase())));
    return (part) => Boolean(now?.has(part.toLowerCase()) && !before?.has(part.toLowerCase()));
  }
  const [isNewName, isNewPhrase] = [added(namesOf), added(phrasesOf)];
  for (const { path, content } of references) {
    const file = [path, basename(path)].find((name) => /[./]/.test(name) && isNewName(name));
    if (file) return `the path "${file}"`;
    const isCode = (name: string): boolean => LOOKS_LIKE_CODE.test(name) || /\w\.[A-Z]\w/.test(name);
    const name = namesOf(content).find((one) => isCode(one) && !PLAIN_NAMES.test(one) && isNewName(one));
    if (name) return `the identifier "${name}"`;
    const phrase = phrasesOf(content).find(isNewPhrase);
    if (phrase) return `the phrase "${phrase}"`;
  }
  return undefined;
}

function brokenPlaceholder(before: string, after: string): string | undefined {
  const [had, has] = [variablesOf(before), variablesOf(after)];
  const [lost, unknown] = [had.find((name) => !has.includes(name)), has.find((name) => !had.includes(name))];
  if (lost) return `it drops {{${lost}}}`;
  if (unknown) return `it adds {{${unknown}}}`;
  return after.split('{{').length === before.split('{{').length ? undefined : 'it repeats one, or leaves one open';
}

/** Why `edits` to the prompts of `parent` may not be run, if there is a reason. */
export function refuseEdit(
  edits: Templates,
  { parent, original, references }: { parent: Templates; original: Templates; references: Reference[] },
): string | undefined {
  for (const [name, text] of Object.entries(edits)) {
    if (!Object.hasOwn(parent, name)) return `There is no prompt "${name}".`;
    if (!text) return `Leaves the prompt "${name}" empty.`;
    const broken = brokenPlaceholder(parent[name] as string, text);
    if (broken) return `Breaks the placeholders of "${name}": ${broken}.`;
  }
  const joined = (...sets: Templates[]): string => sets.flatMap(Object.values).join('\n');
  const growth = joined({ ...parent, ...edits }).length - joined(original).length;
  if (growth > MOST_GROWTH) {
    return `Makes the prompts ${thousands(growth)} characters longer, and the limit is ${thousands(MOST_GROWTH)}.`;
  }
  const taken = copied(joined(edits), joined(parent, original), references);
  return taken && `Copies ${taken} from a reference.`;
}

/**
 * A reviewer's comments, and those beyond the first that one review makes on an issue. A tally's `generated` will not
 * do: under the grounded protocol it leaves out the very comments that pad a review.
 */
function commentsOf(run: ScoredRun, reviewer: string): { all: number; repeats: number } {
  const { issueOf } = labelsOf(run.audit as Audit);
  const cases = casesOf(run, run.score.protocol).filter(({ job }) => job.reviewer === reviewer);
  const all = sum(cases, ({ finals }) => finals.length);
  return { all, repeats: all - sum(cases, ({ finals }) => new Set(finals.map((one) => issueOf(one) ?? one)).size) };
}

/** Two runs of one prompt differ a little, so a rise of one comment, or of this share of all, is let through. */
const SLACK = { ofAKind: 0.1, inAll: 0.25 };

/** Why a higher F1 does not count, if there is a reason. `run` is audited, and holds only the compared jobs. */
export function refuseGain(comparison: Comparison, run: ScoredRun): string | undefined {
  const { first, second } = comparison;
  const audit = comparison.audit as AuditComparison;
  const [had, has] = [audit.first, audit.second].map((side) => sum(side.defects_by_repetition, Number)) as [
    number,
    number,
  ];
  if (has < had)
    return `Buys F1 with defects: it finds ${has} that the audit confirms, and ${first.reviewer} finds ${had}.`;

  const [before, after] = [commentsOf(run, first.reviewer), commentsOf(run, second.reviewer)];
  const past = (rise: number, share: number): boolean => rise > Math.max(1, share * before.all);
  const rises = {
    nit: audit.second.labels.nit - audit.first.labels.nit,
    'wrong comment': audit.second.labels.wrong - audit.first.labels.wrong,
    repeat: after.repeats - before.repeats,
  };
  const padding = Object.entries(rises).find(([, rise]) => past(rise, SLACK.ofAKind));
  if (padding) return `Buys F1 with padding: ${plural(padding[1], `more ${padding[0]}`)} than ${first.reviewer}.`;
  const [more, found] = [after.all - before.all, Math.max(0, second.matched - first.matched, has - had)];
  if (!past(more - found, SLACK.inAll)) return undefined;
  return `Buys F1 with padding: ${plural(more, 'more comment')} than ${first.reviewer}, for ${found} more references or defects.`;
}
