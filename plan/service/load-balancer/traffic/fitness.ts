// Whether a Node that is selected as a target can serve at present, by what Kubernetes knows before Hetzner's checks do.
import type { Listener } from '../../../../hetzner/load-balancer.js';
import type { Node } from '../../../../kube/objects.js';
import { hasTaint, SCALE_DOWN_TAINT, SHUTDOWN_TAINT } from '../../../node/marks.js';
import { followsEndpoints, isListenerOf, type Spec } from '../../spec.js';
import type { BalancerView } from '../../world.js';

/** Each text completes "because". */
export const FAULTS = {
  off: "the Node's server is off",
  shuttingDown: 'the Node is shutting down',
  noPod: 'the Node has no ready pod',
  scalingDown: 'the autoscaler is removing the Node',
  cordoned: 'the Node is cordoned',
};

export type Fault = keyof typeof FAULTS;

/**
 * A Node that is merely not Ready has no fault: it may only have lost the API server, and Hetzner's checks can tell.
 * `serverStatus` may be minutes old, so it counts only for a Node that is not Ready.
 */
export function faultOf(node: Node, serverStatus?: string): Exclude<Fault, 'noPod'> | undefined {
  if (!node.ready && (hasTaint(node, SHUTDOWN_TAINT) || serverStatus === 'off')) return 'off';
  if (node.isShuttingDown) return 'shuttingDown';
  if (hasTaint(node, SCALE_DOWN_TAINT)) return 'scalingDown';
  return node.cordoned ? 'cordoned' : undefined;
}

/** Then the cause is probably not the Nodes' own, or nothing would be left to serve. */
export function mostLookBad(nodes: { fault?: Fault; isReady?: boolean }[]): boolean {
  return nodes.filter(({ fault, isReady }) => fault !== undefined || isReady === false).length > nodes.length / 2;
}

/** Where the pods of a load balancer's Services with `externalTrafficPolicy: Local` are. */
export interface LocalPods {
  /** Names of the Nodes with a ready pod, and of those with one that still answers, if only while it terminates. */
  ready: Set<string>;
  serving: Set<string>;
  /** Every listener needs a pod on the target's own Node, and it is known where the pods are. */
  areNeeded: boolean;
  /** For some Service with that policy, any Node may have a pod. */
  areUnknown: boolean;
}

export function localPodsOf(
  members: Spec[],
  listeners: Listener[],
  world: Pick<BalancerView, 'endpointSlices'>,
): LocalPods {
  const local = members.filter(({ service }) => service.healthCheckNodePort !== undefined);
  const slices = local.map((spec) => (followsEndpoints(spec) && world.endpointSlices?.(spec.service.key)) || []);
  // A Service with a selector has a slice even without pods. One that has none says nothing about what serves it.
  const areUnknown = slices.some(({ length }) => length === 0);
  const isLocal = (listener: Listener): boolean => local.some((spec) => isListenerOf(spec, listener));
  return {
    ready: new Set(slices.flat().flatMap(({ readyNodes }) => readyNodes)),
    serving: new Set(slices.flat().flatMap(({ servingNodes }) => servingNodes)),
    areNeeded: !areUnknown && listeners.length > 0 && listeners.every(isLocal),
    areUnknown,
  };
}

/** A Node that is drained still serves its pods under `Local`, and no other Node can do that in its place. */
export function faultWithPods(node: string, fault: Fault | undefined, pods: LocalPods): Fault | undefined {
  if (fault === 'off' || fault === 'shuttingDown') return fault;
  if (pods.ready.has(node) || (pods.areUnknown && fault === 'cordoned')) return undefined;
  const isGoneForGood = fault === 'scalingDown' && !pods.serving.has(node);
  return pods.areNeeded && !isGoneForGood ? 'noPod' : fault;
}
