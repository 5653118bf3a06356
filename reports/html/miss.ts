// What a card tells of a miss: whether the model had the lines, and its transcript.
import { sum } from '../../common/collections.ts';
import { plural } from '../../common/text.ts';
import type { ExploredJob } from './cases.ts';
import { type Child, codeBlock, disclosure, element, facts, prose } from './dom.ts';
import type { Sight, Step, Transcript } from './transcript.ts';

/** Says "not given" only where the log holds all that the model saw. */
function given({ lines: all, inPrompt, lookedUp, conversations }: Sight, { asked, doubt }: Transcript): string {
  if (!asked && !doubt) return 'No model was asked to review in this job.';
  if (all === 0 && conversations.length > 0)
    return 'The model was given code of this file. The reference names no line.';
  const these = ['this file', 'this line'][all] ?? 'these lines';
  const known = inPrompt + lookedUp;
  if (known > 0 && inPrompt === all) return `The model was given ${these} in its prompt.`;
  if (known > 0 && lookedUp === all)
    return `The prompt lacked ${these}, but the model looked ${all === 1 ? 'it' : 'them'} up.`;
  if (known === 0 && !doubt) return `The model was never given ${these}, in a prompt or by a lookup.`;
  if (known === 0) return `Whether the model saw ${these} is not known: ${doubt}.`;
  const ways = [inPrompt && `${inPrompt} in its prompt`, lookedUp && `${lookedUp} by a lookup`].filter(Boolean);
  const rest = doubt ? ` Whether it saw the others is not known: ${doubt}.` : ' It never saw the others.';
  return `Of these ${all} lines, the model got ${ways.join(' and ')}.${known < all ? rest : ''}`;
}

function step({ kind, tool, text, result }: Step, name: string): HTMLElement {
  const title = { said: 'Said', lookup: 'Looked up', answer: 'Answered', failed: 'The request failed' }[kind];
  return element(
    'li',
    '',
    element('span', 'caption', facts(title, tool)),
    kind === 'lookup' ? element('pre', '', text) : prose(text),
    result && kind === 'lookup' && disclosure(name, 'Result', () => element('pre', '', result)),
  );
}

export function noTranscript({ session_id }: ExploredJob): HTMLElement {
  const why = session_id
    ? `the log of session ${session_id} was not in the work folder`
    : 'this job has no session log';
  return element('p', 'none', `No transcript: ${why}.`);
}

export function transcript(log: Transcript, sight: Sight, name: string): Child[] {
  const own = log.conversations.filter((_, index) => sight.conversations.includes(index));
  const lookups = sum(own, (one) => one.lookups);
  const content = (): HTMLElement =>
    element(
      'div',
      'transcript',
      ...own.flatMap(({ stage, unit, steps, more }, at) => {
        const items = steps.map((one, index) => step(one, `${name}-${at}-${index}`));
        if (more > 0) items.splice(-2, 0, element('li', 'none', `⋯ ${plural(more, 'step')} not shown`));
        return [element('p', 'none', `Stage ${stage}, on ${unit}`), element('ul', '', ...items)];
      }),
      codeBlock('The whole log, from the work folder', `review session show ${log.log} --events`),
    );
  return [
    element('p', 'sight', given(sight, log)),
    own.length > 0 && disclosure(name, `Transcript: ${plural(lookups, 'lookup')}, and what the model said`, content),
  ];
}
