// Wakes the dead Nodes that no change of their own would wake. It listens to the watch that Nodes have anyway.
import type { Node } from '../../kube/objects.js';
import { DRIFT_AT_START } from '../../lib/causes.js';
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { areTooManyUnhealthy } from '../../plan/repair/brakes.js';
import { concernsRepair } from '../../plan/repair/plan.js';
import { isBeingRepaired, mayBeSwitchedOff, RECORD_ANNOTATION, recordOf } from '../../plan/repair/record.js';
import type { Context } from '../context.js';
import { abandoned, measureNode } from './metrics.js';

export function followRepairs({ cluster, controllers, wake }: Context): void {
  const policy = controllers.repair;
  const concerned = (): Node[] => cluster.nodes.all.filter((node) => concernsRepair(node, policy));
  const wakeAll = (cause: string, except?: string): void => {
    for (const { name } of concerned()) if (name !== except) wake(nodeWorkflowId(name), 'drift', cause);
  };
  for (const node of concerned()) measureNode(node.name, node);
  wakeAll(DRIFT_AT_START);

  let wereTooMany = areTooManyUnhealthy(cluster.nodes.all);
  cluster.nodes.onChange((before, after) => {
    const name = (after ?? before)?.name ?? '';
    if (before && before.uid !== after?.uid && mayBeSwitchedOff(before)) abandoned.set(name, before.providerId);
    if ([before, after].some((node) => node && concernsRepair(node, undefined))) measureNode(name, after);
    if (!policy) return;

    // A Node that a brake holds back is otherwise looked at only every ten minutes.
    if (before && isBeingRepaired(before) && !(after && isBeingRepaired(after)))
      wakeAll(`the repair of Node ${name} ended`, name);
    if (before?.ready !== after?.ready) {
      const areTooMany = areTooManyUnhealthy(cluster.nodes.all);
      if (wereTooMany && !areTooMany) wakeAll('enough Nodes are Ready again');
      wereTooMany = areTooMany;
    }
    // Lotse itself removes the note only from a Node that is Ready.
    if (before && after && !after.ready && recordOf(before) && !recordOf(after))
      wake(nodeWorkflowId(name), 'change', `Node ${name} had its annotation ${RECORD_ANNOTATION} removed or edited`);
  });
}
