import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { ciExample } from '../support/ci-page.ts';
import { fromConda } from '../support/install.ts';

test('the documented GitHub Actions job passes actionlint', () => {
  const options = { input: ciExample('GitHub Actions'), encoding: 'utf8' } as const;
  expect(spawnSync(`${fromConda('actionlint')}/actionlint`, ['-'], options)).toMatchObject({ status: 0, stdout: '' });
});
