import type { SearchQuery, SearchResult } from '../../task/task.ts';
import type { Source } from '../source.ts';

const KEYWORDS = 'func|fn|def|function|class|struct|enum|interface|trait|type|record|union|const|let|var|#\\s*define';
const STATEMENTS = 'return|else|new|await|throw|yield|case|if|for|while|go|defer|not|and|or|in|assert|raise|echo';

/**
 * Matches a line that looks like a definition of `name`. It goes by the shape of the line, because parsing every file
 * with a match would cost more than the search, and a mistake only changes the order.
 */
function definitionOf(name: string): string {
  return [
    // func Name, func (r T) Name, class Name, const Name
    `(?:^|\\s)(?:${KEYWORDS})\\s+(?:\\([^)]*\\)\\s*)?${name}\\b`,
    // static int *Name(, void Type::Name(
    `^\\s*(?!(?:${STATEMENTS})\\b)\\w[\\w <>\\[\\],:?]{0,80}[ *&]{1,4}(?:\\w+::)*${name}\\s*\\(`,
    // Name(arguments) {
    `^\\s*${name}\\s*\\([^()]*\\)[^;(]*\\{\\s*$`,
  ].join('|');
}

/** Searches, and lists the definitions of the searched name first, even where its uses alone would fill the list. */
export async function searchDefinitionsFirst(source: Source, query: SearchQuery): Promise<SearchResult> {
  const found = await source.search(query);
  const name = query.text.replace(/\\\w/g, ' ').match(/\w+/g)?.at(-1);
  if (!name) return found;
  const pattern = definitionOf(name);
  const definition = new RegExp(pattern, 'i');
  let definitions = found.matches.filter(({ text }) => definition.test(text.slice(0, 200)));
  if (found.truncated && !query.regexp) {
    const { matches } = await source.search({ ...query, text: pattern, regexp: true }).catch(() => ({ matches: [] }));
    const wanted = query.text.toLowerCase();
    definitions = matches.filter(({ text }) => text.toLowerCase().includes(wanted));
  }
  const byPlace = new Map([...definitions, ...found.matches].map((match) => [`${match.line}:${match.path}`, match]));
  return { ...found, matches: [...byPlace.values()] };
}
