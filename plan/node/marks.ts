// The taints, labels and annotations on a Node that mean something to Lotse.
import type { Node } from '../../kube/objects.js';
import { quote } from '../problem.js';
import { canonical } from '../syntax/ip.js';
import { parseProviderId, type ServerRef } from '../syntax/provider-id.js';
import { goBoolean } from '../syntax/values.js';

export const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
export const SHUTDOWN_TAINT = 'node.cloudprovider.kubernetes.io/shutdown';
export const SCALE_DOWN_TAINT = 'ToBeDeletedByClusterAutoscaler';

export const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const UNMANAGED_LABEL = 'lotse/unmanaged';

export const NODE_IP_ANNOTATION = 'alpha.kubernetes.io/provided-node-ip';
export const EXTERNAL_IPV6_ANNOTATION = 'instance.hetzner.cloud/external-ipv6';
export const SERVER_ANNOTATION = 'lotse/server';
/** Which labels were copied from the server, so that no other label is ever removed. */
export const COPIED_LABELS_ANNOTATION = 'lotse/server-labels';

/** In characters. Kubernetes allows 256 KiB, and a longer value than this is not parsed at all. */
const ANNOTATION_LIMITS = {
  [NODE_IP_ANNOTATION]: 256,
  [EXTERNAL_IPV6_ANNOTATION]: 256,
  [SERVER_ANNOTATION]: 256,
  [COPIED_LABELS_ANNOTATION]: 32_768,
};

type NodeAnnotation = keyof typeof ANNOTATION_LIMITS;

/** Each is compared with every server. */
const MOST_KNOWN_IPS = 64;

/** Undefined if the annotation is absent or past its limit. */
export function readAnnotation(node: Node, key: NodeAnnotation): string | undefined {
  const text = node.annotations[key];
  return text !== undefined && text.length <= ANNOTATION_LIMITS[key] ? text : undefined;
}

/** An annotation's value, for a message. */
export function showAnnotation(node: Node, key: NodeAnnotation): string {
  const text = node.annotations[key] ?? '';
  const limit = ANNOTATION_LIMITS[key];
  return text.length > limit ? `${text.length} characters long (the limit is ${limit})` : quote(text);
}

export function hasTaint(node: Node, key: string): boolean {
  return node.taints.some((taint) => taint.key === key);
}

export function isUninitialized(node: Node): boolean {
  return hasTaint(node, UNINITIALIZED_TAINT);
}

export function isControlPlane({ labels }: Node): boolean {
  return ['control-plane', 'master', 'etcd'].some((role) => `node-role.kubernetes.io/${role}` in labels);
}

/** Any value but false counts: a typing error should not cost the protection. */
export function isUnmanaged(node: Node): boolean {
  return (node.labels[UNMANAGED_LABEL] ?? 'false').toLowerCase() !== 'false';
}

/** Its kubelet ran without --cloud-provider=external, so it has neither the taint nor a provider ID. */
export function isSelfInitialized(node: Node): boolean {
  return node.providerId === undefined && !isUninitialized(node) && !isUnmanaged(node);
}

/** The server of a Node that Lotse looks after. */
export function serverOf(node: Node): ServerRef | undefined {
  return isUnmanaged(node) ? undefined : parseProviderId(node.providerId);
}

export function cloudServerIds(nodes: Node[]): number[] {
  return nodes
    .map(serverOf)
    .filter((server): server is ServerRef => server?.kind === 'cloud')
    .map(({ id }) => id);
}

/** The kubelet's --node-ip. */
export function providedIps(node: Node): string[] {
  return (
    readAnnotation(node, NODE_IP_ANNOTATION)
      ?.split(',')
      .map((ip) => canonical(ip.trim())) ?? []
  );
}

export function addressesOf(node: Node, ...types: ('InternalIP' | 'ExternalIP')[]): string[] {
  return node.addresses.filter(({ type }) => types.some((t) => t === type)).map(({ address }) => canonical(address));
}

/** Every address that the Node is said to have. */
export function knownIps(node: Node): string[] {
  return [...providedIps(node), ...addressesOf(node, 'InternalIP', 'ExternalIP')].slice(0, MOST_KNOWN_IPS);
}

/** Whether Kubernetes keeps the Node out of load balancers. */
export function isExpelled({ deleting, labels }: Node): boolean {
  return deleting || goBoolean.parse(labels[EXCLUDE_LABEL] ?? 'false') !== false;
}
