import { setImmediate } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { noteCriticalWork, yieldToCriticalWork } from '../../lib/outages.js';

let now = 0;
vi.spyOn(performance, 'now').mockImplementation(() => now);
const isHeld = () => Promise.race([yieldToCriticalWork().then(() => false), setImmediate(true)]);

it('holds a burst back only for a moment after critical work', async () => {
  expect(await isHeld()).toBe(false);
  noteCriticalWork();
  expect(await isHeld()).toBe(true);
  now += 500;
  expect(await isHeld()).toBe(false);
});

it('leaves a burst half of the time although critical work never ends', async () => {
  const held = [];
  for (now = 10_000; now < 22_000; now += 100) {
    noteCriticalWork();
    held.push(await isHeld());
  }
  expect(held.filter(Boolean)).toHaveLength(held.length / 2);
});
