// Keeps one object, such as a Service whose pod flaps between Nodes, from spending the whole project's request budget.
import { HOUR, monotonicNow } from '../lib/time.js';
import type { Priority } from '../lib/work.js';

/**
 * Each object has a token bucket of its own. It may spend a sixth of the hourly limit at once, which is enough to
 * replace the targets of the largest load balancer, and gets a twelfth back each hour. That is at most a quarter in any
 * one hour: 600 + 300 of 3,600 requests.
 */
const BURST = 1 / 6;
const REFILL_PER_HOUR = 1 / 12;
const TIME_TO_FILL = (BURST / REFILL_PER_HOUR) * HOUR;
/** Only critical work may spend this part of a share, so that a Service whose pod has flapped can still fail over. */
const KEPT_FOR_OUTAGES = 1 / 20;

export class Shares {
  /** By workflow ID: the time at which the object's bucket is full again. A full one has no entry. */
  private readonly fullAt = new Map<string, number>();

  constructor(private readonly hourlyLimit: () => number) {}

  charge(object: string): void {
    const now = monotonicNow();
    const fullAt = Math.max(this.fullAt.get(object) ?? now, now) + HOUR / (this.hourlyLimit() * REFILL_PER_HOUR);
    // The map stays in the order of the last request, so the objects that have long been idle are at its start.
    this.fullAt.delete(object);
    this.fullAt.set(object, fullAt);
    for (const [idle, at] of this.fullAt) {
      if (at > now) break;
      this.fullAt.delete(idle);
    }
  }

  /** How much of its share the object has left, from 1 down to 0. Work that could be left undone should stop at 1/2. */
  left(object: string): number {
    return Math.max(0, 1 - this.refillTime(object) / TIME_TO_FILL);
  }

  /** In how many milliseconds the object may begin new work. What it has begun is never held up, but paid off first. */
  delayFor(object: string, priority: Priority): number {
    const usable = priority === 'critical' ? 1 : 1 - KEPT_FOR_OUTAGES;
    return Math.max(0, this.refillTime(object) - usable * TIME_TO_FILL);
  }

  private refillTime(object: string): number {
    return Math.max(0, (this.fullAt.get(object) ?? 0) - monotonicNow());
  }
}
