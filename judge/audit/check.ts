import * as z from 'zod';
import { type Piece, pack, pieceOf } from '../../change/pieces.ts';
import { block, paragraphs, renderPieces } from '../../change/render.ts';
import { maskSecrets } from '../../change/secrets.ts';
import { count, sum } from '../../common/collections.ts';
import { digest, shuffled } from '../../common/identity.ts';
import { cutToBytes } from '../../common/text.ts';
import type { Message, Model } from '../../models/model.ts';
import { toolSpec } from '../../models/tools.ts';
import { estimateTokens } from '../../models/usage.ts';
import { converse } from '../../reviewers/project/loop.ts';
import { finalTool, readTools } from '../../reviewers/project/tools.ts';
import type { Work } from '../../reviewers/project/work.ts';
import { judgePrompt } from '../model-judge.ts';
import type { JudgeIdentity } from '../run.ts';
import { type CheckedIssue, type Claim, LABELS } from './types.ts';

/** What one conversation is shown. A claim's id there is its place in `claims`, from 1. */
export interface Sitting {
  claims: Claim[];
  /** By the id that they are shown under. */
  known: Map<string, CheckedIssue>;
  opening: Message[];
}

/** Past this many, the last ones get less care than the first. */
export const MOST_CLAIMS = 40;
const SUMMARY_BYTES = 400;

/** The first items that fit, and at least one. */
function fitting<T>(items: T[], tokens: number, textOf: (item: T) => string): T[] {
  let used = 0;
  const over = items.findIndex((item, index) => {
    used += estimateTokens(textOf(item));
    return used > tokens && index > 0;
  });
  return over < 0 ? items : items.slice(0, over);
}

/** In lines, from the nearest claim. Anything in a file without a claim lies further than any line. */
function distance(claims: Claim[], path: string, from: number, to = from): number {
  const inFile = claims.filter((claim) => claim.path === path);
  return Math.min(1e9, ...inFile.map((claim) => Math.max(0, from - claim.end_line, claim.start_line - to)));
}

function nearestFirst<T>(items: T[], distanceOf: (item: T) => number): T[] {
  const measured = items.map((item) => ({ item, distance: distanceOf(item) }));
  return measured.sort((a, b) => a.distance - b.distance).map(({ item }) => item);
}

/** How much one conversation is shown: the change in `room` tokens, and claims and known issues in a third each. */
export interface Layout {
  room: number;
  changeFor(claims: Claim[]): string;
}

/** Shows the whole change where it fits, else its parts nearest the claims and the names of the other files. */
export async function layoutOf({ task, source }: Work, room: number): Promise<Layout> {
  const whole = await Promise.all(task.files.map((file) => pieceOf(source, file)));
  const textOf = (piece: Piece): string => renderPieces([piece]);
  if (sum(whole, (piece) => estimateTokens(textOf(piece))) <= room)
    return { room, changeFor: () => renderPieces(whole) };
  const parts = (await pack(source, whole, Math.ceil(room / 8))).flat();
  function changeFor(claims: Claim[]): string {
    const ranked = nearestFirst(parts, ({ file, rows }) =>
      distance(claims, file.path, rows[0]?.at ?? 0, rows.at(-1)?.at),
    );
    const shown = new Set(fitting(ranked, room * 0.9, textOf));
    const others = [...new Set(parts.filter((part) => !shown.has(part)).map(({ file }) => file.path))];
    return paragraphs(
      renderPieces(parts.filter((part) => shown.has(part))),
      'The change is too large to show whole. file_read_diff gives the rest, which is in these files and maybe more:',
      block('files', fitting(others, room * 0.1, String).join('\n')),
    );
  }
  return { room, changeFor };
}

/** Takes the first of the `open` claims that fit, and shuffles them by `seed`. */
export function sittingOf(
  work: Work,
  open: Claim[],
  issues: CheckedIssue[],
  { room, changeFor }: Layout,
  seed: number,
): Sitting {
  const said = (text: string, bytes: number): string => cutToBytes(maskSecrets(text), bytes);
  const claimLine = ({ path, side, start_line, end_line, content, quote }: Claim, id = 0): string =>
    JSON.stringify({
      id,
      path,
      ...(start_line > 0 && { [side === 'left' ? 'removed_lines' : 'lines']: `${start_line}-${end_line}` }),
      code: quote && said(quote, SUMMARY_BYTES),
      comment: said(content, room),
    });
  const issueLine = ({ path, start_line, summary }: CheckedIssue, id = ''): string =>
    JSON.stringify({ id, path, line: start_line || undefined, claim: said(summary, SUMMARY_BYTES) });

  // Sittings of equal size, so that no last one has a handful of claims for the price of a whole change.
  const share = Math.ceil(open.length / Math.ceil(open.length / MOST_CLAIMS));
  const claims = shuffled(fitting(open.slice(0, share), room / 3, claimLine), seed, ({ key }) => key);
  const near = nearestFirst(issues, ({ path, start_line }) => distance(claims, path, start_line));
  const known = new Map(fitting(near, room / 3, issueLine).map((issue, index) => [`k${index + 1}`, issue]));
  const change = paragraphs(block('commit_messages', work.task.commitMessages.slice(0, room / 4)), changeFor(claims));
  const lists = paragraphs(
    block('known_issues', [...known].map(([id, issue]) => issueLine(issue, id)).join('\n')),
    block('comments', claims.map((claim, index) => claimLine(claim, index + 1)).join('\n')),
  );
  return {
    claims,
    known,
    opening: [
      { role: 'user', text: change || 'No changed file is shown.', shared: true },
      { role: 'user', text: lists },
    ],
  };
}

const MOST_TURNS = 12;

const answerSchema = z.object({
  issues: z.array(
    z.object({
      ids: z.array(z.int()).describe('of its comments'),
      same_as: z.string().optional().describe('the id of the known issue that this is; then leave out the rest'),
      summary: z.string().optional().describe('the claim, in one sentence'),
      why: z.string().optional().describe('what the code shows, in a few words'),
      label: z.enum(LABELS).optional(),
    }),
  ),
});
type Answer = z.infer<typeof answerSchema>;

const SUBMIT = ['submit_audit', 'Hand in all the issues with their labels.', answerSchema] as const;

/** Labels are cached, and audits compared, by this. */
export function auditorOf(model: Model, system: string): JudgeIdentity {
  return {
    ...model.identity,
    type: 'model',
    prompt: digest([system, toolSpec(...SUBMIT)], 16),
    ...(system !== judgePrompt('audit') && { edited_prompts: true }),
  };
}

/** The issues of an answer, without any comment that it does not place exactly once, and what is wrong with it. */
function readAnswer({ issues }: Answer, { claims, known }: Sitting): { checked: CheckedIssue[]; faults: string[] } {
  const entries = issues.map((entry) => ({ ...entry, ids: [...new Set(entry.ids)] }));
  const given = entries.flatMap(({ ids }) => ids);
  const times = (id: number): number => count(given, (other) => other === id);
  const numbers = claims.map((_, index) => index + 1);
  const faults = Object.entries({
    'in no issue': numbers.filter((id) => times(id) === 0),
    'in several issues': numbers.filter((id) => times(id) > 1),
    'the id of no comment': given.filter((id) => !claims[id - 1]),
  }).flatMap(([fault, ids]) => (ids.length > 0 ? `${ids.join(', ')}: ${fault}.` : []));

  const checked = entries.flatMap(({ ids, same_as, summary, why = '', label }): CheckedIssue[] => {
    const members = ids.flatMap((id): Claim | [] => (times(id) === 1 && claims[id - 1]) || []);
    const [first, keys] = [members[0], members.map(({ key }) => key)];
    if (!first) return [];
    const earlier = known.get(same_as ?? '');
    if (earlier) return [{ ...earlier, claims: keys }];
    if (same_as || !label) {
      faults.push(`${ids.join(', ')}: ${same_as ? 'same_as names no known issue' : 'no label'}.`);
      return [];
    }
    const { key, path, start_line, content } = first;
    return [{ issue_id: key, path, start_line, summary: summary || content, label, reason: why, claims: keys }];
  });
  return { checked, faults };
}

/**
 * One conversation, which groups and checks the claims of a sitting. A faulty answer is sent back once; of the next,
 * what is sound is taken. Rejects if that is nothing, and as `converse` does.
 */
export async function checkClaims(work: Work, sitting: Sitting, system: string): Promise<CheckedIssue[]> {
  let answer: ReturnType<typeof readAnswer> | undefined;
  const submit = finalTool(...SUBMIT, (given) => {
    const isFirst = !answer;
    answer = readAnswer(given, sitting);
    if (isFirst && answer.faults.length > 0) throw new Error(`${answer.faults.join(' ')} Send all the issues again.`);
  });
  const tools = [...readTools(work), submit];
  await converse(work, {
    stage: 'audit',
    system,
    opening: sitting.opening,
    tools,
    maxTurns: MOST_TURNS,
  });
  if (!answer?.checked.length) throw new Error(`The answer labels no comment. ${answer?.faults.join(' ')}`);
  return answer.checked;
}
