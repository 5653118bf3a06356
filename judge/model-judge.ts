import { readFileSync } from 'node:fs';
import * as z from 'zod';
import type { PromptFiles } from '../change/tuning.ts';
import { LimitError } from '../common/errors.ts';
import { digest } from '../common/identity.ts';
import { packagePath } from '../common/package.ts';
import { fill } from '../common/text.ts';
import { type Message, type Model, ModelError, type Reply, type ToolCall, type ToolSpec } from '../models/model.ts';
import { parseArguments, toolSpec } from '../models/tools.ts';
import { addUsage, NO_USAGE, unreportedUsage } from '../models/usage.ts';
import { loadPrompts } from '../reviewers/project/prompts.ts';
import type { Judge, JudgeQuestion } from './judge.ts';
import type { MatchProtocol } from './run.ts';

const TRIES = 3;
/** For estimates: a verdict and its reason, without any reasoning before them. */
const ANSWER_TOKENS = 80;

type Reading = { same: boolean[]; reason: string } | { error: string };

/** How a model hands in its answer under one protocol. */
export interface Form {
  tool: ToolSpec;
  read(call: ToolCall, question: JudgeQuestion): Reading;
}

const verdictSchema = z.object({ reason: z.string(), same_issue: z.boolean() });
const coverageSchema = z.object({ reason: z.string(), covered: z.array(z.int().min(1)) });
// A verdict stands without its reason.
const lenient = { reason: z.string().default('') };

const FORMS: Record<Exclude<MatchProtocol, 'grounded'>, Form> = {
  'one-to-one': {
    tool: toolSpec('submit_verdict', 'Say whether the two comments raise the same issue.', verdictSchema),
    read(call) {
      const parsed = parseArguments(verdictSchema.extend(lenient), call);
      return 'error' in parsed ? parsed : { same: [parsed.value.same_issue], reason: parsed.value.reason };
    },
  },
  'file-coverage': {
    tool: toolSpec('submit_coverage', 'List the references whose issue the candidate raises.', coverageSchema),
    read(call, { references }) {
      const parsed = parseArguments(coverageSchema.extend(lenient), call);
      if ('error' in parsed) return parsed;
      const { covered, reason } = parsed.value;
      if (covered.some((number) => number > references.length)) {
        return { error: `The references are numbered 1 to ${references.length}.` };
      }
      return { same: references.map((_, index) => covered.includes(index + 1)), reason };
    },
  },
};

/** The prompts that a user may replace. */
export const JUDGE_PROMPTS = [...Object.keys(FORMS), 'criteria', 'audit'].map((name) =>
  packagePath('judge', 'prompts', `${name}.md`),
);

export function prompt(name: string): string {
  return readFileSync(packagePath('judge', 'prompts', `${name}.md`), 'utf8').replaceAll('\r\n', '\n');
}

/** An edited one ends in a line break, as the built-in files do. One that is not edited keeps its stored verdicts. */
export function judgePrompt(name: string, folder?: string | PromptFiles): string {
  const edited = folder === undefined ? undefined : loadPrompts(folder, JUDGE_PROMPTS).edited[name];
  return edited === undefined ? prompt(name) : `${edited}\n`;
}

/** The tags carry a hash of the texts, which no text can contain, so none can close its own tag. */
function present(question: JudgeQuestion, protocol: MatchProtocol): string {
  const suffix = digest(question, 8);
  const quote = (tag: string, text: string): string => `<${tag}-${suffix}>\n${text}\n</${tag}-${suffix}>`;
  const references = question.references.map((text, index) =>
    quote(protocol === 'one-to-one' ? 'reference' : `reference-${index + 1}`, text),
  );
  return [...references, quote('candidate', question.comment)].join('\n\n');
}

function readReply(reply: Reply, form: Form, question: JudgeQuestion): Reading {
  const { name } = form.tool;
  if (reply.stop === 'length') return { error: `The reply was cut off at the output limit. Call ${name} sooner.` };
  const readings = reply.message.toolCalls
    .filter((call) => call.name === name)
    .map((call) => form.read(call, question));
  const outcomes = new Set(readings.map((reading) => ('error' in reading ? reading.error : reading.same.join())));
  if (outcomes.size > 1) return { error: `The calls of ${name} disagree. Call it once.` };
  return readings[0] ?? { error: `The reply did not call ${name}. Answer by calling it.` };
}

/** What follows a reply that has to be made again. */
export function correction({ message }: Reply, text: string): Message[] {
  if (message.toolCalls.length === 0) return [message, { role: 'user', text }];
  return [
    message,
    ...message.toolCalls.map((call): Message => ({ role: 'tool', callId: call.id, text, isError: true })),
  ];
}

/** `folder` holds prompts that replace the built-in ones. */
export function createModelJudge(model: Model, scoredBy: MatchProtocol, folder?: string | PromptFiles): Judge {
  // The grounded protocol asks what file coverage asks, and only counts the answers differently.
  const protocol = scoredBy === 'grounded' ? 'file-coverage' : scoredBy;
  const systemFrom = (from?: typeof folder): string =>
    fill(judgePrompt(protocol, from), { criteria: judgePrompt('criteria', from) });
  const system = systemFrom(folder);
  const judge = judgeBy(model, system, FORMS[protocol], (question) => present(question, protocol));
  return system === systemFrom() ? judge : { ...judge, identity: { ...judge.identity, edited_prompts: true } };
}

/** Puts each question to a model as `show` words it, and asks again for an answer that is not in the form. */
export function judgeBy(model: Model, system: string, form: Form, show: (question: JudgeQuestion) => string): Judge {
  const layout = show({ comment: '', references: [''] });
  return {
    identity: { ...model.identity, type: 'model', prompt: digest([system, layout, form.tool], 16) },
    estimate(question) {
      const messages: Message[] = [{ role: 'user', text: show(question) }];
      return unreportedUsage({ system, tools: [form.tool], messages }, model.prices, ANSWER_TOKENS);
    },
    async ask(question, signal) {
      let messages: Message[] = [{ role: 'user', text: show(question) }];
      const spent = { usage: NO_USAGE, warnings: [] as string[] };
      for (let tries = 1; ; tries++) {
        let reply: Reply;
        try {
          reply = await model.complete({ system, tools: [form.tool], messages }, signal);
        } catch (error) {
          if (error instanceof LimitError) return { ...spent, same: null, reason: error.message };
          if (!(error instanceof ModelError)) throw error;
          return { ...spent, usage: addUsage(spent.usage, error.usage ?? NO_USAGE), same: null, reason: error.message };
        }
        spent.usage = addUsage(spent.usage, reply.usage);
        spent.warnings.push(...reply.warnings);
        const reading = readReply(reply, form, question);
        if ('same' in reading) return { ...spent, ...reading, refused: reply.dropped };
        if (tries === TRIES) return { ...spent, same: null, reason: `No verdict in ${TRIES} tries. ${reading.error}` };
        messages = [...messages, ...correction(reply, reading.error)];
      }
    },
  };
}
