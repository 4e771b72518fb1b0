import { setImmediate } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { noteCriticalWork, yieldToCriticalWork } from '../../lib/outages.js';
import { monotonicNow } from '../../lib/time.js';

const hasEnded = (promise: Promise<void>) => Promise.race([promise.then(() => true), setImmediate(false)]);

it('waits only after critical work, and goes on once that has passed', async () => {
  expect(await hasEnded(yieldToCriticalWork())).toBe(true);

  const stoppedClock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  noteCriticalWork();
  const waiting = yieldToCriticalWork(Infinity);
  expect(await hasEnded(waiting)).toBe(false);
  stoppedClock.mockRestore();
  await waiting;
  expect(await hasEnded(yieldToCriticalWork())).toBe(true);
});

it('goes on at its deadline although critical work never ends', async () => {
  noteCriticalWork();
  const stream = setInterval(noteCriticalWork, 10);
  const deadline = monotonicNow() + 100;
  await yieldToCriticalWork(deadline).finally(() => clearInterval(stream));
  expect(monotonicNow()).toBeGreaterThanOrEqual(deadline);
});
