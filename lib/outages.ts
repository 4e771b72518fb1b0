// Temporal's queues are first come, first served, and a failover passes through them several times. So a burst of
// ordinary work, such as hundreds of new Nodes, stands back for a moment whenever an outage is being ended.
import { monotonicNow, pause, SECOND } from './time.js';

/** Longer than Temporal takes from a wake-up or an activity to the next activity. */
const CLEARANCE = SECOND / 2;
const LONGEST_HOLD = 2 * SECOND;

/** The latest time in which bursts stand back, in readings of `monotonicNow()`. */
const hold = { from: 0, until: 0 };

/**
 * To be called whenever critical work is handed to Temporal, or comes from it. After a hold, a burst gets as long as that
 * has lasted, so a stream of critical work takes half of its time at most.
 */
export function noteCriticalWork(): void {
  const now = monotonicNow();
  if (now - hold.until >= hold.until - hold.from) hold.from = now;
  hold.until = Math.min(now + CLEARANCE, hold.from + LONGEST_HOLD);
}

export async function yieldToCriticalWork(): Promise<void> {
  while (monotonicNow() < hold.until) await pause(hold.until - monotonicNow());
}
