import type { Node } from '../../kube/objects.js';
import type { Priority } from '../../lib/work.js';
import { EXCLUDE_LABEL, hasTaint, isUninitialized, SCALE_DOWN_TAINT, serverOf } from '../../plan/node/marks.js';
import { isBeingRepaired } from '../../plan/repair/record.js';
import type { Clients } from '../context.js';

/** The priority of waking a Node's workflow, and of the activities that may end an outage on it. */
export function nodePriority(clients: Clients, name: string): Priority {
  const node = clients.cluster.nodes.get(name);
  if (!node) return 'normal';
  if (isUninitialized(node)) return 'urgent';
  // From the power cut on, a repair is an outage of Lotse's own making.
  return isBeingRepaired(node) || (isLeaving(node) && mayBeTarget(clients, node)) ? 'critical' : 'normal';
}

function isLeaving(node: Node): boolean {
  return !node.ready || !!node.cordoned || EXCLUDE_LABEL in node.labels || hasTaint(node, SCALE_DOWN_TAINT);
}

/** A Robot server is a target by its address, which only Robot's list tells, so any such target counts. */
function mayBeTarget({ project }: Clients, node: Node): boolean {
  const server = serverOf(node);
  return project().loadBalancers.known.some(({ targets }) =>
    targets.some((target) =>
      server?.kind === 'robot' ? target.kind === 'ip' : target.kind === 'server' && target.id === server?.id,
    ),
  );
}
