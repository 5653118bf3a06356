import { CAUSES, COMMENT_OUTCOMES } from '../judge/analysis/types.ts';

/** What became of a reference or a comment, as charts and the drill-down's filter name it. */
export interface OutcomeLook {
  key: string;
  label: string;
  colour: string;
}

type OutcomeName = keyof typeof CAUSES | keyof typeof COMMENT_OUTCOMES;

const COLOURS: Record<OutcomeName, string> = {
  matched: '#2f9e6e',
  job_unfinished: '#d1495b',
  file_filtered: '#a0785a',
  nothing_said: '#a9b2bd',
  judged_different: '#edae49',
  dropped: '#8f6bc7',
  lost_to_matching: '#4c9be8',
  undecided: '#e58bb9',
  repeat: '#4c9be8',
  known_incorrect: '#d1495b',
  no_reference: '#a9b2bd',
  unplaced: '#a0785a',
};

export function outcomeKey(subject: 'reference' | 'comment', name: OutcomeName): string {
  return name === 'matched' ? name : `${subject}-${name}`;
}

function outcomes(subject: 'reference' | 'comment', labels: Partial<Record<OutcomeName, string>>): OutcomeLook[] {
  return (Object.entries(labels) as [OutcomeName, string][]).map(([name, label]) => ({
    key: outcomeKey(subject, name),
    label,
    colour: COLOURS[name],
  }));
}

export const OUTCOMES = {
  reference: outcomes('reference', { matched: 'matched', ...CAUSES }),
  comment: outcomes('comment', COMMENT_OUTCOMES),
};

export const DROPPED_CANDIDATE: OutcomeLook = { key: 'candidate', label: 'dropped candidate', colour: COLOURS.dropped };

const BY_KEY = new Map([...OUTCOMES.reference, ...OUTCOMES.comment, DROPPED_CANDIDATE].map((one) => [one.key, one]));

export const isMiss = (key: string): boolean => key.startsWith('reference-');
export const isUnmatched = (key: string): boolean => key.startsWith('comment-');

/** The look of an outcome that stands alone, whose label must also say what kind it is. */
export function lookOf(key: string): OutcomeLook {
  const look = BY_KEY.get(key) as OutcomeLook;
  return { ...look, label: `${isMiss(key) ? 'missed: ' : isUnmatched(key) ? 'unmatched: ' : ''}${look.label}` };
}
