// Which changes to an object are worth a pass. Kubelet heartbeats and Lotse's own writes are not.
import { isDeepStrictEqual } from 'node:util';
import type { Node, Service } from '../kube/objects.js';
import { copiedLabels, FIXED_LABELS, TYPE_LABELS } from '../plan/node/labels.js';
import {
  addressesOf,
  EXTERNAL_IPV6_ANNOTATION,
  hasTaint,
  isUninitialized,
  NODE_IP_ANNOTATION,
  SCALE_DOWN_TAINT,
  SERVER_ANNOTATION,
  serverOf,
} from '../plan/node/marks.js';
import { HETZNER_PREFIX, LOTSE_PREFIX } from '../plan/load-balancer/annotations.js';
import { FINALIZER, SOURCE_RANGES_ANNOTATION } from '../plan/load-balancer/spec.js';

/** What others write to a Node and Lotse reads. */
export function nodeInputs(node: Node, copied: string[] = copiedLabels(node)): unknown {
  const { uid, deleting, ready, podCidrs, labels, annotations } = node;
  const written = [...TYPE_LABELS, ...FIXED_LABELS, ...copied];
  return {
    uid,
    deleting,
    ready,
    podCidrs,
    scalingDown: hasTaint(node, SCALE_DOWN_TAINT),
    labels: Object.entries(labels).filter(([key]) => !written.includes(key)),
    annotations: [NODE_IP_ANNOTATION, EXTERNAL_IPV6_ANNOTATION, SERVER_ANNOTATION].map((key) => annotations[key]),
  };
}

export function nodeChangeMatters(before: Node | undefined, after: Node | undefined): boolean {
  if (!before || !after) return true;
  const copied = [...copiedLabels(before), ...copiedLabels(after)];
  if (!isDeepStrictEqual(nodeInputs(before, copied), nodeInputs(after, copied))) return true;

  // Lotse writes the rest too, but only as it takes the taint away.
  if (isUninitialized(before) !== isUninitialized(after)) return isUninitialized(after);
  if (before.providerId !== after.providerId) return true;
  if (isUninitialized(after)) return false;
  const isRobot = serverOf(after)?.kind === 'robot';
  const gainedInternalIp = addressesOf(after, 'InternalIP').some(
    (ip) => !addressesOf(before, 'InternalIP').includes(ip),
  );
  const relabelled = FIXED_LABELS.some((key) => key in before.labels && before.labels[key] !== after.labels[key]);
  return relabelled || (isRobot && gainedInternalIp);
}

/** What others write to a Service and Lotse reads. */
export function serviceInputs(service: Service): unknown {
  const { uid, deleting, type, loadBalancerClass, ports, sourceRanges, healthCheckNodePort } = service;
  const annotations = Object.entries(service.annotations).filter(([key]) =>
    [HETZNER_PREFIX, LOTSE_PREFIX, SOURCE_RANGES_ANNOTATION].some((prefix) => key.startsWith(prefix)),
  );
  return { uid, deleting, type, loadBalancerClass, ports, sourceRanges, healthCheckNodePort, annotations };
}

export function serviceChangeMatters(before: Service | undefined, after: Service | undefined): boolean {
  // A Service that was being deleted goes because Lotse has released it.
  if (!before || !after) return before?.deleting !== true;
  const isStripped = before.finalizers.includes(FINALIZER) && !after.finalizers.includes(FINALIZER);
  return (
    (isStripped && after.type === 'LoadBalancer' && !after.deleting) ||
    !isDeepStrictEqual(serviceInputs(before), serviceInputs(after))
  );
}
