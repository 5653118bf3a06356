import { printable } from '../../common/text.ts';
import { type View, viewOf } from './address.ts';

export type Child = Node | string | false | null | undefined;

/** The only way that the viewer makes elements. A string is always a text node, so markup in it stays text. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(typeof child === 'string' ? printable(child) : child);
  return node;
}

/** A path or a pull request's name, which may break after a slash and before a number. */
export const breakable = (name: string): Child[] =>
  name.split(/(?<=\/)|(?=#)/).flatMap((part) => [part, element('wbr')]);

export const facts = (...parts: Child[]): string => parts.filter(Boolean).join(' · ');

/** Leads to the present view with this change: the viewer keeps its `href` so. `name` finds it again once it is redrawn. */
export function link(change: Partial<View>, name: string, ...children: Child[]): HTMLAnchorElement {
  const node = element('a', '', ...children);
  Object.assign(node.dataset, { change: JSON.stringify(change), name });
  return node;
}

/** Makes its content when it is first opened. The address holds its `name` while it is open. */
export function disclosure(name: string, label: Child, content: () => Child): HTMLElement {
  const details = element('details', '', element('summary', '', label));
  const fill = (): void => {
    if (details.children.length === 1) details.append(element('div', '', content()));
  };
  details.dataset.name = name;
  details.open = viewOf(location.hash).open.includes(name);
  if (details.open) fill();
  details.addEventListener('toggle', fill);
  return details;
}

/** A fence, which may be left open. A longer one can hold a shorter. */
const FENCE = /^[ \t]*(`{3,}|~{3,})([^`\n]*)\n(.*?)(?:\n?^[ \t]*\1[`~]*[ \t]*$|(?!.))/gms;
const SPAN = /(?<!`)(`+)(?!`)((?:[^\n]|\n(?!\n))+?)(?<!`)\1(?!`)/g;

export function codeBlock(caption: Child, code: string): HTMLElement {
  return element('div', 'block', caption && element('span', 'caption', caption), element('pre', '', code));
}

/** A model's or a person's words. Backticks and fences become code; all other markup stays as it was typed. */
export function prose(text: string): HTMLElement {
  const root = element('div', 'prose');
  const parts = text.replaceAll('\r\n', '\n').split(FENCE);
  for (let at = 0; at < parts.length; at += 4) {
    const [words = '', , kind, code] = parts.slice(at, at + 4);
    const pieces = words.trim().split(SPAN);
    const nodes = pieces.map((piece, index) => [piece, false, element('code', '', piece)][index % 3] as Child);
    if (words.trim()) root.append(element('p', '', ...nodes));
    if (code === undefined) continue;
    const suggests = kind?.trim().startsWith('suggestion');
    root.append(codeBlock(suggests && (code.trim() ? 'Suggested code' : 'Suggests removing these lines'), code));
  }
  return root;
}
