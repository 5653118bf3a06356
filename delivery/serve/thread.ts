// Each call of the library runs in a thread of its own. A review can keep a core busy for seconds, which must not
// delay an answer, and it may run out of memory. Unlike a process, a thread cannot go on posting after we are killed.
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { Worker } from 'node:worker_threads';
import { makeScratch } from '../../change/git/store.ts';
import { userFolders } from '../../common/files.ts';
import { packagePath } from '../../common/package.ts';
import type { FollowOptions } from '../follow/follow.ts';
import type { Asked, Library } from './jobs.ts';

/** What every review of the service is run with. */
type Settings = Partial<FollowOptions>;

export interface ThreadCall {
  name: keyof Library;
  options: Settings & Omit<Asked, 'signal' | 'onEvent'>;
}

export type ThreadMessage = { warning: string } | { value: unknown } | { error: string };

/** An aborted review has this long to end its programs and wind down. */
const GRACE_MS = 3000;
/** No agent or git process gets to see these. The call has the one token that it needs. */
const WITHHELD = /^(GITHUB_(TOKEN|APP_|WEBHOOK_)|GH_TOKEN|GITLAB_(TOKEN|WEBHOOK_)|FEISHU_|REVIEW_QUEUE_URL)/;

async function inThread<T>(name: keyof Library, asked: Asked, settings: Settings): Promise<T> {
  const { signal, onEvent, ...request } = asked;
  signal.throwIfAborted();
  // It holds the fetched code and the session log, so that a job leaves nothing but its entries in the result cache.
  const folder = makeScratch(tmpdir());
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([variable]) => !WITHHELD.test(variable))),
    TMPDIR: folder,
    CODE_REVIEW_STATE_DIR: folder,
    CODE_REVIEW_CACHE_DIR: userFolders().cache,
  };
  // Were `repo` the folder that we were started in, a clone there would lend its remotes and its decisions.
  const workerData: ThreadCall = { name, options: { ...settings, ...request, repo: folder } };
  const thread = new Worker(packagePath('dist', 'serve-thread.js'), { workerData, env });
  let ending: Exclude<ThreadMessage, { warning: string }> | undefined;
  let deadline: NodeJS.Timeout | undefined;
  const stop = (): void => {
    thread.postMessage('abort');
    deadline = setTimeout(() => thread.terminate(), GRACE_MS);
  };
  signal.addEventListener('abort', stop);
  thread.on('message', (message: ThreadMessage) => {
    if ('warning' in message) onEvent({ type: 'warning', message: message.warning });
    else ending = message;
  });
  thread.on('error', (error) => {
    ending ??= { error: error.message };
  });
  await new Promise((resolve) => thread.on('exit', resolve));
  signal.removeEventListener('abort', stop);
  clearTimeout(deadline);
  await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  signal.throwIfAborted();
  if (ending && 'value' in ending) return ending.value as T;
  throw new Error(ending?.error ?? 'the review ended without a result');
}

export function threadedLibrary(settings: Settings): Library {
  return {
    follow: (asked) => inThread('follow', asked, settings),
    latestResult: (asked) => inThread('latestResult', asked, {}),
  };
}
