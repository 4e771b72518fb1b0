// A deadline that is counted from a stored date would jump whenever the wall clock is set.
import { monotonicNow, SECOND, toMonotonicTime, toWallTime } from '../lib/time.js';

/** Far more than all the repairs and pools of a cluster have stored at one time. */
const MOST_REMEMBERED = 10_000;

const moments = new Map<number, number>();

/**
 * The date that the wall clock, as it is set now, gives to the moment of a stored date. That moment is tied to the
 * monotonic clock when this process first sees the date. One that lies in the future counts as that first sight.
 */
export function correctedDate(stored: number): number {
  if (moments.size > MOST_REMEMBERED) moments.clear();
  const moment = moments.get(stored) ?? Math.min(toMonotonicTime(stored), monotonicNow());
  moments.set(stored, moment);
  const date = toWallTime(moment);
  // The two clocks drift apart by a little, which should not move a deadline at every look.
  return Math.abs(date - stored) < SECOND ? stored : date;
}
