// The address is the page's only state: `#SECTION?FIELD=VALUE&...`. A fragment works from a file and under any host.

const FIELDS = [
  ...['reviewer', 'versus', 'show', 'repository', 'category', 'severity', 'repetition', 'search'],
  // The review in the detail pane, by pull request and repetition, and the card that the link leads to.
  ...['pr', 'round', 'card'],
] as const;
export type Field = (typeof FIELDS)[number];

/** A field that is not set is empty. `open` names the disclosures that are. */
export type View = Record<Field, string> & { section: string; open: string[] };

export function viewOf(hash: string): View {
  const [, section = '', query] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const given = new URLSearchParams(query);
  const fields = Object.fromEntries(FIELDS.map((field) => [field, given.get(field) ?? '']));
  return { ...(fields as Record<Field, string>), section, open: given.getAll('open') };
}

export function addressOf(view: Partial<View>): string {
  const query = new URLSearchParams([
    ...FIELDS.flatMap((field) => (view[field] ? [[field, view[field]]] : [])),
    ...(view.open ?? []).map((name) => ['open', name]),
  ]).toString();
  return `#${view.section ?? ''}${query && `?${query}`}`;
}

/** Names the report's folded tables, which stay open whatever the drill-down shows. */
export const FOLDED = 'table-';

/** What names a part of one review does not carry over to another. */
export function changed(view: View, change: Partial<View>): View {
  const moves = (['reviewer', 'versus', 'pr', 'round'] as const).some(
    (field) => (change[field] ?? view[field]) !== view[field],
  );
  return { ...view, card: '', ...(moves && { open: view.open.filter((name) => name.startsWith(FOLDED)) }), ...change };
}
