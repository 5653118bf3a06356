import type { Span } from './span.ts';

// These secrets have no format. They show by where they stand, and by not looking like code or prose.

const NAME =
  /(pass(?:word|wd|phrase|(?<=[_.]pass))|pwd|secret|token|credentials?|_auth|(?:api|app|access|account|auth|client|encryption|license|master|private|signing)[_.-]?key)([\w-]{0,24})/;
/** An assignment in any common syntax, with or without a type; an XML element; a #define; a setter; a flag. */
const OPERATOR =
  /(["'`]?\]?(?:: ?&?[\w']{1,10}(?: str)?| string)?[ \t]{0,40}(?::=|=>|={1,3}|:)[ \t]{0,40}|["'], ?(?=["'])|" value=|>|[ (]{1,40}(?=["'])| )/;
const VALUE = /(?:[bru@]?(["'`])([^\s"'`\\]{6,})|([^\s"'`,;<>()[\]{}\\&]{6,}))/;
const ASSIGNMENT = new RegExp(NAME.source + OPERATOR.source + VALUE.source, 'gi');
const IN_URL = /:\/\/[^\s/:@"'`]{0,100}:([^\s/"'`]{3,200})(?=@([\w.[-]+))/g;
const IN_HEADER = /\b(?:Bearer|Basic) ([\w+/.~=-]{16,})/g;

/** A variable, a template, a path or an address. */
const REFERENCE = /^[$%@:*][\w.:/>-]+%?$|^[~.]{0,2}\/|[$#%][{(]|\{\{|<[\w-]+>|\{[\w.]*\}|\[\w+\]|:\/\//;
const PLACEHOLDER = /^(.)\1+$|\.\.\.|\*\*\*|xxxx|your|change.?me|placeholder|redacted/i;
/** The start of a name such as PublicKeyToken. */
const NAMES_NO_SECRET = /(public_?key|placeholder[a-z]*)_?$/i;
const NO_VALUE = /^(pass(word|wd)?|pwd|secret|token|required|optional|undefined)$/i;
const SAYS_WHAT_IT_IS = /pass|pwd|secret|token|key|credential|auth|test|dummy|fake|mock|example|sample/i;

/** Generated values switch between digits, capitals and small letters far more often than names do. */
function looksRandom(value: string): boolean {
  if (value.length < 16 || !/^[\w+/=.~:-]+$/.test(value) || /::|:\/\//.test(value)) return false;
  // Versions, object identifiers and hyphenated names.
  if (/^[a-z\d]{1,12}([.-][a-z\d]{1,12}){5,}$/.test(value)) return false;
  if (/^[\da-f-]+$/i.test(value)) return /\d/.test(value) && /[a-f]/i.test(value);
  if (/^[a-z]+([_-][a-z]+){2,}([_-]\d+)?$/i.test(value) && /^[^a-z]+$|^[^A-Z]+$/.test(value)) return false;
  if (/^([a-z\d]+|[A-Z\d]+)$/.test(value) && /\d\D+\d+\D+\d/.test(value.slice(0, 64))) return true;
  const parts = value.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g) ?? [];
  const inWords = parts.filter((part) => /^[A-Za-z]{4,}$/.test(part) && /[aeiou]/i.test(part)).join('').length;
  return (
    parts.length >= value.length / 4 &&
    inWords < value.length * 0.55 &&
    (/\d/.test(value) || parts.length >= value.length / 2.5)
  );
}

function standsIn(value: string): boolean {
  return REFERENCE.test(value) || PLACEHOLDER.test(value);
}

function looksChosen(value: string): boolean {
  return /^[!-~]+$/.test(value) && /[a-z]/i.test(value) && /[\d!#^]/.test(value);
}

function isAssignedSecret(match: RegExpExecArray, text: string): boolean {
  const [whole, name = '', suffix = '', operator = '', quote, quoted, bare] = match;
  const value = quoted ?? bare ?? '';
  const after = text.slice(match.index + whole.length, match.index + whole.length + 3);
  // Otherwise it is the first word of a sentence, or the start of an expression.
  if (!(quote ? /^(["'`]|\\)/ : /^([\s"'`,;<&\\]|$)/).test(after)) return false;
  if (NAMES_NO_SECRET.test(text.slice(Math.max(0, match.index - 24), match.index))) return false;
  if (looksRandom(value)) return !/ids?$|address|hash|sha|digest|^iz/i.test(suffix) && !/^[./]\w+\//.test(value);
  const isPassword = /^p/i.test(name);
  const namesTheSecret = /^([_-]?(access)?[_-]?(key|value|base|prod\w*|\d+))*$/i.test(suffix);
  if (!namesTheSecret || standsIn(value) || !/[=:>]/.test(operator)) return false;
  if (quote && looksChosen(value)) return isPassword || value.length >= 12;
  if (quote) return isPassword && /^[a-z-]{12,}$/.test(value) && !SAYS_WHAT_IT_IS.test(value);
  // Without quotes it may be a variable. Settings files differ from code in what stands around the value.
  const isSetting = (operator === '=' && after[0] !== ',') || /^(\r?\n|$| +#|<\/)/.test(after);
  const isCode = /^[\w$]+((\.|->|::|\?\.)[\w$]+)+!?$|^[*!]|!$/.test(value) && !/\d!$/.test(value);
  if (!isSetting || isCode || /:=|==/.test(operator)) return false;
  const isWeakPassword = /^(PASS|SECRET)/.test(name) && /^[a-z-]{8,}$/.test(value) && !NO_VALUE.test(value);
  return isWeakPassword || (looksChosen(value) && value.length >= (isPassword ? 6 : 12));
}

export function findPasswords(text: string): Span[] {
  const spans: Span[] = [];
  const add = ({ 0: match, index }: RegExpExecArray, value: string, sure: boolean): void => {
    const end = index + match.length;
    spans.push({ start: end - value.length, end, kind: 'password', sure });
  };
  for (let match = ASSIGNMENT.exec(text); match; match = ASSIGNMENT.exec(text)) {
    const value = match[5] ?? match[6] ?? '';
    const isStrong = /[a-z]/.test(value) && /[A-Z]/.test(value) && /\d/.test(value) && value.length >= 12;
    if (isAssignedSecret(match, text)) add(match, value, looksRandom(value) || (isStrong && /^p/i.test(match[0])));
    // A harmless value may hold another assignment, as a URL does. Only short ones are read again, to stay linear.
    else if (value.length < 500) ASSIGNMENT.lastIndex -= value.length;
  }
  for (const match of text.matchAll(IN_URL)) {
    const [, value = '', host = ''] = match;
    if (standsIn(value) || NO_VALUE.test(value)) continue;
    add(match, value, looksChosen(value) && value.length >= 8 && !/^(localhost|127\.|\[)/.test(host));
  }
  for (const match of text.matchAll(IN_HEADER)) {
    const value = match[1] ?? '';
    if (looksRandom(value)) add(match, value, true);
  }
  return spans;
}
