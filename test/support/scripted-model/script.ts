import type { IncomingHttpHeaders } from 'node:http';

// biome-ignore lint/suspicious/noExplicitAny: scripts look into whatever a client sent
export type Json = any;
export type Protocol = 'openai' | 'openai-responses' | 'anthropic';

export interface Call {
  name: string;
  /** A string is sent as it is, so it can be broken JSON. */
  args: Json;
}

export interface SeenMessage {
  role: 'user' | 'assistant' | 'tool';
  text: string;
  calls?: Call[];
}

/** A request, the same whichever protocol carried it. */
export interface Seen {
  protocol: Protocol;
  model: string;
  system: string;
  messages: SeenMessage[];
  /** The names of the tools on offer, which tell the stage. */
  tools: string[];
  /** 1 for the first request of a conversation, 2 after one assistant turn, and so on. */
  turn: number;
  /** How many requests the server had before this one. */
  index: number;
  /** The system prompt and every message, joined. */
  text: string;
  /** The tool results that answer the latest assistant turn. */
  results: string[];
  url: string;
  headers: IncomingHttpHeaders;
  body: Json;
}

export interface Answer {
  text?: string;
  calls?: Call[];
  reasoning?: string;
  stop?: 'length' | 'filtered';
  /** Four characters a token unless given. `input` includes `cached`; null sends no usage. */
  usage?: { input?: number; cached?: number; output?: number } | null;
  /** Milliseconds before the first byte. */
  delay?: number;
  /** `reset` drops the connection unanswered. The others strike once the stream has begun. */
  fault?: 'reset' | 'stall' | 'cut' | 'overloaded';
  /** Answers with this status, `body` and `headers` in place of a turn. */
  status?: number;
  body?: Json;
  headers?: Record<string, string>;
  /** Streams exactly these events, for a provider's quirks. */
  events?: Json[];
}

/** Text, one call and a list of calls are short for the answer that holds just that. */
type Scripted = Answer | string | Call | Call[];
export type Script = (request: Seen) => Scripted | Promise<Scripted>;

export const call = (name: string, args: Json = {}): Call => ({ name, args });

export function toAnswer(scripted: Scripted): Answer {
  if (typeof scripted === 'string') return { text: scripted };
  if (Array.isArray(scripted)) return { calls: scripted };
  return 'name' in scripted ? { calls: [scripted] } : scripted;
}

/** An answer made ready for the wire. */
export interface Turn extends Pick<Answer, 'text' | 'reasoning' | 'stop'> {
  id: string;
  model: string;
  calls: { id: string; name: string; json: string }[];
  usage?: { input: number; cached: number; output: number };
}

export interface Wire {
  read(body: Json): Pick<Seen, 'system' | 'messages' | 'tools'>;
  whole(turn: Turn): Json;
  events(turn: Turn): Json[];
}

export function textOf(content: Json): string {
  if (!Array.isArray(content)) return content ?? '';
  return content.flatMap((part) => part.text ?? []).join('\n');
}

/** Two pieces, so that a client has to join them. */
export function halves(text = ''): string[] {
  return [text.slice(0, text.length >> 1), text.slice(text.length >> 1)].filter(Boolean);
}
