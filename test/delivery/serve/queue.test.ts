import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { pushed } from './senders.ts';
import { service, testQueue, untilAborted } from './support.ts';

testQueue(async () => ({ folder: scratch() }));

const recordsIn = (folder) =>
  readdirSync(join(folder, 'reviews')).flatMap((name) => (name === 'lock' ? [] : join(folder, 'reviews', name)));
const edit = (path, fields) => writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path)), ...fields }));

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
  expect(JSON.parse(readFileSync(recordsIn(folder)[0]))).toMatchObject({ due: true, job: { pr: 7 } });
});

test('old records and half-written files go, and a damaged one stops nothing', async () => {
  const folder = scratch();
  const first = await service({ folder });
  for (const pr of [1, 2, 3]) await first.send(pushed(pr));
  await first.idle();
  await first.close();
  const records = recordsIn(folder);
  edit(records[0], { addedAt: 1 });
  writeFileSync(records[1], '{');
  writeFileSync(`${records[2]}.1.tmp`, '{');
  const second = await service({ folder });
  await second.close();
  expect(recordsIn(folder)).toEqual(records.slice(1));
  expect(second.lines[0]).toContain('is damaged');
});

test('work that killed the service at every attempt is given up', async () => {
  const folder = scratch();
  const first = await service({ folder, follow: untilAborted });
  await first.send(pushed(7));
  await first.began(1);
  const [record] = recordsIn(folder);
  expect(JSON.parse(readFileSync(record)).attempts).toBe(1);
  await first.close();
  edit(record, { attempts: 3 });
  const second = await service({ folder });
  await second.idle();
  expect(second.calls).toEqual([]);
  expect(second.lines.join()).toContain('Giving up, after: the service was killed');
});
