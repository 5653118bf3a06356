import { type Span, spanAtEnd } from './span.ts';
import { looksChosen, looksRandom, looksStrong, standsIn } from './values.ts';

const IN_URL = /:\/\/[^\s/:@"'`]{0,100}:([^\s/"'`]{3,200})(?=@([\w.[-]+))/g;

/** Places in a protocol or a command that hold a secret with no name, and what a value there must look like. */
const PLACES: [RegExp, (value: string) => boolean][] = [
  [/\b(?:Bearer|Basic) ([\w+/.~=-]{16,})/g, looksRandom],
  [/:\/\/([\w-]{20,200})(?=@)/g, looksRandom],
  [/:([^\s:"'`]{4,200})(?=@(?:tcp|unix)\()/g, () => true], // Go's MySQL driver
  [/ (?:-u|--user)[ =]["']?[\w.@-]{1,99}:([^\s"']{6,200})/g, looksChosen], // curl
  [/\b(?:mysql|mariadb|sshpass)[^\n]{0,200}? -p ?["']?([^\s"']{6,200})/g, looksStrong],
  [/\b(?:IDENTIFIED|identified)[^\n']{1,40}'([^\s']{4,200})(?=')/g, () => true],
  [/\blogin \S{1,99}\s{1,9}password (\S{6,200})/g, () => true], // .netrc
  [
    /^[ +-]?(?:export )?[A-Z][A-Z\d_]{0,60}=["']?([\w+/=-]{20,})(?=["']?\r?$)/gm,
    (value) => looksStrong(value) && looksRandom(value),
  ],
];

/** The values under `data` in a Kubernetes Secret, whatever their names. */
function inManifests(text: string): Span[] {
  if (!text.includes('kind: Secret')) return [];
  let start = 0;
  return text.split(/^(?=---)/m).flatMap((document) => {
    const offset = start;
    start += document.length;
    const blocks = /^kind: Secret\s*$/m.test(document)
      ? [...document.matchAll(/^(?:data|stringData):.*(?:\r?\n .*)+/gm)]
      : [];
    return blocks.flatMap(({ 0: block, index }) =>
      [...block.matchAll(/^ +[\w.-]+: +["']?([^\s"']{6,})/gm)].flatMap((match) => {
        const value = match[1] as string;
        const at = { 0: match[0], index: offset + index + match.index };
        return standsIn(value) ? [] : [spanAtEnd(at, value, 'password', false)];
      }),
    );
  });
}

export function findLogins(text: string): Span[] {
  const spans = inManifests(text);
  for (const match of text.matchAll(IN_URL)) {
    const [, value = '', host = ''] = match;
    const sure = looksChosen(value) && value.length >= 8 && !/^(localhost|127\.|\[)/.test(host);
    if (!standsIn(value)) spans.push(spanAtEnd(match, value, 'password', sure));
  }
  for (const [pattern, isSecret] of PLACES) {
    for (const match of text.matchAll(pattern)) {
      const value = match[1] as string;
      if (!isSecret(value) || (standsIn(value) && !looksRandom(value))) continue;
      spans.push(spanAtEnd(match, value, 'password', looksRandom(value) || looksStrong(value)));
    }
  }
  return spans;
}
