// Temporal's queues are first come, first served, and a failover passes through them several times. So a burst of
// ordinary work, such as hundreds of new Nodes, stands back for a moment whenever an outage is being ended.
import { monotonicNow, pause, SECOND } from './time.js';

/** Longer than Temporal takes from a wake-up or an activity to the next activity. */
const CLEARANCE = SECOND / 2;
/** A stream of outages must slow a burst down, and never stop it. */
export const LONGEST_YIELD = 2 * SECOND;

let clearAt = 0;

/** To be called whenever critical work is handed to Temporal, or comes from it. */
export function noteCriticalWork(): void {
  clearAt = monotonicNow() + CLEARANCE;
}

/** Waits until no critical work has been seen for a moment, or until `deadline`, a reading of `monotonicNow()`. */
export async function yieldToCriticalWork(deadline: number = monotonicNow() + LONGEST_YIELD): Promise<void> {
  const timeLeft = (): number => Math.min(clearAt, deadline) - monotonicNow();
  while (timeLeft() > 0) await pause(timeLeft());
}
