// Gives a new Node its provider ID, labels and addresses, and keeps those of an older one current.
import { isKubeError } from '../../kube/api.js';
import type { Node } from '../../kube/objects.js';
import { Locks } from '../../lib/locks.js';
import { metrics } from '../../lib/metrics.js';
import { ANY_AGE, monotonicNow, SECOND } from '../../lib/time.js';
import type { Machine } from '../../plan/node/machine.js';
import { isUninitialized } from '../../plan/node/marks.js';
import { checkFree } from '../../plan/node/match.js';
import { describeNodeChange, isNodeRemoval, planNode, type NodeChange, type NodePlan } from '../../plan/node/node.js';
import { nodeStep } from '../../plan/node/steps.js';
import { holding, nodePause } from '../../plan/pause.js';
import type { Clients, Context } from '../context.js';
import { announce, reportProblems, subjectOf } from '../events.js';
import { pausesOf } from '../pause.js';
import { emptyReport, type Report, type StepRequest } from '../report.js';
import { refTo } from '../steps.js';
import type { Task } from '../task.js';
import { findMachine } from './find-machine.js';

export interface NodeRequest extends StepRequest {
  name: string;
  /** Its workflow knows of no server yet, so a Node that has the taint is initialised without a step being asked for. */
  isNew?: boolean;
}

/** Kubelets write to a new Node all the time. */
const CONFLICT_RETRIES = 5;

/** Two Nodes that match one server must not both get it. */
const serverClaims = new Locks();

export async function syncNode(
  context: Context,
  request: NodeRequest,
  task: Task,
): Promise<{ node?: Node; report: Report }> {
  const { cluster, controllers } = context;
  for (let conflicts = 0; ; conflicts++) {
    const found = await cluster.readNode(request.name);
    if (!found || !controllers.initializeNodes) return { node: found, report: emptyReport() };
    let result: { node: Node; report: Report };
    try {
      result = await syncWithServer(context, found, request, task);
    } catch (error) {
      if (isKubeError(error, 404, 409) && conflicts < CONFLICT_RETRIES) continue;
      result = { node: found, report: { changes: [], problems: [task.problemFrom('InstanceLookupFailed', error)] } };
    }
    await reportProblems(context, subjectOf('Node', found), result.report.problems);
    return result;
  }
}

/** The plan for a Node and the server that was found for it. */
export async function planWithServer(clients: Clients, node: Node, machine: Machine): Promise<NodePlan> {
  const network = machine.kind === 'cloud' ? await clients.project().network?.get(ANY_AGE) : undefined;
  const taken = node.providerId === undefined ? checkFree(node, machine, clients.cluster.nodes.all) : undefined;
  return taken ? { changes: [], problems: [taken] } : planNode(node, machine, clients.controllers.nodes, network);
}

async function syncWithServer(
  context: Context,
  found: Node,
  request: NodeRequest,
  task: Task,
): Promise<{ node: Node; report: Report }> {
  metrics.operations.inc({ op: 'hcloud/instancesv2.InstanceMetadata' });
  // The look that planned a step has only just bypassed the cache.
  const match = await findMachine(context, found, request.fresh && !request.step);
  if (!match || 'problem' in match)
    return { node: found, report: { changes: [], problems: match ? [match.problem] : [] } };

  const { machine } = match;
  return serverClaims.hold([`${machine.kind}/${machine.id}`], async () => {
    const { changes, problems } = await planWithServer(context, found, machine);
    const step = nodeStep(found, changes);
    const pause = step && nodePause(pausesOf(context), found, step.change.kind);
    if (pause) {
      const held = changes.map((one) => ({ description: describeNodeChange(one), removal: isNodeRemoval(one) }));
      return { node: found, report: { changes: [], problems: [holding(pause, held), ...problems] } };
    }
    const isAskedFor = step?.id === request.step?.id || (request.isNew === true && isUninitialized(found));
    if (!step || !isAskedFor) return { node: found, report: { changes: [], problems, steps: step && [refTo(step)] } };

    let node = found;
    for (const change of changes) node = await apply(context, node, change, task);
    return { node, report: { changes: [], problems, made: true } };
  });
}

async function apply(context: Context, before: Node, change: NodeChange, task: Task): Promise<Node> {
  const { cluster } = context;
  const node = await task.write(describeNodeChange(change), () =>
    change.kind === 'setAddresses'
      ? cluster.setNodeAddresses(before, change.addresses)
      : cluster.patchNode(before, change.patch),
  );
  // No later plan shows what this one has taken away.
  if (change.kind === 'setAddresses' && change.warning)
    await reportProblems(context, subjectOf('Node', node), [change.warning]);
  if (change.kind === 'initialize') {
    metrics.timeToInitialize.observe((monotonicNow() - cluster.nodes.arrivedAt(node.name)) / SECOND);
    await announce(context, subjectOf('Node', node), 'Synced', 'Node synced successfully');
  }
  return node;
}
