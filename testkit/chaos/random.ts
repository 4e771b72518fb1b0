import { createHash } from 'node:crypto';

/** Repeatable choices. Each `stream` of a seed is independent of the others. */
export class Random {
  private drawn = 0;

  constructor(
    private readonly seed: number,
    private readonly stream: string,
  ) {}

  /** A whole number from 0 up to, but without, `limit`. */
  below(limit: number): number {
    return createHash('sha256').update(`${this.seed}/${this.stream}/${this.drawn++}`).digest().readUInt32BE() % limit;
  }

  oneIn(chances: number): boolean {
    return this.below(chances) === 0;
  }

  pick<T>(items: readonly [T, ...T[]]): T;
  pick<T>(items: readonly T[]): T | undefined;
  pick<T>(items: readonly T[]): T | undefined {
    return items[this.below(Math.max(items.length, 1))];
  }

  weighted<T extends { weight: number }>(items: readonly T[]): T {
    return this.pick(items.flatMap((item) => Array<T>(item.weight).fill(item))) as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.below(rest.length), 1));
  }
}
