import type { Identity } from '../common/identity.ts';
import type { Usage } from '../models/usage.ts';
import type { JudgeIdentity, Score } from './run.ts';

/** A judge sees texts only: one reference under one-to-one matching, all those of a file under file coverage. */
export interface Question {
  comment: string;
  references: string[];
}

export interface Answer {
  /** For each reference, whether the comment raises the same issue. Null is undecided: neither yes nor no. */
  same: boolean[] | null;
  reason: string;
  /** The settings that the provider refused, so that the answer was made without them. */
  refused?: string[];
}

export interface Judge {
  /** The configured settings and the prompt's hash. Verdicts are cached, and scores compared, by it. */
  readonly identity: JudgeIdentity;
  /** A failed call is an undecided answer. Rejects only with a `FatalError` or the signal's reason. */
  ask(question: Question, signal: AbortSignal): Promise<Answer & { usage?: Usage; warnings?: string[] }>;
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
  return judge.type === 'lexical' ? 'lexical (word overlap)' : String(judge.model);
}
