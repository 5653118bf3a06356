// Decides whether a review thread is a reference: somebody's own point about the code, after which that code changed.
import type { Store } from '../../change/git/store.ts';
import { block, paragraphs } from '../../change/render.ts';
import { maskSecrets } from '../../change/secrets.ts';
import { sum } from '../../common/collections.ts';
import { cutToBytes, linesOf } from '../../common/text.ts';
import type { MinedReference } from './changes.ts';
import { excerpt, maskedLines, showEdits, textAt } from './code.ts';
import type { Merged, Thread } from './forges.ts';
import { type Edit, type EditedFile, editsBetween, touches, Unsound } from './history.ts';
import { anyOf, wordsIn } from './messages.ts';

/** Our reviewer may post under a person's token. */
const OURS = '<!-- reviewlab:';
const SMALL_TALK =
  anyOf(`lgtm, nice, good, great, cool, love, like, looks?, thanks?, you, ok(?:ay)?, fine, catch, work, job, idea, me,
  same, ditto, here, too, also, as, above, below, well, see, comments?, this, that, it, is, the, to, and, nit, please, why, what`);
const DECLINED =
  anyOf(`won.?t (?:fix|change), intentional(?:ly)?, on purpose, by design, as intended, (?:leav|keep)\\w* (?:it|this) as.is,
  out of scope, (?:separate|follow.?up|another|later) (?:pr|mr), never ?mind, nvm, my (?:bad|mistake), ignore (?:this|me|that)`);

const MARGIN = 1;
/** An edit that replaces this many lines more than a comment is about would have taken them along anyway. */
const REWRITE = 30;
const MAX_BODY_BYTES = 3000;
const MAX_QUOTE_BYTES = 500;

/** Without what it quotes of others, and what a page does not show. */
function ownWords(body: string): string {
  return linesOf(body.replace(/<!--[\s\S]*?(-->|$)/g, ''))
    .filter((line) => !line.startsWith('> '))
    .join('\n')
    .trim();
}

/** Whether a person other than the request's author began the thread. */
export function isByReviewer({ author, body }: Thread, request: Merged, ignored: string[]): boolean {
  const isListed = ignored.some((name) => name.toLowerCase() === author.name.toLowerCase());
  return !author.isBot && !isListed && author.name !== request.author.name && !body.includes(OURS);
}

/** Why a reviewer's thread gives no reference, as far as its words tell. */
export function doubtAboutThread({ body, replies }: Thread): string | undefined {
  const said = ownWords(body);
  if (!said.includes('```suggestion') && wordsIn(said).filter((word) => !SMALL_TALK.test(word)).length < 2)
    return 'it names no problem';
  const last = replies.findLast(({ author }) => !author.isBot);
  const isDone = anyOf('done, fixed, changed, updated, removed, added').test(last?.body ?? '');
  return last && !isDone && DECLINED.test(ownWords(last.body)) ? 'it was declined or taken back' : undefined;
}

/** Where a line of the old side stands on the new one. For an edited line, where its edit begins. */
function follow(edits: Edit[], line: number): number {
  const earlier = edits.filter(({ oldStart }) => oldStart <= line);
  const last = earlier.at(-1);
  if (last && line < last.oldStart + last.removed.length) return last.newStart;
  return line + sum(earlier, ({ added, removed }) => added.length - removed.length);
}

/** A request at the commit that a reviewer saw. */
export interface Round {
  store: Store;
  base: string;
  seen: string;
  files: EditedFile[];
  /** The request's last commit, and what differs there in these files. */
  head: string;
  later: EditedFile[];
  /** What the target branch did to these files meanwhile, which a rebase or a merge brought in. */
  upstream: EditedFile[];
}

/** The thread's lines in the round, checked against what the forge tells of them. */
async function linesIn({ store, base, seen }: Round, thread: Thread, file: EditedFile) {
  const [commit, path] = thread.side === 'left' ? [base, file.oldPath] : [seen, file.path];
  const lost = new Unsound('its lines are not in the change as the reviewer saw it');
  if (thread.side === 'left' ? file.added : file.deleted) throw lost;
  const [moved] = await editsBetween(store, thread.numberedAt ?? commit, commit, [path]);
  const edits = moved?.edits ?? [];
  if (edits.some((edit) => edit.removed.length > 0 && touches(edit, thread.end, thread.end))) throw lost;
  const [start, end] = [follow(edits, thread.start), follow(edits, thread.end)];
  const text = await textAt(store, commit, path);
  const last = linesOf(text)[end - 1];
  if (last === undefined || (thread.quote ?? last).trim() !== last.trim()) throw lost;
  return {
    start,
    end,
    code: (await maskedLines(text, path))
      .slice(start - 1, end)
      .join('\n')
      .trim(),
  };
}

/** Throws `Unsound`. */
export async function referenceOf(round: Round, thread: Thread): Promise<MinedReference> {
  const { store, base, seen, head } = round;
  const { path, side } = thread;
  const file = round.files.find((file) => file.path === path);
  if (!file) throw new Unsound('its lines are not in the change as the reviewer saw it');
  const { start, end, code } = await linesIn(round, thread, file);
  const [first, last] = side === 'left' ? [follow(file.edits, start), follow(file.edits, end)] : [start, end];

  const later = round.later.find(({ oldPath }) => oldPath === path);
  const textOf = ({ removed, added }: Edit): string => JSON.stringify([removed, added]);
  const brought = new Set(round.upstream.flatMap(({ edits }) => edits.map(textOf)));
  const answers = later?.edits.filter((edit) => touches(edit, first, last, MARGIN) && !brought.has(textOf(edit))) ?? [];
  if (!later || !answers[0]) throw new Unsound('its lines did not change before the merge');
  if (answers.every(({ removed }) => removed.length > last - first + REWRITE))
    throw new Unsound('its lines went in a rewrite');

  const said = cutToBytes(maskSecrets(ownWords(thread.body)), MAX_BODY_BYTES);
  const evidence = paragraphs(
    block('later_edits', await showEdits(store, seen, head, { ...later, edits: answers })),
    block('edits_under_review', await showEdits(store, base, seen, file, first)),
    block('file_under_review', file.deleted ? '' : await excerpt(store, seen, path, first, last)),
  );
  // People write "this can be null", and the judge sees no code.
  const text = paragraphs(said, code && `The code in question:\n${cutToBytes(code, MAX_QUOTE_BYTES)}`);
  return { path, side, start_line: start, end_line: end, text, source: thread.url, evidence };
}
