// Reads back which lines of code a logged message put before a model. The forms are those of change/render.ts, the
// project reviewer's tools, Claude Code's Read, and the request to an external agent.
import type { Side } from '../../change/finding.ts';
import type { ToolCall } from '../../models/model.ts';
import { agentRequestSchema } from '../../reviewers/external/protocol.ts';

/** An unchanged line counts as on the right side. Claude Code's paths are absolute. */
export interface ShownLine {
  path: string;
  side: Side;
  line: number;
  /** Stands for the removed lines right before `line`, whose own numbers an agent is not told. */
  removedBefore?: boolean;
}

export function parsed(json: string): Record<string, unknown> {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    return {};
  }
}

const SLICES = agentRequestSchema.pick({ slices: true });
const ROW = /^(\d+)\|(-?)/gm;

/** In a diff a row's first letter is its mark; in a file it is code. */
function rows(path: string, text: string, side?: Side): ShownLine[] {
  return [...text.matchAll(ROW)].map(([, line, removed]) => ({
    path,
    side: side ?? (removed ? 'left' : 'right'),
    line: Number(line),
  }));
}

/** The rows under each `== PATH`. */
function headed(text: string, pathOf: (heading: string) => string, side?: Side): ShownLine[] {
  const [, ...parts] = text.split(/^== /m);
  return parts.flatMap((part) => rows(pathOf(part.split('\n', 1)[0] as string), part, side));
}

/** Every outermost element, so that what a commit message quotes does not pass for code that was given. */
const ELEMENT = /^<(\w+)( [^\n]*)?>\n(.*?)\n<\/\1>$/gms;

export function linesInPrompt(text: string): ShownLine[] {
  const { slices = [] } = (text.startsWith('{') && SLICES.safeParse(parsed(text)).data) || {};
  const sliced = slices.flatMap(({ file, lines }) =>
    lines.map(
      ({ type, line_number: line }): ShownLine => ({
        path: file,
        side: 'right',
        line,
        removedBefore: type === 'removed',
      }),
    ),
  );
  const tagged = [...text.matchAll(ELEMENT)].flatMap(([, name, attributes = '', body = '']) => {
    if (name === 'some_callers_and_definitions') return headed(body, (path) => String(parsed(path)), 'right');
    const path = /^ path=("(?:\\.|[^"\\])*")/.exec(attributes)?.[1];
    return name === 'file' && path ? rows(String(parsed(path)), body) : [];
  });
  return [...sliced, ...tagged];
}

/** `path` is the file that the call asked for, if it names one. */
export function linesInResult({ name }: ToolCall, path: string, text: string): ShownLine[] {
  const plain = (given: string): string => given.replace(/^\.\//, '');
  switch (name) {
    case 'file_read':
      return rows(plain(path), text, text.startsWith('(The change removes') ? 'left' : 'right');
    case 'file_read_diff':
      return headed(text, plain);
    case 'code_search': {
      let file = '';
      return [...text.matchAll(/^(?:(.+?):)??(\d+)\|/gm)].map(([, named, line]) => {
        file = named ?? file;
        return { path: file, side: 'right', line: Number(line) };
      });
    }
    case 'Read':
      return [...text.matchAll(/^ *(\d+)[→\t]/gm)].map(([, line]) => ({ path, side: 'right', line: Number(line) }));
    default:
      return [];
  }
}
