// Lotse has two clocks. `monotonicNow()` measures time that passes within this process. `Date.now()`, the wall clock, is
// for times that are stored, shown, sent to a workflow or compared with another machine's. It can be set at any moment.
import { setTimeout } from 'node:timers/promises';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** As a cache's `since`: any remembered answer will do. */
export const ANY_AGE = 0;

/**
 * Milliseconds on a clock that is never set. It starts at the date on which the process started, so that 0 is long ago.
 * Its readings mean nothing to another process, and must not be compared with `Date.now()`.
 */
export function monotonicNow(): number {
  return performance.timeOrigin + performance.now();
}

/** The date that the wall clock, as it is set now, gives to a reading of `monotonicNow()`. */
export function toWallTime(monotonicTime: number): number {
  return Math.round(monotonicTime - monotonicNow() + Date.now());
}

/** The reading of `monotonicNow()` that belongs to a date, going by the wall clock as it is set now. */
export function toMonotonicTime(wallTime: number): number {
  return wallTime - Date.now() + monotonicNow();
}

/** Whether a stored date is less than `maxAge` old. One in the future is not: a clock was set, so its age is unknown. */
export function isRecent(storedAt: number, maxAge: number, now: number): boolean {
  return storedAt <= now && now - storedAt < maxAge;
}

/** Sleeps, and returns early once `signal` aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => undefined);
}

/** Calls `step` with a pause after each call, until `signal` aborts. */
export async function repeat(ms: number, signal: AbortSignal, step: () => Promise<void> | void): Promise<void> {
  while (!signal.aborted) {
    await step();
    await pause(ms, signal);
  }
}
