import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { call } from '../test/support/scripted-model/script.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { startValkey } from '../test/support/valkey.ts';
import { built, inScratch, measure, printTable } from './measure.ts';

const LATENCY_MS = 1000;
const SLOTS = 2;
/** The sample's first eight pull requests, each reviewed this often, give 200 jobs. */
const REPETITIONS = 25;

interface Timing {
  jobs: number;
  seconds: number;
  /** What the latency and the slots allow. */
  bound: number;
}

/** Times the whole review stage. A job sends one request at a time, so it cannot take less than their latencies. */
async function review(workers = 0, queue?: string): Promise<Timing> {
  const server = await startModelServer(({ tools }) => ({
    calls: [tools.includes('submit_groups') ? call('submit_groups', { groups: [] }) : call('task_done')],
    delay: LATENCY_MS,
  }));
  const env = server.env();
  const shared = ['--job-concurrency', `${SLOTS}`, ...(queue ? ['--queue', queue] : [])];
  const stage = (name: string): string[] =>
    built(
      'reviewlab',
      ...[name, '--run-id', 'throughput', '--dataset', 'sample', '--limit', '8', '--reviewer', 'project', ...shared],
      ...['--repetitions', `${REPETITIONS}`, '--max-concurrency', '1'],
    );
  return inScratch(async (home) => {
    const fleet: ChildProcess[] = [];
    try {
      for (let index = 0; index < workers; index++) {
        const own = join(home, `worker-${index}`);
        await mkdir(own);
        const [program, ...args] = built('reviewlab', 'worker', ...shared);
        const worker = spawn(program as string, args, { cwd: own, env: { PATH: process.env.PATH, HOME: own, ...env } });
        fleet.push(worker);
        await once(worker.stderr, 'data');
      }
      await measure(stage('prepare'), { home, env });
      const { seconds } = await measure(stage('review'), { home, env });
      const bound = (server.requests.length * LATENCY_MS) / 1000 / (SLOTS * Math.max(1, workers));
      return { jobs: 8 * REPETITIONS, seconds, bound };
    } finally {
      await Promise.all(fleet.map((worker) => worker.kill() && once(worker, 'close')));
      await server.close();
    }
  });
}

export async function throughput(): Promise<void> {
  const local = await review();
  const [one, four] = await inScratch(async (folder) => {
    const valkey = await startValkey(folder);
    try {
      return [await review(1, valkey.url), await review(4, valkey.url)];
    } finally {
      await valkey.kill();
    }
  });
  const rate = ({ jobs, seconds }: Timing): number => jobs / seconds;
  const row = (name: string, timing: Timing): (string | number)[] => [
    name,
    timing.jobs,
    `${timing.seconds.toFixed(1)} s`,
    `${timing.bound.toFixed(1)} s`,
    `${(timing.seconds / timing.bound).toFixed(2)}×`,
    rate(timing).toFixed(2),
  ];
  console.log(`${LATENCY_MS} ms a model call, ${SLOTS} jobs at once in each process, cold caches.\n`);
  printTable(
    ['Queue', 'Jobs', 'Wall', 'Bound', 'Wall over bound', 'Jobs a second'],
    [row('local', local), row('BullMQ, one worker', one), row('BullMQ, four workers', four)],
  );
  console.log(`Four workers give ${(rate(four) / rate(one)).toFixed(2)}× the throughput of one.\n`);
}
