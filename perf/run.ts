import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { Argument, program } from 'commander';
import { AACR_REPO_URL } from '../dataset/aacr.ts';
import { calibration } from './calibration.ts';
import { cost } from './cost.ts';
import { follow } from './follow.ts';
import { kills } from './kills.ts';
import { mining } from './mining.ts';
import { page } from './page.ts';
import { placing } from './placing.ts';
import type { RealInput } from './pull-requests.ts';
import { scoring } from './scoring.ts';
import { secrets } from './secrets.ts';
import { serve } from './serve.ts';
import { size } from './size.ts';
import { startup } from './startup.ts';
import { throughput } from './throughput.ts';

type Benchmark = (input: RealInput | undefined, peer: string | undefined) => Promise<unknown>;

const onRealInput =
  (benchmark: (input: RealInput, peer?: string) => Promise<void>): Benchmark =>
  async (input, peer) =>
    input ? benchmark(input, peer) : console.log('Not run: it needs real pull requests. Pass --dataset-dir.\n');

const BENCHMARKS: Record<string, Benchmark> = {
  cost: onRealInput(cost),
  follow,
  startup,
  size,
  placing: onRealInput(placing),
  secrets: () => secrets(repoUrl),
  scoring,
  page,
  calibration,
  kills,
  mining,
  throughput,
  serve,
};

program
  .name('npm run perf --')
  .addArgument(new Argument('[benchmarks...]', 'default: all').choices(Object.keys(BENCHMARKS)))
  .option('--dataset-dir <dir>', "AACR-Bench's files, for the benchmarks on real pull requests", process.env.AACR_DIR)
  .option('--repo-url <template>', 'where their repositories are', AACR_REPO_URL)
  .option('--peer <binary>', "OpenCodeReview's platform binary, to measure beside us")
  .parse();

const { datasetDir, repoUrl, peer } = program.opts<Partial<RealInput> & { repoUrl: string; peer?: string }>();
const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`Node ${process.versions.node} on ${process.platform}, ${machine}\n`);
for (const name of program.args.length > 0 ? program.args : Object.keys(BENCHMARKS)) {
  console.log(`## ${name}\n`);
  await BENCHMARKS[name]?.(datasetDir ? { datasetDir, repoUrl } : undefined, peer && resolve(peer));
}
