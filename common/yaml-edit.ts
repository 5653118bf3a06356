// Edits a mapping of settings inside its text, so that comments, order and layout stay as their author left them.
import {
  isCollection,
  isMap,
  isScalar,
  type Node,
  type Pair,
  parseDocument,
  stringify,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';

type Entry = Pair<Node, Node | null>;

const startOf = (node: Node): number => node.range?.[0] ?? 0;
const endOf = (item: Node | Entry): number => ('key' in item ? (item.value ?? item.key) : item).range?.[1] ?? 0;
const lineStart = (text: string, at: number): number => (at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1);
const splice = (text: string, from: number, to: number, put: string): string =>
  text.slice(0, from) + put + text.slice(to);

/** Where the line ends that holds the character before `at`, with its line break. */
function lineEnd(text: string, at: number): number {
  return text.indexOf('\n', Math.max(0, at - 1)) + 1 || text.length;
}

function find(text: string, key: string): { root?: YAMLMap<Node, Node | null>; entry?: Entry } {
  const { contents } = parseDocument(text, { uniqueKeys: false });
  const root = isMap<Node, Node | null>(contents) ? (contents as YAMLMap<Node, Node | null>) : undefined;
  return { root, entry: root?.items.find((item) => isScalar(item.key) && item.key.value === key) };
}

function indentAt(text: string, at: number): string {
  return /^[ \t]*/.exec(text.slice(lineStart(text, at)))?.[0] ?? '';
}

function insertLines(text: string, at: number, value: unknown, indent: string): string {
  const lines = stringify(value, { lineWidth: 0, aliasDuplicateObjects: false }).replace(/^(?=.)/gm, indent);
  return splice(text, at, at, `${at > 0 && text[at - 1] !== '\n' ? '\n' : ''}${lines}`);
}

/** Adds the entries of an object to a mapping, or the items of an array to a list. In brackets they are written as JSON. */
function extend(
  text: string,
  collection: YAMLMap<Node, Node | null> | YAMLSeq<Node>,
  more: object,
  at: number,
): string {
  if (!collection.flow) return insertLines(text, at, more, indentAt(text, startOf(collection)));
  const last = collection.items.at(-1);
  const end = last ? endOf(last) : startOf(collection) + 1;
  const first = last && startOf('key' in last ? last.key : last);
  const gap = first && lineStart(text, first) > startOf(collection) ? `\n${indentAt(text, first)}` : ' ';
  const parts = Object.entries(more).map(
    ([key, value]) => `${Array.isArray(more) ? '' : `${JSON.stringify(key)}: `}${JSON.stringify(value)}`,
  );
  return splice(text, end, end, `${last ? `,${gap}` : ''}${parts.join(`,${gap}`)}`);
}

/** Gives a key at the top a value. A new one goes to the end, and one that is there must get a plain value. */
export function setKey(text: string, key: string, value: unknown): string {
  const { root, entry } = find(text, key);
  if (entry?.value) {
    const [from, to] = [startOf(entry.value), endOf(entry)];
    const written = root?.flow ? JSON.stringify(value) : stringify(value, { lineWidth: 0 }).trimEnd();
    if (from < to) return splice(text, from, to, written + (text[to - 1] === '\n' ? '\n' : ''));
    const colon = text.indexOf(':', endOf(entry.key)) + 1;
    return splice(text, colon, colon, ` ${written}`);
  }
  return addKeys(text, { [key]: value });
}

/** Adds keys that the mapping lacks, at its end. */
export function addKeys(text: string, more: object): string {
  const { root } = find(text, '');
  const end = /^\.\.\.(\s|$)/m.exec(text)?.index ?? text.length;
  return root ? extend(text, root, more, end) : insertLines(text, end, more, '');
}

/** The key's lines become a comment. In brackets, where JSON allows none, they go. */
export function unsetKey(text: string, key: string): string {
  const { root, entry } = find(text, key);
  if (!root || !entry) return text;
  if (root.flow) {
    const index = root.items.indexOf(entry);
    const [before, after] = [root.items[index - 1], root.items[index + 1]];
    if (after) return splice(text, startOf(entry.key), startOf(after.key), '');
    return splice(text, before ? endOf(before) : startOf(entry.key), endOf(entry), '');
  }
  const [from, to] = [lineStart(text, startOf(entry.key)), lineEnd(text, endOf(entry))];
  return splice(text, from, to, text.slice(from, to).replace(/^(?=.)/gm, '# '));
}

/** Adds items to the list under a key at the top. */
export function addItems(text: string, key: string, items: unknown[]): string {
  const { root, entry } = find(text, key);
  const list = entry?.value;
  if (isCollection(list)) return extend(text, list as YAMLSeq<Node>, items, lineEnd(text, endOf(list)));
  if (!entry || root?.flow) return setKey(text, key, items);
  // The key has no items yet, and may spell that as null.
  const bare = list ? splice(text, startOf(list), endOf(list), '') : text;
  return insertLines(bare, lineEnd(bare, endOf(entry.key)), items, `${indentAt(text, startOf(entry.key))}  `);
}

/** Puts a line of comment above a key, and takes out any earlier one that starts with `lead`. JSON gets none. */
export function setComment(text: string, key: string, lead: string, rest: string): string {
  const others = text
    .split('\n')
    .filter((line) => !line.startsWith(`# ${lead}`))
    .join('\n');
  const { root, entry } = find(others, key);
  if (!entry || root?.flow) return text;
  const at = lineStart(others, startOf(entry.key));
  return splice(others, at, at, `# ${lead}${rest.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ')}\n`);
}
