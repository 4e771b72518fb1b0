// Whether hcloud-cloud-controller-manager (HCCM) is still at work. Two controllers would undo each other's changes.
import type { Node } from '../kube/objects.js';
import type { Problem } from './problem.js';
import { goBoolean } from './syntax/values.js';

/** A running pod whose image is HCCM's. */
export interface HccmPod {
  /** `<namespace>/<name>` */
  key: string;
  nodeName: string;
  /** The container's command and arguments. */
  words: string[];
}

/**
 * The pod of an HCCM that works beside this Lotse. `ownLease` is the `<namespace>/<name>` of the Lease that Lotse holds,
 * if it holds one: an HCCM that elects on the same Lease only stands by. A pod on a Node that is not Ready does not
 * count, because Kubernetes shows it as running for as long as the Node is silent.
 */
export function competingHccm(
  pods: HccmPod[],
  nodeNamed: (name: string) => Pick<Node, 'ready'> | undefined,
  ownLease: string | undefined,
): HccmPod | undefined {
  return pods.find((pod) => nodeNamed(pod.nodeName)?.ready && (ownLease === undefined || leaseOf(pod) !== ownLease));
}

export function hccmIsRunning(pod: string): Problem {
  return {
    severity: 'paused',
    reason: 'HccmIsRunning',
    message: `HCCM is still running in pod ${pod}, so Lotse holds its changes back: scale HCCM to 0, or uninstall it`,
    alarming: true,
  };
}

/** HCCM elects a leader unless it is told not to, which its chart does for a single replica. */
function leaseOf({ words }: HccmPod): string | undefined {
  const commandLine = words.join(' ');
  const lastValue = (flag: string): string | undefined =>
    [...commandLine.matchAll(new RegExp(`--${flag}[= ](\\S+)`, 'g'))].at(-1)?.[1];
  if (goBoolean.parse(lastValue('leader-elect') ?? 'true') === false) return undefined;
  const namespace = lastValue('leader-elect-resource-namespace') ?? 'kube-system';
  return `${namespace}/${lastValue('leader-elect-resource-name') ?? 'cloud-controller-manager'}`;
}
