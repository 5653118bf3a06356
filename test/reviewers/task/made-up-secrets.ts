import { createHash } from 'node:crypto';

/** Random-looking text, computed here so that no file of ours looks like a leak. */
export function noise(length: number, seed = '') {
  const bytes = createHash('shake256', { outputLength: length * 2 })
    .update(seed)
    .digest('base64');
  return bytes.replace(/[^A-Za-z0-9]/g, '').slice(0, length);
}

export const TOKEN = `ghp_${noise(36)}`;
export const KEY_LINES = Array.from({ length: 20 }, (_, index) => noise(64, `line ${index}`));
const mark = (word: string) => `-----${word} RSA PRIVATE KEY-----`;
export const pem = (lines = KEY_LINES) => [mark('BEGIN'), ...lines, mark('END')];
