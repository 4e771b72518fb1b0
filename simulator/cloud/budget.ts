export interface BudgetChanges {
  limit?: number;
  remaining?: number;
  refillPerSecond?: number;
}

/** A project's request budget: a token bucket. */
export class Budget {
  private limit = 3600;
  private refillPerSecond = 1;
  private level = this.limit;
  private measuredAt = Date.now();

  get remaining(): number {
    this.refill();
    return Math.floor(this.level);
  }

  /** A new `limit` without `remaining` fills the bucket. */
  set({ limit, remaining, refillPerSecond }: BudgetChanges): void {
    this.refill();
    this.limit = limit ?? this.limit;
    this.level = remaining ?? limit ?? this.level;
    this.refillPerSecond = refillPerSecond ?? this.refillPerSecond;
  }

  spend(): boolean {
    if (this.remaining < 1) return false;
    this.level--;
    return true;
  }

  headers(remaining = this.remaining): Record<string, string> {
    // A bucket that never refills still has to name a time.
    const secondsToFull = (this.limit - remaining) / (this.refillPerSecond || 1);
    return {
      'RateLimit-Limit': String(this.limit),
      'RateLimit-Remaining': String(remaining),
      'RateLimit-Reset': String(Math.ceil(Date.now() / 1000 + secondsToFull)),
    };
  }

  refusal(): string {
    return `limit of ${this.limit} requests per hour reached`;
  }

  private refill(): void {
    const now = Date.now();
    this.level = Math.min(this.limit, this.level + ((now - this.measuredAt) / 1000) * this.refillPerSecond);
    this.measuredAt = now;
  }
}
