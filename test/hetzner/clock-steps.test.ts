import { afterEach, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Cached } from '../../lib/cached.js';
import { HOUR, isRecent, MINUTE, monotonicNow, SECOND, toMonotonicTime, toWallTime } from '../../lib/time.js';
import { sim, useSimulator } from '../simulator/support.js';
import { openProject } from './support.js';

useSimulator();

const setClockBy = (ms: number) => vi.setSystemTime(Date.now() + ms);
afterEach(() => void vi.useRealTimers());

test('after a step back, a server that was off is read again before it is believed to be', async () => {
  const { id } = sim.servers.add({ name: 'a', status: 'off' });
  const { servers } = openProject();
  expect(await servers.byId(id, monotonicNow())).toMatchObject({ status: 'off' });
  setClockBy(-15 * SECOND);
  sim.servers.update(id, { status: 'running' });
  expect(await servers.byId(id, monotonicNow())).toMatchObject({ status: 'running' });
});

test.each([-HOUR, HOUR])('a step of %i ms makes a remembered answer neither newer nor older', async (step) => {
  let reads = 0;
  const cached = new Cached(async () => ++reads);
  await cached.get(monotonicNow());
  setClockBy(step);
  expect(await cached.get(monotonicNow() - MINUTE)).toBe(1);
  expect(await cached.get(monotonicNow())).toBe(2);
});

test.each([-2 * HOUR, 2 * HOUR])('a step of %i ms neither empties nor fills the request budget', async (step) => {
  sim.budget.set({ remaining: 1000, refillPerSecond: 1 });
  const { transport } = openProject();
  await transport.send({ path: '/locations' }, z.unknown());
  setClockBy(step);
  expect(transport.budget.remaining).toBeGreaterThan(990);
  expect(transport.budget.remaining).toBeLessThan(1100);
});

test("Hetzner's clock is known from a reply, and does not follow a step of ours", async () => {
  const { transport } = openProject();
  expect(transport.hetznerNow).toBeUndefined();
  await transport.send({ path: '/locations' }, z.unknown());
  setClockBy(2 * HOUR);
  expect((Date.now() - transport.hetznerNow!) / HOUR).toBeCloseTo(2, 1);
});

test('a time keeps its age when it is converted after a step', () => {
  const aMinuteAgo = monotonicNow() - MINUTE;
  setClockBy(HOUR);
  expect((Date.now() - toWallTime(aMinuteAgo)) / MINUTE).toBeCloseTo(1, 1);
  expect((monotonicNow() - toMonotonicTime(Date.now() - MINUTE)) / MINUTE).toBeCloseTo(1, 1);
});

test('a stored time in the future is not recent', () => {
  expect([900, 1000, 1001, 400].map((at) => isRecent(at, 500, 1000))).toEqual([true, true, false, false]);
});
