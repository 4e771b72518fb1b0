import { MINUTE } from '../lib/time.js';

const WATCH_STUCK_AFTER = 2 * MINUTE;
const WORKER_STUCK_AFTER = 3 * MINUTE;

export interface Vitals {
  /** By kind of object. A watch that has not been started has no `aliveAt`. */
  watches: Record<string, { aliveAt?: number }>;
  temporal: { unreachableSince?: number; workerAnsweredAt: number };
}

/** What `/healthz` fails for: only what a restart might cure. While Temporal is away, the worker is not to blame. */
export function stuckParts({ watches, temporal }: Vitals, now: number): string[] {
  const stuckWatches = Object.entries(watches).filter(([, { aliveAt = now }]) => now - aliveAt > WATCH_STUCK_AFTER);
  const isWorkerStuck = temporal.unreachableSince === undefined && now - temporal.workerAnsweredAt > WORKER_STUCK_AFTER;
  return [
    ...stuckWatches.map(([kind]) => `the watch on ${kind} is stuck`),
    ...(isWorkerStuck ? ['the worker is stuck'] : []),
  ];
}
