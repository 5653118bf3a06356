// What a job's session logs tell of its misses: whether the model was given the lines, and what it did.
import { dirname, join, relative } from 'node:path';
import { diffLines, numberOn } from '../../change/hunks.ts';
import { groupBy, sum } from '../../common/collections.ts';
import { messageOf } from '../../common/errors.ts';
import type { Message, ToolCall } from '../../models/model.ts';
import { inOurWords } from '../../reviewers/project/synonyms.ts';
import type { ModelCall, ToolExecution } from '../../reviewers/reviewer.ts';
import { readSession, type Session } from '../../reviewers/session/store.ts';
import type { ExploredJob, ExploredPr } from './cases.ts';
import { clipped, counterpart } from './lines.ts';
import { linesInPrompt, linesInResult, parsed, type ShownLine } from './shown.ts';

/** Words of the model, a call of a tool with its result, or a request that failed. */
export interface Step {
  kind: 'said' | 'lookup' | 'answer' | 'failed';
  tool?: string;
  text: string;
  result?: string;
}

export interface Transcript {
  /** The job's last log, from the work folder. */
  log: string;
  /** False for a reviewer that needs no model, and for a job that ended before its first request. */
  asked: boolean;
  /** Why lines may have reached the model although the log does not show them. */
  doubt?: string;
  /** `more` counts the steps that were left out for room. */
  conversations: { stage: string; unit: string; lookups: number; steps: Step[]; more: number }[];
}

/** How many of a reference's lines reached a conversation that could comment on them. */
export interface Sight {
  /** 0 for a reference that names only a file. */
  lines: number;
  inPrompt: number;
  /** Of the others. */
  lookedUp: number;
  /** Indexes of the conversations that saw any of the file. */
  conversations: number[];
}

/** The stages that raise findings. A line that only a plan or a check saw could not lead to a comment. */
const FINDERS = ['review', 'finder', 'claude', 'agent'];
const ANSWERS = ['code_comment', 'task_done', 'StructuredOutput'];
const DOUBTS: Record<string, string> = {
  claude: 'Claude Code can also see code through git and searches',
  agent: 'an external agent may read files for itself',
};

interface Conversation extends Pick<ModelCall, 'stage' | 'unit'> {
  steps: Step[];
  prompt: ShownLine[];
  lookedUp: ShownLine[];
}

/** A call's arguments for reading: a paragraph for each comment, else a line for each value. */
function wordsOf({ arguments: json }: ToolCall): string {
  const plain = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  const fields = Object.entries(parsed(json)).map(([name, value]) => {
    if (name !== 'comments' || !Array.isArray(value)) return `${name}: ${plain(value)}`;
    const place = (one: Record<string, unknown>): string => [one.path, one.start_line].filter(Boolean).join(':');
    return value.map((one) => (one?.content ? `${place(one)}\n${one.content}` : plain(one))).join('\n\n');
  });
  return fields.join('\n') || json;
}

/** Some servers give every call the same id. */
const keyOf = ({ operation, call }: Pick<ToolExecution, 'operation' | 'call'>): string =>
  [operation, call.id, call.name, call.arguments].join(' ');

function conversationOf(calls: ModelCall[], results: Map<string, ToolExecution[]>): Conversation {
  const { stage, unit, operation } = calls[0] as ModelCall;
  const steps = calls.flatMap(({ reply, error }): Step[] => {
    if (!reply) return [{ kind: 'failed', text: error ?? '' }];
    const { text, toolCalls } = reply.message;
    const made = toolCalls.map((call): Step => {
      const kind = ANSWERS.includes(call.name) ? 'answer' : 'lookup';
      return {
        kind,
        tool: call.name,
        text: wordsOf(call),
        result: results.get(keyOf({ operation, call }))?.shift()?.result,
      };
    });
    return text.trim() ? [{ kind: 'said', text }, ...made] : made;
  });
  // Only what a request held, and was answered, has reached the model. A result may be cut, or never be sent.
  const sent = calls.flatMap(({ request, reply }) => (reply ? request.messages : []));
  const [prompt, lookedUp]: [ShownLine[][], ShownLine[][]] = [[], []];
  const read = new Set<Message>();
  let asked: ToolCall[] = [];
  for (const message of sent) {
    if (message.role === 'assistant') asked = message.toolCalls;
    if (message.role === 'assistant' || read.has(message)) continue;
    read.add(message);
    if (message.role === 'user') prompt.push(linesInPrompt(message.text));
    else {
      const call = asked.find(({ id }) => id === message.callId);
      if (!call || message.isError) continue;
      const { file_path } = inOurWords(parsed(call.arguments), ['file_path']) as { file_path?: unknown };
      lookedUp.push(linesInResult(call, String(file_path), message.text));
    }
  }
  return { stage, unit, steps, prompt: prompt.flat(), lookedUp: lookedUp.flat() };
}

function conversationsOf({ events }: Session): Conversation[] {
  const results = groupBy(
    events.filter((event) => event.type === 'tool_execution'),
    keyOf,
  );
  const calls = events.filter((event) => event.type === 'model_call').filter(({ stage }) => FINDERS.includes(stage));
  return [...groupBy(calls, (call) => call.operation).values()].map((own) => conversationOf(own, results));
}

function sightOf(pr: ExploredPr, index: number, conversations: Conversation[]): Sight {
  const { path, side, start_line, end_line } = pr.references[index] as ExploredPr['references'][number];
  const changes = pr.diffs.find((diff) => diff.path === path)?.hunks.flatMap(diffLines) ?? [];
  const inFile = (shown: ShownLine): boolean =>
    shown.path === path || (shown.path.startsWith('/') && shown.path.endsWith(`/${path}`));
  const numbersOf = (shown: ShownLine): number | number[] => {
    if (!shown.removedBefore) return shown.side === side ? shown.line : counterpart(changes, shown.side, shown.line);
    return changes.filter((row) => row.mark === '-' && row.newLine === shown.line).map((row) => numberOn(row, side));
  };
  const covered = (source: 'prompt' | 'lookedUp'): number[] =>
    conversations
      .flatMap((one) => one[source].filter(inFile))
      .flatMap(numbersOf)
      .filter((line) => line >= start_line && line <= end_line);
  const inPrompt = new Set(covered('prompt'));
  return {
    lines: start_line && end_line - start_line + 1,
    inPrompt: inPrompt.size,
    lookedUp: new Set(covered('lookedUp').filter((line) => !inPrompt.has(line))).size,
    conversations: conversations.flatMap((one, at) => (one.prompt.some(inFile) || one.lookedUp.some(inFile) ? at : [])),
  };
}

/** What a step takes in the page at the least, with its keys. */
const STEP_LETTERS = 160;

/** Shares `room` letters evenly among the steps. A conversation with too many keeps its first ones, and its last two. */
function fitted(conversations: Conversation[], room: number): Transcript['conversations'] {
  const all = sum(conversations, ({ steps }) => steps.length);
  const share = Math.min(1, room / STEP_LETTERS / all);
  const letters = Math.max(STEP_LETTERS, room / all);
  return conversations.map(({ stage, unit, steps }) => {
    const most = Math.floor(steps.length * share);
    const kept = most >= steps.length ? steps : [...steps.slice(0, Math.max(0, most - 2)), ...steps.slice(-2)];
    return {
      ...{ stage, unit, lookups: steps.filter(({ kind }) => kind === 'lookup').length },
      steps: kept.map((step) => {
        const text = clipped(step.text, letters);
        const left = letters - text.length;
        return { ...step, text, result: step.result && left > 40 ? clipped(step.result, left) : undefined };
      }),
      more: steps.length - kept.length,
    };
  });
}

/**
 * Gives the job its transcript, of about `room` letters, and each miss its sight. `log` is the job's last session,
 * which may have taken files over from earlier ones. A log that cannot be read leaves a doubt.
 */
export function addTranscript(pr: ExploredPr, job: ExploredJob, log: string, workDir: string, room: number): void {
  const conversations: Conversation[] = [];
  const doubts: (string | undefined)[] = [];
  try {
    const read = new Set<string>();
    for (let path: string | undefined = log; path && !read.has(path); ) {
      read.add(path);
      const session = readSession(path);
      conversations.unshift(...conversationsOf(session));
      if (session.events.some((event) => event.type === 'review_item' && event.cached)) {
        doubts.push('some results came from a cache');
      }
      path = session.start.resumed_from && join(dirname(log), `${session.start.resumed_from}.jsonl`);
    }
  } catch (error) {
    const lost = /^There is no session/.test(messageOf(error)) ? 'is not in this work folder' : 'cannot be read';
    doubts.push(`a session log of this job ${lost}`);
  }
  const misses = job.fates.filter(({ outcome }) => outcome !== 'matched');
  for (const miss of misses) miss.sight = sightOf(pr, miss.reference, conversations);
  // A conversation that saw no file of a miss only takes room.
  const wanted = [...new Set(misses.flatMap(({ sight }) => sight?.conversations ?? []))].sort((a, b) => a - b);
  for (const { sight } of misses) if (sight) sight.conversations = sight.conversations.map((at) => wanted.indexOf(at));
  job.transcript = {
    log: relative(workDir, log),
    asked: conversations.length > 0,
    doubt: [...doubts, ...conversations.map(({ stage }) => DOUBTS[stage])].find(Boolean),
    conversations: fitted(
      wanted.map((at) => conversations[at] as Conversation),
      room,
    ),
  };
}
