import { afterEach, expect, it, vi } from 'vitest';
import { correctedDate } from '../../activities/stored-times.js';
import { HOUR, MINUTE } from '../../lib/time.js';

afterEach(() => void vi.restoreAllMocks());

const minutesSince = (stored: number) => Math.abs(Math.round((Date.now() - correctedDate(stored)) / MINUTE));

it.for([-2 * HOUR, 2 * HOUR])('a stored date keeps its age when the clock steps by %i ms', (step) => {
  const now = Date.now();
  expect(minutesSince(now - 3 * MINUTE)).toBe(3);
  vi.spyOn(Date, 'now').mockReturnValue(now + step);
  expect(minutesSince(now - 3 * MINUTE)).toBe(3);
});

it('a date in the future counts from its first sight', () => {
  expect(minutesSince(Date.now() + HOUR)).toBe(0);
});
