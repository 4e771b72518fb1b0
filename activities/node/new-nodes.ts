// No pod can run on a new Node until its taint has gone, so that goes before everything else that the Node needs.
import { Mutex } from 'async-mutex';
import type { Node } from '../../kube/objects.js';
import { yieldToCriticalWork } from '../../lib/outages.js';
import { monotonicNow, pause, SECOND } from '../../lib/time.js';
import { withPriority } from '../../lib/work.js';
import { isUninitialized } from '../../plan/node/marks.js';
import type { Clients } from '../context.js';
import { findMachine } from './find-machine.js';

/** If no Node has been initialised for this long, those that are still tainted wait for something else. */
const LULL = SECOND / 2;
/** A steady stream of new Nodes must not keep the first ones from their routes and targets. */
const LONGEST_DELAY = 5 * SECOND;
/** Nodes that have waited go on one by one. All at once, they would fill Temporal's queues for seconds. */
const GAP = SECOND / 100;

/**
 * Reads a new Node's server into the cache while Temporal starts its workflow, which takes about as long. Nodes that
 * join together do not need that: their activities share one listing, where this would make a request for each.
 */
export function lookUpAhead(clients: Clients, node: Node): void {
  if (!clients.controllers.initializeNodes || !isUninitialized(node)) return;
  const isAlone = !clients.cluster.nodes.all.some((other) => other !== node && isUninitialized(other));
  // The activity meets any error again, and reports it.
  if (isAlone) withPriority('urgent', () => findMachine(clients, node, false)).catch(() => undefined);
}

/**
 * The end of an activity, and each one after it, costs Temporal as much as the start of another Node's workflow. So
 * while Nodes join together, those that have lost their taint give way to those that still have it.
 */
export class RightOfWay {
  private lastInitializedAt = 0;
  private readonly queue = new Mutex();

  constructor(private readonly clients: Pick<Clients, 'cluster'>) {}

  /** For a Node that has just been initialised. */
  giveWay(): Promise<void> {
    this.lastInitializedAt = monotonicNow();
    const deadline = monotonicNow() + LONGEST_DELAY;
    const isBehindOthers = this.queue.isLocked();
    return this.queue.runExclusive(async () => {
      const isOver = (): boolean => monotonicNow() > Math.min(deadline, this.lastInitializedAt + LULL);
      while (!isOver() && this.clients.cluster.nodes.all.some(isUninitialized)) await pause(LULL / 10);
      if (!isBehindOthers) return;
      await pause(GAP);
      await yieldToCriticalWork();
    });
  }
}
