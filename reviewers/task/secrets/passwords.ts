import { type Span, spanAtEnd } from './span.ts';
import { looksChosen, looksRandom, looksStrong, standsIn } from './values.ts';

// These secrets have no format. They show by the name that they are given, and by not looking like code or prose.

const NAME =
  /(pass(?:word|wd|phrase|(?<=[_.]pass))|pwd|密码|密钥|secret|token|credentials?|_auth|(?:api|app|access|account|auth|client|encryption|license|master|private|signing)[_.-]?key|key(?=.{1,16}[\w+/]{24}))([\w-]{0,24})/;
const TYPE = /["'`]?\]?(?:\[\w{0,9}\]|: ?&?[\w']{1,10}(?: str)?| string)?[ \t]{0,40}/;
/** A value may follow on the next line, in a YAML block, or inside a conversion such as `[]byte(`. */
const LEAD =
  /[ \t]{0,40}(?:\r?\n[ \t]{0,40}(?=["'])|[>|]-?\r?\n[ \t]{1,40}|(?:\[\]byte|Buffer\.from|SecretStr|String::from)\()?/;
const OPERATORS = [
  new RegExp(`${TYPE.source}(?::=|=>|={1,3}|[:：]|\\)? ?(?:\\|\\||\\?\\?| or )(?= ?["']))${LEAD.source}`),
  /["']?\r?\n[ \t]{1,40}value: /, // a variable in Kubernetes
  /["'], ?(?=["'])|" value=|>/, // an argument after the name; XML
  /[ (]{1,40}(?=["'])| /, // a #define, a setter, a flag
];
const VALUE =
  /(?:[bru@]?(["'`])([a-z]{1,20}(?: [a-z]{1,20}){2,9}(?=["'])|[^\s"'`\\]{6,})|([^\s"'`,;<>()[\]{}\\&]{6,}(?:&[^\s"'`,;<>=&]{1,40}(?![^\s"']))?))/;
const ASSIGNMENT = new RegExp(
  `${NAME.source}(${OPERATORS.map(({ source }) => source).join('|')})${VALUE.source}`,
  'gi',
);

/** The start of a name such as PublicKeyToken. */
const NAMES_NO_SECRET = /(pub(lic)?(_?key)?|placeholder[a-z]*)[_-]?$/i;
/** The name of a field, a header or a variable. */
const IS_A_NAME = /(pass(word|wd)?|pwd|secret|token|key|credentials?|auth|name|id|hash|file|path)$/i;
const IS_A_MESSAGE = /[A-Z]|\b(is|are|be|not|no|the|a|an|to|of|or|and|your|must|enter|password|required|invalid)\b/;

/** Lexers have tokens too, with names such as `uint64_t`. */
function shortestFor(name: string): number {
  return /token/i.test(name) ? 12 : 8;
}

/** Whether a string that is given to such a name is the secret itself. */
function isSecretString(value: string, name: string, isPassword: boolean, isAssigned: boolean): boolean {
  if (value.includes(' ')) return isPassword && isAssigned && !IS_A_MESSAGE.test(value);
  if (looksChosen(value)) return isPassword || (isAssigned && value.length >= shortestFor(name));
  if (isPassword && (/^\d+$/.test(value) || looksRandom(value, 10))) return true;
  if (!isAssigned) return false;
  if (isPassword && /^[a-z]{12,}$/.test(value)) return true;
  const shortest = isPassword ? 12 : 16;
  return (
    !/token/i.test(name) && /^([a-z_-]+|[A-Z_-]+)$/.test(value) && value.length >= shortest && !IS_A_NAME.test(value)
  );
}

/** Without quotes it may be a variable. Settings files differ from code in what stands around the value. */
function isSecretSetting(value: string, name: string, isPassword: boolean, operator: string, after: string): boolean {
  const isSetting = (operator === '=' && after[0] !== ',') || /^(\r?\n|$| +#|<\/)/.test(after);
  const isCode = /^[\w$]+((\.|->|::|\?\.)[\w$]+)+!?$|^[*!]|!$/.test(value) && !/\d!$/.test(value);
  if (!isSetting || isCode || !/[=:：>]/.test(operator) || /:=|==/.test(operator)) return false;
  const isWeakPassword = /^(PASS|SECRET)/.test(name) && /^[a-z-]{8,}$/.test(value);
  return isWeakPassword || (looksChosen(value) && value.length >= (isPassword ? 6 : shortestFor(name)));
}

/** `sure` if the match gives a secret its value, `doubtful` if it may. */
function weigh(match: RegExpExecArray, text: string): 'sure' | 'doubtful' | undefined {
  const [whole, name = '', suffix = '', operator = '', quote, quoted, bare] = match;
  const value = quoted ?? bare ?? '';
  const after = text.slice(match.index + whole.length, match.index + whole.length + 3);
  // Otherwise it is the first word of a sentence, or the start of an expression.
  if (!(quote ? /^(["'`]|\\)/ : /^([\s"'`,;<&\\]|$)/).test(after)) return undefined;
  if (NAMES_NO_SECRET.test(text.slice(Math.max(0, match.index - 24), match.index))) return undefined;
  // Most keys are those of a map or a cache, and many of those are hashes.
  if (/^key$/i.test(name)) return !suffix && looksStrong(value) && looksRandom(value, 24) ? 'doubtful' : undefined;
  if (looksRandom(value)) {
    return /ids?$|address|hash|sha|digest|^iz/i.test(suffix) || /^[./]\w+\//.test(value) ? undefined : 'sure';
  }
  if (!/^([_-]?(access)?[_-]?(key|value|base|prod\w*|\d+))*$/i.test(suffix) || standsIn(value)) return undefined;
  const isPassword = /^[p密]/i.test(name);
  const isSecret = quote
    ? isSecretString(value, name, isPassword, /[=:：>|?]/.test(operator) && !(isPassword && /key/i.test(suffix)))
    : isSecretSetting(value, name, isPassword, operator, after);
  if (!isSecret) return undefined;
  const isConvincing = isPassword
    ? looksChosen(value) && value.length >= 10
    : /(\d\D*){4}/.test(value) && value.length >= 20;
  return isConvincing ? 'sure' : 'doubtful';
}

export function findPasswords(text: string): Span[] {
  const spans: Span[] = [];
  for (let match = ASSIGNMENT.exec(text); match; match = ASSIGNMENT.exec(text)) {
    const value = match[5] ?? match[6] ?? '';
    const weight = weigh(match, text);
    if (weight) spans.push(spanAtEnd(match, value, 'password', weight === 'sure'));
    // A harmless match may hold another assignment, as a URL does. Only short ones are read again, to stay linear.
    else if (value.length < 500) ASSIGNMENT.lastIndex = match.index + (match[1] as string).length;
  }
  return spans;
}
