import { Batcher } from './batcher.js';
import { monotonicNow } from './time.js';

/** One remembered answer. Callers say how new it must be, and those who find it too old share one read. */
export class Cached<T> {
  private entry?: { value: T; at: number };
  /** Our own writes since the read under way began, which its answer may lack. */
  private amendments: ((value: T) => T)[] = [];
  private readonly reads: Batcher<number, T>;

  constructor(read: () => Promise<T>) {
    this.reads = new Batcher(async (wanted) => {
      if (this.entry && this.entry.at >= Math.max(...wanted)) return this.entry.value;
      const at = monotonicNow();
      this.amendments = [];
      const answer = await read();
      this.entry = { value: this.amendments.reduce<T>((value, change) => change(value), answer), at };
      return this.entry.value;
    });
  }

  /** The last answer, however old. */
  get last(): T | undefined {
    return this.entry?.value;
  }

  /** `since` is a reading of `monotonicNow()`, after which the answer must have been asked for. */
  async get(since: number): Promise<T> {
    return this.entry && this.entry.at >= since ? this.entry.value : this.reads.submit(since);
  }

  /** Applies our own write to the answer, which makes the rest of it no newer. `change` must be idempotent. */
  amend(change: (value: T) => T): void {
    this.amendments.push(change);
    if (this.entry) this.entry.value = change(this.entry.value);
  }
}
