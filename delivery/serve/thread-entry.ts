// The other end of thread.ts, built as dist/serve-thread.js.
import { getPriority, setPriority } from 'node:os';
import { parentPort, workerData } from 'node:worker_threads';
import { messageOf } from '../../common/errors.ts';
import type { Asked } from './jobs.ts';
import type { ThreadCall, ThreadMessage } from './thread.ts';

// On Linux a priority is the thread's own, and its git processes inherit it. Webhooks are then answered first.
if (process.platform === 'linux') setPriority(Math.min(getPriority() + 5, 19));

const { name, options }: ThreadCall = workerData;
const tell = (message: ThreadMessage): void => parentPort?.postMessage(message);
const onEvent: Asked['onEvent'] = ({ type, message }) => {
  if (type === 'warning' && message) tell({ warning: message });
};
const stop = new AbortController();
parentPort?.once('message', () => stop.abort());

try {
  const library = await import('../follow/follow.ts');
  tell({ value: await library[name]({ ...options, signal: stop.signal, onEvent }) });
} catch (error) {
  tell({ error: messageOf(error) });
}
// In a thread this ends the thread alone, with any connection that is being kept alive.
process.exit();
