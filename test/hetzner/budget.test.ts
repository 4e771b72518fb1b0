import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Budget } from '../../hetzner/budget.js';
import type { Priority } from '../../lib/work.js';

let budget: Budget;
let admitted: Priority[];

const ask = (...priorities: Priority[]) =>
  priorities.forEach((one) => void budget.admit({ priority: () => one }).then(() => admitted.push(one)));
const reply = (limit: number, remaining: number) =>
  budget.observe(limit, remaining, ((limit - remaining) * 3_600_000) / limit);

beforeEach(() => {
  vi.useFakeTimers();
  budget = new Budget();
  admitted = [];
});
afterEach(() => vi.useRealTimers());

test('with plenty left, nothing waits', async () => {
  reply(3600, 3000);
  ask('background', 'normal', 'urgent');
  await vi.advanceTimersByTimeAsync(0);
  expect(admitted).toEqual(['background', 'normal', 'urgent']);
});

test('as the bucket refills, new Nodes go first and the sweep last', async () => {
  reply(3600, 0);
  ask('background', 'normal', 'urgent');
  await vi.advanceTimersByTimeAsync(1000);
  expect(admitted).toEqual(['urgent']);
  await vi.advanceTimersByTimeAsync(12_000);
  expect(admitted).toEqual(['urgent', 'normal']);
  await vi.advanceTimersByTimeAsync(100_000);
  expect(admitted).toEqual(['urgent', 'normal', 'background']);
});

test('after a 429, requests go out no faster than the bucket refills', async () => {
  reply(7200, 5000);
  budget.exhaust();
  ask(...Array<Priority>(100).fill('urgent'));
  await vi.advanceTimersByTimeAsync(10_100);
  expect(admitted).toHaveLength(20);
});

test('what is left to others is not drawn on, even for a new Node', async () => {
  budget.leftToOthers = 3 / 4;
  reply(3600, 2702);
  ask('urgent', 'urgent', 'urgent');
  await vi.advanceTimersByTimeAsync(0);
  expect(admitted).toHaveLength(2);
  expect(budget.describeWait('urgent')).toContain('is left to others');
});
