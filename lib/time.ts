import { setTimeout } from 'node:timers/promises';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** As a cache's `since`: any remembered answer will do. */
export const ANY_AGE = 0;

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
