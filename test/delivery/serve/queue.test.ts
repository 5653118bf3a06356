import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { pushed } from './senders.ts';
import { service, testQueue, untilAborted } from './support.ts';

testQueue(async () => ({ folder: scratch() }));

const fileIn = (folder) => join(folder, 'reviews', 'queue.json');
const recordsIn = (folder) => JSON.parse(readFileSync(fileIn(folder))).records;
function editFirst(folder, fields) {
  const [first, ...others] = recordsIn(folder);
  writeFileSync(fileIn(folder), JSON.stringify({ version: 1, records: [{ ...first, ...fields }, ...others] }));
}

test.each(['short', 'long'.repeat(40)])('two services do not share a folder', async (name) => {
  const folder = join(scratch(), name);
  const first = await service({ folder });
  await expect(service({ folder })).rejects.toThrow('another review serve uses it');
  await first.close();
  await service({ folder });
});

test('a delivery that cannot be stored is not acknowledged, nor is its repeat', async () => {
  const [folder, hook] = [scratch(), pushed(7)];
  const { send } = await service({ folder, follow: untilAborted });
  const queue = join(folder, 'reviews');
  renameSync(queue, `${queue}-gone`);
  writeFileSync(queue, '');
  expect([(await send(hook)).code, (await send(hook)).code]).toEqual([503, 503]);
  rmSync(queue);
  mkdirSync(queue);
  expect((await send(hook)).code).toBe(200);
  expect(recordsIn(folder)[0]).toMatchObject({ due: true, job: { pr: 7 } });
});

test('old records and half-written files go', async () => {
  const folder = scratch();
  const first = await service({ folder });
  for (const pr of [1, 2]) await first.send(pushed(pr));
  await first.idle();
  await first.close();
  editFirst(folder, { addedAt: 1 });
  writeFileSync(`${fileIn(folder)}.1.tmp`, '{');
  const second = await service({ folder });
  await second.send(pushed(3));
  await second.close();
  expect(recordsIn(folder).map(({ job }) => job.pr)).toEqual([2, 3]);
  expect(readdirSync(join(folder, 'reviews'))).toEqual(['queue.json']);
});

test('a damaged queue is named, and left as it is', async () => {
  const folder = scratch();
  mkdirSync(join(folder, 'reviews'));
  writeFileSync(fileIn(folder), '{');
  await expect(service({ folder })).rejects.toThrow(`${fileIn(folder)} is unreadable, damaged`);
  expect(readFileSync(fileIn(folder), 'utf8')).toBe('{');
});

test('work that killed the service at every attempt is given up', async () => {
  const folder = scratch();
  const first = await service({ folder, follow: untilAborted });
  await first.send(pushed(7));
  await first.began(1);
  expect(recordsIn(folder)[0].attempts).toBe(1);
  await first.close();
  editFirst(folder, { attempts: 3 });
  const second = await service({ folder });
  await second.idle();
  expect(second.calls).toEqual([]);
  expect(second.lines.join()).toContain('Giving up, after: the service was killed');
});
