// 200 jobs on the sample, with a model that takes 1.4 s a call and finds nothing. The bound is what that latency and
// the number of jobs at once allow. Workers connect before the clock starts, and share the machine with the coordinator
// and Valkey. Starting on cold caches and the last few jobs weigh more in a shorter run, so the rate of calls is the
// better measure of scaling.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { call } from '../test/support/scripted-model/script.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { startValkey } from '../test/support/valkey.ts';
import { built, inScratch, measure, printTable } from './measure.ts';

const LATENCY_MS = 1400;
const [PULL_REQUESTS, REPETITIONS] = [8, 25];
const JOBS = PULL_REQUESTS * REPETITIONS;

interface Setup {
  /** Jobs at once in each process. */
  slots: number;
  queue?: { url: string; workers: number };
}

interface Timing {
  slots: number;
  requests: number;
  seconds: number;
  /** Model calls a second over the middle 80% of them, so without the start and the last few jobs. */
  steady: number;
}

/**
 * Times the whole review command, from its start on cold caches to its exit with every job stored. Workers are
 * connected beforehand. A job sends one request at a time, so a slot cannot take less than its requests' latencies.
 */
async function review({ slots, queue }: Setup): Promise<Timing> {
  const arrivals: number[] = [];
  const server = await startModelServer(({ tools }) => {
    arrivals.push(performance.now());
    const answer = tools.includes('submit_groups') ? call('submit_groups', { groups: [] }) : call('task_done');
    return { calls: [answer], delay: LATENCY_MS };
  });
  const env = server.env();
  const shared = ['--job-concurrency', `${slots}`, ...(queue ? ['--queue', queue.url] : [])];
  const stage = (name: string): string[] =>
    built(
      'reviewlab',
      ...[name, '--run-id', 'throughput', '--dataset', 'sample', '--reviewer', 'project', '--max-concurrency', '1'],
      ...['--limit', `${PULL_REQUESTS}`, '--repetitions', `${REPETITIONS}`, ...shared],
    );
  return inScratch(async (home) => {
    const fleet: ChildProcess[] = [];
    try {
      while (fleet.length < (queue?.workers ?? 0)) {
        const own = join(home, `worker-${fleet.length}`);
        await mkdir(own);
        const [program, ...args] = built('reviewlab', 'worker', ...shared);
        const worker = spawn(program as string, args, { cwd: own, env: { PATH: process.env.PATH, HOME: own, ...env } });
        fleet.push(worker);
        const [greeting] = await once(worker.stderr, 'data');
        if (!`${greeting}`.includes('waiting for jobs')) throw new Error(`A worker did not start: ${greeting}`);
      }
      await measure(stage('prepare'), { home, env });
      const { seconds } = await measure(stage('review'), { home, env });
      const middle = arrivals.slice(arrivals.length * 0.1, arrivals.length * 0.9 + 1);
      const steady = ((middle.length - 1) * 1000) / (Math.max(...middle) - Math.min(...middle));
      return { slots: slots * (queue?.workers ?? 1), requests: arrivals.length, seconds, steady };
    } finally {
      await Promise.all(fleet.map((worker) => worker.kill() && once(worker, 'close')));
      await server.close();
    }
  });
}

function row(name: string, { slots, requests, seconds, steady }: Timing): (string | number)[] {
  const bound = (requests * LATENCY_MS) / 1000 / slots;
  const times = [`${seconds.toFixed(1)} s`, `${bound.toFixed(1)} s`, `${(seconds / bound).toFixed(2)}×`];
  return [name, slots, requests, ...times, steady.toFixed(2)];
}

export async function throughput(): Promise<void> {
  const local = await review({ slots: 8 });
  const [one, four] = await inScratch(async (folder) => {
    const { url, kill } = await startValkey(folder);
    const onWorkers = (workers: number): Promise<Timing> => review({ slots: 3, queue: { url, workers } });
    try {
      return [await onWorkers(1), await onWorkers(4)];
    } finally {
      await kill();
    }
  });
  console.log(`${JOBS} jobs on the sample. The model takes ${LATENCY_MS} ms a call and finds nothing.\n`);
  printTable(
    ['Queue', 'Jobs at once', 'Model calls', 'Wall', 'Bound', 'Wall over bound', 'Calls a second, once running'],
    [row('local', local), row('BullMQ, one worker', one), row('BullMQ, four workers', four)],
  );
  const [whole, steady] = [one.seconds / four.seconds, four.steady / one.steady].map((ratio) => ratio.toFixed(2));
  console.log(`Four workers against one: ${whole}× over the whole command, ${steady}× once running.\n`);
}
