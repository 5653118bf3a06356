import type { Finding } from '../../finding.ts';
import type { Draft } from '../tools/comment.ts';
import { type Match, textOf } from './match.ts';
import { readingsOf, withoutFence } from './quote.ts';

const tidy = (text: string): string => text.replaceAll('\r\n', '\n').replace(/\n$/, '');

/**
 * A finding shows real source, as whole lines. Its suggestion was written to replace the model's quote, so it is carried
 * over to those lines only where that is exact; a fix built from a guess would break the code.
 */
export function codeOf(match: Match, draft: Draft): Pick<Finding, 'existing_code' | 'suggestion_code' | 'note'> {
  const lines = textOf(match);
  if (!draft.suggestion_code) return { existing_code: lines };
  const quote = tidy(match.reading.lines.join('\n'));
  // A model that quoted with line numbers or diff marks tends to write its suggestion with them too.
  const decorated = quote !== tidy(draft.existing_code);
  const readings = readingsOf(
    tidy(lines.includes('```') ? draft.suggestion_code : withoutFence(draft.suggestion_code)),
  ).filter(({ side }) => side !== 'left');
  const suggestion = (decorated ? readings.at(-1) : readings[0])?.lines.join('\n') as string;

  // A relocated match may span other lines than the ones that the suggestion replaces.
  const own =
    quote.trim() && readingsOf(draft.existing_code).some((reading) => tidy(reading.lines.join('\n')) === quote);
  const [before = '', after, again] = own ? lines.split(quote) : [];
  if (after === undefined || again !== undefined) {
    return { existing_code: lines, note: `Suggested, but not as an exact replacement:\n${suggestion}` };
  }
  const lostIndent = before.trim() === '' && !/^\s/.test(quote) ? before : '';
  if (lostIndent && suggestion.startsWith(lostIndent))
    return { existing_code: lines, suggestion_code: suggestion + after };
  // Nothing tells how further lines should be indented. The quote then stays a part of a line, and no fix is built.
  if (before && !quote.includes('\n') && suggestion.includes('\n'))
    return { existing_code: quote, suggestion_code: suggestion };
  return { existing_code: lines, suggestion_code: before + suggestion + after };
}
