// A stage gets SIGKILL at 64 seeded moments, and the same command runs again at once. Kills that come after the stage
// has ended are not counted. Two files or verdicts are in flight at a time, so no more than two may be asked for again.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { digest } from '../common/identity.ts';
import { startModelServer } from '../test/support/scripted-model/server.ts';
import { answerStudy, scoresOf, subjectOf } from '../test/support/scripted-study.ts';
import { built, inScratch, measure, printTable } from './measure.ts';

/** Files under review at once, and verdicts asked for at once: the most that a kill can catch unfinished. */
export const IN_FLIGHT = 2;
const FEWEST_KILLS = 50;
/** Long enough that most of `review` and `score` is spent waiting for the model, so most kills catch a call. */
const LATENCY_MS = 120;
const STAGES = ['prepare', 'review', 'score', 'report'] as const;
type Stage = (typeof STAGES)[number];

export interface Kill {
  stage: Stage;
  /** False if the stage had ended by then. */
  hit: boolean;
  sameScores: boolean;
  /** Whether the rerun stored each job once. */
  sameAttempts: boolean;
  /** The files and verdicts that were asked for both before and after the kill. */
  repeated: number;
}

/**
 * Kills a stage at seeded moments spread over its length, and each time runs the same command again at once, then
 * the remaining stages. `points` says how many kills each stage gets. Every other kill takes the stage's child
 * processes with it, and every rerun has a new home folder, as in a new container.
 */
export async function killAndRerun(points: Record<Stage, number>, flags: string[] = []): Promise<Kill[]> {
  const server = await startModelServer((request) => ({ ...answerStudy(request), delay: LATENCY_MS }));
  const env = { ...server.env(), ...server.env('judge') };
  const command = (stage: Stage | 'all'): string[] =>
    built(
      'reviewlab',
      ...[stage, '--run-id', 'kills', '--dataset', 'sample', '--reviewer', 'project', '--format', 'json', ...flags],
      ...['--max-concurrency', '1', '--job-concurrency', `${IN_FLIGHT}`, '--judge-concurrency', `${IN_FLIGHT}`],
    );
  const asked = (): Set<string> => new Set(server.requests.splice(0).map(subjectOf));
  const summary = (stdout: string): { scores: string; attempts: number } => {
    const report = JSON.parse(stdout);
    return { scores: digest(scoresOf(report)), attempts: report.reviewers.project.cost.attempts };
  };

  try {
    return await inScratch(async (root) => {
      // The undisturbed run, with a copy of its folder as each stage found it.
      const seconds = new Map<Stage, number>();
      const calm = join(root, 'calm');
      let stdout = '';
      await mkdir(calm);
      for (const stage of STAGES) {
        await cp(calm, join(root, stage), { recursive: true });
        const measured = await measure(command(stage), { home: calm, env });
        seconds.set(stage, measured.seconds);
        stdout = measured.stdout;
      }
      const expected = summary(stdout);

      const kills: Kill[] = [];
      for (const stage of STAGES) {
        for (let point = 0; point < points[stage]; point++) {
          const cwd = join(root, `${stage}-${point}`);
          await cp(join(root, stage), cwd, { recursive: true });
          asked();
          const share = (point + Number.parseInt(digest([stage, point], 4), 16) / 0x10000) / points[stage];
          const after = (seconds.get(stage) ?? 0) * share;
          const hit = await kill(command(stage), cwd, env, after, point % 2 === 1);
          const before = asked();
          const rerun = { cwd, home: join(cwd, 'new-home'), env };
          stdout = (await measure(command(stage), rerun)).stdout;
          if (stage !== 'report') stdout = (await measure(command('all'), rerun)).stdout;
          const { scores, attempts } = summary(stdout);
          const repeated = [...asked()].filter((subject) => before.has(subject)).length;
          kills.push({
            stage,
            hit,
            sameScores: scores === expected.scores,
            sameAttempts: attempts === expected.attempts,
            repeated,
          });
        }
      }
      return kills;
    });
  } finally {
    await server.close();
  }
}

/** Whether the process was still running when the time came. */
async function kill(
  [program, ...args]: string[],
  home: string,
  env: object,
  seconds: number,
  group: boolean,
): Promise<boolean> {
  const child = spawn(program as string, args, {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, ...env },
    stdio: 'ignore',
    detached: true,
  });
  const timer = setTimeout(() => process.kill((group ? -1 : 1) * (child.pid as number), 'SIGKILL'), seconds * 1000);
  const [, signal] = await once(child, 'exit');
  clearTimeout(timer);
  return signal === 'SIGKILL';
}

export async function kills(): Promise<void> {
  const all = await killAndRerun({ prepare: 10, review: 30, score: 16, report: 8 });
  const rows = [...STAGES, 'all'].map((stage) => {
    const hits = all.filter((one) => one.hit && (stage === 'all' || one.stage === stage));
    const count = (key: 'sameScores' | 'sameAttempts'): number => hits.filter((one) => one[key]).length;
    return [
      stage,
      hits.length,
      hits.filter((one) => one.repeated > 0).length,
      count('sameScores'),
      count('sameAttempts'),
      Math.max(0, ...hits.map((one) => one.repeated)),
    ];
  });
  printTable(
    [
      'Stage',
      'Kills',
      'During a model call',
      'Same scores',
      'Each job stored once',
      `Most files or verdicts asked for again (${IN_FLIGHT} in flight)`,
    ],
    rows,
  );
  if (all.some((one) => !one.sameScores || !one.sameAttempts || one.repeated > IN_FLIGHT)) {
    throw new Error('A kill changed the report or cost finished work.');
  }
  if (all.filter((one) => one.hit).length < FEWEST_KILLS) {
    throw new Error('Too many stages ended before their kill. Run this again under a steady load.');
  }
}
