import * as z from 'zod';
import { toolSpec } from '../../../models/tools.ts';
import { finalTool, type Tool } from '../agent/tool.ts';

const FAILED = /^\W*(fail|incomplete|partial|abort|error)/i;
const DONE =
  /^\s*(done|completed?|finished|success(ful)?|succeeded|ok|pass(ed)?|reviewed|clean|approved?|完成)\s*($|[.,:;!])/i;

/**
 * `state` is offered as required free text and accepted as optional. A server that holds a model to the schema then
 * cannot turn its nonsense into a valid ending, as it would with an enum or an empty object.
 */
export function taskDone(onEnd: (gaveUp: boolean) => void): Tool {
  const [name, description] = ['task_done', 'End the review.'];
  const offered = z.object({ state: z.string().describe('DONE, or FAILED if you could not review it all') });
  const accepting = finalTool(name, description, offered.partial().loose(), (args) => {
    // A model that means to give up may use another name for the argument.
    const state =
      args.state ??
      Object.values(args)
        .map(String)
        .find((value) => FAILED.test(value)) ??
      'DONE';
    if (!FAILED.test(state) && !DONE.test(state)) throw new Error('state must be DONE or FAILED.');
    onEnd(FAILED.test(state));
  });
  return { ...accepting, spec: toolSpec(name, description, offered) };
}
