// Wakes a pool when its entry, its boot script or one of its Nodes changes, and when a brake on the whole cluster lifts.
import type { Node } from '../../kube/objects.js';
import { furtherGroups } from '../../plan/autoscaler/fallback.js';
import { NODE_GROUP_LABEL, type Pool } from '../../plan/autoscaler/pool.js';
import { cloudServerIds } from '../../plan/node/marks.js';
import { clusterBrake } from '../../plan/pool/brakes.js';
import { poolWorkflowId } from '../../plan/pool/change.js';
import { hasRepairGivenUp } from '../../plan/repair/brakes.js';
import { isBeingRepaired } from '../../plan/repair/record.js';
import { followAutoscaler } from '../autoscaler/watch.js';
import type { Context } from '../context.js';

export function watchPools({ cluster, controllers, project, wake }: Context, stop: AbortSignal): void {
  if (!controllers.pools) return;
  let pools: Pool[] = [];
  void followAutoscaler(cluster.api, controllers.pools, stop, (cause, groups) => {
    // A pool that the edit has taken out must hear of it too.
    for (const { name } of [...pools, ...(groups?.pools ?? [])]) wake(poolWorkflowId(name), 'change', cause);
    pools = groups?.pools ?? pools;
  });

  const isInPool = (node: Node, pool: Pool): boolean => {
    const [server] = cloudServerIds([node]).map((id) => project().servers.peek(id));
    const group = typeof server === 'object' ? server.labels[NODE_GROUP_LABEL] : node.labels[NODE_GROUP_LABEL];
    return (
      node.name.startsWith(`${pool.name.toLowerCase()}-`) ||
      [pool, ...furtherGroups(pool)].some(({ name }) => name === group)
    );
  };

  let wasHeld = false;
  cluster.nodes.onChange((before, after) => {
    const node = after ?? before;
    if (!node || stateOf(before) === stateOf(after)) return;
    const isHeld = clusterBrake(cluster.nodes.all) !== undefined;
    for (const pool of pools) {
      if ((wasHeld && !isHeld) || isInPool(node, pool))
        wake(poolWorkflowId(pool.name), 'drift', `Node ${node.name} changed`);
    }
    wasHeld = isHeld;
  });
}

function stateOf(node: Node | undefined): string {
  if (!node) return '';
  const { uid, providerId, ready, networkUnavailable, annotations } = node;
  const marks = Object.keys(annotations).length;
  return JSON.stringify([
    uid,
    providerId,
    ready,
    networkUnavailable?.status,
    marks,
    isBeingRepaired(node),
    hasRepairGivenUp(node),
  ]);
}
