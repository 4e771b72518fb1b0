// Why a dead Node is left alone. Each reason completes "because".
import type { Node } from '../../kube/objects.js';
import { hasTaint, isControlPlane, isUninitialized, SCALE_DOWN_TAINT, serverOf } from '../node/marks.js';
import { quote } from '../problem.js';
import { FENCE, isFencedByAnother, OPT_OUT, optOutOf } from './marks.js';
import { isBeingRepaired, recordOf } from './record.js';
import type { Reading, Situation } from './situation.js';

export const MAX_ATTEMPTS = 2;

const CLUSTER_API_ANNOTATION = 'cluster.x-k8s.io/machine';
const RUNS_LOTSE = 'Lotse runs on it, and could not switch it on again';

/** So many at once point to the network or the control plane, which no restart mends. */
export function areTooManyUnhealthy(nodes: Node[]): boolean {
  return nodes.filter(({ ready }) => !ready).length > Math.ceil(nodes.length / 5);
}

export function hasRepairGivenUp(node: Node): boolean {
  return !node.ready && !isBeingRepaired(node) && (recordOf(node)?.attempts ?? 0) >= MAX_ATTEMPTS;
}

/** What holds back fencing and repair alike. */
export function generalBrake({ node, nodes }: Situation): string | undefined {
  const optOut = optOutOf(node);
  if (optOut !== undefined) return `it has ${OPT_OUT}: ${quote(optOut)}`;
  if (isFencedByAnother(node)) return `somebody else has given it the taint ${FENCE.key}`;
  return areTooManyUnhealthy(nodes) ? 'more than 20% of the Nodes are not Ready' : undefined;
}

/** What holds back a repair, as far as Kubernetes tells. */
export function repairBrake({ node, nodes, policy }: Situation): string | undefined {
  if (node.cordoned) return 'it is cordoned';
  if (node.deleting) return 'it is being deleted';
  if (isUninitialized(node)) return 'it is not initialised';
  if (isControlPlane(node)) return 'it is in the control plane';
  if (CLUSTER_API_ANNOTATION in node.annotations) return 'Cluster API runs it';
  if (hasTaint(node, SCALE_DOWN_TAINT)) return 'the autoscaler is removing it';
  if (node.name === (policy?.self.node ?? policy?.self.host.toLowerCase())) return RUNS_LOTSE;

  // A server that has joined again under another name leaves a Node behind that is never Ready.
  const twin = nodes.find((other) => other.name !== node.name && haveOneServer(node, other));
  if (twin) return `Node ${twin.name} has the same server`;
  // Lotse no longer touches an unmanaged Node, so its repair would never end.
  const others = nodes.filter((other) => other.name !== node.name && serverOf(other));
  const first = others.find(isBeingRepaired);
  return first && `Node ${first.name} is being repaired, and Lotse repairs one at a time`;
}

/** Why the power must stay on after all, although the repair has been noted. */
export function reasonToSpare(situation: Situation): string | undefined {
  if (situation.node.ready) return 'the Node turned Ready before the power went';
  if (situation.policy?.repairAfter === undefined) return 'LOTSE_REPAIR is off';
  return generalBrake(situation) ?? repairBrake(situation);
}

/** What holds back a repair, as far as Hetzner and the Node's pods tell. */
export function serverBrake({ policy }: Situation, { server, workload }: Reading): string | undefined {
  if (workload && 'error' in workload)
    return `its pods and VolumeAttachments cannot be listed (${workload.error}): grant Lotse that`;
  if (workload?.pods.some(({ name }) => name === policy?.self.host)) return RUNS_LOTSE;
  if (server.obstacle) return `its server ${server.obstacle}`;
  return server.restart ? undefined : 'Robot offers no reset for its server';
}

function haveOneServer(node: Node, other: Node): boolean {
  const [one, another] = [node, { ...other, labels: {} }].map(serverOf);
  return one?.kind === another?.kind && one?.id === another?.id;
}
