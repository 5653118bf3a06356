import { expect, test } from 'vitest';
import { IN_FLIGHT, killAndRerun } from '../../perf/kills.ts';

test('after a kill in any stage, the same command gives the same report and pays for nothing finished', async () => {
  const kills = await killAndRerun({ prepare: 1, review: 3, score: 2, report: 1 }, ['--limit', '4']);
  expect(kills.filter(({ hit }) => hit).length).toBeGreaterThan(0);
  for (const kill of kills) {
    expect(kill).toMatchObject({ sameScores: true, sameAttempts: true });
    expect(kill.repeated).toBeLessThanOrEqual(IN_FLIGHT);
  }
}, 900_000);
