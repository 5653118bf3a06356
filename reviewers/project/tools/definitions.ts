import type { SearchResult } from '../../task/task.ts';

type Match = SearchResult['matches'][number];

const KEYWORDS = 'func|fn|def|function|class|struct|enum|interface|trait|type|record|union|const|let|var|#\\s*define';
const STATEMENTS = 'return|else|new|await|throw|yield|case|if|for|while|go|defer|not|and|or|in|assert|raise|echo';

/**
 * Moves the lines that look like definitions of the searched name to the front. It goes by the shape of the line,
 * because parsing every file with a match would cost more than the search, and a mistake only changes the order.
 */
export function definitionsFirst(matches: Match[], searched: string): Match[] {
  const name = searched.replace(/\\\w/g, ' ').match(/\w+/g)?.at(-1);
  if (!name) return matches;
  const shapes = [
    // func Name, func (r T) Name, class Name, const Name
    `(?:^|\\s)(?:${KEYWORDS})\\s+(?:\\([^)]*\\)\\s*)?${name}\\b`,
    // static int *Name(, void Type::Name(
    `^\\s*(?!(?:${STATEMENTS})\\b)\\w[\\w\\s<>\\[\\],:?]*[\\s*&]+(?:\\w+::)*${name}\\s*\\(`,
    // Name(arguments) {
    `^\\s*${name}\\s*\\([^()]*\\)[^;(]*\\{\\s*$`,
  ];
  const definition = new RegExp(shapes.join('|'), 'i');
  const defines = new Set(matches.filter(({ text }) => definition.test(text.slice(0, 200))));
  return [...defines, ...matches.filter((match) => !defines.has(match))];
}
