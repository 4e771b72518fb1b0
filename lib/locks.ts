/** Mutual exclusion by name. Several locks are always taken in one order, so they cannot deadlock. */
export class Locks {
  private readonly last = new Map<string, Promise<unknown>>();

  hold<T>(names: string[], work: () => Promise<T>): Promise<T> {
    const [first, ...rest] = [...new Set(names)].sort();
    return first === undefined ? work() : this.holdOne(first, () => this.hold(rest, work));
  }

  private async holdOne<T>(name: string, work: () => Promise<T>): Promise<T> {
    const result = (this.last.get(name) ?? Promise.resolve()).then(work);
    const released = result.catch(() => undefined);
    this.last.set(name, released);
    try {
      return await result;
    } finally {
      if (this.last.get(name) === released) this.last.delete(name);
    }
  }
}
