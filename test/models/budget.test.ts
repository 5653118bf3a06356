import { expect, test } from 'vitest';
import { FatalError, Interrupted, LimitError } from '../../common/errors.ts';
import { createBudget, withBudget } from '../../models/budget.ts';
import { NO_USAGE, totalTokens } from '../../models/usage.ts';
import { connect, never, request } from './support.ts';

const page = request('word '.repeat(700));
const answer = () => ({ text: 'Hi', usage: { input: 1000, output: 100 }, delay: 5 });

async function askAll(models, count: number) {
  const asked = Array.from({ length: count }, (_, index) => models[index % models.length].complete(page, never));
  const outcomes = await Promise.allSettled(asked);
  for (const outcome of outcomes) if (outcome.status === 'rejected') expect(outcome.reason).toBeInstanceOf(LimitError);
  return outcomes.filter(({ status }) => status === 'fulfilled').length;
}

test('a budget far below the output cap allows the requests that fit, however many start at once', async () => {
  const { server, model } = await connect(answer);
  const budget = createBudget({ name: '--budget-tokens', tokens: 5600 });
  expect(await askAll([withBudget(model, budget)], 20)).toBe(5);
  expect(server.requests).toHaveLength(5);
  expect([totalTokens(budget.spent), budget.exhausted]).toEqual([5500, true]);
  await expect(withBudget(model, budget).complete(page, never)).rejects.toThrow(
    '5,600 tokens is used up (--budget-tokens)',
  );
});

test('a roomy budget holds no request back', async () => {
  let open: () => void;
  const allArrived = new Promise<void>((resolve) => {
    open = resolve;
  });
  const { model } = await connect(({ index }) => {
    if (index === 7) open();
    return allArrived.then(answer);
  });
  const budget = createBudget({ name: 'roomy', tokens: 1_000_000 });
  expect(await askAll([withBudget(model, budget)], 8)).toBe(8);
  expect(budget.exhausted).toBe(false);
});

test("groups share their parent's budget, and one group's limit stops no other", async () => {
  const { model } = await connect(answer);
  const whole = createBudget({ name: 'whole', tokens: 6700 });
  const [small, large] = [2300, 99_000].map((tokens) => createBudget({ name: 'group', tokens }, whole));
  expect(await askAll([withBudget(model, small)], 5)).toBe(2);
  expect([small.exhausted, whole.exhausted]).toEqual([true, false]);
  expect(await askAll([withBudget(model, large), withBudget(model, createBudget({ name: 'open' }, whole))], 10)).toBe(
    4,
  );
  expect([whole.spent.requests, large.exhausted]).toEqual([6, true]);
});

test('a budget in dollars counts outside charges, and needs prices', async () => {
  const { model } = await connect(answer, 'openai', { input_price: 1000, output_price: 5000 });
  const budget = createBudget({ name: '--budget-usd', usd: 6 });
  budget.charge({ ...NO_USAGE, cost_usd: 2.9 });
  budget.charge({ ...NO_USAGE, input_tokens: 5 });
  expect(await askAll([withBudget(model, budget)], 9)).toBe(2);
  await expect(withBudget((await connect(answer)).model, budget).complete(page, never)).rejects.toThrow(FatalError);
});

test('a failed call is charged and frees its hold, and a waiting one can be aborted', async () => {
  const { model } = await connect(() => ({ ...answer(), stop: 'filtered' }));
  const budget = createBudget({ name: 'small', tokens: 3000 });
  const [controller, reason, limited] = [new AbortController(), new Interrupted(), withBudget(model, budget)];
  const outcomes = Promise.allSettled(
    [never, controller.signal, never].map((signal) => limited.complete(page, signal)),
  );
  controller.abort(reason);
  expect(await outcomes).toMatchObject([{ reason: { kind: 'refused' } }, { reason }, { reason: { kind: 'refused' } }]);
  expect(budget.spent.requests).toBe(2);
});

test('once a server has cost more than its cap allows, that much is held for each request', async () => {
  const { model } = await connect(() => ({ text: 'Hi', usage: { input: 1000, output: 99_000 } }));
  const limited = withBudget(model, createBudget({ name: 'overrun', tokens: 300_000 }));
  await limited.complete(page, never);
  expect(await askAll([limited], 8)).toBe(2);
});
