// Why a pool starts nothing, and why a member is neither erased nor deleted. Each reason completes "because".
import type { Node } from '../../kube/objects.js';
import type { NodeRequirement, Volume } from '../../kube/volumes.js';
import type { Pod } from '../../kube/workload.js';
import { hasTaint, isControlPlane, isUnmanaged, SCALE_DOWN_TAINT, serverOf } from '../node/marks.js';
import { PAUSED_ANNOTATION, pauseOn } from '../pause.js';
import { some, warning, type Problem } from '../problem.js';
import { areTooManyUnhealthy } from '../repair/brakes.js';
import { tolerates } from '../repair/drain.js';
import { NO_SCALE_DOWN_ANNOTATION } from '../repair/marks.js';
import { isBeingRepaired } from '../repair/record.js';
import type { Member } from './members.js';
import type { Situation } from './situation.js';

const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const HOSTNAME_LABEL = 'kubernetes.io/hostname';

/** What holds back a new server and a new rollout alike. Neither stops what is under way. */
export function clusterBrake(nodes: Node[]): string | undefined {
  const repaired = nodes.find((node) => isBeingRepaired(node) && serverOf(node));
  if (repaired) return `Node ${repaired.name} is being repaired`;
  return areTooManyUnhealthy(nodes) ? 'more than 20% of the Nodes are not Ready' : undefined;
}

/** The Node's pods and volumes count only if they have been read. */
export function memberBrake({ server, node }: Member, situation: Situation): string | undefined {
  if (server.protected !== false)
    return `its server ${server.protected ? 'is' : 'may be'} protected against deletion or a rebuild`;
  if (!node) return volumeBrake({ name: server.name, labels: {} }, [], situation.volumes);
  const pods = runningPods(node, situation);
  const lasting = nodeBrake(node) ?? volumeBrake(node, pods, situation.volumes) ?? selfBrake(node, pods, situation);
  return lasting ?? podBrake(pods);
}

/** Pods come and go, so such a brake may well lift and hold again. */
export function isHeldOnlyByPod(member: Member, situation: Situation): boolean {
  const reason = member.node && podBrake(runningPods(member.node, situation));
  return reason !== undefined && reason === memberBrake(member, situation);
}

function runningPods({ name }: Node, { workloads }: Situation): Pod[] {
  return workloads.get(name)?.pods.filter(({ isFinished }) => !isFinished) ?? [];
}

export function heldBack(servers: string[], reason: string): Problem {
  return warning('RolloutHeldBack', `Server ${some(servers)} is left as it is, because ${reason}`);
}

function nodeBrake(node: Node): string | undefined {
  if (isControlPlane(node)) return 'it is in the control plane';
  if (isUnmanaged(node) || !serverOf(node)) return 'Lotse does not manage its Node';
  if (pauseOn('Node', node)) return `its Node has ${PAUSED_ANNOTATION}`;
  if (hasTaint(node, SCALE_DOWN_TAINT)) return 'the autoscaler is removing it';
  const mark = [NO_SCALE_DOWN_ANNOTATION, DO_NOT_DISRUPT].find((key) => isSet(node.annotations[key]));
  return mark && `its Node has the annotation ${mark}`;
}

function podBrake(pods: Pod[]): string | undefined {
  for (const { key, annotations, controller, isMirror, deleting } of pods) {
    if (deleting) continue;
    if (isSet(annotations[DO_NOT_DISRUPT])) return `pod ${key} has the annotation ${DO_NOT_DISRUPT}`;
    if (annotations[SAFE_TO_EVICT]?.toLowerCase() === 'false') return `pod ${key} has ${SAFE_TO_EVICT}: "false"`;
    if (controller === undefined && !isMirror) return `pod ${key} has no controller that would start it elsewhere`;
  }
  return undefined;
}

function volumeBrake(node: Pick<Node, 'name' | 'labels'>, pods: Pod[], volumes: Volume[]): string | undefined {
  const claims = new Set(pods.flatMap((pod) => pod.claims));
  const isOnNode = ({ terms, isOnHost, claim }: Volume): boolean =>
    terms.length === 0 ? isOnHost && claims.has(claim ?? '') : terms.some((term) => pins(term, node, isOnHost));
  const volume = volumes.find((one) => (one.isBound || one.isRetained) && isOnNode(one));
  return volume && `PersistentVolume ${volume.name} is pinned to it`;
}

/** Hetzner's volumes are tied to a location, and outlive any server there. One that names the Node is on its disk. */
function pins(term: NodeRequirement[], node: Pick<Node, 'name' | 'labels'>, isOnHost: boolean): boolean {
  const labels: Partial<Record<string, string>> = { ...node.labels, 'metadata.name': node.name };
  const names = [node.name, labels[HOSTNAME_LABEL]];
  const namesNode = term.some(
    ({ operator, values }) => operator === 'In' && values.some((value) => names.includes(value)),
  );
  const rulesNodeOut = ({ key, operator, values }: NodeRequirement): boolean =>
    operator === 'In' ? !values.includes(labels[key] ?? '') : operator === 'Exists' && labels[key] === undefined;
  return namesNode || (isOnHost && !term.some(rulesNodeOut));
}

function selfBrake(node: Node, pods: Pod[], { self, nodes }: Situation): string | undefined {
  const ownPod = pods.find(({ name }) => name === self.host);
  if (!ownPod && node.name !== (self.node ?? self.host.toLowerCase())) return undefined;
  const canTakeLotse = (other: Node): boolean =>
    other.name !== node.name &&
    other.ready &&
    !other.cordoned &&
    Object.entries(ownPod?.nodeSelector ?? {}).every(([key, value]) => other.labels[key] === value) &&
    other.taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(ownPod?.tolerations ?? [], taint));
  return nodes.some(canTakeLotse) ? undefined : 'Lotse runs on it, and no other Node can take Lotse';
}

/** Karpenter also takes a duration, and a typing error must not cost the protection. */
function isSet(value: string | undefined): boolean {
  return value !== undefined && value.trim().toLowerCase() !== 'false';
}
