import type { Node } from '../../kube/objects.js';
import { SECOND } from '../../lib/time.js';
import { serverOf } from '../../plan/node/marks.js';
import type { Report } from '../report.js';

const TIME_PER_NODE = SECOND / 4;

/**
 * Asks for another look at a Node that is not Ready. Timers do not pass through the queue in which a burst waits, so when
 * a whole location is cut off, looks every few seconds at each of its Nodes would bury the worker, and failovers with it.
 */
export function recheckLater(nodes: Node[]): Pick<Report, 'recheck' | 'leastRecheckDelay'> {
  const checked = nodes.filter((node) => !node.ready && serverOf(node));
  return { recheck: true, leastRecheckDelay: TIME_PER_NODE * checked.length };
}
