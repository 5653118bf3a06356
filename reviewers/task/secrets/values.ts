/** A variable, a template, a path or an address. */
const REFERENCE = /^[$%@:*][\w.:/>-]+%?$|^[~.]{0,2}\/|[$#%][{(]|\{\{|<[\w-]+>|\{[\w.]*\}|\[\w+\]|:\/\//;
const PLACEHOLDER = /^(.)\1+$|\.\.\.|\*\*\*|xxxx|your|change.?me|placeholder|redacted/i;
const NO_VALUE = /^(pass(word|wd)?|pwd|secret|token|required|optional|undefined)$/i;

/** Generated values switch between digits, capitals and small letters far more often than names do. */
export function looksRandom(value: string, shortest = 16): boolean {
  if (value.length < shortest || !/^[\w+/=.~:-]+$/.test(value) || /::|:\/\//.test(value)) return false;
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

/** Whether the value only stands for a secret. */
export function standsIn(value: string): boolean {
  return REFERENCE.test(value) || PLACEHOLDER.test(value) || NO_VALUE.test(value);
}

/** As people make passwords: letters with a digit or a sign. */
export function looksChosen(value: string): boolean {
  return /^[!-~]+$/.test(value) && /[a-z]/i.test(value) && /[\d!#^]/.test(value);
}

/** A password that nobody would write as an example. */
export function looksStrong(value: string): boolean {
  return value.length >= 10 && /[a-z]/.test(value) && /[A-Z]/.test(value) && /\d/.test(value);
}
