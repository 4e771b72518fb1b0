import type { Node } from '../../kube/objects.js';
import { SECOND } from '../../lib/time.js';
import type { Report } from '../report.js';

const TIME_PER_NODE = SECOND / 4;

/**
 * Asks for another look at a Node that is not Ready. Timers do not pass through the queue in which a burst waits, so when
 * a whole location is cut off, looks every few seconds at each of its Nodes would bury the worker, and failovers with it.
 */
export function recheckLater(nodes: Node[]): Pick<Report, 'recheck' | 'leastRecheckDelay'> {
  return { recheck: true, leastRecheckDelay: TIME_PER_NODE * nodes.filter(({ ready }) => !ready).length };
}
