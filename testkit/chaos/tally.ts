/** Counts by name. */
export class Tally extends Map<string, number> {
  static of(names: string[]): Tally {
    const tally = new Tally();
    for (const name of names) tally.add(name);
    return tally;
  }

  static sum(tallies: Tally[]): Tally {
    const sum = new Tally();
    for (const [name, count] of tallies.flatMap((tally) => [...tally])) sum.add(name, count);
    return sum;
  }

  get total(): number {
    return [...this.values()].reduce((sum, count) => sum + count, 0);
  }

  add(name: string, count = 1): void {
    this.set(name, (this.get(name) ?? 0) + count);
  }
}
