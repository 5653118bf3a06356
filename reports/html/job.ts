// The detail pane: one review of one pull request, as cards.
import { byText } from '../../common/collections.ts';
import { plural } from '../../common/text.ts';
import { isMiss, isUnmatched, lookOf } from '../outcomes.ts';
import type { ExploredComment, ExploredJob, ExploredPr, JudgedPair } from './cases.ts';
import { excerpt, linesAt, type Marked, tag, wholeDiff } from './code.ts';
import { breakable, type Child, codeBlock, disclosure, element, facts, link, prose } from './dom.ts';
import { covers, type Place } from './lines.ts';
import { noTranscript, transcript } from './miss.ts';
import { type Card, cardsOf, commentId, type Review, referenceId } from './selection.ts';

function lines({ start_line: start, end_line: end, side }: Place): string {
  if (start === 0) return 'unplaced';
  return `${side === 'left' ? 'old ' : ''}${start === end ? `line ${start}` : `lines ${start}–${end}`}`;
}

function badge(key: string): HTMLElement {
  const { label, colour } = lookOf(key);
  const node = element('span', 'badge', label);
  node.style.setProperty('--colour', colour);
  return node;
}

function verdict({ reference, same, matched, reason }: JudgedPair): HTMLElement {
  const said =
    same === null ? 'undecided' : same ? `same issue${matched ? ', matched' : ', not matched'}` : 'different';
  return element(
    'div',
    'verdict',
    element('span', 'caption', 'Judge, against ', tag(referenceId(reference)), `: ${said}`),
    reason && prose(reason),
  );
}

/** The ids that fit, and those of the comments and references that explain their outcomes. */
function withPartners({ jobs }: Review, fits: Set<string>): Set<string> {
  const links = jobs.flatMap(({ fates, comments }, side) => [
    ...fates.map((fate) => [referenceId(fate.reference), commentId(side, fate.comment ?? -1)]),
    ...comments.map((comment, index) => [commentId(side, index), referenceId(comment.reference ?? -1)]),
  ]);
  return new Set(
    links
      .filter(([id]) => fits.has(id as string))
      .flat()
      .concat([...fits]),
  );
}

/** What one card needs. What is not in `fits` is there only for being linked. It is absent where no filter is set. */
interface Shown {
  review: Review;
  fits?: Set<string>;
}

function entry({ fits }: Shown, id: string, title: string, about: string, ...more: Child[]): HTMLElement {
  const beside = fits && !fits.has(id);
  const heading = element(
    'h5',
    '',
    tag(id),
    ` ${title} `,
    element('span', 'about', facts(about, beside && 'outside the filters')),
  );
  return element('div', `entry ${id[0] === 'R' ? 'reference' : 'comment'} ${beside ? 'beside' : ''}`, heading, ...more);
}

function commentEntry(shown: Shown, side: number, index: number): HTMLElement {
  const { pr, jobs } = shown.review;
  const [job, id] = [jobs[side] as ExploredJob, commentId(side, index)];
  const comment = job.comments[index] as ExploredComment;
  const { severity, category, confidence, dropped_by, drop_reason, existing_code, suggestion_code } = comment;
  const hasCode = linesAt(pr, comment.path).some((line) => covers(comment, line));
  return entry(
    shown,
    id,
    dropped_by ? 'Dropped candidate' : 'Comment',
    facts(lines(comment), severity, category, confidence !== null && `confidence ${confidence}`),
    isUnmatched(comment.outcome) && badge(comment.outcome),
    prose(comment.content),
    existing_code && !hasCode && codeBlock("The reviewer's own quote, not checked against the file", existing_code),
    suggestion_code && disclosure(`fix-${id}`, 'Suggested code', () => codeBlock(false, suggestion_code)),
    dropped_by && element('div', 'none', prose(`Dropped by ${dropped_by}${drop_reason ? `: ${drop_reason}` : ''}`)),
    comment.audit && element('div', 'none', prose(`Audit (model-labelled): ${comment.audit}`)),
    ...job.pairs.filter((pair) => pair.comment === index).map(verdict),
  );
}

/** One reviewer's part of a card: what became of each reference, and then its comments. */
function column(shown: Shown, card: Card, side: number): HTMLElement {
  const { jobs, round } = shown.review;
  const job = jobs[side] as ExploredJob;
  const own = job.fates.filter((fate) => card.references.includes(fate.reference));
  const fates = own.map((fate) => {
    const id = referenceId(fate.reference);
    const by = fate.comment !== undefined && [
      fate.outcome === 'matched' ? ' by ' : ' see ',
      tag(commentId(side, fate.comment)),
    ];
    return element(
      'div',
      'fate',
      element('div', '', tag(id), ' ', badge(fate.outcome), ...(by || [])),
      fate.reason && element('div', 'none', prose(fate.reason)),
      ...(job.transcript && fate.sight ? transcript(job.transcript, fate.sight, `log-${side}-${id}`) : []),
    );
  });
  const comments = (card.comments[side] ?? []).map((index) => commentEntry(shown, side, index));
  return element(
    'div',
    'pane',
    element('h5', 'who', facts(job.reviewer, job.repetition !== round && `repetition ${job.repetition}`)),
    ...fates,
    !job.transcript && own.some((fate) => isMiss(fate.outcome)) && noTranscript(job),
    ...comments,
  );
}

function marksOf({ pr, jobs }: Review, card: Card): Marked[] {
  return [
    ...card.references.map((index) => ({ ...(pr.references[index] as Place), id: referenceId(index) })),
    ...card.comments.flatMap((indexes, side) =>
      indexes.map((index) => ({ ...(jobs[side]?.comments[index] as Place), id: commentId(side, index) })),
    ),
  ];
}

function cardView(shown: Shown, card: Card, marks: Marked[]): HTMLElement {
  const { pr, jobs } = shown.review;
  const { id, path } = marks[0] as Marked;
  const references = card.references.map((index) => {
    const reference = pr.references[index] as ExploredPr['references'][number];
    const title = reference.positive ? 'Reference' : 'Known-incorrect reference';
    const about = facts(lines(reference), reference.category, reference.context);
    return entry(shown, referenceId(index), title, about, prose(reference.content));
  });
  const self = link({ card: id }, `card-${id}`, 'Link');
  self.setAttribute('aria-label', `Link to the card of ${id}`);
  // Only a reference that should be found concerns a reviewer that said nothing.
  const sought = card.references.some((index) => pr.references[index]?.positive);
  const sides = [...jobs.keys()].filter((side) => sought || card.comments[side]?.length);
  const node = element(
    'article',
    'case',
    element('h4', '', element('code', 'path', ...breakable(path)), self),
    ...excerpt(pr, marks, id),
    element(
      'div',
      `panes of-${jobs.length}`,
      references.length > 0 && element('div', 'pane references', ...references),
      ...sides.map((side) => column(shown, card, side)),
    ),
  );
  node.dataset.ids = card.ids.join(' ');
  return node;
}

/** The cards that hold any of `fits` in the order of the code, then the whole diff. `notice` stands before them. */
export function jobView(review: Review, fits: Set<string> | undefined, notice: Child): HTMLElement {
  const { pr, jobs } = review;
  const start = (marks: Marked[]): number => Math.min(...marks.map((mark) => mark.start_line));
  const cards = cardsOf(review)
    .filter((card) => !fits || card.ids.some((id) => fits.has(id)))
    .map((card) => ({ card, marks: marksOf(review, card) }))
    .sort((a, b) => byText(a.marks[0]?.path ?? '', b.marks[0]?.path ?? '') || start(a.marks) - start(b.marks));
  const heads = jobs.flatMap((job) => [
    element(
      'p',
      'summary',
      element('strong', '', job.reviewer),
      `: ${facts(
        `repetition ${job.repetition}`,
        `${job.matched} of ${plural(job.references, 'reference')} matched`,
        plural(job.generated, 'comment'),
        job.session_id && `session ${job.session_id}`,
      )}`,
    ),
    job.status !== 'completed' &&
      element('p', 'alert', `The job of ${job.reviewer} is ${job.status}. ${job.reason ?? ''}`),
  ]);
  const shown = { review, fits: fits && withPartners(review, fits) };
  const noDiff = 'No diff is stored. To fetch the code, add a reviewer to the run: --reviewer baseline needs no model.';
  return element(
    'div',
    '',
    element('h3', '', pr.name),
    ...heads,
    notice,
    ...cards.map(({ card, marks }) => cardView(shown, card, marks)),
    element('h3', '', 'The whole change'),
    pr.diffs.length === 0 && element('p', 'none', noDiff),
    ...pr.diffs.map((diff) => disclosure(`diff-${diff.path}`, diff.path, () => wholeDiff(diff))),
  );
}
