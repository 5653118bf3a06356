import { scope } from '../common/signals.ts';
import { addUsage, NO_USAGE, type Usage } from '../models/usage.ts';
import { keyOf, type VerdictCache } from './cache.ts';
import type { Answer, Judge, Question } from './judge.ts';

export interface Asking {
  judge: Judge;
  cache?: VerdictCache;
  concurrency: number;
  signal: AbortSignal;
  /** Called with the number of questions that the cache could not answer, if there are any. */
  progress?(total: number): { advance(note?: string): void; close(): void };
}

export interface Answered {
  /** In the order of the questions. */
  answers: Answer[];
  usage: Usage;
  warnings: string[];
}

/**
 * Answers each distinct question once, from the cache where it can. After a fatal error or an abort nothing more is
 * asked and the call rejects; every verdict that arrived before is in the cache.
 */
export async function askAll(questions: Question[], asking: Asking): Promise<Answered> {
  const keys = questions.map(keyOf);
  const answers = (await asking.cache?.find(new Set(keys))) ?? new Map<string, Answer>();
  const open = new Map(keys.flatMap((key, index) => (answers.has(key) ? [] : [[key, questions[index] as Question]])));
  const progress = open.size > 0 ? asking.progress?.(open.size) : undefined;
  const { signal, abort, close } = scope(asking.signal);
  const [warnings, failures] = [new Set<string>(), new Set<string>()];
  let usage = NO_USAGE;

  // The workers share one iterator, so a million questions need no million waiting promises.
  const waiting = open.entries();
  async function work(): Promise<void> {
    for (const [key, question] of waiting) {
      signal.throwIfAborted();
      const answer = await asking.judge.ask(question, signal);
      asking.cache?.keep(key, answer);
      answers.set(key, answer);
      if (answer.usage) usage = addUsage(usage, answer.usage);
      for (const warning of answer.warnings ?? []) warnings.add(warning);
      const isNewFailure = !answer.same && !failures.has(answer.reason) && failures.add(answer.reason);
      progress?.advance(isNewFailure ? `undecided: ${answer.reason}` : undefined);
    }
  }

  await Promise.all(Array.from({ length: Math.min(asking.concurrency, open.size) }, () => work().catch(abort)));
  close();
  progress?.close();
  signal.throwIfAborted();
  return { answers: keys.map((key) => answers.get(key) as Answer), usage, warnings: [...warnings] };
}
