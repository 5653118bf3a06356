import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    globalSetup: 'test/support/build.ts',
    // Tests mostly wait for the commands that they start, so the runner needs no core of its own.
    maxWorkers: '100%',
    // Generous on purpose: a timeout only ends a hang. Speed is measured by `npm run perf`.
    testTimeout: 180_000,
    hookTimeout: 900_000,
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/integration/**'] } },
      {
        extends: true,
        test: { name: 'integration', include: ['test/integration/**/*.test.ts'], fileParallelism: false },
      },
    ],
  },
});
