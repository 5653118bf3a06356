import { chunks } from '../../../common/collections.ts';
import type { PrintedResult } from '../printed.ts';
import { summaryBody } from './bodies.ts';
import type { Forge, Thread } from './forge.ts';
import { SUMMARY_MARKER } from './markers.ts';
import { planPost } from './plan.ts';
import { ATTEMPTS, backOff, isUncertain, type Service, ServiceError } from './request.ts';

/** A 422 also stands for spam or an unknown commit, and then no choice of comments would pass. */
const NOT_ABOUT_A_LINE = /spam|abuse|too quickly|commit_?o?id|pending review|locked/i;
const FAILED_BATCHES = 3;

export interface Published {
  /** Counts of findings. */
  inline: number;
  earlier: number;
  inSummary: number;
  /** Set if inline comments failed for another reason than their position. The summary has their findings. */
  error?: Error;
}

function isBadPosition(error: unknown): error is ServiceError {
  return error instanceof ServiceError && [400, 422].includes(error.status) && !NOT_ABOUT_A_LINE.test(error.message);
}

/** An error can come after the service has stored a request, so `stored` looks before each repeat. */
async function writeOnce(
  write: () => Promise<void>,
  stored: () => Promise<boolean>,
  signal: AbortSignal,
): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (!isUncertain(error)) throw error;
      await backOff(attempt, signal);
      if (await stored()) return;
      if (attempt === ATTEMPTS) throw error;
    }
  }
}

/** Posts a batch in one request, and gives the threads that it had to go without. */
async function postBatch(forge: Forge, batch: Thread[], service: Service): Promise<Thread[]> {
  // GitHub refuses a whole review for one bad line without naming it, so each thread in turn is left out.
  for (const suspect of [undefined, ...(batch.length > 1 ? batch : [])]) {
    let missing = batch.filter((thread) => thread !== suspect);
    const stored = async (): Promise<boolean> => {
      const openings = new Set((await forge.inlineBodies()).map(openingOf));
      missing = missing.filter(({ body }) => !openings.has(openingOf(body)));
      return missing.length === 0;
    };
    try {
      await writeOnce(() => forge.postInline(missing), stored, service.signal);
      return suspect ? [suspect] : [];
    } catch (error) {
      if (!isBadPosition(error)) throw error;
      if (!suspect) service.log(`warning: ${error.message}. What it refuses goes in the summary.`);
    }
  }
  return batch;
}

function openingOf(body: string): string | undefined {
  return body.split(/\r?\n/, 1)[0];
}

async function writeSummary(forge: Forge, body: string, signal: AbortSignal): Promise<void> {
  const find = async (): Promise<{ id: number; body: string } | undefined> =>
    (await forge.notes()).find((note) => openingOf(note.body) === SUMMARY_MARKER);
  const note = await find();
  if (note?.body === body) return;
  if (note) await forge.writeNote(body, note.id);
  else
    await writeOnce(
      () => forge.writeNote(body),
      async () => Boolean(await find()),
      signal,
    );
}

/** Posts what is new inline, then writes the one summary. Running it again repeats nothing. */
export async function publish(result: PrintedResult, forge: Forge, service: Service): Promise<Published> {
  const { threads, rest } = planPost(result.comments, forge, await forge.inlineBodies());
  const findingsOf = (some: Thread[]): PrintedResult['comments'] => some.flatMap(({ findings }) => findings);
  const earlier = result.comments.length - rest.length - findingsOf(threads).length;
  const errors: ServiceError[] = [];
  for (const batch of chunks(threads, forge.batchSize)) {
    // A server error can be about one comment. Any other would meet the next batch too.
    const hopeless = errors.length >= FAILED_BATCHES || !errors.every(isUncertain);
    try {
      rest.push(...findingsOf(hopeless ? batch : await postBatch(forge, batch, service)));
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      errors.push(error);
      rest.push(...findingsOf(batch));
    }
  }
  await writeSummary(forge, summaryBody(result, rest, forge.unreviewedHead), service.signal);
  return { inline: result.comments.length - earlier - rest.length, earlier, inSummary: rest.length, error: errors[0] };
}
