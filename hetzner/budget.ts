import { metrics } from '../lib/metrics.js';
import { HOUR, SECOND } from '../lib/time.js';

/** In order of precedence: a new Node, ordinary work, the sweep. */
const priorities = ['urgent', 'normal', 'background'] as const;
export type Priority = (typeof priorities)[number];

/** The share of the allowance that a priority leaves to those before it: 0, 10 and 100 requests of 3,600. */
const reserves: Record<Priority, number> = { urgent: 0, normal: 1 / 360, background: 1 / 36 };

/** Follows the project's token bucket, which other tools draw on too, and holds requests back as it runs dry. */
export class Budget {
  limit = 3600;
  private level = this.limit;
  private levelAt = Date.now();
  private refillPerMs = this.limit / HOUR;
  private readonly waiting: Record<Priority, (() => void)[]> = { urgent: [], normal: [], background: [] };
  private timer?: NodeJS.Timeout;

  get remaining(): number {
    return Math.min(this.limit, this.level + (Date.now() - this.levelAt) * this.refillPerMs);
  }

  /** Resolves when a request of this priority may go out. */
  admit(priority: Priority): Promise<void> {
    return new Promise((resolve) => {
      this.waiting[priority].push(resolve);
      this.release();
    });
  }

  /**
   * Takes in a reply's RateLimit headers. `fullAt` is when the bucket will be full again. The reply may not
   * count the requests that are still `underWay`.
   */
  observe(limit: number, remaining: number, fullAt: number, underWay = 0): void {
    this.limit = limit;
    // The header counts whole seconds, so a short span says little about the rate.
    const span = fullAt - Date.now();
    this.refillPerMs = Math.max(limit / HOUR, span > 5 * SECOND ? (limit - remaining) / span : 0);
    this.setLevel(remaining - underWay);
    metrics.cloudBudget.set(remaining);
    metrics.cloudBudgetLimit.set(limit);
    this.release();
  }

  /** A 429 overrules whatever the headers said. */
  exhaust(): void {
    this.setLevel(0);
  }

  private setLevel(level: number): void {
    this.level = level;
    this.levelAt = Date.now();
  }

  private release(): void {
    clearTimeout(this.timer);
    for (const priority of priorities) {
      const queue = this.waiting[priority];
      while (queue.length > 0) {
        const missing = 1 + Math.floor(reserves[priority] * this.limit) - this.remaining;
        if (missing > 0) {
          this.timer = setTimeout(() => this.release(), Math.ceil(missing / this.refillPerMs));
          return;
        }
        this.setLevel(this.remaining - 1);
        queue.shift()?.();
      }
    }
  }
}
