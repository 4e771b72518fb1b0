import { Mutex } from 'async-mutex';
import { awaitedBy, currentWork, runAs, type Work } from './work.js';

interface Lock {
  mutex: Mutex;
  /** The holder, and all who wait. */
  users: Work[];
}

/** Mutual exclusion by name. Several locks are always taken in one order, so they cannot deadlock. */
export class Locks {
  private readonly locks = new Map<string, Lock>();

  /** A higher `precedence` goes before those that are waiting. While others wait, the holder has their priority. */
  async hold<T>(names: string[], run: () => Promise<T>, precedence = 0): Promise<T> {
    const [first, ...rest] = [...new Set(names)].sort();
    if (first === undefined) return run();
    const lock = this.locks.get(first) ?? { mutex: new Mutex(), users: [] };
    const caller = currentWork();
    this.locks.set(first, lock);
    lock.users.push(caller);
    const holder = awaitedBy(() => lock.users, caller.object);
    try {
      return await lock.mutex.runExclusive(() => runAs(holder, () => this.hold(rest, run, precedence)), precedence);
    } finally {
      lock.users.splice(lock.users.indexOf(caller), 1);
      if (lock.users.length === 0) this.locks.delete(first);
    }
  }
}
