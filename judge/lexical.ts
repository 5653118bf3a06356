import type { Judge } from './judge.ts';

const THRESHOLD = 0.25;

const STOP_WORDS = new Set(
  `a an and are as at be been but by can could do does for from has have here if in into is it its may no not of on or
  should so than that the then there these this to was we when which while will with would you`.split(/\s+/),
);

/** Chinese has no spaces, so each two neighbouring characters count as a word. */
function wordsOf(text: string): Set<string> {
  const lower = text.toLowerCase();
  const spaced = lower.match(/(?:[^\P{L}\p{sc=Han}]|\d)+/gu) ?? [];
  const chinese = [...lower.matchAll(/(?=(\p{sc=Han}{2}))/gu)].map((match) => match[1] as string);
  return new Set([...spaced.filter((word) => !STOP_WORDS.has(word)), ...chinese]);
}

/** Dice's coefficient of the two sets of words. */
function overlap(first: string, second: string): number {
  if (first === second) return 1;
  const [a, b] = [wordsOf(first), wordsOf(second)];
  return (2 * [...a].filter((word) => b.has(word)).length) / Math.max(a.size + b.size, 1);
}

/** Word overlap: free and offline, but no semantic score. */
export const lexicalJudge: Judge = {
  identity: { type: 'lexical', measure: 'dice', threshold: THRESHOLD },
  async ask({ comment, references }) {
    const overlaps = references.map((reference) => overlap(comment, reference));
    return {
      same: overlaps.map((share) => share >= THRESHOLD),
      reason: `Word overlap ${Math.floor(100 * Math.max(...overlaps))}%; a match takes ${100 * THRESHOLD}%.`,
    };
  },
};
