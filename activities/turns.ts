// Hetzner runs one change at a time on a network or a load balancer, so the activities that write to one take turns.
import { CloudError } from '../hetzner/errors.js';
import { Locks } from '../lib/locks.js';
import { monotonicNow, toWallTime } from '../lib/time.js';
import { currentWork } from '../lib/work.js';
import { MAX_QUEUED, NoRoom } from './slots.js';
import type { Task } from './task.js';

/** About how long Hetzner takes for a change. */
const TURN = 500;

export interface Resource {
  /** Names of the locks to hold. */
  locks: string[];
  /** In words, such as `network "cluster"`. */
  name: string;
  /** Goes before those that are waiting, unless they end an outage. */
  goesFirst?: boolean;
}

interface Queue {
  /** The task whose turn it is, and all that wait. */
  length: number;
  movedAt: number;
  /** When the last task that was turned away was told to come back. The next one is given a later time. */
  bookedUntil: number;
  outage?: { error: CloudError; at: number };
}

export class Turns {
  private readonly locks = new Locks();
  private readonly queues = new Map<string, Queue>();

  /** Throws `NoRoom` rather than make the queues longer than the worker has slots for. */
  async take<T>(task: Task, { locks, name, goesFirst }: Resource, work: () => Promise<T>): Promise<T> {
    const queuedAt = monotonicNow();
    if (locks.length === 0) return work();
    const key = locks.join();
    const queue = this.queues.get(key) ?? { length: 0, movedAt: queuedAt, bookedUntil: 0 };
    const precedence = currentWork().priority() === 'critical' ? 2 : goesFirst ? 1 : 0;
    if (queue.length > 0 && precedence === 0 && this.waiting >= MAX_QUEUED) {
      queue.bookedUntil = Math.max(queue.bookedUntil, queuedAt + (queue.length * TURN) / 2) + TURN;
      throw new NoRoom(`Other changes are queued for ${name}`, toWallTime(queue.bookedUntil));
    }

    const inTurn = async (): Promise<T> => {
      task.signal.throwIfAborted();
      // The task before this one met an outage. Otherwise each task in a long queue would wait out its own timeouts.
      if (queue.outage && queue.outage.at > queuedAt) throw queue.outage.error;
      queue.movedAt = monotonicNow();
      try {
        return await task.waitFor(`an answer about ${name}`, work);
      } catch (error) {
        const isOutage = error instanceof CloudError && (error.isOutage || error.affectsEveryRequest);
        if (isOutage) queue.outage = { error, at: monotonicNow() };
        throw error;
      }
    };
    this.queues.set(key, queue);
    queue.length++;
    try {
      const hold = (): Promise<T> => this.locks.hold(locks, inTurn, precedence);
      return await task.waitFor(`earlier changes to ${name}`, hold, () => queue.movedAt);
    } finally {
      if (--queue.length === 0) this.queues.delete(key);
    }
  }

  private get waiting(): number {
    return [...this.queues.values()].reduce((sum, { length }) => sum + length - 1, 0);
  }
}
