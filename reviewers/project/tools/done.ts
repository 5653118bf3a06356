import * as z from 'zod';
import { toolSpec } from '../../../models/tools.ts';
import { finalTool, type Tool } from '../agent/tool.ts';

const FAILED = /^\W*(fail|incomplete|partial|abort|error)/i;
const DONE = /^\W*(done|complete|finish|succe|ok\b|pass|reviewed|clean|approve|完成)/i;

/**
 * `state` is offered as required free text and accepted as optional. A server that holds a model to the schema then
 * cannot turn its nonsense into a valid ending, as it would with an enum or an empty object.
 */
export function taskDone(onEnd: (gaveUp: boolean) => void): Tool {
  const [name, description] = ['task_done', 'End the review.'];
  const offered = z.object({ state: z.string().describe('DONE, or FAILED if you could not review it all') });
  const accepting = finalTool(name, description, offered.partial(), ({ state = 'DONE' }) => {
    if (!FAILED.test(state) && !DONE.test(state)) throw new Error('state must be DONE or FAILED.');
    onEnd(FAILED.test(state));
  });
  return { ...accepting, spec: toolSpec(name, description, offered) };
}
