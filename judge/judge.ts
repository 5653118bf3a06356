import type { Identity } from '../common/identity.ts';
import { scope } from '../common/signals.ts';
import { addUsage, NO_USAGE, type Usage } from '../models/usage.ts';
import { keyOf, type VerdictCache } from './cache.ts';
import type { JudgeIdentity, Score } from './run.ts';

/** A judge sees texts only: one reference under one-to-one matching, all those of a file under file coverage. */
export interface JudgeQuestion {
  comment: string;
  references: string[];
}

export interface JudgeAnswer {
  /** For each reference, whether the comment raises the same issue. Null is undecided: neither yes nor no. */
  same: boolean[] | null;
  reason: string;
  /** The settings that the provider refused, so that the answer was made without them. */
  refused?: string[];
}

export interface Judge {
  /** The configured settings and the prompt's hash. Verdicts are cached, and scores compared, by it. */
  readonly identity: JudgeIdentity;
  /** What a question would cost. */
  estimate?(question: JudgeQuestion): Usage;
  /** A failed call is an undecided answer. Rejects only with a `FatalError` or the signal's reason. */
  ask(question: JudgeQuestion, signal: AbortSignal): Promise<JudgeAnswer & { usage?: Usage; warnings?: string[] }>;
}

/** The judge as it really ran. */
export function asUsed(judge: JudgeIdentity, refused: string[]): JudgeIdentity {
  if (refused.length === 0) return judge;
  return {
    ...judge,
    ...Object.fromEntries(refused.map((name) => [name, undefined])),
    refused: Object.fromEntries(refused.map((name) => [name, judge[name] ?? null])),
  };
}

/** What a score was asked to be. A provider that refused a setting does not make its judge another one. */
export function termsOf({ judge, protocol, k }: Pick<Score, 'judge' | 'protocol' | 'k'>): Identity {
  const { refused, ...used } = judge;
  return { judge: { ...used, ...refused }, protocol, k: protocol === 'one-to-one' ? k : null };
}

export function describeJudge(judge: JudgeIdentity): string {
  return judge.type === 'lexical'
    ? 'lexical (word overlap)'
    : `${judge.model}${judge.edited_prompts ? ' with edited prompts' : ''}`;
}

export interface Asking {
  judge: Judge;
  cache?: VerdictCache;
  concurrency: number;
  signal: AbortSignal;
  /** Called with the number of questions that the cache could not answer, if there are any. */
  progress?(total: number): { advance(note?: string): void; close(): void };
}

interface Answered {
  /** In the order of the questions. */
  answers: JudgeAnswer[];
  usage: Usage;
  warnings: string[];
}

/**
 * Answers each distinct question once, from the cache where it can. After a fatal error or an abort nothing more is
 * asked and the call rejects; every verdict that arrived before is in the cache.
 */
export async function askAll(questions: JudgeQuestion[], asking: Asking): Promise<Answered> {
  const keys = questions.map(keyOf);
  const answers = (await asking.cache?.find(new Set(keys))) ?? new Map<string, JudgeAnswer>();
  const open = new Map(
    keys.flatMap((key, index) => (answers.has(key) ? [] : [[key, questions[index] as JudgeQuestion]])),
  );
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
  return { answers: keys.map((key) => answers.get(key) as JudgeAnswer), usage, warnings: [...warnings] };
}
