// How urgent the running piece of work is, and which object it is for. Both follow the work through every `await`, so
// that the reads, locks and polls of a failover are as urgent as its one write.
import { AsyncLocalStorage } from 'node:async_hooks';

/**
 * In order of precedence:
 *
 * - `critical` ends an outage: a failover, a power-on, the removal of a target that can no longer serve.
 * - `urgent` initialises a new Node.
 * - `normal` is all other work on an object.
 * - `background` is the sweep.
 */
const PRIORITIES = ['critical', 'urgent', 'normal', 'background'] as const;
export type Priority = (typeof PRIORITIES)[number];

export interface Work {
  /** Asked again and again while the work waits, because a Node may fail in the meantime. It must be cheap. */
  priority: () => Priority;
  /** The workflow ID of the object whose share of the request budget pays for the work. */
  object?: string;
}

const storage = new AsyncLocalStorage<Work>();
const ordinaryWork: Work = { priority: () => 'normal' };

export function currentWork(): Work {
  return storage.getStore() ?? ordinaryWork;
}

export function runAs<T>(work: Work, run: () => T): T {
  return storage.run(work, run);
}

/** Runs a part of the current work at another priority. */
export function withPriority<T>(priority: Priority, run: () => T): T {
  return runAs({ object: currentWork().object, priority: () => priority }, run);
}

/** 0 for `critical`, and more for each priority after it. */
export function rankOf(priority: Priority): number {
  return PRIORITIES.indexOf(priority);
}

/**
 * Work that others wait for, such as a shared read or whatever holds a lock. It is as urgent as the most urgent of
 * them. Otherwise a failover could wait behind routine work that is itself waiting for request budget.
 */
export function awaitedBy(waiters: () => Iterable<Work>, object?: string): Work {
  let isBeingAsked = false;
  const priority = (): Priority => {
    // Work that was started from within this work may be among its waiters, and would ask in a circle.
    if (isBeingAsked) return 'background';
    isBeingAsked = true;
    try {
      const priorities = new Set(Array.from(waiters(), (waiter) => waiter.priority()));
      return PRIORITIES.find((one) => priorities.has(one)) ?? 'normal';
    } finally {
      isBeingAsked = false;
    }
  };
  return { priority, object };
}

/** A request that serves several objects costs no more for being shared, so none of them is charged for it. */
export function soleObjectOf(works: Work[]): string | undefined {
  const object = works[0]?.object;
  return works.every((work) => work.object === object) ? object : undefined;
}
