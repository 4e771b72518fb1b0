import { metrics } from '../lib/metrics.js';
import { HOUR, monotonicNow, SECOND } from '../lib/time.js';
import { rankOf, type Priority, type Work } from '../lib/work.js';
import { Shares } from './shares.js';

/** The part of the limit that a priority leaves to those before it: 10 and 100 requests of 3,600. */
const RESERVES: Record<Priority, number> = { critical: 0, urgent: 0, normal: 1 / 360, background: 1 / 36 };

/** Work may become more urgent while it waits, and nothing announces that. */
const RECONSIDER_EVERY = 100;

interface Waiter {
  work: Work;
  admit: () => void;
}

/** Follows the project's token bucket, which other tools draw on too, and holds requests back as it runs dry. */
export class Budget {
  limit = 3600;
  /** A part of the limit that no request draws on, whatever its priority. */
  leftToOthers = 0;
  readonly shares = new Shares(() => this.limit);
  private level = this.limit;
  private levelAt = monotonicNow();
  private refillPerMs = this.limit / HOUR;
  /** In the order in which they came. */
  private readonly waiting = new Set<Waiter>();
  private timer?: NodeJS.Timeout;
  /** The last word on the budget was a 429. */
  private refused = false;

  get remaining(): number {
    return Math.min(this.limit, this.level + (monotonicNow() - this.levelAt) * this.refillPerMs);
  }

  /** The priorities of the requests that are being held back. */
  get heldBack(): Set<Priority> {
    return new Set(Array.from(this.waiting, ({ work }) => work.priority()));
  }

  /** Why a request of this priority has to wait, and until when. */
  describeWait(priority: Priority): string {
    const until = Date.now() + Math.max(0, this.missing(priority)) / this.refillPerMs;
    const time = new Date(Math.ceil(until / SECOND) * SECOND).toISOString().replace('.000', '');
    const budget = `the project's budget of ${this.limit} requests an hour`;
    const low = this.leftToOthers > 0 ? `the rest of ${budget} is left to others` : `${budget} is nearly spent`;
    const cause = this.refused ? `Hetzner answered 429, for ${budget} is spent` : low;
    return `${cause}, so ${priority === 'background' ? 'the sweep waits' : 'requests wait'} until ${time}`;
  }

  /** Resolves when a request of this work may go out. */
  admit(work: Work): Promise<void> {
    return new Promise((admit) => {
      this.waiting.add({ work, admit });
      this.release();
    });
  }

  /**
   * Takes in a reply's RateLimit headers. The bucket will be full again in `fullIn` milliseconds. The reply may not
   * count the requests that are still `underWay`.
   */
  observe(limit: number, remaining: number, fullIn: number, underWay = 0): void {
    this.limit = limit;
    this.refused = false;
    // The header counts whole seconds, so a short span says little about the rate.
    this.refillPerMs = Math.max(limit / HOUR, fullIn > 5 * SECOND ? (limit - remaining) / fullIn : 0);
    this.setLevel(remaining - underWay);
    metrics.cloudBudget.set(remaining);
    metrics.cloudBudgetLimit.set(limit);
    this.release();
  }

  /** A 429 overrules whatever the headers said. */
  exhaust(): void {
    this.refused = true;
    this.setLevel(0);
  }

  /** How much must be refilled before a request of this priority may go out. */
  private missing(priority: Priority): number {
    return 1 + Math.floor((this.leftToOthers + RESERVES[priority]) * this.limit) - this.remaining;
  }

  private setLevel(level: number): void {
    this.level = level;
    this.levelAt = monotonicNow();
  }

  private release(): void {
    clearTimeout(this.timer);
    const queue = Array.from(this.waiting, (waiter) => ({ waiter, priority: waiter.work.priority() }));
    for (const { waiter, priority } of queue.sort((a, b) => rankOf(a.priority) - rankOf(b.priority))) {
      const missing = this.missing(priority);
      if (missing > 0) {
        const refilledIn = Math.ceil(missing / this.refillPerMs);
        this.timer = setTimeout(() => this.release(), Math.min(refilledIn, RECONSIDER_EVERY));
        return;
      }
      this.setLevel(this.remaining - 1);
      if (waiter.work.object !== undefined) this.shares.charge(waiter.work.object);
      this.waiting.delete(waiter);
      waiter.admit();
    }
  }
}
