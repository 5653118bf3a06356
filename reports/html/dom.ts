import { printable } from '../../common/text.ts';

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

/** Makes its content when it is first opened. */
export function disclosure(label: string, content: () => Child): HTMLElement {
  const details = element('details', '', element('summary', '', label));
  details.addEventListener('toggle', () => details.append(element('div', '', content())), { once: true });
  return details;
}
