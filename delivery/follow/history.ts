// What a pull request's comments tell of its earlier reviews.
import type { Trace } from '../identity.ts';
import { type Posted, postedIn } from '../post/bodies.ts';
import type { Talk } from '../post/forge.ts';
import { readStored, type Stored } from '../post/stored.ts';
import type { PrintedResult } from '../printed.ts';
import { type Command, commandsIn } from './commands.ts';

export interface History {
  talk: Talk;
  stored?: Stored;
  posted: Posted[];
  commands: Command[];
}

/** Undefined if the service will not say whose the token is: anybody could then have written what is stored. */
export async function readHistory(talk: Talk): Promise<History | undefined> {
  if (!talk.knowsAccount) return undefined;
  const [notes, inline] = await Promise.all([talk.notes(), talk.inline()]);
  const stored = readStored(notes);
  const commands = await commandsIn([...notes, ...inline], stored?.result.followed.answered ?? [], talk);
  return { talk, stored, posted: postedIn(inline), commands };
}

/** The findings in our threads that neither a reply of ours nor the stored result says are fixed or dismissed. */
export function stillPosted({ stored, posted }: History): Trace[] {
  const ended = new Set([...(stored?.result.fixed ?? []), ...(stored?.result.dismissed ?? [])].map(({ id }) => id));
  return posted.flatMap(({ traces, isClosed }) => (isClosed ? [] : traces.filter(({ id }) => !ended.has(id))));
}

/** Adds the thumbs on their threads to the findings under a user's rule, for its statistics. */
export async function withReactions<T extends PrintedResult>(result: T, posted: Posted[]): Promise<T> {
  const threads = new Map(posted.flatMap(({ traces, first }) => traces.map(({ id }) => [id, first] as const)));
  const add = async <F extends { id: string; rule?: string }>(findings: F[]): Promise<F[]> => {
    const all: F[] = [];
    for (const finding of findings) {
      const isRuled = result.rules?.some(({ name }) => name === finding.rule);
      const reactions = isRuled ? await threads.get(finding.id)?.reactions() : undefined;
      all.push({ ...finding, reactions });
    }
    return all;
  };
  const { comments, fixed = [], dismissed } = result;
  return { ...result, comments: await add(comments), fixed: await add(fixed), dismissed: await add(dismissed) };
}
