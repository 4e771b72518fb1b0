import type { Node } from '../../kube/objects.js';
import { DRIFT_AT_START } from '../../lib/causes.js';
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { nodeCause } from '../../plan/cause.js';
import { needsPassAtStart, nodeChangeMatters, succeeds } from '../../plan/node/relevance.js';
import type { Context } from '../context.js';
import { followRepairs } from '../repair/watch.js';
import { startWatching } from '../watching.js';
import { followReadiness } from './health.js';
import { lookUpAhead } from './new-nodes.js';

export async function watchNodes(context: Context, stop: AbortSignal): Promise<void> {
  const { cluster, wake } = context;
  followReadiness(context);
  await startWatching(cluster.nodes, stop);
  cluster.nodes.onChange((before, after) => {
    const changed = ({ name }: Node): void => wake(nodeWorkflowId(name), 'change', nodeCause(before, after));
    if (after) {
      if (!before) lookUpAhead(context, after);
      if (nodeChangeMatters(before, after, cluster.isSettingAddresses(after))) changed(after);
    } else if (before) {
      [before, ...cluster.nodes.all.filter((node) => succeeds(node, before))].forEach(changed);
    }
  });
  for (const { name } of cluster.nodes.all.filter(needsPassAtStart))
    wake(nodeWorkflowId(name), 'drift', DRIFT_AT_START);
  followRepairs(context);
}
